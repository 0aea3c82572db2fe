"""Whether a function gives a view or a copy, as a later write shows. It must be as in NumPy, or be refused."""

import awkward as ak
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
    "np.einsum('ij->ij', x, dtype=x.dtype)",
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


def test_grids_that_are_not_copied_see_a_write():
    for options in "", "sparse=True", "indexing='ij'":
        make = expression(f"np.meshgrid(x[0], x[:, 0], x[1, :2], copy=False, {options})[1]", "x")
        ours, theirs = (np.arange(12.0).reshape(3, 4) for _ in range(2))
        assert_same(tracefuse.jit(write_source, backend="reference")(make, ours), write_source(make, theirs))


def test_a_view_from_an_eager_step_keeps_its_base_from_being_written():
    def add_beneath(make, x):
        base = np.zeros((2, 2))
        seen = make(base)
        base += x
        return seen + base

    compiled = tracefuse.jit(add_beneath, backend="reference")
    for text in "np.rot90(m)[::-1]", "m.view()", "m.flat":
        with pytest.raises(tracefuse.UnsupportedError, match="after an eager step has taken a view of it"):
            compiled(expression(text, "m"), np.ones((2, 2)))
    for text in "np.rot90(m.copy())", "np.rot90(m).copy()", "np.linalg.det(m)":
        assert_same(compiled(expression(text, "m"), np.ones((2, 2))), np.ones((2, 2)))


def test_an_eager_step_sees_the_strides_of_a_captured_array():
    turned, gapped = np.arange(4.0).reshape(2, 2).T, np.arange(8.0)[::2]

    def read(x):
        return x + turned.ravel("K"), gapped.strides

    assert_same(tracefuse.jit(read)(np.ones(4)), read(np.ones(4)))


def events():
    return ak.zip({"pt": ak.unflatten(np.arange(6.0), [2, 0, 3, 1]), "met": np.arange(4.0)}, depth_limit=1)


def write_beside_awkward(text, x):
    """`a` is NumPy's and is written, and `w` is Awkward's."""
    make = expression(text, "x", "e")

    def function(x, e):
        a, w = make(x, e)
        a += 1
        return a * 1, w

    return function, lambda: (x.copy(), events())


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "(x, ak.from_numpy(x))",
        "(m := x * 2, ak.zip({'a': m})[1:])",
        "(x[1:], ak.unflatten(x, 2))",
        "(x, ak.with_field(e, x, 'new')[e.met > 0])",
        "(x, ak.to_numpy(ak.from_numpy(x)))",
        "(ak.to_numpy(ak.from_numpy(x)), None)",
        "(ak.to_numpy(x), None)",
        "(ak.to_numpy(ak.from_regular(e.met[None])), None)",
        "(x, ak.values_astype(ak.from_numpy(x), float))",
        "(ak.to_numpy(ak.flatten(e.pt[2:])), None)",
        "(ak.to_numpy(ak.to_regular(ak.from_regular(ak.unflatten(e.met, 2)))), None)",
        "(ak.to_numpy(e.met), None)",
        "(np.asarray(e.met[1:]), None)",
        "(ak.to_numpy(ak.flatten(e.pt)), None)",
        "(ak.to_numpy(w := e.met * 2), w)",
    ],
)
def test_a_write_that_an_awkward_array_may_see_is_refused_at_its_line(text, partial):
    function, arguments = write_beside_awkward(text, np.arange(4.0))
    line = function.__code__.co_firstlineno + 2
    with pytest.raises(tracefuse.UnsupportedError, match=f":{line}: .* may share memory with an Awkward array"):
        tracefuse.jit(function, backend="reference", partial=partial)(*arguments())


@pytest.mark.parametrize(
    "text",
    [
        "(x, ak.from_numpy(x.copy()))",
        "(x, e.met * x)",
        "(x, ak.sum(ak.unflatten(x, 2), axis=1))",
        "(ak.to_numpy(e.met).copy(), e.met)",
        "(np.array(e.met), e)",
        "(x, ak.copy(ak.from_numpy(x)))",
        "(ak.to_numpy(ak.copy(e).met), e)",
        "(ak.to_numpy(e.pt[2:][:, 0]), e)",
        "(ak.to_numpy(ak.flatten(ak.sort(e.pt))), e)",
        "(ak.to_numpy(ak.flatten(e.pt[ak.argsort(-e.pt)])), e)",
        "(ak.to_numpy(e.met * 2), e.met)",
        "(ak.to_numpy(e.met[e.met > 0]), e.met)",
        "(ak.to_numpy(ak.flatten(e.pt[e.pt > 0])), e.pt)",
        "(m := np.array(e.met), ak.num(ak.unflatten(m, 2)))",
    ],
)
def test_a_write_that_no_awkward_array_sees_is_made(text):
    function, arguments = write_beside_awkward(text, np.arange(4.0))
    ours, theirs = arguments(), arguments()
    assert_same(tracefuse.jit(function, backend="reference")(*ours), function(*theirs))
    assert_same(ours, theirs)


def test_records_are_views_and_their_copies_are_not():
    def edit(p):
        first, second = p[0], p[1:][0]
        p["a"] += 9
        second["a"] = -1
        np.asarray(p, copy=True)["a"] = 0
        p[0], p[2] = p[2], p[0]
        return first["a"], first["b"] * 1

    ours, theirs = (np.array([(n, [n, -n]) for n in range(3)], [("a", "i4"), ("b", "f8", 2)]) for _ in range(2))
    assert_same(tracefuse.jit(edit)(ours), edit(theirs))
    np.testing.assert_array_equal(ours, theirs)
