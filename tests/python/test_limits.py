"""Programs far larger than usual compile and run, and those past a stated limit are refused."""

import functools
import threading

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, expression

import tracefuse


def repeated(step, times):
    function = expression(step, "x", "y")
    return lambda x, y: functools.reduce(lambda value, _: function(value, y), range(times), x)


@pytest.fixture
def small_stack():
    """Runs a function on a thread whose stack would not hold a frame for each node."""

    def run(function, *args):
        outcome, usual = [], threading.stack_size(1 << 20)
        thread = threading.Thread(target=lambda: outcome.append(function(*args)))
        thread.start()
        threading.stack_size(usual)
        thread.join()
        return outcome[0]

    return run


VECTOR, ORDER = np.arange(5), np.array([1, 2, 3, 4, 0])
LISTS = ak.Array([[3, 1], [], [2]])


def test_a_chain_of_100_000_ops(small_stack):
    function = repeated("x * 3 + y", 50_000)
    assert_same(small_stack(tracefuse.jit(function), VECTOR, ORDER), function(VECTOR, ORDER))


@pytest.mark.parametrize(
    ("step", "x"),
    [
        ("x[y]", VECTOR),
        ("x[::-1] + 1", VECTOR),
        ("x - x.max()", VECTOR),
        ("np.roll(x, 1)", VECTOR),
        ("np.concatenate([x[:1], x[2:] + x[:-2], x[-1:]])", VECTOR),
        ("np.concatenate(np.array_split(x, 3)[::-1])", VECTOR),
        ("np.diff(x, prepend=x[:1])", VECTOR),
        ("x[::2] + 1", VECTOR),
        ("x[x >= 0]", VECTOR),
        ("x[:, ::-1]", LISTS),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_long_chains_of_other_kinds(small_stack, step, x):
    function = repeated(step, 500)
    assert_same(small_stack(tracefuse.jit(function), x, ORDER), function(x, ORDER))


def test_a_length_that_was_too_intricate_to_stay_symbolic_is_guarded():
    for function in (
        repeated("ak.concatenate([ak.Array(x)[1:], ak.Array(x)[:1]])", 30),
        lambda x, y: np.concatenate([x[3 * i : 3 * i + 2] for i in range(200)]),
    ):
        compiled = tracefuse.jit(function)
        for length in (700, 20, 700):
            assert_same(compiled(np.arange(length), ORDER), function(np.arange(length), ORDER))


def test_reshapes_and_transposes_of_a_view_do_not_pile_up(backend):
    def function(x):
        for _ in range(300):
            x = x.reshape(2, 5)
            x += 1
            x = x.ravel()
        return repeated("x.T", 2501)(x.reshape(2, 5), None)

    assert len(str(tracefuse.trace(function, np.arange(10))).splitlines()) < 3000
    assert_same(tracefuse.jit(function, backend=backend)(np.arange(10)), function(np.arange(10)))


def test_a_product_of_lengths_does_not_wrap(backend):
    def quartic(x):
        n = x.shape[0]
        return x.sum() / (n * (n - 1) * (n - 2) * (n - 3))

    compiled, filtered = (tracefuse.jit(each, backend=backend) for each in (quartic, lambda x: quartic(x[x > 0])))
    for x in (np.ones(100), np.ones(56_000)):
        assert_same(compiled(x), quartic(x))
    with pytest.raises(MemoryError, match="does not fit in 64 bits"):
        filtered(x)


@pytest.mark.parametrize("k", [1_700_000_000_123_456_789, -(2**62) - 1, 2**63 - 1])
def test_vast_shifts_and_diagonals(same, k):
    same(lambda m: (np.roll(m, k), np.roll(m, k, 1)), np.arange(35).reshape(5, 7))
    same(lambda m: np.triu(m, abs(k)), np.ones((3, 4)))


def test_a_function_of_500_inputs(backend):
    def weighted(*columns):
        return sum(number * column for number, column in enumerate(columns))

    columns = [np.arange(40) + number for number in range(500)]
    assert_same(tracefuse.jit(weighted, backend=backend)(*columns), weighted(*columns))


@pytest.mark.parametrize(
    ("step", "x", "message"),
    [
        ("x[None]", VECTOR, "cannot have more than 64 axes"),
        ("x[::-1]", VECTOR, "views cannot be taken one of another more than 2000 times; copy one of them"),
        ("x[::2] + 1", "n * int8", "a symbolic size has grown past 64 levels"),
        ("ak.zip({'a': x}, depth_limit=1)", LISTS, "a type cannot be nested more than 200 deep"),
        ("ak.zip((x, x), depth_limit=1)", LISTS, "a type cannot have more than 100000 parts"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_past_a_limit(step, x, message):
    with pytest.raises((ValueError, tracefuse.UnsupportedError), match=message):
        tracefuse.trace(repeated(step, 10**6), x, ORDER)


def test_more_than_2_to_the_31_items():
    """Windows over a short array stand in for gigabytes. `stress.py` uses real ones."""
    side = 46_400
    marks = np.zeros(2 * side - 1, np.int8)
    marks[[0, -1]] = 1, 2

    def function(grid, positions):
        return grid.sum(), np.argmax(grid), grid.reshape(-1)[positions], np.flatnonzero(grid)

    grid = np.lib.stride_tricks.sliding_window_view(marks, side)
    total, best, picked, kept = tracefuse.jit(function)(grid, np.array([side**2 - 1, 2**31, 0]))
    assert (total, best, picked.tolist()) == (3, side**2 - 1, [2, 0, 1])
    assert kept.tolist() == [0, side**2 - 1]
