"""Each contender's way to do a workload, in a process of its own that compare.py and latency.py send requests to."""

import contextlib
import importlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import types

import floors
import numpy as np

OURS = ("tracefuse", "unpooled")
# The sizes above which eager's temporaries outgrow the memory of most machines. Numba's result is then the oracle.
LARGEST_EAGER = {"adl6": 3}
SECONDS_IN_A_TURN = 0.05
CANNOT = {("jax", "select")}
NUMEXPR = {
    "polynomial": "2*a + 3*b*c - a*a",
    "haversine": "2*6371.0*arcsin(sqrt(sin((c-a)/2)**2 + cos(a)*cos(c)*sin((d-b)/2)**2))",
}


def contender(who, name, function, inputs):
    """A call with no arguments that does the workload, or None where `who` cannot express it."""
    if (who, name) in CANNOT:
        return None
    if who == "eager":
        return lambda: function(*inputs)
    if who in OURS:
        compiled = importlib.import_module("tracefuse").jit(function)
        return lambda arguments=inputs: compiled(*arguments)
    if who == "numexpr" and name in NUMEXPR:
        numexpr = importlib.import_module("numexpr")
        return lambda: numexpr.evaluate(NUMEXPR[name], dict(zip("abcd", inputs, strict=False)))
    if who == "numba" and name in (peers := importlib.import_module("loops").PEERS):
        unpack, run = peers[name]
        buffers = unpack(*inputs)
        return lambda: run(*buffers)
    if who == "jax":
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        compiled = jax.jit(types.FunctionType(function.__code__, {**function.__globals__, "np": jax.numpy}))
        placed = [jax.device_put(x) for x in inputs]
        return lambda: jax.block_until_ready(compiled(*placed))
    if who == "torch":
        compiled = importlib.import_module("torch").compile(function, dynamic=False)
        return lambda: compiled(*inputs)
    return None


def check(got, expected, exact_type):
    """Raises unless every item agrees, within what float32 rounding explains."""
    if isinstance(expected, tuple):
        for pair in zip(got, expected, strict=True):
            check(*pair, exact_type)
        return
    if type(expected).__module__.startswith("awkward"):
        ak = importlib.import_module("awkward")
        if exact_type and str(got.type) != str(expected.type):
            raise ValueError(f"type {got.type}, not {expected.type}")
        if expected.ndim > 1 and not ak.all(ak.num(got) == ak.num(expected)):
            raise ValueError("wrong list lengths")
        got, expected = ak.ravel(got), ak.ravel(expected)
    got, expected = np.asarray(got), np.asarray(expected)
    if got.shape != expected.shape or (exact_type and got.dtype != expected.dtype):
        raise ValueError(f"{got.dtype}{got.shape}, not {expected.dtype}{expected.shape}")
    if expected.dtype.kind == "f":
        tolerance = 2e-4 if expected.dtype == np.float32 else 1e-9
        typical = np.median(np.abs(expected[np.isfinite(expected)]))
        wrong = np.count_nonzero(~np.isclose(got, expected, tolerance, tolerance * typical, equal_nan=True))
        allowed = expected.size // 1_000_000  # a difference of nearly equal floats
    elif expected.shape == (100,):
        wrong, allowed = np.abs(got - expected).sum(), 4 + expected.sum() // 5_000  # values on a bin's edge
        wrong += 10 * abs(got.sum() - expected.sum())
    else:
        wrong, allowed = np.count_nonzero(got != expected), 1 + expected.size // 100_000  # near ties
    if wrong > allowed:
        raise ValueError(f"{wrong} wrong values")


def seconds(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def median_time(call):
    """Of one turn, after a call that wakes the threads and warms the caches."""
    call()
    times = []
    while sum(times) < SECONDS_IN_A_TURN:
        times.append(seconds(call)[0])
    return statistics.median(times)


def prepare(who, name, workload, size):
    """A checked call and the time that it took at first, or None where `who` takes no part."""
    function, make, real = workload
    oracle = "eager" if size <= LARGEST_EAGER.get(name, size) else "numba"
    if (who == "floor" and not (name in floors.TRAFFIC and floors.library())) or (who == "eager" != oracle):
        return None
    inputs = make(np.random.default_rng(1), size, real)
    if who == "floor":
        ways = floors.passes(name, inputs)
        return ways[np.argmin(np.median([[median_time(way) for way in ways] for _ in range(3)], axis=0))], None
    if (call := contender(who, name, function, inputs)) is None:
        return None
    first, result = seconds(call)
    expected = contender(oracle, name, function, inputs)()
    if who == "tracefuse":  # other inputs, while the first result is still held
        others = make(np.random.default_rng(2), min(size, 1), real)
        check(call(others), function(*others), exact_type=True)
    try:
        check(result, expected, exact_type=who in OURS)
    except ValueError:
        if not (isinstance(expected, np.ndarray) and expected.dtype == np.float32):
            raise
        # Down a million rows, NumPy's float32 sums are less accurate than any contender's.
        check(result, function(*(each.astype(np.float64) for each in inputs)).astype(np.float32), who in OURS)
    return call, first


def serve(suite, who, size):
    """A workload's name prepares it, `time` takes a turn, and `drop` frees its inputs."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a peer prints is no reply
    workloads, call = importlib.import_module(suite).WORKLOADS, None
    for request in map(str.strip, sys.stdin):
        try:
            if request == "time":
                reply = {"time": median_time(call)}
            elif request == "drop":
                call = reply = None
            else:
                call, first = prepare(who, request, workloads[request], float(size)) or (None, None)
                reply = call and {"first": first}
        except Exception as error:  # one contender's failure is a cell of the table
            reply = {"error": f"{type(error).__name__}: {str(error).strip()[:80]}"}
        print(json.dumps(reply), file=replies)


class ContenderError(Exception):
    pass


class Worker:
    """Its caches are empty unless it is given a folder. Between requests it is stopped, so that no thread spins."""

    def __init__(self, suite, who, size, cache=None):
        self._who = who
        self._empty = tempfile.TemporaryDirectory()
        settings = {"TRACEFUSE_CACHE_DIR": cache or self._empty.name, "TORCHINDUCTOR_CACHE_DIR": self._empty.name}
        settings |= {"TRACEFUSE_POOL_MB": "0"} if who == "unpooled" else {}
        command = [sys.executable, "-B", __file__, suite, who, str(size)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self._process = subprocess.Popen(command, env=os.environ | settings, **pipes)
        self.ask("drop")

    def ask(self, request):
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(request, file=self._process.stdin)
        if not (line := self._process.stdout.readline()):
            raise ContenderError(f"{self._who} stopped with status {self._process.wait()}")
        self._process.send_signal(signal.SIGSTOP)
        if "error" in ((reply := json.loads(line)) or {}):
            raise ContenderError(f"{self._who}: {reply['error']}")
        return reply

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGCONT)
        self._process.communicate()
        self._empty.cleanup()


if __name__ == "__main__":
    serve(*sys.argv[1:])
