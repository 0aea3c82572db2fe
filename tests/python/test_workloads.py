"""The benchmark's functions, unmodified, at lengths around the vector and block sizes."""

import awkward as ak
import dense
import numpy as np
import pytest
import ragged
from oracle import assert_as_accurate_as_eager

import tracefuse

SMALL = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 175, 176, 177]
AROUND_BLOCKS = [16383, 16384, 16385, 32769, 70001]
WORKLOADS = dense.WORKLOADS


def lengths(compiler, rows, row_items):
    """An interpreted GPU gets fewer items, and its blocks are smaller too."""
    if compiler == "cpu":
        return [each for each in SMALL + AROUND_BLOCKS if each < rows] + [rows]
    return [each for each in [0, 1, 2, 31, 33, 127, 129, 2047, 2049, 9001] if each <= min(rows, 140_000 / row_items)]


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("name", WORKLOADS)
def test_dense(compiler, name, real):
    function, make, _ = WORKLOADS[name]
    full = make(np.random.default_rng(0), 0.06 if name == "add_transposed" else 0.05, real)
    rows = len(full[0])
    compiled = tracefuse.jit(function, backend=compiler)
    for length in lengths(compiler, rows, full[1].size if name == "nearest_centre" else full[0][0].size):
        args = [
            np.ascontiguousarray(x[:length] if len(x) == rows else x[..., :length] if x.shape[-1] == rows else x)
            for x in full
        ]
        if name == "nearest_centre":  # exact distances, so that rounding decides no tie
            args = [np.round(x * 8) for x in args]
        assert_as_accurate_as_eager(compiled(*args), function, args, [x.astype(np.longdouble) for x in args])


@pytest.mark.parametrize("name", ["pair_masses", "list_softmax"])
def test_ragged(compiler, name):
    function, make, real = ragged.WORKLOADS[name]
    (full,) = make(np.random.default_rng(0), 0.15, real)
    compiled = tracefuse.jit(function, backend=compiler)
    for length in lengths(compiler, max(AROUND_BLOCKS), 10):
        rows = full[5 : 5 + length]
        assert_as_accurate_as_eager(compiled(rows), function, [rows], [ak.values_astype(rows, np.float64)])
