"""A product must not overflow just because lanes, blocks and chunks take its factors in another order."""

import math
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from oracle import assert_same, compare_with_eager, expression, tuned

import tracefuse


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "text",
    [
        "x.prod()",
        "x.reshape(2, -1).prod(1)",
        "(x[:, None] * np.ones(3, x.dtype)).prod(0)",
        "(x[x > 1], np.nanprod(x))",
        "ak.prod(ak.unflatten(x, np.array([2, 0, 9000, 998])), axis=1)",
    ],
)
def test_factors_that_cancel_in_their_own_order(backend, dtype, text):
    compare_with_eager(expression(text, "x"), [np.tile(np.array([2.0**60, -(2.0**-60)], dtype), 5000)], backend)


def test_blocks_that_cancel_each_other():
    function, x = expression("(x[x > 4], x.prod())", "x"), np.tile(np.repeat([4.0, 0.25], 64), 2000)
    assert_same(tuned(tracefuse.trace(function, x), "cpu", block_work=64)(x), function(x))


@pytest.mark.parametrize(
    "factors",
    [
        [5e-324, 2.0**1000, 2.0**74],
        [2.0**-1000, 3 * 2.0**-75],
        [2.0**-1000, -(2.0**-75)],
        [2.0**1023, 1.5],
        [2.0**1023, -2.0],
        [1e300] * 30,
        [-1e-300] * 31,
        [-0.0, 3.0],
        [0.0, math.inf],
        [-math.inf, 5e-324],
        [math.nan, 0.0],
    ],
)
def test_the_ends_of_the_range(backend, factors):
    with np.errstate(all="ignore"):
        compare_with_eager(np.prod, [np.array(factors + [1.0] * 40)], backend)


def test_only_the_result_has_to_be_in_range():
    x = np.ldexp(3.0, np.sort(np.arange(-15, 16) * 66))
    assert tracefuse.jit(np.prod, backend="cpu")(x) == math.prod(map(Fraction, x))


CHUNKS_OUT_OF_RANGE = [
    np.repeat([-0.5, 2.0, -2.0, 0.5], 1001),
    np.repeat(np.float32([0.5, -2.0, 2.0, 0.5]), 101),
    np.r_[2.0**1000, np.ones(1999), 2.0**-600, -(2.0**-600), np.ones(1998)],
    np.r_[2.0**1000, np.ones(1999), 2.0**-600, 2.0**-460 * (1 + 2.0**-20), np.ones(1998)],
    np.r_[-0.0, np.full(3999, 10.0)],
    np.r_[np.inf, np.full(3999, -0.1)],
    np.r_[0.0, np.ones(3998), np.inf],
    np.repeat([0.6, 1.7, 1.7, 0.6], 1200),
]


@pytest.mark.parametrize("x", CHUNKS_OUT_OF_RANGE)
def test_chunks_whose_own_products_are_out_of_range(backend, x):
    function = expression("(x.prod(), np.nanprod(x[x != 1]), (x[:, None] * np.ones(2, x.dtype)).prod(0))", "x")
    results = tracefuse.jit(function, backend=backend)(tracefuse.lazy(x, chunk_bytes=x.nbytes // 3))
    with np.errstate(invalid="ignore"):
        for result, expected in zip(results, function(x), strict=True):
            np.testing.assert_allclose(result, expected, rtol=1e-12, strict=True)


def test_partitions_whose_own_products_are_out_of_range():
    x = CHUNKS_OUT_OF_RANGE[2]
    assert tracefuse.jit(np.prod)(da.from_array(x, 2000)).compute() == x.prod()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "text",
    [
        "x.prod(initial=0)",
        "x[0].prod(initial=tiny)",
        "np.multiply.reduce(x, 1, keepdims=True, initial=tiny)",
        "np.nanprod(np.where(np.arange(4) == 1, np.nan, x), 1, initial=tiny)",
        "x.prod(1, initial=tiny, where=np.arange(4) > 0)",
        "x[:, :0].prod(1, initial=tiny)",
    ],
)
def test_the_initial_value_is_the_first_factor(backend, dtype, text):
    tiny = np.finfo(dtype).smallest_normal
    compare_with_eager(
        expression(text, "x", "tiny"),
        [np.full((2, 4), 2**50 if dtype == "float32" else 2.0**400, dtype), tiny],
        backend,
    )
