"""The benchmark's functions, unmodified, at lengths around the vector and block sizes."""

import awkward as ak
import dense
import numpy as np
import pytest
import ragged
from oracle import eagerly

import tracefuse

SMALL = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 175, 176, 177]
AROUND_BLOCKS = [16383, 16384, 16385, 32769, 70001]
WORKLOADS = {name: entry for name, entry in dense.WORKLOADS.items() if name != "two_layers"}


def assert_as_accurate_as_eager(got, function, args, widened):
    """Judged against the function in higher precision, since eager is often the less accurate of the two."""
    expected, exact = eagerly(function, *args), eagerly(function, *widened)
    if isinstance(expected, ak.Array):
        assert str(got.type) == str(expected.type)
        assert ak.array_equal(ak.num(got), ak.num(expected))
        got, expected, exact = (ak.to_numpy(ak.flatten(each)) for each in (got, expected, exact))
    assert (type(got), got.dtype, got.shape) == (type(expected), expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(got, expected)
        return
    eager_error = np.nanmax(np.abs(expected - exact), initial=0)
    np.testing.assert_allclose(got, exact, rtol=16 * np.finfo(got.dtype).eps, atol=4 * eager_error)


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("name", WORKLOADS)
def test_dense(name, real):
    function, make, _ = WORKLOADS[name]
    full = make(np.random.default_rng(0), 0.06 if name == "add_transposed" else 0.05, real)
    rows = len(full[0])
    compiled = tracefuse.jit(function)
    for length in [each for each in SMALL + AROUND_BLOCKS if each < rows] + [rows]:
        args = [
            np.ascontiguousarray(x[:length] if len(x) == rows else x[..., :length] if x.shape[-1] == rows else x)
            for x in full
        ]
        if name == "nearest_centre":  # exact distances, so that rounding decides no tie
            args = [np.round(x * 8) for x in args]
        assert_as_accurate_as_eager(compiled(*args), function, args, [x.astype(np.longdouble) for x in args])


@pytest.mark.parametrize("name", ["pair_masses", "list_softmax"])
def test_ragged(name):
    function, make, real = ragged.WORKLOADS[name]
    (full,) = make(np.random.default_rng(0), 0.15, real)
    compiled = tracefuse.jit(function)
    for length in SMALL + AROUND_BLOCKS:
        rows = full[5 : 5 + length]
        assert_as_accurate_as_eager(compiled(rows), function, [rows], [ak.values_astype(rows, np.float64)])
