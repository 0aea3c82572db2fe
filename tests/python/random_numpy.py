"""Seeded operands for NumPy's functions: every dtype, edge values, and every form of memory."""

import copy

import numpy as np
import pytest
from oracle import DTYPES, eagerly, edge_values

import tracefuse

ALL_DTYPES = [*DTYPES, "float16", "complex64", "complex128"]
LENGTHS = [0, 1, 2, 2, 3, 3, 4, 5, 7, 19]
ERRORS = (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError)


def values(rng, dtype, shape, edges):
    """Small multiples of a quarter, whose sums and products are exact, and now and then edge values."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        array = np.empty(shape, dtype)
        part = array.real.dtype
        array.real, array.imag = (values(rng, part, shape, edges == "all" and edges) for _ in range(2))
        return array
    array = np.asarray(rng.integers(-12 if dtype.kind in "if" else 0, 2 if dtype.kind == "b" else 13, shape)).astype(
        dtype
    )
    if dtype.kind == "f":
        array /= 4
    if edges and rng.random() < 0.4 and (edges == "all" or dtype.kind == "f"):
        with np.errstate(over="ignore"):
            odd = edge_values(dtype.name) if edges == "all" else np.array([np.nan, np.inf, -np.inf, -0.0], dtype)
        array = np.where(rng.random(shape) < 0.25, rng.choice(odd, shape), array)
    return array


def strided(array):
    return np.repeat(array[..., None], 2, axis=-1)[..., 0]


def reversed_in_memory(array):
    return np.flip(np.flip(array).copy()) if array.ndim else array


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def broadcast(array):
    return np.broadcast_to(array[:1], array.shape) if array.ndim else array


def read_only(array):
    array.flags.writeable = False
    return array


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


def column_major(array):
    return array.copy("F")


WRITABLE_FORMS = [np.copy, np.copy, np.copy, strided, reversed_in_memory, column_major, unaligned, big_endian]
FORMS = [*WRITABLE_FORMS, broadcast, read_only]


def operands(rng, names, edges, forms=FORMS):
    """Each name has a meaning:

    x, y, mask  of one shape, with up to three axes; `axis` is one of theirs, and `axes` several
    v, w, u     vectors, the first two of one length; `i` has positions in v, and `n` counts for it
    a, b, s, t  matrices that multiply, a square one, and a stack of matrices like `a`
    k, keep     a small integer and a boolean
    """
    rows, inner, columns, depth = map(int, rng.choice(LENGTHS, 4))
    shape = (rows, inner, min(columns, 5))[: rng.choice([0, 1, 1, 2, 2, 3])]
    shapes = {"x": shape, "y": shape, "v": (rows,), "w": (rows,), "u": (inner,), "s": (rows, rows)}
    shapes |= {"a": (rows, inner), "b": (inner, columns), "t": (min(depth, 4), rows, inner)}
    common = rng.choice(ALL_DTYPES)
    made = {}
    for name in names:
        if name in shapes:
            dtype = common if rng.random() < 0.7 else rng.choice(ALL_DTYPES)
            made[name] = forms[rng.integers(len(forms))](values(rng, dtype, shapes[name], edges))
    if "x" in made and "y" in made and rng.random() < 0.1:
        made["y"] = made["x"]
    rank = max(len(shape), 1)
    others = {
        "mask": np.asarray(rng.random(shape) < 0.5),
        "i": rng.integers(-rows - (rng.random() < 0.1), max(rows, 1), depth).astype(rng.choice(["int8", "int64"])),
        "n": rng.integers(0, 4, rows),
        "axis": int(rng.integers(-rank, rank)),
        "axes": [None, tuple(map(int, rng.permutation(len(shape))[: rng.integers(4)]))][rng.random() < 0.8],
        "k": int(rng.integers(-3, 4)),
        "keep": bool(rng.integers(2)),
    }
    return [(made | others)[name] for name in names]


def assert_close(got, expected, ulps):
    """Errors are judged beside the largest value, since sums may cancel."""
    if isinstance(expected, tuple | list):
        assert (type(got), len(got)) == (type(expected), len(expected))
        for pair in zip(got, expected, strict=True):
            assert_close(*pair, ulps)
        return
    if not isinstance(expected, np.ndarray | np.generic):
        assert (type(got), got) == (type(expected), expected)
        return
    assert isinstance(got, np.ndarray | np.generic)
    assert (got.dtype.name, got.shape) == (expected.dtype.name, expected.shape)
    if expected.dtype.kind not in "fc" or not ulps:
        np.testing.assert_array_equal(got, expected)
        return
    if expected.dtype.kind == "c":
        # Which parts are NaN beside an infinity depends on the order of operations, even within NumPy.
        got, expected = (np.where(np.isfinite(each), each, np.nan).astype(each.dtype) for each in (got, expected))
    got, tolerance = np.asarray(got, np.complex128), ulps * float(np.finfo(expected.dtype).eps)
    expected = np.asarray(expected, np.complex128)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale)


def same_memory_forms(args):
    """Copies in which one array that is passed twice stays one, and each keeps its form."""
    made = {}
    for each in args:
        if isinstance(each, np.ndarray) and id(each) not in made:
            base = each if each.base is None else each.base
            clone = copy.deepcopy(base)
            offset = each.ctypes.data - base.ctypes.data if each.size else 0
            memory = clone.reshape(-1, order="A").view(np.uint8)
            made[id(each)] = np.ndarray(each.shape, each.dtype, memory, offset, each.strides if each.size else None)
            made[id(each)].flags.writeable = each.flags.writeable
    return [made.get(id(each), each) for each in args]


def check(function, compiled, args, ulps):
    """Results, errors and writes to the arguments must all be as NumPy's. False where that raises."""
    theirs = same_memory_forms(args)
    try:
        expected = eagerly(function, *theirs)
    except ERRORS as error:
        caught = tuple(kind for kind in type(error).__mro__ if kind in ERRORS)
        with pytest.raises((*caught, tracefuse.UnsupportedError)):
            compiled(*args)
        return False
    assert_close(compiled(*args), expected, ulps)
    assert_close(args, theirs, ulps)
    return True
