"""Generated code must not touch a byte outside its buffers, so these lie against pages that cannot be touched."""

import ctypes
import signal

import awkward as ak
import numpy as np
import pytest
from fuzz_programs import in_child
from oracle import assert_same, expression, guard_pages

import tracefuse


@pytest.mark.parametrize(("side", "outside"), [("before", -1), ("after", 5)])
def test_one_byte_outside_a_buffer_ends_the_process(side, outside):
    with guard_pages(side):
        result = tracefuse.jit(lambda x: x + 1)(np.zeros(5, np.int8))

    def read(position):
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        return ctypes.string_at(result.ctypes.data + position, 1)

    assert in_child(read, 0) == in_child(read, 4) == b"\1"
    assert in_child(read, outside).problem == f"the process ended with {-signal.SIGSEGV}"


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64"])
def test_no_read_leaves_an_input(dtype):
    function = expression(
        "(m + 1, m.T * 2, m[::-1, ::-2], m.T.ravel()[::-1], m[m > 1], m.sum(0), m.argmax(1), "
        "ak.max(a, axis=1), ak.sum(a, axis=1), a[a > 1], ak.combinations(a, 2), a[ak.num(a) > 1], a + m[:, 0])",
        "m",
        "a",
    )
    compiled = tracefuse.jit(function)
    random = np.random.default_rng(0)
    for rows in [0, 2, 5, 16, 17, 70]:
        for side in ("before", "after"):
            offsets = np.concatenate([[0], np.cumsum(random.choice([0, 1, 2, 3, 20], rows))])
            matrix, content = (random.integers(0, 4, shape).astype(dtype) for shape in [(rows, 19), offsets[-1]])
            lists = ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), ak.contents.NumpyArray(content)))
            with guard_pages(side):
                assert_same(compiled(matrix, lists), function(matrix, lists))


def test_no_read_leaves_the_shorter_of_two_arrays_whose_lists_differ():
    def lists(lengths):
        return ak.unflatten(np.ones(sum(lengths)), lengths)

    compiled = tracefuse.jit(lambda x, y: ak.sum(x * y, axis=1))
    lengths = [3] * 16 + [20] * 16 + [1] * 16
    assert compiled(lists(lengths), lists(lengths)).tolist() == lengths
    with guard_pages("after"), pytest.raises(ValueError, match="at row 16"):
        compiled(lists(lengths), lists([3] * 16 + [0] * 32))
