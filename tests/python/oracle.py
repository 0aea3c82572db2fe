"""Comparison with the same function run eagerly by NumPy and Awkward."""

import contextlib
import os
import subprocess
import sys
import warnings
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

import tracefuse
from tracefuse import _core

REPOSITORY = Path(__file__).resolve().parents[2]
DATA = REPOSITORY.parent / "shared" / "data"
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]


def data(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in ../shared/data")
    return DATA / name


def eagerly(function, *args):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*args)


def assert_numbers(got, expected, ulps, zero_signs):
    assert (got.dtype, got.shape) == (expected.dtype.newbyteorder("="), expected.shape)
    assert got.dtype.type is np.dtype(expected.dtype.name).type
    if expected.dtype.kind == "f" and ulps:
        limits = np.finfo(expected.dtype)
        np.testing.assert_allclose(got, expected, rtol=ulps * limits.eps, atol=ulps * limits.smallest_subnormal)
    else:
        np.testing.assert_array_equal(got, expected)
    if expected.dtype.kind == "f" and zero_signs:
        np.testing.assert_array_equal(np.signbit(got[expected == 0]), np.signbit(expected[expected == 0]))


def assert_lists(got, expected, ulps):
    assert type(got) is type(expected)
    if isinstance(expected, dict):
        got, expected = list(got.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        assert len(got) == len(expected)
        for pair in zip(got, expected, strict=True):
            assert_lists(*pair, ulps)
    elif isinstance(expected, float):
        assert got == pytest.approx(expected, rel=ulps * 2.0**-52, abs=0, nan_ok=True)
    else:
        assert got == expected


def assert_same(got, expected, ulps=0, zero_signs=False):
    if isinstance(expected, ak.Array):
        assert str(got.type) == str(expected.type)
        assert ak.validity_error(got) == ""
        assert_lists(got.to_list(), expected.to_list(), ulps * 2**29 if "float32" in str(got.type) else ulps)
    elif isinstance(expected, np.ndarray | np.generic):
        assert isinstance(got, np.ndarray | np.generic)
        assert_numbers(np.asarray(got), np.asarray(expected), ulps, zero_signs)
    elif isinstance(expected, tuple | list | dict):
        assert (type(got), len(got)) == (type(expected), len(expected))
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_same(got[key], expected[key], ulps, zero_signs)
    else:
        assert (type(got), got) == (type(expected), expected)


def compare_with_eager(function, args, backend, **tolerance):
    compiled = tracefuse.jit(function, backend=backend)
    try:
        expected = eagerly(function, *args)
    except (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError) as error:
        caught = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        with pytest.raises(caught):
            compiled(*args)
        return
    assert_same(compiled(*args), expected, **tolerance)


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


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 31, 63, 64, 100, -1, -2, -7, limits.min, limits.min + 1, limits.max - 1, limits.max]
        return np.array([value for value in values if value >= limits.min], dtype)
    limits = np.finfo(dtype)
    values = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 7, 1e10, limits.smallest_subnormal, limits.tiny, limits.max, np.inf]
    return np.array([*values, *(-value for value in map(float, values)), np.nan], dtype)


def all_pairs(first, second):
    return [side.ravel() for side in np.meshgrid(edge_values(first), edge_values(second))]


def count(name):
    return tracefuse.stats()[name]


def expression(text, *names):
    """Tests list their cases as text, which also names them in reports."""
    return eval(f"lambda {', '.join(names)}: {text}", {"np": np, "ak": ak})


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, check=False
    )
    return done.stdout + done.stderr


@contextlib.contextmanager
def counting():
    """Gives a dict that holds, after the block, what the block added to each of the stats."""
    before, added = tracefuse.stats(), {}
    yield added
    added.update({name: value - before[name] for name, value in tracefuse.stats().items()})


def tuned(graph, backend, **settings):
    """A program under settings that users cannot change, such as the size of blocks."""
    tuning = _core.Tuning()
    for name, value in settings.items():
        setattr(tuning, name, value)
    return tracefuse.Program(graph, backend, False, True, lazily=True, _tuning=tuning)


@contextlib.contextmanager
def guard_pages(side):
    """Meanwhile, touching one byte "before" or "after" a buffer ends the process."""
    _core.set_guard_pages(_core.GuardPages[side])
    try:
        yield
    finally:
        _core.set_guard_pages(_core.GuardPages.none)
