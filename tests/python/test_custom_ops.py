"""Custom ops in traced functions, and built-in ops that a back end in Python offers."""

import itertools
import pickle
import threading

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, count, counting, run_python

import tracefuse
from tracefuse import BackendScope, WillNotHandle, custom_op, jit

ndimage = pytest.importorskip("scipy.ndimage")
RANDOM = np.random.default_rng(6)
IMAGE = RANDOM.random((9, 7))
_numbers = itertools.count()


def like_first(x, *args, **kwargs):
    return x


median_filter = custom_op(like_first)(ndimage.median_filter)
solve = custom_op(lambda a, b: b)(np.linalg.solve)
rfft = custom_op(lambda x: np.empty(x.shape[0] // 2 + 1, complex))(np.fft.rfft)
irfft = custom_op(lambda z, n: np.empty(n))(np.fft.irfft)
eigh = custom_op(lambda a: (a[0], a))(np.linalg.eigh)
det = custom_op(lambda a: a[0, 0])(np.linalg.det)


@custom_op(like_first)
def flipped(x):
    return x[::-1].copy()


def spying(function=lambda x, *args, **kwargs: x):
    """An op like its first argument, and the arguments of each time it ran."""
    calls = []

    def body(*args, **kwargs):
        calls.append((args, kwargs))
        return function(*args, **kwargs)

    return custom_op(like_first)(body), calls


def offering(offers):
    return tracefuse.register_nplike(f"ops{next(_numbers)}", np.ndarray, opt_in=True, offers=offers).name


@pytest.fixture(params=[None, "cpu", "reference"])
def check(request):
    return lambda function, *args, ulps=0: assert_same(
        jit(function, backend=request.param)(*args), function(*args), ulps
    )


def test_the_compiled_parts_fuse_on_either_side():
    def clean(image, size):
        return np.sqrt(median_filter(image * 2 + 1, size=size, mode="nearest") - 1) * image

    compiled = jit(clean)
    assert_same(compiled(IMAGE, 3), clean(IMAGE, 3))
    with counting() as added:
        got = compiled(IMAGE[:5].copy(), 4)
    assert_same(got, clean(IMAGE[:5], 4))
    assert (added["kernel_launches"], added["traces"], added["compiles"]) == (2, 0, 0)
    assert "median_filter on cpu" in compiled.explain()


def test_linear_algebra(check):
    a, b = IMAGE[:7] + 3 * np.eye(7), RANDOM.random(7)
    check(lambda a, b: solve(a.T + 1, b * 2) - b, a, b)
    check(lambda a: eigh(a + a.T)[1] * 2, a)
    check(lambda a: [each + det(a) for each in eigh(a + a.T)], a)


@pytest.mark.parametrize("length", [16, 9])
def test_complex_numbers_and_sizes_of_the_rule(check, length):
    x = RANDOM.random(length)
    check(lambda x: rfft(x + 1), x)
    check(lambda x: rfft(x).imag * 2, x)
    check(lambda x: irfft(rfft(x) * 2, len(x)) + x, x)
    check(lambda z: flipped(z) + flipped(z + 1), x + 1j * x[::-1])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", ">f4"])
def test_dtypes_and_layouts(check, dtype):
    x = (IMAGE * 3).astype(dtype)
    for view in (x, x.T, x[::-2, 1:], x[:0]):
        check(lambda x: flipped(flipped(x)[1:]), view)


def test_operands_of_every_origin(check):
    table = np.arange(5.0)
    check(lambda x: flipped(x[x > 0.5]) + 1, IMAGE.ravel())
    check(lambda x: flipped(np.arange(x.shape[0])) + flipped(np.ones(x.shape[0])), IMAGE)
    check(lambda x: flipped(table) + flipped(np.array([3.0, 1, 4, 1, 5])) + x[0, 0], IMAGE)
    check(lambda x: ak.unflatten(flipped(ak.to_numpy(ak.flatten(x))), ak.num(x)), ak.Array([[1.0, 2.0], [], [3.0]]))
    assert_same(
        tracefuse.compile(tracefuse.trace(lambda x: flipped(table) * x, "float64"))(np.float64(2)), table[::-1] * 2
    )


def test_the_body_gets_what_it_would_eagerly():
    op, calls = spying()
    constants = (
        None,
        'a"b\n',
        (1, [2.5, float("inf")]),
        {"k": True, 2: 1j},
        np.dtype("f4"),
        np.int8,
        float,
        slice(1, None),
    )
    jit(lambda x, n, scale: op(x, n + 1, x.max(), *constants, scale=scale, pair=(x, x[0])))(IMAGE, 2, 0.5)
    ((args, kwargs),) = calls
    assert_same(args[:3], (IMAGE, 3, IMAGE.max()))
    assert type(args[2]) is np.float64
    assert repr(args[3:]) == repr(constants)
    assert_same(kwargs, {"scale": 0.5, "pair": (IMAGE, IMAGE[0])})
    assert np.shares_memory(args[0], IMAGE)
    assert not args[0].flags.writeable


def test_a_result_is_the_programs_own():
    kept = np.arange(3.0)
    op, _ = spying(lambda x: kept)

    def change(x):
        y = op(x)
        y[0] = 7
        return y

    assert_same(jit(change)(np.zeros(3)), np.array([7.0, 1, 2]))
    assert kept[0] == 0
    identity, calls = spying()
    jit(lambda x: np.negative(y := identity(x + 1), out=y))(kept)
    assert_same(calls[0][0][0], kept + 1)


def test_an_op_sees_an_argument_as_it_was_before_a_later_write(check):
    def function(x):
        x = x.copy()
        y = flipped(x)
        x[0] = 5
        return y, flipped(x)

    def in_place(x):
        y = flipped(x)
        x[:] = 0
        return y

    check(function, IMAGE)
    assert_same(jit(in_place)(IMAGE.copy()), IMAGE[::-1])


def test_equal_calls_are_merged_and_unused_ones_dropped():
    op, calls = spying()
    compiled = jit(lambda x: (op(x, 1) + op(x, 1) + op(x, 2), op(x, 3))[0])
    for _ in range(2):
        compiled(IMAGE)
    assert [args[1] for args, _ in calls] == [1, 2, 1, 2]


def test_two_ops_of_one_name_stay_apart():
    ops = [custom_op(like_first)(lambda x, factor=factor: x * factor) for factor in (2, 3)]
    both = jit(lambda x: ops[0](x) - ops[1](x))
    assert_same(both(IMAGE), IMAGE * 2 - IMAGE * 3)
    with BackendScope(offering({ops[0]: np.negative})):
        assert_same(both(IMAGE), -IMAGE - IMAGE * 3)


def test_a_pickle_finds_its_op_whatever_was_defined_before(tmp_path):
    (tmp_path / "factory.py").write_text(
        "import tracefuse\nmake = lambda k: tracefuse.custom_op(lambda x: x)(lambda x: x * k)\n"
    )
    (tmp_path / "threes.py").write_text("import factory\ntriple = factory.make(3)\n")
    imports = "import pickle, numpy, tracefuse, factory\n"
    write = "import threes\nprint(pickle.dumps(tracefuse.compile(tracefuse.trace(threes.triple, 'n * int64'))))"
    pickled = run_python(imports + write, PYTHONPATH=str(tmp_path))
    read = f"factory.make(2)\nprint(pickle.loads({pickled})(numpy.arange(3)))"
    assert run_python(imports + read, PYTHONPATH=str(tmp_path)) == "[0 3 6]\n"
    local = run_python(imports + write.replace("threes.triple", "factory.make(5)"), PYTHONPATH=str(tmp_path))
    read = f"factory.make(2), factory.make(2), pickle.loads({local})"
    assert "was defined in another process" in run_python(imports + read, PYTHONPATH=str(tmp_path))
    for op in median_filter, spying()[0]:
        assert pickle.loads(pickle.dumps(op)) is op


def test_a_write_by_an_op_is_refused_or_run_as_a_break():
    def double(x):
        x *= 2
        return x

    in_place = custom_op(like_first)(double)

    def by_parameter(x, y):
        return median_filter(x, 3, None, y) + 1

    def as_statement(x, y):
        in_place(y)
        return y + 1

    for function, message in (by_parameter, "with an array as output="), (as_statement, "as a statement"):
        with pytest.raises(tracefuse.UnsupportedError, match=message):
            jit(function)(IMAGE, IMAGE.copy())
        ours, eagers = IMAGE.copy(), IMAGE.copy()
        assert_same((jit(function, partial=True)(IMAGE, ours), ours), (function(IMAGE, eagers), eagers))


def test_a_result_may_be_a_python_number(check):
    label = custom_op(lambda mask: (np.empty(mask.shape, np.int32), 0))(ndimage.label)

    def function(x):
        labels, count = label(x > 0.6)
        return labels * count, count

    check(function, IMAGE)
    clamp = custom_op(like_first)(lambda number, limit: min(number, limit))
    check(lambda x, gain: x * clamp(gain, 2.0), IMAGE.astype(np.float32), 2.5)


def test_a_scope_inside_a_function_is_refused_or_ends_a_piece():
    op, _ = spying()
    name = offering({op: np.negative})

    def function(x):
        before = op(x + 1)
        with BackendScope(name):
            inside = op(x + 2)
        return before + inside * op(x + 3)

    with pytest.raises(tracefuse.UnsupportedError, match="BackendScope inside a traced function"):
        jit(function)(IMAGE)
    assert_same(jit(function, partial=True)(IMAGE), function(IMAGE))


def test_a_trace_goes_through_a_body_only_while_that_is_allowed():
    plain = tracefuse.dispatchable("x")(lambda x: x + 1)
    name = offering({plain: np.negative})
    compiled = jit(lambda x: plain(x) * 2)
    assert_same(compiled(IMAGE), (IMAGE + 1) * 2)
    with BackendScope(name, fallback=False):
        with pytest.raises(tracefuse.UnsupportedError, match="give it a type rule"):
            compiled(IMAGE)
        assert_same(jit(compiled.__wrapped__, partial=True)(IMAGE), -IMAGE * 2)


class Own:
    def __init__(self, array):
        self.values = np.from_dlpack(array)

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return 1, 0


@pytest.mark.parametrize("partial", [False, True])
def test_a_program_chooses_the_back_end_that_an_eager_call_does(partial):
    seen = []

    def noting(name):
        return lambda x, y, z: seen.append((name, *(isinstance(each, Own) for each in (x, y)))) or x

    op = tracefuse.dispatchable("x", "y", type_rule=like_first)(noting("body"))
    name = f"ops{next(_numbers)}"
    own = type(name, (Own,), {})
    tracefuse.register_nplike(name, own, secondary_types=np.ndarray, from_dlpack=own, offers={op: noting("own")})
    captured = own(IMAGE)
    for function in (lambda x, y, z: op(x, y, z), lambda x, y, z: op(captured, y, z)):
        for kinds in itertools.product([np.array, own], repeat=3):
            args = [kind(IMAGE) for kind in kinds]
            function(*args)
            jit(function, partial=partial)(*args)
            assert seen.pop() == seen.pop(), kinds

    only_own = tracefuse.dispatchable("x", types=own, type_rule=like_first)(lambda x: own(-x.values))
    for call in only_own, jit(only_own, partial=partial):
        assert_same(call(own(IMAGE)).values, -IMAGE)
        with pytest.raises(tracefuse.UnsupportedError, match="cpu skipped: it does not take numpy:ndarray"):
            call(IMAGE)


def test_in_loops_and_branches_it_runs_only_where_eager_runs_it():
    def function(a, b, trips):
        b = tracefuse.fori_loop(0, trips, lambda i, b: solve(a, b) + det(solve(a, a)), b)
        b = tracefuse.cond(det(a) != 0, lambda: solve(a, b), lambda: b)
        return tracefuse.cond(a.sum() > 0, lambda: solve(a, b), lambda: -b)

    compiled = jit(function)
    for args in ((np.eye(3) + 1, np.ones(3), 3), (np.zeros((3, 3)), np.ones(3), 0)):
        assert_same(compiled(*args), function(*args))


def test_an_error_in_the_body_is_its_own_and_names_the_line():
    compiled = jit(lambda a: solve(a, a[0]))
    with pytest.raises(np.linalg.LinAlgError) as raised:
        compiled(np.zeros((2, 2)))
    assert "test_custom_ops.py" in raised.value.__notes__[0]
    assert_same(compiled(np.eye(2)), np.array([1.0, 0.0]))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: x[1:], r"result 0 from cpu is 8 \* 7 \* float64, but the type rule says 9 \* 7 \* float64"),
        (lambda x: x.astype("f4"), "float32, but the type rule says"),
        (lambda x: (x, x), "gives 2 results, but the type rule says 1"),
        (lambda x: None, "gives 0 results"),
        (np.ma.array, "a result is a MaskedArray"),
    ],
)
def test_a_result_that_breaks_the_type_rule_is_refused(body, message):
    op, _ = spying(body)
    with pytest.raises(TypeError, match=rf"test_custom_ops.py:\d+: .*{message}"):
        jit(lambda x: op(x))(IMAGE)


def test_what_a_graph_cannot_hold_is_refused_or_run_as_a_break():
    op, _ = spying(lambda x, how=None: x if how is None else how(x))
    for function, argument, message in [
        (lambda x: op(x, abs) + 1, IMAGE, "builtin_function_or_method as an argument of a custom op"),
        (lambda x: op(x) + 1, ak.Array([[1], []]), r"give it ak.to_numpy\(ak.flatten"),
    ]:
        with pytest.raises(tracefuse.UnsupportedError, match=message):
            jit(function)(argument)
        assert_same(jit(function, partial=True)(argument), function(argument))
    with pytest.raises(TypeError, match="the type rule gives a str"):
        jit(custom_op(lambda x: "float64")(np.sinc))(IMAGE)


def test_with_partial_it_is_no_break():
    compiled = jit(lambda x: median_filter(x + 1, 3) * 2, partial=True)
    assert_same(compiled(IMAGE), ndimage.median_filter(IMAGE + 1, 3) * 2)
    assert "break" not in compiled.explain()


def test_a_body_may_call_compiled_functions_in_any_thread():
    double = jit(lambda x: x * 2)
    op, _ = spying(double)
    compiled, results = jit(lambda x: op(x + 1)), []
    threads = [threading.Thread(target=lambda: results.append(compiled(IMAGE))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(results, [(IMAGE + 1) * 2] * 4)


def test_ir_text_and_pickles_name_the_op(tmp_path):
    graph = tracefuse.trace(lambda x: flipped(x * 2) + median_filter(x, 3), "n * m * float64")
    assert str(tracefuse.parse(str(graph))) == str(graph)
    assert_same(
        tracefuse.compile(tracefuse.parse(str(graph)))(IMAGE), IMAGE[::-1] * 2 + ndimage.median_filter(IMAGE, 3)
    )

    (tmp_path / "pickle").write_bytes(pickle.dumps(tracefuse.compile(tracefuse.trace(flipped, "n * int64"))))
    code = f"""
import pathlib, pickle, sys, numpy, tracefuse
sys.path.append({__file__.rpartition("/")[0]!r})
try:
    tracefuse.compile(tracefuse.parse({str(graph)!r}))
except tracefuse.UnsupportedError as error:
    print(error)
print(pickle.loads(pathlib.Path({str(tmp_path / "pickle")!r}).read_bytes())(numpy.arange(3)))
"""
    assert run_python(code).endswith("(none offers it); define the op before the program is compiled\n[2 1 0]\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("number=[0]", "number=[1]", "so many results"),
        ("number=[0]", "number=[-1]", "so many results"),
        ("-> [n * int64]", "-> []", "needs a name and a result"),
        ("-> [n * int64]", "-> [n * index[n]]", "a call gives numbers"),
        ("-> [n * int64]", "-> [n * int64] if %0", "needs bool"),
        ("n * int64 = [%2]", "bool = [%1]", "needs bool"),
    ],
)
def test_bad_calls_in_ir_text_are_refused(old, new, message):
    text = str(tracefuse.trace(flipped, "n * int64"))
    assert old in text
    with pytest.raises(ValueError, match=message):
        tracefuse.parse(text.replace(old, new))


def test_a_version_declines_at_placement_or_on_each_call():
    def fast(x):
        return -x if len(x) > 2 else WillNotHandle("too short")

    fast.accepts = lambda x: None if x.dtype == np.float64 else WillNotHandle(f"no {x.dtype} of shape {x.shape}")
    op, _ = spying()
    compiled = jit(lambda x: op(x))
    assert_same(compiled(IMAGE), IMAGE)
    name = offering({})
    op.implement(name)(fast)
    with BackendScope(name, trace=True) as scope:
        assert_same(compiled(IMAGE), -IMAGE)
        assert_same(compiled(IMAGE[:2]), IMAGE[:2])
        assert f"when it last ran: {name} declined: too short; cpu chosen" in compiled.explain()
        assert_same(compiled(np.arange(5)), np.arange(5))
        assert_same(op(np.arange(5)), np.arange(5))
        assert f"on cpu ({name} declined: no int64 of shape (None,))" in compiled.explain()
        with BackendScope(block="cpu"), pytest.raises(TypeError, match="too short; cpu skipped: it is blocked"):
            compiled(IMAGE[:2])
    assert [each.outcomes[0].verdict for each in scope.decisions] == ["chosen", *["declined"] * 4]
    assert_same(compiled(IMAGE), IMAGE)
    assert_same(jit(lambda x: op(x), backend=name)(IMAGE), -IMAGE)


def test_arithmetic_on_integers_is_not_offered():
    x = np.arange(-4, 5)
    with BackendScope(offering({"divide": np.divide})):
        assert_same(jit(lambda x: (x // 3, x / 3))(x), (x // 3, x / 3))


def test_a_built_in_op_can_be_offered():
    shapes = []

    def exp(x):
        shapes.append(x.shape)
        return np.exp(x) if x.size > 10 else WillNotHandle("too few")

    compiled = jit(lambda x, k: np.exp(x[x > 0.1] * 2) + np.exp(k))
    with BackendScope(offering({"exp": exp})):
        for x in (IMAGE.ravel(), IMAGE[0]):
            assert_same(compiled(x, 1.0), np.exp(x[x > 0.1] * 2) + np.e, ulps=4)
    assert shapes == [IMAGE[IMAGE > 0.1].shape, IMAGE[0, IMAGE[0] > 0.1].shape]


def test_an_op_of_the_host_has_its_transfers_from_cuda_in_the_placed_graph(gpu):
    op, _ = spying(lambda x: x[::-1])
    function, x = (lambda x: op(x * 2) + x), tracefuse.to_device(IMAGE)
    compiled = jit(function)
    assert_same(tracefuse.to_host(compiled(x)), function(IMAGE))
    assert "as nothing on cuda:0 takes it" in compiled.explain()
    assert "add on cuda:0" in compiled.explain()
    assert compiled.explain().count("transfer %") == 2
    with pytest.raises(ValueError, match="transfers are not allowed"):
        jit(function, allow_transfers=False)(x)
    with pytest.raises(tracefuse.UnsupportedError, match="cuda skipped: it does not offer"):
        jit(function, backend="cuda")(x)


def test_a_version_for_cuda_keeps_the_data_there(gpu):
    op, calls = spying()
    scaled = jit(lambda x, k: x[::-1] * k)
    op.implement("cuda")(lambda x, k: scaled(x, k) if len(x) > 2 else WillNotHandle("too short"))
    compiled = jit(lambda x, k: tracefuse.cond(x.sum() > 0, lambda: op(x + 1, k) - 1, lambda: x))
    x, transfers = tracefuse.to_device(IMAGE), count("transfers")
    result = compiled(x, 3.0)
    assert (count("transfers"), calls) == (transfers, [])
    assert_same(tracefuse.to_host(result), (IMAGE + 1)[::-1] * 3 - 1)
    with pytest.raises(TypeError, match="cuda declined: too short; cpu skipped: it would compute on host"):
        compiled(tracefuse.to_device(IMAGE[:2]), 3.0)


def test_a_scope_moves_a_compiled_function_to_and_from_cuda(gpu):
    compiled = jit(lambda x: x * 2 + 1)
    for scope, argument, site in [
        (BackendScope(), IMAGE, "cpu, as its operands are on host"),
        (BackendScope("cuda"), IMAGE, "cuda:0, as it is prioritized"),
        (BackendScope(block="cuda"), tracefuse.to_device(IMAGE), "cpu (cuda skipped: it is blocked), as nothing on"),
    ]:
        with scope:
            assert_same(tracefuse.to_host(compiled(argument)), IMAGE * 2 + 1)
        assert f"multiply on {site}" in compiled.explain()
