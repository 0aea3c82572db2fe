"""The smallest program for each fault that `fuzz_programs.py` has found."""

import awkward as ak
import numpy as np
import pytest
from oracle import expression, guard_pages

CASES = [
    ("np.diagonal(x[::-1])", np.zeros((0, 1), np.int8)),
    ("np.take(x, x, -1, mode='wrap')", np.int64(4)),
    ("np.nanmax(ak.max(x), axis=-1)", ak.Array([8])),
    ("np.unique(np.lib.stride_tricks.sliding_window_view(x, 2))", np.array([-4, 11])),
    ("x[[0, None], None]", ak.Array([(1, [2])])),
    ("ak.concatenate([x, np.float32(2)])", ak.Array(np.uint16([1]))),
]


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(("text", "x"), CASES, ids=[text for text, _ in CASES])
def test_it_gives_what_eager_does(same, text, x, side):
    with guard_pages(side):
        same(expression(text, "x"), x)
