"""The errors of math functions in ULP, against NumPy and SciPy in a wider precision."""

import numpy as np
from oracle import eagerly, edge_values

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


def errors_in_ulp(got, exact):
    """Infinite where a NaN, an infinity or the sign of a zero is wrong."""
    rounded = exact.astype(got.dtype)
    largest_gap = np.spacing(np.finfo(got.dtype).max / 2) * 2
    errors = np.abs(got - exact) / np.fmin(np.spacing(np.abs(rounded)), largest_gap)
    is_special = ~np.isfinite(rounded) | np.isnan(got) | ((exact == 0) & (np.signbit(got) != np.signbit(exact)))
    is_same = ((got == rounded) & (exact != 0)) | (np.isnan(got) & np.isnan(rounded))
    return np.where(is_special, np.where(is_same, 0, np.inf), errors)
