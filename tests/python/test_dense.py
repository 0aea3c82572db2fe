import math

import numpy as np
import pytest
from oracle import DTYPES, assert_same, expression

import tracefuse

CUBE = np.arange(5 * 19 * 3, dtype=np.int32).reshape(5, 19, 3) * 7 % 23 - 9


@pytest.mark.parametrize(
    "text",
    [
        "x[1:, ::2, -1]",
        "x[::-1, 7:2:-2]",
        "x[-100:100, 30:]",
        "x[..., None, 0]",
        "x[2, -3, 1]",
        "x[5]",
        "x[0, 0, 0, 0]",
        "x[: x.shape[0] // 2, -x.shape[2] :]",
        "x.T + 1",
        "x.transpose(1, 0, 2)[1:] * 2",
        "np.moveaxis(x, 0, -1)",
        "x.swapaxes(0, 2).reshape(-1, 5)",
        "x.reshape(x.shape[0], -1)[:, 1:]",
        "x.reshape(4, -1)",
        "x[:, :1].squeeze()",
        "np.expand_dims(x, (0, 2))",
        "np.flip(x, 1).ravel()",
        "np.broadcast_to(x[:, :1], (2, 5, 4, 3))",
        "x + x[0] + x[:, :1] + x[0, 0]",
        "x + x[:, :2]",
        "x.T.ravel()[::-1]",
        "x[:, 1:].ravel()[-3::-2]",
        "x[x > 0]",
        "x[x > 0].size > 1",
        "(round(x.sum() / 7, 1), np.real(x))",
        "x[x[:, 0, 0] > 0]",
        "x[:, x[0] > 0]",
        "x[1, :, x[0, 0] > -9]",
        "x[:, x[0, :, 0] > 0, 1]",
        "x[x[0] > 0]",
        "x[np.array([True, False, True, True, False])]",
        "x[x > 0] - x[x > 0].max()",
        "x[x > 0][::2]",
        "x[x > 0].size",
        "x[x > 0] + x[x > 5]",
        "x[x > 100].max()",
        "x[x > 100][0]",
        "(x.shape, x.ndim, x.size, len(x), x.dtype == np.int32)",
        "[row.sum() for row in x]",
    ],
)
def test_indexing_and_shapes(same, text):
    same(expression(text, "x"), CUBE)


def test_one_trace_slices_every_length(backend):
    bounds = [None, -7, -2, 0, 1, 5]
    slices = [slice(start, stop, step) for start in bounds for stop in bounds for step in (1, 3, -1, -2)]
    program = tracefuse.compile(tracefuse.trace(lambda x: [x[each] for each in slices], "n * int64"), backend)
    for length in range(10):
        x = np.arange(length)
        assert_same(program(x), [x[each] for each in slices])


def test_a_slice_broadcasts_only_while_it_has_one_item():
    function = expression("x[1:] + y", "x", "y")
    compiled = tracefuse.jit(function)
    for length in (2, 6, 2):
        assert_same(compiled(np.arange(length), np.arange(5)), function(np.arange(length), np.arange(5)))
    with pytest.raises(ValueError, match="cannot broadcast"):
        compiled(np.arange(4), np.arange(5))


@pytest.mark.parametrize("name", "sum prod min max argmin argmax any all count_nonzero mean var std".split())
def test_reducers_on_any_axes(same, name):
    reducer = getattr(np, name)
    axes = [None, 0, 1, -1] + ([] if name.startswith("arg") else [(0, 2), (1, 2), ()])
    for dtype in ["bool", "int8", "uint16", "float32", "float64"]:
        values = (np.sign(CUBE) if name == "prod" else CUBE).astype(dtype)
        ulps = 8 if name in ("mean", "var", "std") else 0
        same(lambda x: [reducer(x, axis=axis, keepdims=axis in (0, (0, 2))) for axis in axes], values, ulps=ulps)
    for shape, axis in [((0, 3), 0), ((0, 3), 1), ((), None), ((3,), 1)]:
        same(lambda x, axis=axis: reducer(x, axis=axis), np.ones(shape))


@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax", "sum"])
def test_nan_and_infinities_in_reductions(same, name):
    values = np.tile(np.arange(40.0) % 7, (6, 1))
    values[0, [20, 35]] = np.nan
    values[1], values[2], values[3, 33], values[4, [3, 17]] = np.inf, -np.inf, np.inf, [np.inf, -np.inf]
    same(lambda x: [getattr(x, name)(axis) for axis in (None, 0, 1)], values)


def test_reducer_options(same):
    same(lambda x: (x.sum(dtype=np.int8), x.mean(0, np.float32), x.var(ddof=1), x.std(1, ddof=30)), CUBE, ulps=4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_are_accurate_on_every_axis(compiler, dtype):
    values = np.random.default_rng(0).uniform(1, 2, (400_000, 3)).astype(dtype)
    columns, rows, total = tracefuse.jit(lambda x, y: (x.sum(0), y.sum(1), x.sum()), backend=compiler)(
        values, values.T.copy()
    )
    exact = np.array([math.fsum(column) for column in values.T.tolist()], dtype)
    assert_same([columns, rows, total], [exact, exact, np.array(math.fsum(values.ravel().tolist()), dtype)], ulps=1)


def test_variance_does_not_cancel(backend):
    values = 1e9 + np.tile([1.0, 2.0, 3.0, 4.0], 5000)
    assert tracefuse.jit(np.var, backend=backend)(values) == 1.25


def input_forms(dtype):
    base = (np.arange(40 * 34) % 11).astype(dtype).reshape(40, 34)
    packed = np.zeros(base.shape, [("pad", "u1"), ("value", dtype)])
    packed["value"] = base
    unaligned = np.frombuffer(b"\0" + base.tobytes(), dtype, offset=1).reshape(base.shape)
    swapped = base.astype(base.dtype.newbyteorder())
    return [
        base[::2, ::3],
        base[::-1, ::-1],
        base[3:, 2:],
        np.asfortranarray(base),
        np.broadcast_to(base[0], base.shape),
        packed["value"],
        unaligned,
        swapped,
        swapped.T,
        base[:0],
        base[3, 4, ...],
    ]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_input_form(same, dtype):
    for x in input_forms(dtype):
        same(lambda a, b: (a * b, a.sum(), a[a > 0] if a.ndim else a.copy()), x, x)


@pytest.mark.parametrize("shape", [(3, 70_001), (70_001, 3), (300, 301), (2, 5, 9000)])
def test_large_arrays_in_either_order(same, shape):
    x = np.random.default_rng(0).integers(-50, 50, shape).astype(np.float32)
    same(lambda a, b: (a + b.T, a.sum(0), a.argmax(-1), a.argmin(), a - a.max(0)), x, x.T.copy())


def test_results_share_memory_only_where_eager_does(backend):
    x = np.arange(5.0)
    first, second, times_one, copied, itself = tracefuse.jit(
        lambda a: (a + 1, a + 1, a * 1, a.copy(), a), backend=backend
    )(x)
    assert itself is x
    assert not np.shares_memory(first, second)
    assert not np.shares_memory(times_one, copied)
    for result in (first, second, times_one, copied):
        assert result.flags.writeable
        assert not np.shares_memory(result, x)


def test_a_returned_constant_is_new_each_time(backend):
    compiled = tracefuse.jit(lambda x: (x, np.arange(3)), backend=backend)
    compiled(np.ones(2))[1][:] = 9
    assert_same(compiled(np.ones(2))[1], np.arange(3))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "bool"])
def test_argmin_and_argmax_find_the_first_among_equals(dtype, order):
    def positions(x):
        return [find(x, axis) for find in (np.argmin, np.argmax) for axis in (None, 0, 1)]

    compiled, rng = tracefuse.jit(positions), np.random.default_rng(0)
    choices = [[0], [1], [-2, -1, 0, 1]]
    if np.dtype(dtype).kind == "f":
        choices += [[-0.0, 0.0], [np.inf], [-np.inf], [np.nan], [np.inf, -np.inf, *[1] * 50, np.nan, -np.nan]]
    elif dtype == "int32":
        choices += [[-(2**31)], [2**31 - 1]]
    for values in choices:
        x = np.asarray(rng.choice(values, (300, 70)), dtype, order)
        for got, expected in zip(compiled(x), positions(x), strict=True):
            np.testing.assert_array_equal(got, expected)
