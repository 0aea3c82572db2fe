"""Timings of kernels, and their names for other tools."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from oracle import run_python

import tracefuse


def scaled_and_picked(x, w):
    return (x @ w) * 2, x[x > 0.5]


def test_each_kernel_is_timed_with_its_line_and_its_bytes(compiler):
    x, w = np.linspace(0, 1, 60 * 40).reshape(60, 40), np.ones((40, 30))
    compiled = tracefuse.jit(scaled_and_picked, backend=compiler)
    compiled(x, w)
    with tracefuse.Profile() as profile:
        for _ in range(3):
            doubled, picked = compiled(x, w)
    compiled(x, w)

    timings = profile.timings
    assert {each.calls for each in timings} == {3}
    assert {each.device for each in timings} == {"host" if compiler == "cpu" else "cuda:0"}
    assert [each.seconds for each in timings] == sorted((each.seconds for each in timings), reverse=True)
    assert all(each.bytes_per_second == each.bytes / each.seconds for each in timings)
    moved = {each.work.split()[0].strip(","): each.bytes / 3 for each in timings}
    assert moved.pop("matmul") == x.nbytes + w.nbytes + doubled.nbytes
    assert sum(moved.values()) == 2 * doubled.nbytes + x.nbytes + picked.nbytes
    line = scaled_and_picked.__code__.co_firstlineno + 1
    assert str(profile).count(f"test_profile.py:{line}") == len(timings)


def test_profiles_nest_and_see_small_repeated_calls():
    compiled, x = tracefuse.jit(np.sin), np.ones(3)
    with tracefuse.Profile() as outer:
        for _ in range(4):
            compiled(x)
        with tracefuse.Profile() as inner:
            compiled(x)
    assert [each.timings[0].calls for each in (outer, inner)] == [5, 1]
    assert inner.timings[0].symbol.startswith("tracefuse_sin_")
    with pytest.raises(ValueError, match="`with` block"):
        str(tracefuse.Profile())


SINE = """if True:
    import os, numpy as np, tracefuse
    with tracefuse.Profile() as profile:
        tracefuse.jit(np.sin)(np.ones(100))
    print(os.getpid(), profile.timings[0].symbol)
"""


@pytest.mark.parametrize("setting", ["", "1"])
def test_perf_gets_a_map_on_request(setting):
    process, symbol = run_python(SINE, TRACEFUSE_SYMBOLS=setting).split()
    path = Path(f"/tmp/perf-{process}.map")
    assert path.exists() == bool(setting)
    if setting:
        start, length, name = path.read_text().split()
        path.unlink()
        assert (name, int(start, 16) > 0, 50 < int(length, 16) < 5000) == (symbol, True, True)


def test_gdb_stops_in_a_kernel_by_its_name():
    if shutil.which("gdb") is None:
        pytest.skip("gdb is not installed")
    symbol = run_python(SINE).split()[1]
    steps = ["set breakpoint pending on", f"break {symbol}", "run", "backtrace 1", "info inferiors"]
    command = ["gdb", "-batch", "-nx", "-readnever", *(f"-ex={step}" for step in steps), "--args"]
    environment = os.environ | {"TRACEFUSE_SYMBOLS": "1"}
    done = subprocess.run([*command, sys.executable, "-c", SINE], env=environment, capture_output=True, text=True)
    if "ptrace" in done.stderr:
        pytest.skip("this system lets no process trace another")
    Path(f"/tmp/perf-{done.stdout.split(' process ')[-1].split()[0]}.map").unlink(missing_ok=True)
    assert f" in {symbol} ()" in done.stdout.partition("#0")[2]
