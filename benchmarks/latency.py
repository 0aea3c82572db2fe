"""What it costs to compile and to call, beside JAX, Numba and NumPy. Each first call has a new process."""

import itertools
import statistics
import tempfile
import timeit

import dense
import numpy as np
from contenders import Worker

import tracefuse

# Small enough that the page faults of a first result hardly count.
SIZE = 0.001
RUNS = 3


def compile_time(suite, who, name, cache=None):
    """The first call's time beyond that of a later one. None if `who` cannot express the workload."""
    with Worker(suite, who, SIZE, cache) as worker:
        row = worker.ask(name)
        return row and row["first"] - worker.ask("time")["time"]


def cold_and_warm(suite, name):
    def once():
        with tempfile.TemporaryDirectory() as cache:
            return [compile_time(suite, "tracefuse", name, cache) for _ in range(2)]

    return np.median([once() for _ in range(RUNS)], axis=0)


def first_calls(suite, names, peer):
    print(
        f"{'first call, ms':22}{peer:>10}{'cold':>10}{'warm disk':>11}{'cold over ' + peer:>17}{'warm over cold':>16}"
    )
    over_peer, over_cold = [], []
    for name in names:
        theirs = compile_time(suite, peer, name)
        cold, warm = cold_and_warm(suite, name)
        over_cold.append(warm / cold)
        over_peer += [cold / theirs] if theirs else []
        cells = (f"{theirs * 1e3:.0f}", f"{over_peer[-1]:.2f}") if theirs else ("-", "-")
        print(f"{name:22}{cells[0]:>10}{cold * 1e3:10.1f}{warm * 1e3:11.1f}{cells[1]:>17}{over_cold[-1]:16.2f}")
    means = [statistics.geometric_mean(each) for each in (over_peer, over_cold)]
    print(f"{'geometric mean':53}{means[0]:17.2f}{means[1]:16.2f}\n")


def small_calls():
    compiled = tracefuse.jit(dense.polynomial)
    shapes = {"of 10 items": [(10,)] * 500, "of ever new shapes": list(itertools.product(range(2, 8), repeat=4))}
    for title, each in shapes.items():
        calls = [tuple(np.random.default_rng(1).random((3, *shape), np.float32)) for shape in each]
        if not all(np.array_equal(compiled(*call), dense.polynomial(*call)) for call in calls):
            raise RuntimeError("a small call gave a wrong result")
        timers = [
            timeit.Timer("for a, b, c in calls: function(a, b, c)", globals={"function": function, "calls": calls})
            for function in (compiled, dense.polynomial)
        ]
        ours, eager = np.min([[timer.timeit(20) for timer in timers] for _ in range(15)], axis=0) / 20 / len(calls)
        print(
            f"polynomial on small arrays {title}: {ours * 1e6:.2f} µs, eager {eager * 1e6:.2f} µs, {ours / eager:.2f}"
        )


if __name__ == "__main__":
    first_calls("dense", dense.WORKLOADS, "jax")
    first_calls("ragged", ["adl5", "adl6", "adl7", "adl8"], "numba")
    small_calls()
