"""Whether a function gives a view or a copy, as a later write shows. It must be as in NumPy, or be refused."""

import numpy as np
import pytest
import random_numpy
from oracle import assert_same, expression

import tracefuse

# Only the memory layout tells for these, so they may be refused unless it is row-major.
BY_LAYOUT = [
    *("x.ravel()", "x[0].ravel()", "x.reshape(-1)", "np.ascontiguousarray(x)"),
    *("np.ascontiguousarray(x, float)", "np.asarray(x, order='C')"),
]
MAY_BE_REFUSED = ["x[:, 0].ravel()", "x[0, ::-1].ravel()", "np.ravel(x[0, ::2])", "x.ravel('F')", "x.T.ravel('F')"]
OTHERS = [
    *("np.asarray(x)", "np.asarray(x, float)", "np.asarray(x[1:], float)", "np.asarray(x, x.dtype)", "np.array(x)"),
    *("np.asarray(x, '>f8')", "np.asanyarray(x, np.float32)", "x.astype(float, copy=False)", "x.astype(float)"),
    *("x.astype(x.dtype, copy=False)", "np.float64(x)", "x.flatten()", "x[:, 0].flatten()", "x[:, 0].reshape(-1)"),
    *("x.real", "x.conj()", "np.conj(x)", "+x", "x[...]", "x[()]", "x[[0, 1]]", "np.squeeze(x)", "np.atleast_3d(x)"),
    *("np.expand_dims(x, 1)", "np.flip(x)", "np.roll(x, 0)", "np.tile(x, 1)", "np.pad(x, 0)"),
    *("np.repeat(x, 1, 0)", "np.concatenate([x])", "np.diff(x, 0)", "np.split(x, 2, 1)[1]", "np.take(x, 0, 0)"),
    *("np.nan_to_num(x)", "np.round(x)", "np.clip(x, None, None)", "x.sum(axis=())", "np.einsum('ij->ji', x)"),
]


def write_result(make, x):
    y = make(x)
    y += 1
    return x * 1, y * 1


def write_source(make, x):
    y = make(x)
    x += 1
    return y * 1


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("text", BY_LAYOUT + MAY_BE_REFUSED + OTHERS)
def test_a_write_is_seen_where_numpy_shares_memory(text, partial):
    make = expression(text, "x")
    for write in write_result, write_source:
        compiled = tracefuse.jit(write, backend="reference", partial=partial)
        for form in dict.fromkeys(random_numpy.WRITABLE_FORMS):
            ours, theirs = (form(np.arange(12.0).reshape(3, 4)) for _ in range(2))
            try:
                got = compiled(make, ours)
            except tracefuse.UnsupportedError:
                if not partial and (text in MAY_BE_REFUSED or (text in BY_LAYOUT and form is not np.copy)):
                    continue
                raise
            assert_same(got, write(make, theirs))
            np.testing.assert_array_equal(ours, theirs)


def test_a_captured_array_in_the_other_byte_order_is_copied_by_a_cast():
    table = np.arange(4.0).astype(">f8")

    def centred(x):
        y = np.asarray(table[1:], float)
        y -= x.mean()
        return y

    assert_same(tracefuse.jit(centred)(np.ones(2)), np.arange(3.0))
    np.testing.assert_array_equal(table, np.arange(4.0))


def test_the_imaginary_part_of_a_real_array_cannot_be_written():
    with pytest.raises(ValueError, match="read-only"):
        tracefuse.jit(write_result)(expression("x.imag", "x"), np.ones(3))


@pytest.mark.parametrize("strides", [(8, 8), (0, 8), (-8, 8)])
def test_a_written_argument_whose_items_share_memory_is_refused(strides):
    x = np.lib.stride_tricks.as_strided(np.arange(9.0)[3:], (3, 2), strides)
    with pytest.raises(tracefuse.UnsupportedError, match="argument x is written, but its items share memory"):
        tracefuse.jit(write_source)(expression("x", "x"), x)
