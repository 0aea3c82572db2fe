"""IR text may have a dimension that turns out negative, which no verifier can know. No access may follow from it."""

import numpy as np
import pytest
from oracle import guard_pages

import tracefuse

# Each is valid for 8 items. The last node is the result.
GRAPHS = {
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
}


def graph_of(nodes):
    lines = [f"%{number}: {node}" for number, node in enumerate(["n * int64 = input", *nodes])]
    output = f"output y: {nodes[-1].split(' = ')[0]} = [%{len(nodes)}]"
    return tracefuse.parse("\n".join(["tracefuse ir 1", "input x: n * int64 = [%0]", *lines, output, "end"]))


@pytest.mark.parametrize("name", GRAPHS)
def test_it_is_refused_and_the_next_call_works(backend, name):
    program = tracefuse.compile(graph_of(GRAPHS[name]), backend=backend)
    reference = tracefuse.compile(program.graph, backend="reference")
    with guard_pages("after"):
        with pytest.raises(ValueError, match="is negative"):
            program(np.array([1, 2, 10**12]))
        np.testing.assert_array_equal(program(np.arange(8)), reference(np.arange(8)))


def test_a_window_of_a_lazy_array_is_refused(backend):
    program = tracefuse.compile(graph_of(GRAPHS["a gather from a slice"][:1]), backend=backend)
    with pytest.raises(ValueError, match="n - 4 is negative"):
        program(tracefuse.lazy(np.arange(3)))
