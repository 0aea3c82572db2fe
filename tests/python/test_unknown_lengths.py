"""Results whose length only the data tell: how they are counted, and joined."""

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, counting, expression, guard_pages, tuned

import tracefuse


def arguments(rows):
    rng = np.random.default_rng(rows)
    lengths = rng.integers(0, 5, rows)
    return rng.integers(0, 9, rows) * 1.0, ak.unflatten(rng.integers(0, 9, lengths.sum()) * 1.0, lengths)


@pytest.mark.parametrize(
    "text",
    [
        "x[x > 4]",
        "x[x > 9]",
        "np.outer(x, x[:20])[x > 4]",
        "np.nonzero(x[:, None] > x[:20])",
        "(x[x > 4], x[x < 2], x + 1, x.sum())",
        "np.repeat(x, x.astype(int))",
        "a[a > 4]",
        "a[x > 4]",
        "(lambda p: p[p['0'] > p['1']])(ak.combinations(a[x > 2], 2))",
    ],
)
def test_counting_first_gives_the_same_answer(text):
    function, given = expression(text, "x", "a"), arguments(300)
    graph, launches = tracefuse.trace(function, *given), []
    for counted_bytes in None, 0:
        with counting() as added, guard_pages("after"):
            assert_same(tuned(graph, "cpu", block_work=40, counted_bytes=counted_bytes)(*given), function(*given))
        launches.append(added["kernel_launches"])
    assert launches[1] >= launches[0] + 2


@pytest.mark.parametrize("counted_bytes", [None, 0])
@pytest.mark.parametrize("text", ["a[x > 4][:, 0]", "(lambda b: b[b[:, 0] > 1])(a[x > 4])"])
def test_a_bad_row_is_numbered_among_those_that_pass(text, counted_bytes):
    x, lengths = arguments(300)[0], np.ones(300, int)
    lengths[200:] = 0
    a = ak.unflatten(np.ones(200), lengths)
    program = tuned(
        tracefuse.trace(expression(text, "x", "a"), x, a), "cpu", block_work=40, counted_bytes=counted_bytes
    )
    with pytest.raises(IndexError, match=rf"at row {np.count_nonzero(x[:200] > 4)}\b"):
        program(x, a)


@pytest.mark.parametrize(
    "text",
    [
        "np.outer(x, x)[x > 0]",
        "np.nonzero(x[:, None] + x)",
        "np.nonzero(np.arange(x.size)[:, None] % 16 == np.arange(x.size) % 16)",
        "np.nonzero(np.arange(x.size)[:, None] * x > x.size // 2)",
        "ak.combinations(a, 3)",
        "ak.argcombinations(a, 3)",
    ],
)
def test_a_vast_one_is_refused_by_counting_and_not_by_filling_memory(text):
    function, x = expression(text, "x", "a"), np.ones(2**20)
    compiled = tracefuse.jit(function, backend="cpu")
    with pytest.raises(MemoryError, match="a result of more than"):
        compiled(x, ak.unflatten(np.ones(180 * 2**20, np.int8), np.full(2**20, 180)))
    assert x.min() == x.max() == 1
    small = np.zeros(3), ak.Array([[1.0, 2, 3]])
    assert_same(compiled(*small), function(*small))


@pytest.mark.parametrize("bins", [9, 1_500_000, 5_000_000], ids=["many copies", "two", "one"])
def test_joined_blocks_share_the_copies_of_what_they_accumulate(bins):
    def function(x):
        return x[x > 4], np.histogram(x, bins, (0, bins))[0], x.argmax(), x.argmin(), (x / 7).sum()

    x = np.random.default_rng(0).integers(1, 8, 100_000) * 1.0
    x[[4000, 60_000]], x[30_000::997] = 0, 8
    graph = tracefuse.trace(function, x)
    alone, shared = (tuned(graph, "cpu", block_work=40, most_threads=most)(x) for most in (1, 64))
    assert_same(shared, function(x))
    assert alone[-1] == shared[-1]


def test_a_sample_of_many_blocks_changes_neither_the_answer_nor_the_error():
    x, positions = np.arange(2**21) % 7, np.arange(2**21)
    program = tuned(tracefuse.trace(lambda x, at: x[x[at] > 3], x, positions), "cpu", block_work=1)
    with counting() as added:
        assert_same(program(x, positions), x[x > 3])
    assert added["kernel_launches"] == 2
    positions[50_001:] = 10**7
    with pytest.raises(IndexError, match=r"at row 50001\b"):
        program(x, positions)


@pytest.mark.parametrize(
    "text",
    [
        "np.nonzero(x[:, None] > y)",
        "(x[:, None] - y)[x[:, None] > y]",
        "np.flatnonzero(x[:, None] > y[1:])",
        "np.argwhere(x[:, None, None] + y[:, None] > y[:3])",
        "np.flatnonzero(x[x > 2][:, None] > y)",
        "np.flatnonzero(np.outer(x, y).ravel() > np.outer(y, x).ravel())",
    ],
)
def test_a_filter_of_a_flattened_broadcast(text):
    function = expression(text, "x", "y")
    graph = tracefuse.trace(function, "n * float64", "m * float64")
    for block_work in 7, 1000:
        program = tuned(graph, "cpu", block_work=block_work)
        for n, m in (0, 0), (0, 5), (5, 0), (1, 1), (40, 1), (40, 3), (40, 4), (9, 16), (9, 37):
            x, y = arguments(n)[0], arguments(m)[0]
            with guard_pages("after"):
                assert_same(program(x, y), function(x, y))


def test_lanes_of_such_a_filter_do_not_each_divide():
    graph = tracefuse.trace(lambda x, y: np.flatnonzero(x[:, None] > y), "n * float64", "100 * float64")
    divisions = [line for line in tracefuse.compile(graph, backend="cpu").dump("loops").split("\n") if "divide" in line]
    assert divisions
    assert not any("varying" in line for line in divisions)
