"""A size may turn out negative, too small or beyond 64 bits, which no verifier can know. No result may follow."""

import numpy as np
import pytest
from oracle import assert_same, expression, guard_pages

import tracefuse

# Each is valid for 8 items. The last node is the result.
NEGATIVE = {
    "one list too few": [
        "(n - 4) * lists[0] = regular size=[0]",
        "0 * index[n - 4] = parents(%1)",
        "0 * int64 = local_index(%1, %2)",
    ],
    "lists whose number of items is positive": [
        "(n - 4) * lists[n * n - 9 * n + 20] = regular size=[n - 5]",
        "(n * n - 9 * n + 20) * index[n - 4] = parents(%1)",
        "(n * n - 9 * n + 20) * int64 = local_index(%1, %2)",
    ],
    "lists of a negative length": [
        "n * lists[n * n - 4 * n] = regular size=[n - 4]",
        "n * lists[k] = combinations(%1) choose=[2, 1]",
        "n * int64 = counts(%2)",
    ],
    "the length of such lists": [
        "n * lists[n * n - 4 * n] = regular size=[n - 4]",
        "n * int64 = counts(%1)",
    ],
    "such lists in such lists": [
        "n * lists[n * n - 4 * n] = regular size=[n - 4]",
        "(n * n - 4 * n) * lists[n * n * n - 9 * n * n + 20 * n] = regular size=[n - 5]",
        "n * lists[n * n * n - 9 * n * n + 20 * n] = nest(%1, %2)",
        "n * int64 = counts(%3)",
    ],
    "a reshape that keeps the total": [
        "n * n * int64 = broadcast(%0)",
        "(n * n) * int64 = reshape(%1)",
        "(n * n - 10 * n + 24) * int64 = slice(%2) starts=[0] steps=[1]",
        "(n - 4) * (n - 6) * int64 = reshape(%3)",
        "(n - 6) * (n - 4) * int64 = transpose(%4) axes=[1, 0]",
        "(n * n - 10 * n + 24) * int64 = reshape(%5)",
    ],
    "a gather from a slice": [
        "(n - 4) * int64 = slice(%0) starts=[2] steps=[1]",
        "n * ?index[n - 4] = as_index(%0)",
        "n * int64 = gather(%1, %2)",
    ],
    "a sum over a broadcast": [
        "(n - 4) * n * int64 = broadcast(%0)",
        "n * int64 = reduce.sum(%1) axes=[0]",
    ],
    "a reshape of a constant": [
        "(n - 4) * (n - 6) * int64 = constant [1]",
        "(n * n - 10 * n + 24) * int64 = reshape(%1)",
    ],
    "a reshape of a reshape": [
        "(n * n - 10 * n + 24) * int64 = arange",
        "(n - 4) * (n - 6) * int64 = reshape(%1)",
        "(n * n - 10 * n + 24) * int64 = reshape(%2)",
    ],
}

WIDE = 2**62
# Each has more than 2**63 items somewhere, for 8 items.
OVERFLOWING = {
    "a dimension": [
        "n * 1 * int64 = reshape(%0)",
        f"n * ({WIDE} * n + 1) * int64 = broadcast(%1)",
        f"({WIDE} * n * n + n) * int64 = reshape(%2)",
        f"n * ?index[{WIDE} * n * n + n] = as_index(%0)",
        "n * int64 = gather(%3, %4)",
    ],
    "dimensions that each fit": [
        "n * 1 * int64 = reshape(%0)",
        f"n * {WIDE} * int64 = broadcast(%1)",
        f"{WIDE} * n * int64 = reshape(%2)",
        f"n * ?index[{WIDE}] = as_index(%0)",
        "n * n * int64 = gather(%3, %4)",
    ],
    "the items of regular lists": [
        f"n * lists[{WIDE} * n] = regular size=[{WIDE}]",
        "n * index[n] = positions",
        f"n * ?index[{WIDE} * n] = pick(%1, %2, %0)",
        f"({WIDE} * n) * index[n] = parents(%1)",
        "n * ?index[n] = gather(%4, %3)",
        "n * int64 = gather(%0, %5)",
    ],
    "regular lists of filtered rows": [
        "n * bool = equal(%0, %0)",
        "n * lists[k] = filter(%1)",
        f"k * lists[{WIDE} * k] = regular size=[{WIDE}]",
        f"({WIDE} * k) * int64 = arange",
        "k * int64 = reduce_lists.sum(%4, %3)",
    ],
    "regular lists of repeated rows": [
        "n * int64 = constant [2]",
        "n * lists[k] = lists(%1)",
        f"k * lists[{WIDE} * k] = regular size=[{WIDE}]",
        f"({WIDE} * k) * int64 = arange",
        "k * int64 = reduce_lists.sum(%4, %3)",
    ],
}


def graph_of(nodes):
    lines = [f"%{number}: {node}" for number, node in enumerate(["n * int64 = input", *nodes])]
    output = f"output y: {nodes[-1].split(' = ')[0]} = [%{len(nodes)}]"
    return tracefuse.parse("\n".join(["tracefuse ir 1", "input x: n * int64 = [%0]", *lines, output, "end"]))


@pytest.mark.parametrize("name", NEGATIVE)
def test_a_negative_size_is_refused_and_the_next_call_works(backend, name):
    program = tracefuse.compile(graph_of(NEGATIVE[name]), backend=backend)
    reference = tracefuse.compile(program.graph, backend="reference")
    with guard_pages("after"):
        with pytest.raises(ValueError, match="is negative"):
            program(np.array([1, 2, 10**12]))
        np.testing.assert_array_equal(program(np.arange(8)), reference(np.arange(8)))


def test_a_window_of_a_lazy_array_is_refused(backend):
    program = tracefuse.compile(graph_of(NEGATIVE["a gather from a slice"][:1]), backend=backend)
    with pytest.raises(ValueError, match="n - 4 is negative"):
        program(tracefuse.lazy(np.arange(3)))


@pytest.mark.parametrize("name", OVERFLOWING)
def test_a_size_that_overflows_is_refused(backend, name):
    graph = graph_of(OVERFLOWING[name])
    with guard_pages("after"), pytest.raises(MemoryError, match=r"64 bits|too large|cannot allocate|than any memory"):
        tracefuse.compile(graph, backend=backend)(np.array([-(2**62), 10**12, 2**61, 1, 2, 3, 4, 5]))


@pytest.mark.parametrize(
    ("text", "too_few", "message"),
    [
        ("np.convolve(y, np.ones(3), 'valid')", 0, "an operand is empty"),
        ("np.convolve(np.ones(3), y, 'same')", 0, "an operand is empty"),
        ("np.correlate(y, np.arange(4.0), 'full')", 0, "an operand is empty"),
        ("np.lib.stride_tricks.sliding_window_view(y, 3).sum()", 2, "larger than the array"),
        ("np.lib.stride_tricks.sliding_window_view(y, 3)", 1, "larger than the array"),
        ("np.gradient(y) * y", 1, "too short"),
        ("np.pad(y, 2, 'wrap')", 0, "an empty axis"),
        ("np.subtract.reduce(y)", 0, "an empty axis"),
        ("np.bincount(y.astype(int), minlength=y.shape[0] - 2)", 1, "minlength"),
        ("np.ones((y.shape[0] - 2, y.shape[0] - 3)).ravel()", 0, "is negative"),
    ],
)
def test_a_filter_that_leaves_too_few_items(backend, text, too_few, message):
    def function(x):
        return of_kept(x[x > 0])

    of_kept, compiled, x = expression(text, "y"), tracefuse.jit(function, backend=backend), np.arange(6.0)
    for each, words in [(function, None), (compiled, message)]:
        with pytest.raises(ValueError, match=words):
            each(x - 5 + too_few)
    assert_same(compiled(x), function(x))


def test_too_few_items_do_not_matter_in_an_arm_that_is_not_taken(backend):
    def function(x):
        y = x[x > 0]
        return tracefuse.cond((x > 0).any(), lambda: np.convolve(y, np.ones(3)).sum(), x.sum)

    compiled = tracefuse.jit(function, backend=backend)
    assert (compiled(np.array([-1.0, -2])), compiled(np.array([-1.0, 2]))) == (-3, 6)


@pytest.mark.parametrize("inner", [(0,), (0, 3)])
@pytest.mark.parametrize("positions", [[], [0]])
def test_an_assignment_to_an_array_of_no_items(backend, inner, positions):
    def assign(target, values, at):
        target = target + 1
        target[:, at] = values[:, at].reshape(values.shape[0], at.shape[0], *[1] * (len(inner) - 1))
        return target

    types = " * ".join(["n", *map(str, inner), "float64"]), "n * m * float64", "p * int64"
    program = tracefuse.compile(tracefuse.trace(assign, *types), backend=backend)
    given = np.zeros((40, *inner)), np.ones((40, 5)), np.array(positions, int)
    if not positions:
        assert_same(program(*given), assign(*given))
    else:
        with pytest.raises(IndexError):
            program(*given)
