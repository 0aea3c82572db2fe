"""Math functions against NumPy in long double, over their whole domains."""

import numpy as np
import pytest
from oracle import FLOATS, all_pairs, eagerly, edge_values

import tracefuse

UNARY = """exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
arctanh""".split()
# Where results overflow, underflow or leave the domain, and where vector libraries have been seen to give up early.
EDGES = [
    87.3,
    88.72,
    89,
    89.4,
    103.9,
    127.9,
    149,
    708.4,
    709.78,
    710.4,
    745.1,
    1023.9,
    1074,
    1e20,
    3e38,
    np.pi,
    np.pi / 2,
]


def samples(dtype, count):
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    edges = np.concatenate([edge_values(dtype), np.array(EDGES, dtype), -np.array(EDGES, dtype)])
    beside = [eagerly(np.nextafter, edges, np.array(toward, dtype)) for toward in (-np.inf, np.inf)]
    ordinary = [random.uniform(-reach, reach, count).astype(dtype) for reach in (1, 30)]
    return np.concatenate([edges, *beside, *ordinary, any_bits[~np.isnan(any_bits)]])


def assert_within_4_ulp(function, operands, backend):
    got = tracefuse.jit(function, backend=backend)(*operands)
    exact = eagerly(function, *(operand.astype(np.longdouble) for operand in operands))
    rounded = eagerly(exact.astype, operands[0].dtype)
    assert got.dtype == rounded.dtype
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))
    largest_gap = np.spacing(np.finfo(got.dtype).max / 2) * 2
    errors = np.abs(got[finite] - exact[finite]) / np.minimum(eagerly(np.spacing, np.abs(rounded[finite])), largest_gap)
    assert errors.max() <= 4, [operand[finite][errors.argmax()] for operand in operands]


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
