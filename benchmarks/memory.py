#!/usr/bin/env python3
"""The memory that a call needs beyond its inputs, beside eager Awkward's, and the cores that it keeps busy.

Each measurement has a process of its own. It is the rise of the resident set's peak over the first call, so it
includes tracing, compiling and loading the compiler.
"""

import argparse
import ctypes
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import awkward as ak
import numpy as np
import ragged
from contenders import check

import tracefuse

LONG_LIST = 30_000
QUERIES = [f"adl{number}" for number in range(1, 9)]


def pair_sum(lists):
    a, b = ak.unzip(ak.combinations(lists, 2))
    return ak.sum(a * b, axis=1)


def megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, who):
    random = np.random.default_rng(1)
    if name == "pair_sum":
        values = random.uniform(0, 1, LONG_LIST)
        function, inputs = pair_sum, [ak.unflatten(values, [LONG_LIST])]
    else:
        function, make, real = ragged.WORKLOADS[name]
        inputs = make(random, 1, real)
    call = tracefuse.jit(function) if who == "tracefuse" else function
    # Memory that is free but still resident would hide a rise.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    call(*inputs)
    rise = megabytes("VmHWM") - before
    wall, processor = time.perf_counter(), time.process_time()
    result = call(*inputs)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    expected = ak.Array([(values.sum() ** 2 - values @ values) / 2]) if name == "pair_sum" else function(*inputs)
    check(result, expected, exact_type=True)
    print(json.dumps({"rise": rise, "seconds": wall, "cores": processor / wall}))


def in_a_process(name, who):
    done = subprocess.run([sys.executable, __file__, "--worker", name, who], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    if worker := parser.parse_args().worker:
        measure(*worker)
        return
    print(f"{'MB beyond the inputs':22}{'eager':>8}{'tracefuse':>11}")
    for name in QUERIES:
        print(
            f"{name:22}{in_a_process(name, 'eager')['rise']:8.0f}{in_a_process(name, 'tracefuse')['rise']:11.0f}",
            flush=True,
        )
    pairs = in_a_process("pair_sum", "tracefuse")
    print(
        f"pairs of {LONG_LIST:,} items: {pairs['rise']:.0f} MB, {pairs['seconds']:.2f} s on {pairs['cores']:.1f} cores"
    )


if __name__ == "__main__":
    os.environ["TRACEFUSE_CACHE_DIR"] = os.devnull  # so that every process compiles
    main()
