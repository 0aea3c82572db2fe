"""Generated code must not read a byte outside its inputs, so these lie against pages that cannot be read."""

import ctypes
import mmap

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, expression

import tracefuse

NO_ACCESS = 0


def against_guard_page(values, at_end):
    page = mmap.PAGESIZE
    pages = values.nbytes // page + 3
    memory = np.frombuffer(mmap.mmap(-1, pages * page), np.uint8)
    start = (pages - 1) * page - values.nbytes if at_end else page
    guarded = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    guarded[...] = values
    for guard in (0, pages - 1):
        address = ctypes.c_void_p(memory.ctypes.data + guard * page)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), NO_ACCESS) == 0
    return guarded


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
        for at_end in (False, True):
            offsets = np.concatenate([[0], np.cumsum(random.choice([0, 1, 2, 3, 20], rows))])
            matrix, content = (random.integers(0, 4, shape).astype(dtype) for shape in [(rows, 19), offsets[-1]])
            matrix, offsets, content = (against_guard_page(each, at_end) for each in (matrix, offsets, content))
            lists = ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), ak.contents.NumpyArray(content)))
            assert_same(compiled(matrix, lists), function(matrix, lists))


def test_no_read_leaves_the_shorter_of_two_arrays_whose_lists_differ():
    def lists(lengths):
        return ak.unflatten(against_guard_page(np.ones(sum(lengths)), at_end=True), lengths)

    compiled = tracefuse.jit(lambda x, y: ak.sum(x * y, axis=1))
    lengths = [3] * 16 + [20] * 16 + [1] * 16
    assert compiled(lists(lengths), lists(lengths)).tolist() == lengths
    with pytest.raises(ValueError, match="at row 16"):
        compiled(lists(lengths), lists([3] * 16 + [0] * 32))
