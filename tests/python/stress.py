"""Checks that take gigabytes or minutes, and so are not among the tests. It needs 12 GB of memory."""

import argparse
import gc
import os
import sys
from pathlib import Path

import awkward as ak
import numpy as np
from oracle import assert_same, expression

import tracefuse

# Of what the first part of a run leaves held, which has filled the caches and pools.
MOST_GROWTH = 0.05


def many_items(backend):
    x = np.resize(np.arange(251, dtype=np.uint8), 2**31 + 2**20)
    x[[5, 2**31 - 1, 2**31, -1]] = 252, 253, 254, 255
    lists = ak.unflatten(x, [3, 2**31, 2**20 - 3])
    positions = np.array([2**31, -1, 5, 2**31 + 7])
    for text in [
        "x.sum(), x.argmax(), x[i], x[x > 251], np.flatnonzero(x > 251), x[::-1][i]",
        "x[x > 0]",
        "(x + 1)[1:]",
        "x.reshape(-1, 1024).sum(axis=0), x.reshape(-1, 1024).max(axis=1)",
        "ak.sum(a, axis=1), ak.argmax(a, axis=1), a[:, -1]",
    ]:
        function = expression(f"({text})", "x", "a", "i")
        got, expected = tracefuse.jit(function, backend=backend)(x, lists, positions), function(x, lists, positions)
        if isinstance(expected, np.ndarray):
            assert np.array_equal(got, expected)
        else:
            assert_same(got, expected)
        print(f"{text}: as eager, on {len(x):,} items", flush=True)
        del got, expected


def held_megabytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def stays_flat(what, count, step):
    held = []
    for number in range(count):
        step(number)
        if (number + 1) % (count // 5) == 0:
            held.append(held_megabytes())
    print(f"{count:,} {what}: MB held after each fifth:", *(f"{each:.0f}" for each in held), flush=True)
    assert held[-1] <= max(held[:2]) * (1 + MOST_GROWTH)


def many_calls(backend):
    random, x = np.random.default_rng(0), np.arange(1e6)
    compiled = tracefuse.jit(lambda x, scale: (x[x > 2] * scale, x.sum()), backend=backend)
    dense = tracefuse.jit(lambda x: x * 2 + 1, backend=backend)

    def call(number):
        length = int(10 ** random.uniform(0.5, 6))
        assert compiled(x[:length], number)[1] == length * (length - 1) / 2
        assert dense(x[:length])[-1] == 2 * length - 1

    stays_flat("calls of varied sizes", 100_000, call)


def many_programs(backend):
    x = np.arange(100)

    def call(number):
        function = expression(f"(x * {number + 2} + 1).sum()", "x")
        assert tracefuse.jit(function, backend=backend)(x) == function(x)

    before = tracefuse.stats()["kernel_compiles"]
    stays_flat("distinct programs", 5_000, call)
    assert tracefuse.stats()["kernel_compiles"] - before >= 5_000


def main():
    checks = {each.__name__: each for each in (many_programs, many_calls, many_items)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=checks, help=", ".join(checks))
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()
    os.environ["TRACEFUSE_CACHE_DIR"] = os.devnull
    for name in options.checks:
        checks[name](options.backend)


if __name__ == "__main__":
    sys.exit(main())
