"""cond, while_loop and fori_loop, against the plain Python that they are outside a trace."""

import _thread
import pickle
import signal
import threading

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, counting

import tracefuse
from tracefuse import cond, fori_loop, while_loop

X = np.linspace(0.5, 9, 7, dtype=np.float32)


def newton(x):
    return while_loop(
        lambda s: np.abs(s[0] * s[0] - x).max() > 1e-4, lambda s: ((s[0] + x / s[0]) / 2, s[1] + 1), (x, 0)
    )


def collatz(x):
    def step(state):
        n = cond(state["n"] % 2 == 0, lambda n: n // 2, lambda n: 3 * n + 1, state["n"])
        return {"n": n, "highest": np.maximum(n, state["highest"])}

    start = x.sum().astype(int)
    return while_loop(lambda state: state["n"] > 1, step, {"n": start, "highest": start})


def recurrence(x):
    def step(i, table):
        table[i] = table[i - 1] * 0.5 + x
        table[i][0] = i
        return table

    return fori_loop(1, len(x), step, np.zeros((len(x), len(x)), x.dtype)), x


def triangle(x):
    return fori_loop(0, len(x), lambda i, total: fori_loop(0, i, lambda j, inner: inner + x[i] * x[j], total), 0.0)


def swapping(x):
    return fori_loop(0, 3, lambda i, pair: (pair[1], pair[0]), (x, x * 2))


def never_entered(x):
    return fori_loop(0, x.argmin(), lambda i, total: total + x[x.argmax() + 1], x[0])


def guarded_index(x):
    position = x.argmax() + 1
    return [cond(position < len(x), lambda scale=scale: x[position] * scale, lambda: x[0]) for scale in (1, 2)]


def filtering(x):
    return fori_loop(0, 4, lambda i, y: y + y[y > i + 3].sum() / 8 + x[x > 2].max(), x)


def spinning(x):
    return while_loop(lambda z: z.real[0] > 0, lambda z: z * (0.5 + 0.5j), x + 0j)


def loop_in_arm(x):
    return cond(x[0] > 0, lambda: fori_loop(0, 5, lambda i, y: y @ np.outer(x, x) / 256, x), lambda: x)


FUNCTIONS = [
    newton,
    collatz,
    recurrence,
    triangle,
    swapping,
    never_entered,
    guarded_index,
    filtering,
    spinning,
    loop_in_arm,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_control_flow_gives_what_python_does(same, function):
    same(function, X, ulps=8)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_control_flow_survives_the_ir_text(function):
    graph = tracefuse.trace(function, X)
    assert str(tracefuse.parse(str(graph))) == str(graph)
    assert_same(pickle.loads(pickle.dumps(tracefuse.compile(graph)))(X), function(X), ulps=8)


def test_only_the_chosen_arm_runs_and_trips_need_no_new_trace():
    compiled = tracefuse.jit(
        lambda x, n: cond(x[0] > 0, lambda: fori_loop(0, n, lambda i, y: y + y.mean(), x), lambda: x)
    )
    compiled(X, 1)
    with counting() as skipped:
        compiled(-X, 50)
    with counting() as taken:
        compiled(X, 50)
    assert skipped["kernel_launches"] < 5
    assert taken["kernel_launches"] >= 50
    assert skipped["traces"] == taken["traces"] == 0
    assert "again while" in compiled.explain()


def test_a_body_may_reduce_captured_lists():
    def function(lists, x):
        return fori_loop(0, 3, lambda i, y: y + ak.to_numpy(ak.sum(lists * y[0], axis=1)), x)

    args = ak.Array([[1.0, 2.0], [], [3.0]]), np.ones(3)
    assert_same(tracefuse.jit(function)(*args), function(*args))


def test_what_a_loop_only_reads_goes_to_the_gpu_once(gpu):
    def function(x, y):
        return fori_loop(0, 5, lambda i, state: state * y, x)

    x = tracefuse.to_device(X)
    with counting() as added:
        result = tracefuse.jit(function)(x, X)
    assert added["transfers"] == 1
    assert_same(tracefuse.to_host(result), function(X, X))


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x: fori_loop(0, 2, lambda i, y: y[1:], x), TypeError, "differ in value 0"),
        (lambda x: fori_loop(0, 2, lambda i, y: y.astype(float), x), TypeError, "float32 and n . float64"),
        (lambda x: fori_loop(0, 2, lambda i, y: (y, y), x), TypeError, "not nested in the same way"),
        (lambda x: fori_loop(0, 2.5, lambda i, y: y, x), TypeError, "not one integer"),
        (lambda x: fori_loop(0, 2, lambda i, y: x.fill(0) or y, x), TypeError, "writes an array from outside"),
        (lambda x: fori_loop(0, 2, lambda i, y: y if i else -y, x), TypeError, "depends on array data"),
        (lambda x: cond(x > 0, lambda: x, lambda: -x), (TypeError, ValueError), "not one number"),
        (lambda x: fori_loop(0, 9, lambda i, y: y + x[i], x), IndexError, "out of bounds"),
    ],
)
def test_a_mistake_is_named(function, error, cause):
    with pytest.raises(error, match=cause):
        tracefuse.jit(function)(X)


def test_a_carried_value_cannot_leave_its_loop():
    def leak(x):
        seen = [[]]  # too deep for the check of Python's state
        fori_loop(0, 2, lambda i, y: seen[0].append(y) or y, x)
        return seen[0][0]

    with pytest.raises(ValueError, match="outside its loop"):
        tracefuse.jit(leak)(X)


def test_ctrl_c_stops_an_endless_loop():
    compiled = tracefuse.jit(lambda x: while_loop(lambda y: y[0] > 0, lambda y: y * 1.0, x))
    compiled(-X)
    # A process that a shell starts in the background ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.2, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            compiled(X)
    finally:
        signal.signal(signal.SIGINT, inherited)


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda x: fori_loop(1, 26, lambda i, product: product * i, 1), "more than 64 bits"),
        (lambda x: while_loop(lambda n: n < 1e19, lambda n: n * 10, 1), "more than 64 bits"),
        (lambda x: len(x[x > 0]) ** 40, "more than 64 bits"),
        (lambda x: 1 / len(x[x < 0]), "by zero"),
        (lambda x: fori_loop(0, 3, lambda i, total: total + 7 // i, 0), "by zero"),
        (lambda x: fori_loop(0, 3, lambda i, total: total + (i - 1) ** 0.5, 0.0), "complex or infinite"),
        (lambda x: fori_loop(0, 3, lambda i, total: total + (i * 1.0) ** -1, 0.0), "complex or infinite"),
    ],
)
def test_python_numbers_raise_where_64_bits_would_give_another_answer(backend, function, problem):
    with pytest.raises(ValueError, match=problem):
        tracefuse.jit(function, backend=backend)(X)


def test_python_numbers_use_all_64_bits(same):
    same(lambda x: fori_loop(0, 9, lambda i, n: (n * 1103515245 + 12345) % 2**31 + 7 // (i + 1), 1) * np.int64(1), X)
    same(lambda x: fori_loop(0, 3, lambda i, total: total + i**0.5 + (i - 5.0) ** -1, 0.0) * np.float64(1), X)
