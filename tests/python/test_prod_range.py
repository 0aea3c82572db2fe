"""A product must not overflow just because lanes and blocks take its factors in another order."""

import math
from fractions import Fraction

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
