"""Prints the largest error of each unary math function: for every float32, and for samples of float64."""

import argparse
import ctypes
import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from math_errors import UNARY, errors_in_ulp, samples
from oracle import eagerly, tuned
from scipy import special

import tracefuse

PART = 1 << 26
FLOAT64_SAMPLES = 1_000_000
# The float64 that lies nearest a multiple of pi / 2, from Kahan and McDonald.
HARDEST_TO_REDUCE = 6381956970095103 * 2.0**797
# SciPy has no long double, so for float64 these are compared with the C library's functions, in fewer places.
OF_SCIPY = {"erf": "erfl", "erfc": "erfcl", "gammaln": "lgammal"}
SPARSER = 10


class LongDouble(ctypes.c_longdouble):
    """As a result, a subclass is not rounded to Python's float."""


class Target(NamedTuple):
    backend: str
    processor: str


@functools.cache
def compiled(name, target, dtype):
    graph = tracefuse.trace(getattr(special if name in OF_SCIPY else np, name), f"n * {dtype}")
    return tuned(graph, target.backend, processor=target.processor)


def in_wider_precision(name, x):
    if name not in OF_SCIPY:
        return getattr(np, name)(x.astype(np.float64 if x.dtype == np.float32 else np.longdouble))
    if x.dtype == np.float32:
        return getattr(special, name)(x.astype(np.float64))
    function = ctypes.CFUNCTYPE(LongDouble, ctypes.c_longdouble)((OF_SCIPY[name], ctypes.CDLL("libm.so.6")))
    exact = np.frombuffer(b"".join(map(function, x.tolist())), np.longdouble)
    # SciPy departs from C here.
    return np.where(x == -np.inf, getattr(special, name)(-np.inf), exact)


def worst(name, target, x):
    got, exact = compiled(name, target, x.dtype)(x), in_wider_precision(name, x)
    rounded = exact.astype(x.dtype)
    # What is rounded correctly is off by half an ULP at most.
    (others,) = np.nonzero(
        (got.view(f"i{x.itemsize}") != rounded.view(f"i{x.itemsize}")) & ~(np.isnan(got) & np.isnan(rounded))
    )
    errors = errors_in_ulp(got[others], exact[others])
    return (float(errors.max()), float(x[others[errors.argmax()]])) if len(others) else (0.5, 0.0)


def sweep_float32(name, target, first):
    step = 1 << (16 if target.backend == "cpu" else 22)
    bits = np.arange(step, dtype=np.uint32)
    pieces = ((bits + start).view(np.float32) for start in range(first, first + PART, step))
    return max(eagerly(worst, name, target, x) for x in pieces)


def sample_float64(name, target):
    random = np.random.default_rng(1)
    steps = np.arange(-FLOAT64_SAMPLES // 20, FLOAT64_SAMPLES // 20)
    near_zeros = np.concatenate([steps * (np.pi / 2), 1 + steps * 2.0**-52, steps * 2.0**-52 - 1, [HARDEST_TO_REDUCE]])
    moderate = random.uniform(-1, 1, FLOAT64_SAMPLES) * 2.0 ** random.integers(-60, 12, FLOAT64_SAMPLES)
    x = np.concatenate([samples("float64", FLOAT64_SAMPLES), near_zeros, moderate])
    return eagerly(worst, name, target, x[::SPARSER] if name in OF_SCIPY else x)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*UNARY, *OF_SCIPY])
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--processor", default="", help="LLVM's name of one whose code this machine can run")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    target = Target(options.backend, options.processor)
    os.environ["TRACEFUSE_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for name in options.names:
            double = pool.submit(sample_float64, name, target)
            single = max(pool.map(functools.partial(sweep_float32, name, target), range(0, 1 << 32, PART)))
            print(name, *(f"{error:.2f} at {x!r}" for error, x in (single, double.result())), sep="\t", flush=True)


if __name__ == "__main__":
    main()
