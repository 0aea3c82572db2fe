"""The smallest program for each fault that a fuzzer has found, and for its like."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, expression, guard_pages, tuned
from scipy import special

import tracefuse

CASES = [
    ("np.diagonal(x[::-1])", np.zeros((0, 1), np.int8)),
    ("np.take(x, x, -1, mode='wrap')", np.int64(4)),
    ("np.nanmax(ak.max(x), axis=-1)", ak.Array([8])),
    ("np.unique(np.lib.stride_tricks.sliding_window_view(x, 2))", np.array([-4, 11])),
    ("x[[0, None], None]", ak.Array([(1, [2])])),
    ("ak.concatenate([x, np.float32(2)])", ak.Array(np.uint16([1]))),
    ("ak.local_index(x[ak.local_index(x) % 2 == 0] * x)", ak.Array([0.5, None])),
    ("np.ones_like(x[x > 2] + x[x < 3] + x[x > 2])", np.arange(4)),
    ("np.ones_like(x[x > 2] + x[x < 0])", np.arange(4)),
    ("np.where(x[9:0] > 0, 1, np.cumsum(x, -1))", np.arange(0)),
    ("ak.is_none(ak.nan_to_none(x * 1j))", ak.Array([np.nan])),
    ("ak.pad_none(x, 3, 0, clip=True)", ak.Array({"a": [True, 2], "b": [False, 5]})),
    ("x[[1], 0, [0, 1]]", ak.Array([[[1]], [[2, 3], []]])),
    ("[np.clip(x, 0.1, np.float64(5)), np.clip(x > 1, 0.1, x), np.clip(x.astype('i1'), 0.5, 300)]", np.float32([0, 2])),
    ("x[:, 0, [0, -1]]", ak.Array([[None, [1]], [[2, 3, 4]]])),
    ("x[:, ak.min(ak.num(x)) - 1, [1, 0]]", ak.Array([[{"a": [1, 2]}, {"a": []}], [{"a": [3, 4]}]])),
    ("[np.isclose(x, 1, atol=2), np.isclose(x, 300), np.isclose(x, True, 1), np.isclose(-1, x)]", np.uint8([0, 9])),
]


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(("text", "x"), CASES, ids=[text for text, _ in CASES])
def test_it_gives_what_eager_does(same, text, x, side):
    with guard_pages(side):
        same(expression(text, "x"), x)


@pytest.mark.parametrize("text", ["np.ones_like(x[1:] + x[x > 0])", "np.cov(x[1:, None] * np.arange(3))"])
def test_a_length_of_one_that_a_later_call_brings_has_its_own_trace(backend, text):
    function = expression(text + " * 1", "x")
    compiled = tracefuse.jit(function, backend=backend)
    for x in np.arange(3), np.arange(1, 3):
        assert_same(compiled(x), function(x))


def test_a_write_under_a_reshape_that_is_only_returned_is_refused_at_its_line():
    def write(x):
        flat = x.T.reshape(-1)
        x[0] = 0
        return flat

    with pytest.raises(tracefuse.UnsupportedError, match=rf":{write.__code__.co_firstlineno + 2}: .*a reshape of it"):
        tracefuse.jit(write)(np.ones((2, 3)))


def test_nothing_is_read_to_scatter_into_an_array_that_is_always_empty(same):
    def scatter(x):
        empty = np.where(x > 3, np.diff(x, axis=0), x)
        turned = empty.reshape(empty.shape[::-1])
        np.add.at(turned, np.clip(np.nan_to_num(turned), 0, 1).astype(np.int64), 1)
        return empty

    with guard_pages("before"):
        same(scatter, np.ones((1, 4)))


def test_gammaln_of_float32_near_a_zero_and_at_its_overflow(same):
    same(special.gammaln, np.float32([-3.9229441, 4.0850034e36]), ulps=1)


def test_lists_that_take_over_a_slot_of_scratch_have_bounds_of_their_own(same):
    def function(a, b):
        runs = ak.run_lengths(b)
        pairs = ak.argcartesian([a, runs])
        return runs, pairs, ak.nanvar(ak.pad_none(ak.count_nonzero(runs, axis=-1), 3, 0, clip=True), axis=None)

    same(function, ak.Array([[1.0, -1.0], [-3.0, 2.0, -3.0, 0.0]]), ak.Array([[-2, 2], [1]]))


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs AVX2")
def test_half_a_vector_that_is_always_off_is_not_loaded():
    def function(x):
        rows = np.pad(np.lib.stride_tricks.sliding_window_view(np.clip(x, -1, 5), 2, -1), (0, 2))
        rows[1:] += rows[:-1]
        return np.argmax(rows, axis=1), np.clip(rows, -1, 5)

    x = np.arange(6).reshape(2, 3)
    program = tuned(tracefuse.trace(function, x), "cpu", processor="haswell")
    with guard_pages("after"):
        assert_same(program(x), function(x))


def test_an_eager_step_may_read_a_single_number_that_was_written():
    def function(x):
        x[x > 1] = 3
        return np.histogram(x, 4, (-2, 2))[0]

    assert_same(tracefuse.jit(function)(np.array(0.5, "float16")), function(np.array(0.5, "float16")))


def test_the_number_of_rows_can_be_written(same):
    def function(x):
        rows = ak.num(x, 0)
        rows[None] = 5
        return rows + 1

    same(function, ak.Array([[1], []]))
