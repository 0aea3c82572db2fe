"""The special ways in which lists are sorted and their combinations reduced, on lengths around their limits."""

import math

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, expression

import tracefuse


def particles(lengths, seed=0):
    """Few distinct values, so that there are ties and sums are exact."""
    rng, total = np.random.default_rng(seed), np.sum(lengths)
    pt = rng.integers(-9, 9, total).astype(np.float32)
    pt[rng.random(total) < 0.02] = np.nan
    return ak.unflatten(ak.zip({"pt": pt, "tag": np.arange(total), "good": rng.random(total) < 0.7}), lengths)


def mixed_lengths(longest):
    return np.random.default_rng(1).permutation([*range(longest + 1), *np.arange(60) % 7])


@pytest.mark.parametrize(
    "text",
    [
        "ak.sort(x.pt)[:, :2]",
        "ak.sort(x.tag % 5, ascending=False)[:, 1:4]",
        "x[ak.argsort(x.pt, ascending=False)][:, :16]",
        "x[ak.argsort(x.pt)][:, :17]",
        "ak.firsts(x[ak.argsort(x.pt)])",
        "x[ak.argsort(x.pt)][ak.num(x) > 2][:, 2]",
        "x[ak.argsort(x.pt)][:, 1:][:, :1]",
        "x[ak.argsort(x.pt)][:, :0]",
        "x[ak.argsort(x.pt)][:, -2:]",
        "x[ak.argsort(x.pt, ascending=False)][:, -5:-2]",
        "x[ak.argsort(x.good)][ak.num(x) > 2][:, -3]",
        "ak.sort(x[ak.num(x) > 0].pt)[:, -1]",
        "(ak.sort(x.pt)[:, :2], ak.sort(x.pt)[:, -2:])",
        "x[ak.argsort(x.pt)][:, 1]",
        "(ak.sort(x.pt)[:, :1], ak.sort(x.pt)[:, :3])",
        "(ak.sort(x.pt)[:, :1], ak.sort(x.pt))",
        "x[ak.argsort(ak.mask(x.pt, x.good))][:, :2]",
        "x[:, 1:][ak.argsort(x.pt)]",
    ],
)
def test_the_ends_of_sorted_lists(same, text):
    same(expression(text, "x"), particles([*mixed_lengths(36), 100, 257]))


@pytest.mark.parametrize("key", ["[:, :3]", "[:, -3:]", "[:, 0]", "[:, -2]"])
def test_lists_are_not_sorted_for_a_few_items(key):
    graph = tracefuse.trace(expression(f"x[ak.argsort(x.pt)]{key}.tag", "x"), particles([2, 3]))
    assert "sort_lists, only the ends" in tracefuse.compile(graph).dump("loops")


def test_indexing_by_argsort_checks_nothing():
    graph = tracefuse.trace(lambda x: x[ak.argsort(x.pt)].tag, particles([2, 3]))
    assert " check(" in str(graph)
    assert " check(" not in tracefuse.compile(graph).dump("placed")


@pytest.mark.parametrize("replacement", [False, True])
@pytest.mark.parametrize(("n", "longest"), [(1, 40), (2, 70), (3, 36), (5, 12), (6, 9)])
def test_reducers_over_combinations(n, longest, replacement):
    def reduced(x):
        members = ak.unzip(ak.combinations(x, n, replacement=replacement))
        first, last = members[0], members[-1]
        return (
            ak.argmin(sum(each.pt for each in members), axis=1),
            ak.argmax(first.pt - last.pt + ak.num(x), axis=1),
            ak.sum(first.tag * 3 - last.tag * ak.local_index(first), axis=1),
            ak.any(first.good & (first.pt > last.pt + 15), axis=1),
            ak.max(first.pt * last.pt, axis=1),
        )

    compiled = tracefuse.jit(reduced)
    for lengths in (mixed_lengths(longest), [0, n], [n] * 17):
        x = particles(lengths)
        for got, expected in zip(compiled(x), reduced(x), strict=True):
            assert got.type == expected.type
            np.testing.assert_array_equal(ak.fill_none(got, -99), ak.fill_none(expected, -99))


def test_combinations_are_reduced_after_their_lists_have_gone(same):
    def above_the_highest(x):
        a, b = ak.unzip(ak.combinations(x.tag[x.good], 2))
        products = a * b % 11
        return ak.sum(products - ak.max(products), axis=1)

    same(above_the_highest, particles(mixed_lengths(9)))


def test_the_lowest_bad_row_is_named_whatever_its_length():
    def looked_up(positions, table):
        a, b = ak.unzip(ak.combinations(positions, 2))
        return ak.sum(table[a + b], axis=1)

    positions = ak.Array([[0, 0]] * 5 + [[0, 0, 0, 0, 1, 1]] + [[1, 1]] * 5)
    with pytest.raises(IndexError, match="at row 5"):
        tracefuse.jit(looked_up)(positions, ak.Array([[1.0, 2.0]] * 11))


LAYOUTS = {
    "packed": lambda values: values,
    "strided": lambda values: np.repeat(values, 2)[::2],
    "reversed": lambda values: values[::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float32", "float64"])
def test_reducers_over_short_lists(dtype, layout):
    function = expression(
        "(ak.sum(x, axis=1), ak.argmax(x, axis=1), ak.sum(x[y > 2], axis=1), ak.sum(x * y, axis=1), "
        "ak.min(x * 1.0 - ak.num(x), axis=1))",
        "x",
        "y",
    )
    compiled, rng = tracefuse.jit(function), np.random.default_rng(0)
    for lengths in ([*mixed_lengths(36), *[2] * 40], [1] * 35, [*[3] * 15, 32, 0, 0]):
        x, y = (ak.unflatten(LAYOUTS[layout](rng.integers(0, 9, sum(lengths)).astype(dtype)), lengths) for _ in "xy")
        assert_same(compiled(x, y), function(x, y))


def test_a_short_list_has_the_same_sum_wherever_it_lies():
    items = np.random.default_rng(0).normal(size=7) * 10.0 ** np.arange(7)
    sums = tracefuse.jit(lambda x: ak.sum(x, axis=1))(ak.unflatten(np.tile(items, 30_000), 7 + np.zeros(30_000, int)))
    assert set(sums.tolist()) == {math.fsum(items)}


@pytest.mark.parametrize("text", ["ak.max(x.pt, axis=1)", "ak.var(x.pt, axis=1)", "ak.sort(x.pt)[:, :2]"])
def test_lanes_load_runs_of_short_lists(text):
    loops = tracefuse.compile(tracefuse.trace(expression(text, "x"), particles([2, 3]))).dump("loops")
    assert "load_run" in loops
    assert "parents" not in loops
