import _thread
import os
import pickle
import pty
import signal
import subprocess
import sys
import threading
import time
import weakref

import awkward as ak
import numpy as np
import pytest
from lazy_sources import Watched
from oracle import assert_same, counting, eagerly, expression, run_python

import tracefuse
from tracefuse import jit, lazy

X = np.random.default_rng(0).integers(-40, 40, (64, 6)) / 4


def run(text, backend=None, values=X, **options):
    """The source, once the function has given NumPy's result."""
    function, source = expression(f"({text})", "x", "w"), Watched(values, **options)
    compiled, weights = jit(function, backend=backend), np.arange(len(values)) % 5
    assert_same(compiled(lazy(source, chunk_bytes=400), weights), eagerly(function, values, weights), ulps=8)
    source.report = compiled.explain()
    return source


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("x.sum(), x.max(axis=0), (x > 0).any(axis=0), np.nanmin(x), x.mean()", 1),
        ("x * 2, x.sum(axis=1), x.T + 1, np.sort(x, axis=1), x.cumsum(axis=1)", 1),
        ("x.argmax(), x.argmin(axis=0), x[x > 3].argmin()", 1),
        ("x[x > 0], x[x > 0].mean(), x[x[:, 0] > 0].size", 1),
        ("np.histogram(x, 8, (-9, 9))[0], np.bincount((x > 0).sum(axis=1), minlength=7)", 2),
        ("x.T @ x, x @ np.arange(6.0)", 1),
        ("(x * w[:, None]).sum(), x[w > 1], x + np.arange(len(x))[:, None]", 1),
        ("np.concatenate([x, -x], axis=1), x.reshape(len(x), 2, 3).max(axis=1)", 1),
        ("x - x.mean(axis=0), x.var()", 2),
        ("np.histogram(x, 8)", 2),
    ],
)
def test_what_streams(backend, text, passes):
    source = run(text, backend)
    assert "loaded whole" not in source.report
    assert "cannot stream" not in source.report
    assert max(key[0].stop - key[0].start for key in source.keys) <= 8
    assert source.items <= passes * X.size


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("np.hypot(x, x + 1)[3]", 6),
        ("x.T[2, ::-4] * 2", 16),
        ("(x - w[:, None])[10:20, 1:3][::5].sum()", 4),
        ("x.sum(axis=1)[-2:]", 12),
        ("x[:, 1] + x[:, 5]", 128),
        ("x.shape[0] * w.sum()", 0),
        ("x[5:5]", 0),
    ],
)
def test_slices_move_into_the_read(text, items):
    assert run(text).items == items


def test_a_stencil_streams_with_its_halo():
    source = run("x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2] - 4 * x[1:-1, 1:-1]")
    assert len(source.keys) == 8
    assert source.items == (62 + 2 * 8) * 6


def test_what_cannot_stream_is_loaded_whole_and_explained():
    source = run("np.cumsum(x, axis=0)")
    assert len(source.keys) == 1
    assert "loaded whole: x\n" in source.report
    assert "cannot stream: <string>:1: add.accumulate: needs all rows at once" in source.report


def test_only_what_passes_a_filter_is_kept_for_a_sort():
    source = run("np.sort(x[x > 8])")
    assert "loaded whole" not in source.report
    assert "sort: needs all rows at once" in source.report


@pytest.mark.parametrize("place", [0, 17, 63])
def test_the_first_nan_or_tie_wins_across_chunks(backend, place):
    values = np.zeros((64, 6))
    values[place, 2] = values[-1, 3] = np.nan
    run("x.argmax(), x.argmin(axis=0), x.max(axis=0), np.nanargmax(x)", backend, values)


def test_a_long_float32_sum_stays_accurate():
    values = np.full(1 << 16, 0.1, np.float32)
    total = jit(np.sum)(lazy(values, chunk_bytes=64))
    assert total == pytest.approx(values.sum(dtype=np.float64), rel=2e-7)


def test_chunks_end_where_stored_pieces_do():
    source = run("x[3:].sum()", chunks=(10, 6))
    assert [key[0].stop for key in source.keys] == [10, 20, 30, 40, 50, 60, 64]


def test_tracing_reads_nothing_and_other_lengths_compile_nothing():
    source = Watched(X)
    program = pickle.loads(pickle.dumps(tracefuse.compile(tracefuse.trace(np.std, lazy(source)))))
    assert not source.keys
    program(lazy(source, chunk_bytes=400))
    with counting() as added:
        assert program(lazy(X[:41, :5].copy(), chunk_bytes=400)[:, :]) == pytest.approx(X[:41, :5].std())
    assert added["compiles"] == added["traces"] == 0
    assert "reduce" in program.dump("placed")


def test_guards_and_checks_hold_before_any_read():
    source = Watched(X)
    array = lazy(source, chunk_bytes=400)
    with pytest.raises(IndexError, match="out of bounds"):
        jit(lambda x: x[2:5][4])(array)
    with pytest.raises(ValueError, match="broadcast"):
        jit(np.add)(array, X[1:])
    with pytest.raises(ValueError, match="n is 63 here and 64"):
        tracefuse.compile(tracefuse.trace(np.add, "n * float64", "n * float64"))(array[:, 0], array[1:, 0])
    with pytest.raises(ValueError, match="writes its argument x, which is lazy"):
        jit(lambda x: x.fill(0))(array)
    with pytest.raises(tracefuse.UnsupportedError, match="partial=True takes no lazy array"):
        jit(np.sum, partial=True)(array)
    assert not source.keys
    summed = jit(lambda x, axis: x.sum(axis))
    for axis in (0, 1):
        assert_same(summed(array, axis), X.sum(axis))


def test_an_argument_in_memory_can_be_written():
    def into(x, out, total):
        out += x
        total[...] = x.sum(axis=0)

    out, total = np.ones_like(X), np.zeros(6)
    jit(into)(lazy(X, chunk_bytes=400), out, total)
    assert_same((out, total), (X + 1, X.sum(axis=0)))


def test_loops_and_custom_ops_take_their_operands_whole():
    solve = tracefuse.custom_op(lambda a, b: b)(np.linalg.solve)

    def function(x):
        fitted = solve(x.T @ x, x.sum(axis=0))
        return x @ tracefuse.fori_loop(0, 3, lambda _, v: v * 2, fitted)

    compiled = jit(function)
    np.testing.assert_allclose(compiled(lazy(X, chunk_bytes=400)), function(X), rtol=1e-9)
    assert "cannot stream" not in compiled.explain()


def test_an_error_names_its_row(tmp_path):
    ak.to_parquet(ak.Array([[1.0]] * 25 + [[]] + [[2.0]] * 9), tmp_path / "x.parquet", row_group_size=10)
    with pytest.raises(IndexError, match="at row 5 of the chunk that starts at row 20"):
        jit(lambda x: x[:, 0])(lazy(tmp_path / "x.parquet", chunk_bytes=200))


def test_the_next_chunk_is_read_before_one_is_done():
    next_is_read, waits = threading.Event(), []

    class Waiting(Watched):
        def read(self, key):
            chunk = super().read(key)
            if len(self.keys) == 1:
                weakref.finalize(chunk, lambda: waits.append(next_is_read.wait(20)))
            else:
                next_is_read.set()
            return chunk

    assert jit(np.sum)(lazy(Waiting(X), chunk_bytes=400)) == X.sum()
    assert waits == [True]


def test_ctrl_c_stops_a_stream():
    class Interrupting(Watched):
        def read(self, key):
            if len(self.keys) == 3:
                _thread.interrupt_main()
            time.sleep(0.001)
            return super().read(key)

    source, compiled = Interrupting(np.ones(50_000)), jit(np.sum)
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiled(lazy(source, chunk_bytes=8))
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert len(source.keys) < 5000
    assert compiled(lazy(source, chunk_bytes=80_000)) == 50_000


def test_the_bits_do_not_depend_on_the_threads(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).standard_normal(3_000_000, np.float32))
    code = f"""
import numpy, tracefuse
print(tracefuse.jit(numpy.var)(tracefuse.lazy({str(tmp_path / "x.npy")!r}, chunk_bytes=300_000)).tobytes())"""
    (printed,) = {run_python(code, TRACEFUSE_NUM_THREADS=count) for count in "15"}
    assert printed.startswith("b")


def test_progress_shows_only_on_a_terminal():
    code = """
import time, numpy, tracefuse
class Slow:
    shape, dtype = (8,), numpy.dtype(float)
    def __getitem__(self, key):
        time.sleep(0.1)
        return numpy.ones(8)[key]
tracefuse.jit(numpy.sum)(tracefuse.lazy(Slow(), chunk_bytes=8))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", code], stderr=theirs, check=True)
    shown = os.read(ours, 10_000)
    for each in (ours, theirs):
        os.close(each)
    assert b"pass 1 of 1 [####" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_a_disabled_function_reads_its_arguments(monkeypatch):
    monkeypatch.setenv("TRACEFUSE_DISABLE", "1")
    assert_same(jit(lambda d: d["x"] + 1)({"x": lazy(X)}), X + 1)
