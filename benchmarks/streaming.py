#!/usr/bin/env python3
"""Reductions over large files: the peak of the resident set, and the time beside that of only reading what they need.

Each measurement has a process of its own, and is of the first call, so it includes opening, tracing and compiling.
The files are written once, and are in the page cache unless --cold drops them from it before each run.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import ragged
from memory import megabytes

import tracefuse

WIDTH = 1000
ROWS_AT_ONCE = 10_000
ROUNDS = 5
# Only reading tries several sizes of buffer, and the quickest counts.
BLOCK_BYTES = [1 << 18, 1 << 20, 1 << 22]
JET_COLUMNS = ["jets.list.item.pt", "jets.list.item.eta"]


def mean_square(x):
    return np.mean(x * x)


def write_npy(path, size):
    """Gives the reduction's value."""
    block = np.random.default_rng(0).random((ROWS_AT_ONCE, WIDTH))
    blocks = max(1, round(size / block.nbytes))
    with open(path, "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (blocks * ROWS_AT_ONCE, WIDTH)}
        np.lib.format.write_array_header_1_0(file, header)
        squares = []
        for number in range(blocks):
            (values := block + number).tofile(file)
            squares.append(mean_square(values))
    return np.mean(squares)


def write_parquet(path, size):
    random, total, writer = np.random.default_rng(0), 0, None
    while writer is None or path.stat().st_size < size:
        (events,) = ragged.WORKLOADS["adl3"][1](random, 1, np.float32)
        table = ak.to_arrow_table(events, extensionarray=False)
        writer = writer or pq.ParquetWriter(path, table.schema, use_compliant_nested_type=False)
        writer.write_table(table)
        total = total + ragged.adl3(events)
    writer.close()
    return total


def read_npy(path, block_bytes):
    block = bytearray(int(block_bytes))
    with open(path, "rb", buffering=0) as file:
        while file.readinto(block):
            pass


def read_parquet(path, block_bytes):
    file = pq.ParquetFile(path, buffer_size=int(block_bytes), pre_buffer=block_bytes == "0")
    for group in range(file.num_row_groups):
        assert file.read_row_group(group, JET_COLUMNS).schema.field("jets").type.value_type.num_fields == 2


CASES = {
    "npy": (8e9, write_npy, read_npy, mean_square, BLOCK_BYTES),
    "parquet": (2e9, write_parquet, read_parquet, ragged.adl3, [0, 1 << 20]),
}


def measure(name, path, who):
    _, _, read, function, _ = CASES[name]
    start = time.perf_counter()
    result = tracefuse.jit(function)(tracefuse.lazy(path)) if who == "tracefuse" else read(path, who)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "peak": megabytes("VmHWM"), "result": np.asarray(result).tolist()}))


def in_a_process(name, path, who, is_cold):
    if is_cold:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    command = [sys.executable, __file__, "--worker", name, path, str(who)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def compare(name, folder, scale, is_cold):
    size, write, _, _, readers = CASES[name]
    path = Path(folder, f"data.{name}")
    expected = write(path, size * scale)
    os.sync()
    rounds = [[in_a_process(name, path, who, is_cold) for who in ["tracefuse", *readers]] for _ in range(ROUNDS)]
    ours, *reading = (statistics.median(each["seconds"] for each in runs) for runs in zip(*rounds, strict=True))
    for runs in rounds:
        np.testing.assert_allclose(runs[0]["result"], expected, rtol=1e-12)
    peak = max(runs[0]["peak"] for runs in rounds)
    gigabytes = path.stat().st_size / 1e9
    print(f"{name:8}{gigabytes:6.1f}{peak:10.0f}{ours:12.2f}{min(reading):12.2f}{ours / min(reading):8.2f}", flush=True)
    path.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--folder", help="where the files go, which take up to 8 GB")
    parser.add_argument("--scale", type=float, default=1, help="a factor for their sizes")
    parser.add_argument("--cold", action="store_true", help="read from the disk")
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        measure(*args.worker)
        return
    print(f"{'':8}{'GB':>6}{'peak MB':>10}{'tracefuse s':>12}{'reading s':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        for name in args.cases:
            compare(name, folder, args.scale, args.cold)


if __name__ == "__main__":
    os.environ["TRACEFUSE_CACHE_DIR"] = os.devnull  # so that every process compiles
    main()
