#!/usr/bin/env python3
"""Time tracefuse beside CuPy, JAX and torch.compile on a GPU, with the inputs already there.

    gpu.py [--only NAME,...] [--peers NAME,...] [--size 1.0] [--check]

Each contender gets a process of its own, and its result is checked against the eager one before
its time counts. A time is the median over batches of warm calls, each batch ending in a wait for
the GPU. `of copy` is a memory-bound workload's input and output bytes per second, as a share of
the bytes that a large copy on the GPU reads and writes per second; the aim is 85%. The exit
status is 1 if any contender failed. A peer that is missing is only reported.
"""

import argparse
import ctypes
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
import types

import dense
import numpy as np
import ragged
from contenders import CANNOT, check

import tracefuse

RAGGED = ragged.WORKLOADS
WORKLOADS = dense.WORKLOADS | RAGGED
MEMORY_BOUND = {*dense.WORKLOADS, "list_softmax"} - {"black_scholes", "haversine", "nearest_centre"}
# Enough to hide the latency of the first launch and of the wait.
CALLS_PER_BATCH = 20


class MissingError(Exception):
    """A peer is not installed, or cannot use the GPU."""


def import_peer(name):
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MissingError(error) from error


def with_numpy_as(module, function):
    return types.FunctionType(function.__code__, {**function.__globals__, "np": module})


class Tracefuse:
    upload = staticmethod(tracefuse.to_device)
    download = staticmethod(tracefuse.to_host)

    def compile(self, function):
        return tracefuse.jit(function, allow_transfers=False)

    def wait(self, result):
        tracefuse.cuda.synchronize()


class Cupy:
    def __init__(self):
        self.cupy = import_peer("cupy")
        self.upload, self.download = self.cupy.asarray, self.cupy.asnumpy

    def compile(self, function):
        return with_numpy_as(self.cupy, function)

    def wait(self, result):
        self.cupy.cuda.runtime.deviceSynchronize()


class Jax:
    def __init__(self):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.jax = import_peer("jax")
        if self.jax.default_backend() != "gpu":
            raise MissingError("it sees no GPU")
        self.jax.config.update("jax_enable_x64", True)
        self.upload, self.download, self.wait = self.jax.device_put, np.asarray, self.jax.block_until_ready

    def compile(self, function):
        return self.jax.jit(with_numpy_as(self.jax.numpy, function))


class Torch:
    def __init__(self):
        self.torch = import_peer("torch")
        if not self.torch.cuda.is_available():
            raise MissingError("it sees no GPU")
        self.torch.set_default_device("cuda")

    def upload(self, array):
        return self.torch.from_numpy(array).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def compile(self, function):
        # Operators alone work on tensors as they are, which also allows a result whose length depends on the data.
        if "np" not in function.__code__.co_names:
            return self.torch.compile(function, dynamic=False)
        # The wrapper is one piece of code for all functions, and PyTorch compiles each piece only a few times.
        self.torch.compiler.reset()
        return self.torch.compile(self.torch.compiler.wrap_numpy(function), dynamic=False, fullgraph=True)

    def wait(self, result):
        self.torch.cuda.synchronize()


PEERS = {"cupy": Cupy, "jax": Jax, "torch": Torch}
CONTENDERS = {**PEERS, "tracefuse": Tracefuse}


def seconds_per_call(call, wait):
    times = []
    while len(times) < 4 or (sum(times) < 0.3 and len(times) < 50):
        start = time.perf_counter()
        for _ in range(CALLS_PER_BATCH):
            result = call()
        wait(result)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) / CALLS_PER_BATCH  # the first batch fills the memory pools


def copy_bandwidth(size):
    """Bytes read and written per second by the driver's own copy, which at size 1 is far larger than any cache."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        if error := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with error {error}")

    count = max(1, int(2**29 * size))
    arrays = [tracefuse.to_device(np.ones(count, np.uint8)) for _ in range(2)]
    target, source = (ctypes.c_uint64(each.__cuda_array_interface__["data"][0]) for each in arrays)
    copy = target, source, ctypes.c_size_t(count), ctypes.c_void_p(tracefuse.cuda.stream())
    device, context = ctypes.c_int(), ctypes.c_void_p()
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxPushCurrent_v2", context)
    seconds = seconds_per_call(lambda: call("cuMemcpyDtoDAsync_v2", *copy), Tracefuse().wait)
    call("cuCtxPopCurrent_v2", ctypes.byref(context))
    return 2 * count / seconds


def checked_call(contender, name, size):
    """A call with no arguments that was seen to give the eager result, and the bytes of its inputs and output."""
    function, make, real = WORKLOADS[name]
    inputs = make(np.random.default_rng(1), size, real)
    expected = function(*inputs)
    compiled, placed = contender.compile(function), [contender.upload(x) for x in inputs]
    check(contender.download(compiled(*placed)), expected, exact_type=isinstance(contender, Tracefuse))
    return lambda: compiled(*placed), sum(x.nbytes for x in (*inputs, expected) if type(x) is not tuple)


def describe(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def check_only(names, size):
    # With no reuse of memory, a memory checker sees each array's true bounds and whether it was written.
    tracefuse.cuda.set_pool_limit(0)
    failed = False
    for name in names:
        try:
            checked_call(Tracefuse(), name, size)
            print(f"{name}: agrees with eager", flush=True)
        except Exception as error:
            print(f"{name}: {describe(error)}", flush=True)
            failed = True
    return int(failed)


def measure(who, names, size):
    try:
        contender = CONTENDERS[who]()
    except MissingError as error:
        print(f"{who} is left out: {error}", file=sys.stderr)
        return
    for name in names:
        if (who, name) in CANNOT or (who in PEERS and name in RAGGED):
            continue
        row = {"workload": name, "who": who}
        try:
            call, row["bytes"] = checked_call(contender, name, size)
            row["time"] = seconds_per_call(call, contender.wait)
        except Exception as error:  # one contender's failure is a cell of the table
            row["error"] = describe(error)
        print(json.dumps(row), flush=True)


def measure_in_a_process(who):
    print(f"measuring {who}", file=sys.stderr)
    command = [sys.executable, "-B", __file__, *sys.argv[1:], "--worker", who]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    if done.returncode:
        rows.append({"workload": "the rest", "who": who, "error": f"stopped with status {done.returncode}"})
    return rows


def report(rows, names, contenders, bandwidth):
    def print_line(title, cells):
        print(f"{title:20}" + "".join(f"{cell:>15}" for cell in cells))

    print(f"a copy on the GPU reads and writes {bandwidth / 1e9:.0f} GB/s")
    print_line("microseconds", [*contenders, "best peer/ours", "of copy"])
    ratios = []
    for name in names:
        timed = {row["who"]: row for row in rows if row["workload"] == name and "time" in row}
        cells = [f"{timed[who]['time'] * 1e6:.1f}" if who in timed else "-" for who in contenders]
        ratio = share = "-"
        if ours := timed.pop("tracefuse", None):
            if timed:
                ratios.append(min(row["time"] for row in timed.values()) / ours["time"])
                ratio = f"{ratios[-1]:.2f}"
            if name in MEMORY_BOUND:
                share = f"{ours['bytes'] / ours['time'] / bandwidth:.0%}"
        print_line(name, [*cells, ratio, share])
    for row in rows:
        if "error" in row:
            print(f"{row['who']} on {row['workload']}: {row['error']}")
    if ratios:
        print(
            f"fastest peer's time over tracefuse's, where both ran ({len(ratios)} of {len(names)} workloads): "
            f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}"
        )


def names_among(known):
    def parse(text):
        names = list(filter(None, text.split(",")))
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)} is not among {', '.join(known)}")
        return names

    return parse


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", type=names_among(WORKLOADS))
    parser.add_argument("--peers", type=names_among(PEERS), default=list(PEERS))
    parser.add_argument("--size", type=float, default=1.0)
    parser.add_argument("--check", action="store_true", help="run tracefuse once on each workload, and time nothing")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    names = args.only or list(WORKLOADS)
    if args.worker:
        return measure(args.worker, names, args.size)
    try:
        gpu = tracefuse.cuda.device_names()[0]
    except tracefuse.DeviceError as error:
        return str(error)
    print(f"{gpu}, size {args.size}", flush=True)
    if args.check:
        return check_only(names, args.size)
    if "stand-in" in gpu:
        print("These times are an interpreter's, and say nothing about a GPU.", flush=True)

    contenders = [*args.peers, "tracefuse"]
    rows = [row for who in contenders for row in measure_in_a_process(who)]
    report(rows, names, contenders, copy_bandwidth(args.size))
    return int(any("error" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
