"""Compares random programs with eager NumPy and Awkward, and prints each failure, shrunk."""

import argparse
import collections
import functools
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

from differential import Mismatch, compare, first_step_that_depends_on_layout, verdict
from random_programs import Program, draw_program
from shrinking import describe, shrunk

BATCH = 100
MOST_BUSY_SECONDS = 120
MOST_SECONDS = 1800


def check(seeds, backends):
    """Counts of the programs and their steps, and the seeds of those that fail."""
    counts, failed = collections.Counter(), []
    for seed in seeds:
        drawn = draw_program(seed)
        program, mismatch = verdict(drawn, seed, backends)
        counts["programs"] += bool(program.steps)
        counts["steps"] += len(program.steps)
        counts["steps left out"] += len(drawn.steps) - len(program.steps)
        failed += [seed] if mismatch else []
    return counts, failed


def in_child(function, *arguments):
    """What it returns in a forked process, where a crash is a mismatch like any other."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with open(writing, "wb") as pipe:
                pickle.dump(function(*arguments), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        returned = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return pickle.loads(returned) if returned else Mismatch("a crash", f"the process ended with {status}")


def guarded(function, *arguments):
    """A crash or a hang is a Mismatch."""

    def limited():
        signal.setitimer(signal.ITIMER_PROF, MOST_BUSY_SECONDS)
        signal.alarm(MOST_SECONDS)
        return function(*arguments)

    return in_child(limited)


def check_apart(seeds, backends):
    found = guarded(check, seeds, backends)
    if not isinstance(found, Mismatch):
        return found
    if len(seeds) == 1:
        return collections.Counter(programs=1), list(seeds)
    counts, failed = zip(*(check_apart([seed], backends) for seed in seeds), strict=True)
    return sum(counts, collections.Counter()), [seed for some in failed for seed in some]


def report(seed, backends):
    def failure(program):
        found = guarded(compare, program, seed, backends)
        return found if isinstance(found, Mismatch) and first_step_that_depends_on_layout(program) is None else None

    drawn = draw_program(seed)
    # Pickling would change the arguments' layouts, so only the text comes back.
    kept = guarded(lambda: verdict(drawn, seed, backends)[0][1:])
    smallest = shrunk(drawn if isinstance(kept, Mismatch) else Program(drawn.arguments, *kept), failure)
    return f"seed {seed}:\n" + describe(smallest, failure(smallest) or Mismatch("alone", "it did not fail again"))


def run_batch(seeds, backends, shrinks):
    counts, failed = check_apart(seeds, backends)
    return counts, [report(seed, backends) if shrinks else f"seed {seed}" for seed in failed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--backends", nargs="+", default=["reference", "cpu"])
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--no-shrinking", action="store_true")
    options = parser.parse_args()
    cache = tempfile.TemporaryDirectory()
    os.environ["TRACEFUSE_CACHE_DIR"] = cache.name
    seeds = range(options.first, options.first + options.count)
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    work = functools.partial(run_batch, backends=options.backends, shrinks=not options.no_shrinking)
    totals = collections.Counter(mismatches=0)
    with cache, ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        for batch, (counts, reports) in zip(batches, pool.map(work, batches), strict=True):
            totals.update(counts, mismatches=len(reports))
            print("".join(f"{each}\n\n" for each in reports), end="", flush=True)
            print(f"below seed {batch.stop}: {dict(totals)}", file=sys.stderr)
    return 1 if totals["mismatches"] else 0


if __name__ == "__main__":
    sys.exit(main())
