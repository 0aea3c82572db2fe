"""How run time falls with a second thread, and how compile time grows with the graph."""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

import tracefuse

SECONDS = 1.0
ROUNDS = 5


def serve(suite, name):
    """For each line of input, prints the median time of the calls of one second."""
    function, make, real = importlib.import_module(suite).WORKLOADS[name]
    compiled, inputs = tracefuse.jit(function), make(np.random.default_rng(1), 1.0, real)
    compiled(*inputs)
    print("ready", flush=True)
    for _ in sys.stdin:
        times = []
        while sum(times) < SECONDS:
            start = time.perf_counter()
            compiled(*inputs)
            times.append(time.perf_counter() - start)
        print(statistics.median(times), flush=True)


def start(*arguments, **environment):
    command = [sys.executable, "-B", __file__, *arguments]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env={**os.environ, **environment})


def at_once(*servers):
    for server in servers:
        print(file=server.stdin, flush=True)
    return statistics.mean([float(server.stdout.readline()) for server in servers])


def threads(suite, name):
    one, other, two = servers = [start(suite, name, TRACEFUSE_NUM_THREADS=count) for count in "112"]
    for server in servers:
        server.stdout.readline()
    alone, side_by_side, threaded = np.median(
        [[at_once(one), at_once(one, other), at_once(two)] for _ in range(ROUNDS)], axis=0
    )
    for server in servers:
        server.communicate()
    by_threads, by_processes = alone / threaded, 2 * alone / side_by_side
    print(
        f"{name}: two threads gain {by_threads:.2f}, two processes {by_processes:.2f}, "
        f"a share of {by_threads / by_processes:.2f}"
    )


def time_chain(nodes):
    """Prints the first call's time for a chain of arithmetic in which no two stretches are alike."""

    def chain(x, y, length):
        rng = np.random.default_rng(length)
        for _ in range(length // 2):
            operation = (np.add, np.subtract, np.multiply, np.maximum)[rng.integers(4)]
            x, y = operation(x, y) * float(rng.uniform(0.5, 1)), x
        return x

    x = np.ones(100, np.float32)
    tracefuse.jit(lambda x, y: chain(x, y, 10))(x, x)
    begin = time.perf_counter()
    tracefuse.jit(lambda x, y: chain(x, y, nodes))(x, x)
    print(time.perf_counter() - begin)


def seconds_per_node(nodes):
    with tempfile.TemporaryDirectory() as cache:
        return float(start(str(nodes), TRACEFUSE_CACHE_DIR=cache).communicate()[0]) / nodes


def main():
    threads("dense", "haversine")
    threads("ragged", "adl6")
    earlier = None
    for nodes in (100, 1000, 10_000):
        each = statistics.median(seconds_per_node(nodes) for _ in range(3))
        growth = f", {each / earlier:.2f} times that for a tenth as many" if earlier else ""
        print(f"a chain of {nodes} nodes: {each * 1e6:.0f} µs a node to trace and compile{growth}")
        earlier = each


if __name__ == "__main__":
    match sys.argv[1:]:
        case [suite, name]:
            serve(suite, name)
        case [nodes]:
            time_chain(int(nodes))
        case _:
            main()
