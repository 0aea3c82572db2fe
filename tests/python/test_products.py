"""Matrix products large enough for Eigen, cuBLAS or the tiled kernel. Small integers keep every sum exact."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_same, compare_with_eager, expression

import tracefuse

RANDOM = np.random.default_rng(0)
FORMS = [
    "a @ b",
    "b.T @ a.T",
    "a[1:, 2:] @ b[2:, :-3]",
    "a[::-1, ::2] @ b[::2]",
    "np.stack([a, -a, a + 1]) @ b",
    "np.stack([a, a + 1])[:, None] @ np.stack([b, b - 1, -b])",
    "np.maximum(np.dot(a + 1, b), 0).sum(axis=1)",
    "np.einsum('ij,jk,lk->li', a, b, b[:20])",
    "a[:, :0] @ b[:0]",
]


def operands(rows, depth, columns, dtype):
    return [RANDOM.integers(-3, 4, shape).astype(dtype) for shape in [(rows, depth), (depth, columns)]]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int32"])
@pytest.mark.parametrize("sizes", [(401, 67, 803), (21, 20_003, 19)], ids=["many tiles", "cut along the sum"])
@pytest.mark.parametrize("form", FORMS)
def test_products_on_the_cpu(form, sizes, dtype):
    a, b = operands(*sizes, dtype)
    if dtype == "complex64":
        a, b = a + 1j * a[::-1], b - 1j * b[::-1]
    if "maximum" in form or "einsum" in form:
        a, b = a.real[:, :60], b.real[:60]
    compare_with_eager(expression(form, "a", "b"), (a, b), "cpu")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("form", FORMS)
def test_products_on_a_gpu(only_gpu, form, dtype):
    compare_with_eager(expression(form, "a", "b"), operands(37, 41, 35, dtype), "cuda")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("form", [FORMS[each] for each in (0, 1, 2, 4, 5)])
def test_cublas_multiplies_where_it_starts(standin, form, dtype):
    blas = ctypes.CDLL("libcublas.so.13")
    function, args = expression(form, "a", "b"), operands(37, 41, 35, dtype)
    before = blas.standin_blas_products()
    got = on_a_new_thread_with_cublas(blas, lambda: tracefuse.jit(function, backend="cuda")(*args))
    assert_same(got, function(*args))
    assert blas.standin_blas_products() > before


def on_a_new_thread_with_cublas(blas, work):
    blas.standin_blas_starts(1)
    try:
        with ThreadPoolExecutor(1) as new_thread:  # each thread tries cuBLAS once
            return new_thread.submit(work).result()
    finally:
        blas.standin_blas_starts(0)


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [(3, MemoryError, "cuBLAS is out of memory"), (13, tracefuse.DeviceError, "multiply matrices, with status 13")],
)
def test_a_failure_of_cublas(standin, status, error, message):
    blas, args = ctypes.CDLL("libcublas.so.13"), operands(37, 41, 35, "float32")
    blas.standin_blas_fails_once(status)
    with pytest.raises(error, match=message):
        on_a_new_thread_with_cublas(blas, lambda: tracefuse.jit(np.matmul, backend="cuda")(*args))


def test_threads_that_come_and_go_reuse_handles_of_cublas(standin):
    blas, args = ctypes.CDLL("libcublas.so.13"), operands(37, 41, 35, "float32")
    before = blas.standin_blas_handles()
    for _ in range(20):
        on_a_new_thread_with_cublas(blas, lambda: tracefuse.jit(np.matmul, backend="cuda")(*args))
    assert blas.standin_blas_handles() - before < 10  # a thread may still be ending as the next one starts
