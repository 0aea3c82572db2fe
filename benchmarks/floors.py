"""The floors of the memory-bound workloads: all cores pass once over the same bytes, into memory already touched."""

import ctypes
import os

import numpy as np

READ, STORE, STREAM, COPY = range(4)
# How many of the first arguments are as large as the work, and whether the result is.
TRAFFIC = {"polynomial": (3, True), "laplacian": (1, True), "layer_norm": (1, True), "squared_error": (2, False)}


def library():
    """The path of floors.cpp as built, which scripts/benchmark names."""
    return os.environ.get("FLOORS_LIBRARY")


def passes(name, inputs):
    """A call for each way to make the pass. The floor is the fastest."""
    count, writes = TRAFFIC[name]
    pass_over_memory = ctypes.CDLL(library()).pass_over_memory
    addresses = (ctypes.c_void_p * count)(*(each.ctypes.data for each in inputs[:count]))
    length = inputs[0].nbytes
    room = np.ones(length + 64, np.uint8)
    output = room[-room.ctypes.data % 64 :]
    start = ctypes.c_void_p(output.ctypes.data)

    def call(way):
        # Naming the arrays keeps them alive.
        return lambda: (pass_over_memory(addresses, count, start, ctypes.c_size_t(length), way), inputs, output)

    return [call(way) for way in ([STORE, STREAM] + [COPY] * (count == 1) if writes else [READ])]
