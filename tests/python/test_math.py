"""Math functions against NumPy in long double, over their whole domains."""

import numpy as np
import pytest
from math_errors import UNARY, errors_in_ulp, samples
from oracle import FLOATS, all_pairs, eagerly

import tracefuse


def assert_within_4_ulp(function, operands, backend):
    got = tracefuse.jit(function, backend=backend)(*operands)
    exact = eagerly(function, *(operand.astype(np.longdouble) for operand in operands))
    assert got.dtype == operands[0].dtype
    errors = eagerly(errors_in_ulp, got, exact)
    assert errors.max() <= 4, [operand[errors.argmax()] for operand in operands]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_unary_functions(backend, name, dtype):
    assert_within_4_ulp(getattr(np, name), [samples(dtype, 30_000)], backend)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["power", "arctan2", "hypot", "fmod"])
def test_binary_functions(backend, name, dtype):
    values = samples(dtype, 60)
    assert_within_4_ulp(getattr(np, name), [side.ravel() for side in np.meshgrid(values, values)], backend)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("exponent", [3, 4, 2.5, -2])
def test_literal_powers(backend, exponent, dtype):
    assert_within_4_ulp(lambda x: x**exponent, [samples(dtype, 10_000)], backend)


def test_logaddexp(same, backend):
    same(np.logaddexp, *all_pairs("float64", "float64"), ulps=4)
    # Near a result of zero, NumPy's own float32 is off by more than 4 ULP.
    assert_within_4_ulp(np.logaddexp, all_pairs("float32", "float32"), backend)
