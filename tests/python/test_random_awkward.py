"""Random chains of Awkward's functions on random layouts, beside the pinned Awkward.

For a longer run, set RANDOM_CHAINS_FIRST and RANDOM_CHAINS_COUNT.
"""

import collections
import os
import re

import awkward as ak
import pytest
from oracle import assert_same, eagerly, expression
from random_awkward import Draw, is_avoided, is_from_one_item, is_odd, plain

import tracefuse

BATCHES = 8
CHAINS = {"reference": 1600, "cpu": 240, "cuda": 64}

# Patterns of a step, of the types of x and y, and of eager's error or type. docs/numerics.md lists these differences.
EAGERS_OWN = [
    (r"\by\b|ak.num", r"\* (option\[)?\d+ \*", r"cannot broadcast \w+ of length"),
    (r"\by\b", r"^0 \*.*; [1-9]", r"^0 \*"),
    (r"\[0, None\]", "", "unhandled case of SliceMissing|low-level layouts|cannot mix"),
    (r"\.\.\., .*\[0, None\]", "", "too many indices"),
    (r"\d:[-\d:]*, \[0, None\]", "", "index out of range"),
    (r"ptp\(x, axis=None, keepdims=True", "", r"^0 \*"),
    (r"(mean|var|std)\(", r"^0 \*", "cannot slice"),
    (r"unflatten\(.*, 2\)", "", "too large counts"),
]


def chain(steps, between=lambda x: x):
    functions = [expression(step, "x", "y") for step in steps]

    def run(x, y):
        x, y = between(x), between(y)
        for function in functions:
            x = between(function(x, y))
        return x

    return run


def outcome(function, args):
    try:
        return eagerly(function, *args)
    except tracefuse.InternalError:
        raise
    except Exception as error:
        return error


def is_eagers_own(step, x, y, result):
    texts = step, f"{x.type}; {y.type}", str(getattr(result, "type", result))
    return any(all(map(re.search, patterns, texts)) for patterns in EAGERS_OWN)


def draw_case(seed):
    """All steps but the last work eagerly. Now and then the last one does not."""
    draw = Draw(seed)
    length = draw.one_of(0, 1, 3, 5, 5, 9, 20)
    args = draw.array(length), draw.array(length)
    x, steps, wanted = args[0], [], draw.one_of(1, 2, 3, 4, 5)
    for _ in range(40):
        step = draw.step(x)
        if is_avoided(step, x):
            continue
        result = outcome(expression(step, "x", "y"), (x, args[1]))
        goes_on = isinstance(result, ak.Array) and result.nbytes < 20_000
        if is_odd(result) or is_eagers_own(step, x, args[1], result):
            continue
        if goes_on or draw.chance(0.15):
            x, steps = result, [*steps, step]
            if not goes_on or len(steps) == wanted:
                break
    return steps, args


def agree(a, b):
    if isinstance(a, Exception) or isinstance(b, Exception):
        return isinstance(a, Exception) and isinstance(b, Exception)
    try:
        assert_same(a, b, ulps=64)
    except AssertionError:
        return False
    return True


def check(steps, args, backend):
    """Says how the chain ended, unless it ended wrongly."""
    expected = outcome(chain(steps), args)
    got = outcome(tracefuse.jit(chain(steps), backend=backend), args)
    if isinstance(got, tracefuse.UnsupportedError):
        return "refused"
    if agree(got, expected):
        return "raised" if isinstance(got, Exception) else "equal"
    if is_from_one_item(got, steps[:-1]):
        return "a size of 1 that only the data tell"
    starts = [steps[: end + 1] for end in range(len(steps))]
    if not all(agree(outcome(chain(each), args), outcome(chain(each, plain), args)) for each in starts):
        return "eager depends on the layout"
    raise AssertionError(f"{steps} on {args[0].type} and {args[1].type}: {got!r}, not {expected!r}")


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_chains(backend, batch):
    first = int(os.environ.get("RANDOM_CHAINS_FIRST", "0"))
    seeds = range(first + batch, first + int(os.environ.get("RANDOM_CHAINS_COUNT", CHAINS[backend])), BATCHES)
    ends = collections.Counter(check(*draw_case(seed), backend) for seed in seeds)
    assert ends["equal"] >= 0.6 * len(seeds), ends


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_chains_stream_from_files(batch, tmp_path):
    """Beside the same program in memory, which the test above ties to eager."""
    first = int(os.environ.get("RANDOM_CHAINS_FIRST", "0"))
    seeds = range(first + batch, first + int(os.environ.get("RANDOM_CHAINS_COUNT", 640)), BATCHES)
    streamed = 0
    for seed in seeds:
        steps, args = draw_case(seed)
        paths = [tmp_path / f"{seed}{name}.parquet" for name in "xy"]
        try:
            for path, array in zip(paths, args, strict=True):
                ak.to_parquet(ak.to_packed(array), path, row_group_size=1 + seed % 7)
        except (IndexError, ValueError):  # Awkward cannot write some lists that are None
            continue
        compiled = tracefuse.jit(chain(steps), backend="reference")
        expected = outcome(compiled, [ak.from_parquet(path) for path in paths])
        if isinstance(expected, Exception):
            continue
        got = outcome(compiled, [tracefuse.lazy(path, chunk_bytes=40) for path in paths])
        assert agree(got, expected), f"{seed}: {steps} on {args[0].type} and {args[1].type}: {got!r}, not {expected!r}"
        streamed += "pass 1 streams" in compiled.explain()
    assert streamed >= 0.2 * len(seeds)
