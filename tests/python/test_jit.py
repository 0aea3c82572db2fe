import collections
import datetime
import functools
import json
import math
import pickle
import sys
import threading

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import scipy.ndimage
from oracle import assert_same, count, expression, run_python

import tracefuse

X = np.arange(12.0).reshape(3, 4)
SCALE = 2.0
Pair = collections.namedtuple("Pair", "low high")


def nested(data, *, axis=0, normalise=False):
    x = data["values"][0] * data["gain"]
    if normalise:
        x = x / x.max()
    return {"sums": [x.sum(axis=axis), None], "range": Pair(x.min(), x.max()), 7: (5,) + (1,), "axis": axis}  # noqa: RUF005


@pytest.mark.parametrize("options", [{}, {"axis": 1}, {"axis": -1, "normalise": True}, {"axis": None}])
def test_nested_arguments_results_and_keywords(options):
    data = {"values": (X, "unused"), "gain": 0.5}
    assert_same(tracefuse.jit(nested)(data, **options), nested(data, **options), ulps=2)


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (lambda x, s: x * s + s * s / 2, lambda n: np.arange(n * 997.0)),
        (lambda x, s: (x * s).sum(axis=1) / x.shape[1], lambda n: np.ones((5000, n + 1))),
        (lambda x, s: x[1:][x[:-1] > s] if s >= 0 else -x, lambda n: np.arange(n + 3)),
        (lambda x, s: ak.sum(ak.where(x > s, s, x * s), axis=1), lambda n: ak.unflatten(np.ones(2 * n), np.full(n, 2))),
    ],
)
def test_a_hundred_calls_compile_at_most_three_programs(function, make):
    compiled = tracefuse.jit(function)
    before = count("compiles")
    for call in range(100):
        x, scalar = make(call), call / 4
        assert_same(compiled(x, scalar), function(x, scalar))
    assert 1 <= count("compiles") - before <= 3


def test_only_a_new_outcome_of_a_guard_traces_again():
    compiled = tracefuse.jit(lambda x, axis, limit: x.sum(axis) if limit > 0 else x.max(axis))
    before = count("traces")
    for axis, limit in [(0, 1), (0, 2), (1, 3), (0, -1), (1, 4), (0, -2)]:
        assert_same(compiled(X, axis, limit), X.sum(axis) if limit > 0 else X.max(axis))
    assert count("traces") - before == 3


@pytest.mark.parametrize(
    "text",
    [
        "x * (k / 2 + s)",
        "x + (k // 2, k % 3, -k, abs(s), s // 1)[1]",
        "(k + 1, s * k, k > 1, k**2, s**2, 2**k, k / 4)",
        "x / (k - 3), 1 / (k - 3)",
        "k * k * k * k * k * k",
        "x[:k] * math.sqrt(abs(s))",
        "x if isinstance(k, int) and isinstance(s, float) and isinstance(x, np.ndarray) else None",
        "x * {3: 1, -4: 2, 10**6: 3}[k]",
        "(f'{k:03}', round(s), k << 2, max(k, 2), k is None, k == 'a')",
        "x.astype('float32') * np.float32(s) + np.sqrt(abs(k))",
        "type(k) is int, type(s) is float, type(x) is np.ndarray, type(x[0, 0]).__name__, type(s)(k)",
        "type.mro(bool)[1] is int, type('Made', (), {}).__module__, isinstance(int, type)",
        "pow(k, 5, 7), np.timedelta64(k, 'D') / np.timedelta64(1, 'h')",
        "np.zeros(x.shape) + x",
        "{x.shape[0]: hasattr(s, '__len__'), f'{x.shape}': x}",
    ],
)
def test_python_scalars_behave_as_in_python(text):
    function = eval(f"lambda x, k, s: ({text})", {"np": np, "math": math, "__name__": __name__})
    compiled = tracefuse.jit(function)
    for k, s in [(-4, 2.5), (3, -1.25)] + ([] if "2**k" in text else [(10**6, 0.0)]):
        try:
            with np.errstate(all="ignore"):
                expected = function(X, k, s)
        except ZeroDivisionError:
            with pytest.raises(ZeroDivisionError):
                compiled(X, k, s)
        else:
            assert_same(compiled(X, k, s), expected)


@pytest.mark.parametrize(
    "text",
    [
        "x * datetime.timedelta(days=k, seconds=len(x)).total_seconds()",
        "np.copysign(x, math.ldexp(s, k)), json.dumps([s, x.shape])",
    ],
)
def test_code_that_rejects_a_traced_number_gets_a_real_one(text):
    function = eval(f"lambda x, k, s: ({text})", globals() | {"json": json})
    compiled = tracefuse.jit(function)
    calls = [(X, 1, 0.0), (X, 2, 0.0), (X, 2, -0.0), (X[:2], 2, -0.0)]
    for args in calls:
        with pytest.warns(tracefuse.TraceWarning, match="does not take a traced number") as caught:
            assert_same(compiled(*args), function(*args), zero_signs=True)
        assert (caught[0].filename, caught[0].lineno) == ("<string>", 1)
    traces = count("traces")
    for args in calls:
        assert_same(compiled(*args), function(*args), zero_signs=True)
    assert count("traces") == traces


@pytest.mark.parametrize(
    "text",
    [
        "x * series.iloc[k] + series.loc[len(x) - 1]",
        "x * series.get(k, -1.0) + (k in series.index)",
        "(n := len(x) - 1) + x * series.get(n, -1.0)",
        "x if pd.isna(s) else x * s",
        "x + is_integer(k) + pick(k)",
    ],
)
@pytest.mark.parametrize("partial", [False, True])
def test_pandas_gets_real_numbers(text, partial):
    series = pd.Series([1.0, 2.0, 4.0])
    names = {"pd": pd, "series": series, "is_integer": pd.api.types.is_integer, "pick": series.get}
    function = eval(f"lambda x, k, s: ({text})", names)
    compiled = tracefuse.jit(function, partial=partial)
    for args in [(X, 1, math.nan), (X, 2, 0.5), (X[:2], 2, 0.5)]:
        assert_same(compiled(*args), function(*args))


def test_a_function_that_uses_pandas_is_not_traced_again_for_the_same_numbers():
    frame = pd.DataFrame({"a": [1.0, 2.0, 4.0]})
    function = eval("lambda x, k, s: x * frame.iloc[k]['a'] + frame.loc[len(x) - 1, 'a']", {"frame": frame})
    compiled = tracefuse.jit(function)
    calls = [(X, 1, 0.0), (X, 2, 0.0), (X, 2, -0.0), (X[:2], 2, -0.0)]
    for args in calls:
        assert_same(compiled(*args), function(*args), zero_signs=True)
    traces = count("traces")
    for args in calls:
        assert_same(compiled(*args), function(*args), zero_signs=True)
    assert count("traces") == traces


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda k: datetime.timedelta(k).days, TypeError, "timedelta"),
        (lambda k: pd.isna(k), tracefuse.UnsupportedError, "captured iterator"),
    ],
)
def test_a_function_that_used_up_an_iterator_is_not_traced_again(use, error, message):
    items = iter([1, 10])
    with pytest.raises(error, match=message):
        tracefuse.jit(lambda x, k: x * sum(items) + use(k))(X, 2)


def test_an_error_that_real_numbers_raise_too_is_raised_as_eagerly():
    with pytest.raises(ValueError, match="math domain error") as caught:
        tracefuse.jit(lambda x, k: x * datetime.timedelta(k).days * math.sqrt(k))(X, -1)
    assert caught.value.__context__ is None


def test_a_changed_capture_is_never_stale(monkeypatch):
    table, settings = np.ones(4), {"shift": 1}

    def helper(x):
        return x * SCALE

    def function(x):
        return helper(x) + table * 2 + settings["shift"]

    compiled = tracefuse.jit(function)
    for change in [
        lambda: None,
        lambda: monkeypatch.setitem(globals(), "SCALE", 3.0),
        lambda: table.put(0, 5),
        lambda: settings.update(shift=7),
    ]:
        change()
        assert_same(compiled(X), function(X))
    before = count("traces")
    compiled(X)
    assert count("traces") == before


def test_captures_are_followed_through_objects_and_methods(monkeypatch):
    class Model:
        offset = 1.0

        def __init__(self):
            self.limits = Pair(np.zeros(4), collections.OrderedDict(top=9.0))

        def predict(self, x):
            return np.clip(x * SCALE + self.offset, self.limits.low, self.limits.high["top"])

    model = Model()
    compiled = tracefuse.jit(model.predict)
    for change in [
        lambda: None,
        lambda: monkeypatch.setitem(globals(), "SCALE", 0.5),
        lambda: setattr(Model, "offset", 2.0),
        lambda: setattr(model, "offset", 2.5),
        lambda: model.limits.low.fill(3),
        lambda: model.limits.high.update(top=4.0),
    ]:
        change()
        assert_same(compiled(X), model.predict(X))


def test_a_scalar_is_rebound_but_no_write_is_dropped():
    def accumulate(x, total):
        total += x.sum()
        return total

    assert_same(tracefuse.jit(accumulate)(X, np.float64(1)), accumulate(X, np.float64(1)))
    total, results = np.array(1.0), []
    assert tracefuse.jit(accumulate)(X, total) is total
    tracefuse.jit(lambda x, results: results.append(x * 2))(X, results)
    assert_same((total, results), (X.sum() + 1, [X * 2]))


def test_a_refusal_that_the_function_catches_is_still_raised():
    def partition_if_possible(x):
        try:
            return np.partition(x, 1)
        except TypeError:
            return x

    with pytest.raises(tracefuse.UnsupportedError, match=r"numpy\.partition"):
        tracefuse.jit(partition_if_possible)(X)


def test_jit_functions_nest():
    inner = tracefuse.jit(lambda x: x * 2)
    before = count("traces")
    assert_same(tracefuse.jit(lambda x: inner(x) + inner(x).sum())(X), X * 2 + (X * 2).sum())
    assert count("traces") - before == 1


def branch(x):
    return x if x.sum() > 0 else -x


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (branch, "bool: .*depends on array data.*where"),
        (lambda x: np.fft.fft(x), "numpy.fft.fft: is not compiled; do this step outside"),
        (lambda x: scipy.ndimage.laplace(x), "code that needs its data.*partial=True"),
        (lambda x: x.tolist(), "ndarray.tolist"),
        (lambda x: np.add.reduceat(x, [0]), "add.reduceat"),
        (lambda x: np.pad(x, 1, "mean"), "mode='mean'.*use one of constant"),
        (lambda x: np.interp(x, [0], [1], period=2), "numpy.interp with these arguments.*period"),
        (lambda x: x.astype(np.longdouble), "the dtype float128"),
        (lambda x: ak.corr(x, x), "ak.corr"),
        (lambda x: float(x[0, 0]), "float: .*array data"),
    ],
)
def test_a_refusal_names_the_call_the_line_and_a_way_out(function, names):
    line = function.__code__.co_firstlineno + (function.__name__ != "<lambda>")
    x = X.copy()
    with pytest.raises(tracefuse.UnsupportedError, match=f"test_jit.py:{line}: .*{names}"):
        tracefuse.jit(function)(x)
    assert_same(x, X)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        (np.ma.array([1.0]), "MaskedArray, whose meaning"),
        (np.ones(2, "datetime64[s]"), "datetime64"),
        (object(), "is a object"),
    ],
)
def test_a_bad_argument_is_refused_by_name(argument, cause):
    with pytest.raises(TypeError, match=cause):
        tracefuse.jit(lambda x: x + 1)(argument)


def test_types_and_columns_come_from_type_strings():
    def central(events):
        return events.jets.pt[abs(events.jets.eta) < 1], ak.num(events.muons)

    before = count("compiles")
    graph = tracefuse.trace(
        central, "n * {jets: var * {pt: float32, eta: float32, phi: float32}, muons: var * {q: int8}}"
    )
    assert [str(each) for each in graph.output_types] == ["n * var * float32", "n * int64"]
    assert graph.needed_columns() == ["events.jets.eta", "events.jets.pt", "events.muons"]
    assert count("compiles") == before


def test_parsed_and_unpickled_programs_return_what_the_traced_one_did():
    def function(data, axis, label):
        return {"records": ak.zip({"x": data[0] * 2}, with_name="P"), "rest": [data[1].sum(axis), label]}

    args = (ak.Array([[1.5], []]), X), 1, None
    graph = tracefuse.trace(function, *args)
    assert str(tracefuse.parse(str(graph))) == str(graph)
    for program in [
        tracefuse.compile(tracefuse.parse(str(graph))),
        pickle.loads(pickle.dumps(tracefuse.compile(graph))),
    ]:
        assert_same(program(args[0], label=None, axis=1), function(*args))
        with pytest.raises(tracefuse.GuardError, match="traced with 1"):
            program(args[0], 0, None)
        with pytest.raises(ValueError, match="label was None"):
            program(args[0], 1, True)
        with pytest.raises(TypeError, match=r"data.1 is 3 \* 4 \* int64"):
            program((args[0][0], X.astype(int)), 1, None)


def test_every_stage_can_be_dumped(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACEFUSE_DUMP", str(tmp_path))
    program = tracefuse.compile(tracefuse.trace(np.log, "n * float32"), backend="cpu")
    for stage, word in {"graph": "log", "placed": "# cpu", "loops": "lanes", "llvm": "define", "asm": "logf"}.items():
        assert word in program.dump(stage)
        assert next(tmp_path.glob(f"*.{stage}.txt")).read_text() == program.dump(stage)


def test_disabling_runs_eagerly(monkeypatch):
    monkeypatch.setenv("TRACEFUSE_DISABLE", "1")
    assert_same(tracefuse.jit(np.fft.fft)(X), np.fft.fft(X))


def test_the_gil_is_released_while_a_program_runs():
    compiled = tracefuse.jit(expression("np.sin(x[:, None] * x).sum()", "x"))
    x = np.arange(3000.0)
    compiled(x)
    order = []
    worker = threading.Thread(target=lambda: ([compiled(x) for _ in range(5)], order.append("worker")))
    # With no forced switches, this thread resumes before the worker ends only if the worker lets go of the GIL.
    restore = functools.partial(sys.setswitchinterval, sys.getswitchinterval())
    sys.setswitchinterval(1000)
    try:
        worker.start()
        order.append("main")
        worker.join()
    finally:
        restore()
    assert order == ["main", "worker"]


def test_sums_have_the_same_bits_on_any_number_of_threads():
    code = """if True:
        import numpy as np, sys, tracefuse
        x = np.random.default_rng(0).lognormal(0, 8, (30_001, 37))
        print(*(each.tobytes().hex() for each in tracefuse.jit(lambda x: (x.sum(), x.var(0), x[x > 1].sum()))(x)))
        print("awkward" in sys.modules)"""
    outputs = {run_python(code, TRACEFUSE_NUM_THREADS=threads) for threads in "125"}
    assert len(outputs) == 1
    assert outputs.pop().endswith("False\n")
    assert "TRACEFUSE_NUM_THREADS is 'many'" in run_python(code, TRACEFUSE_NUM_THREADS="many")


@pytest.mark.parametrize(
    ("text", "refused", "taken"),
    [
        ("x.max() + y", (0, 2), (3, 2)),
        ("x[4] + y", (3, 2), (5, 2)),
        ("x.reshape(-1, 2).sum() + y", (3, 2), (4, 2)),
        ("x + y", (3, 2), (3, 3)),
        ("x + y[1:]", (4, 3), (4, 2)),
        ("np.stack([x, y])", (3, 2), (2, 2)),
        ("x @ y", (3, 2), (2, 2)),
        ("ak.from_numpy(x) + ak.from_numpy(y)", (3, 2), (2, 2)),
        ("x.astype(np.int8) + y.shape[0]", (2, 300), (2, 3)),
    ],
)
def test_a_trace_that_caught_an_error_serves_only_calls_that_raise_it(text, refused, taken):
    attempt = expression(text, "x, y")

    def function(x, y):
        try:
            return attempt(x, y)
        except (ValueError, IndexError, OverflowError):
            return -y

    compiled = tracefuse.jit(function, backend="reference")
    for lengths in refused, taken, refused, taken:
        x, y = (np.arange(1.0, length + 1) for length in lengths)
        assert_same(compiled(x, y), function(x, y))


def test_ir_text_must_nest_each_output_once():
    text = str(tracefuse.trace(lambda x: (x + 1, x + 2), "n * int64"))
    for nested in "array", "array, array, array":
        with pytest.raises(ValueError, match=f"has 2 outputs, but its `returns` line nests {nested.count('array')}"):
            tracefuse.parse(text.replace("tuple(array, array)", f"tuple({nested})"))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("np.copysign(x, *y)", [{0.0: None}, {-0.0: None}]),
        ("x.astype(np.int8) * next(iter(y))[0]", [{(1,): None}, {(1.0,): None}]),
        ("x + y.start", [range(0), range(5, 5)]),
    ],
)
def test_static_values_that_are_equal_but_differ_are_traced_apart(text, values):
    function = expression(text, "x, y")
    jitted = tracefuse.jit(function)
    for value in values:
        assert_same(jitted(X, value), function(X, value))


def test_numbers_in_the_keys_of_a_result_are_plain():
    def label(x, cut):
        return {cut: x, (len(x), (cut, "a")): x + 1, Pair(0, cut): x + 2, frozenset([cut]): x + 3}

    jitted = tracefuse.jit(label)
    for cut in (0.5, 2):
        got, expected = jitted(X, cut), label(X, cut)
        assert repr(list(got)) == repr(list(expected))
        assert_same(got, expected)


def test_a_list_times_a_numpy_integer_is_repeated():
    def repeat(x):
        return np.array([1, 2] * np.prod(x.shape)), np.int64(len(x)) * (0,)

    assert_same(tracefuse.jit(repeat)(np.ones(3)), repeat(np.ones(3)))
