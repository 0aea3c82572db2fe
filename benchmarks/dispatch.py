"""A cached `nplike_of` beside Awkward's own, and a dispatchable function's overhead, before and after 100 nplikes."""

import timeit

import numpy as np
from awkward._nplikes.dispatch import nplike_of_obj

import tracefuse

CALLS, REPEATS = 200_000, 15
ARRAY = np.zeros(3)


def identity(x):
    return x


def nanoseconds(*functions):
    """The best of each, timed in turns."""
    timers = [timeit.Timer("function(array)", globals={"function": each, "array": ARRAY}) for each in functions]
    return np.min([[timer.timeit(CALLS) for timer in timers] for _ in range(REPEATS)], axis=0) / CALLS * 1e9


def compare(title):
    ours, theirs, plain, dispatched = nanoseconds(
        tracefuse.nplike_of, nplike_of_obj, identity, tracefuse.dispatchable("x")(identity)
    )
    print(f"Python, {title}: nplike_of {ours:.0f} ns, Awkward's {theirs:.0f} ns, ratio {ours / theirs:.2f}")
    print(f"Python, {title}: a dispatchable function adds {dispatched - plain:.0f} ns to a call")


if __name__ == "__main__":
    compare("built-in nplikes")
    for number in range(100):
        tracefuse.register_nplike(f"other{number}", f"other{number}:Array")
    compare("100 more nplikes")
