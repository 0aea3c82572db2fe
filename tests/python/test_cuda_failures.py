"""What is missing, what fails, and what is cached."""

import gc
import itertools
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, run_python

import tracefuse

LISTS = ak.Array([[1.0, -2.0, 3.0], [], [4.0, 5.0]])
CALL = """if True:
    import numpy as np, tracefuse
    assert tracefuse.jit(np.negative)(np.ones(1))[0] == -1
    program = tracefuse.compile(tracefuse.trace(np.negative, "n * float64"), "cuda")
    assert "__global__" in program.dump("cuda")
    try:
        print(program(np.ones(1)), *(tracefuse.stats()[name] for name in ("kernel_compiles", "disk_cache_hits")))
    except tracefuse.DeviceError as error:
        print("DeviceError:", error)
"""


def pairs(x):
    a, b = ak.unzip(ak.combinations(x[x > 0], 2))
    return ak.sum(a * b, axis=1), ak.sum(x)


def live(standin):
    gc.collect()
    return [standin.count(name) for name in ("live_allocations", "live_events", "live_modules", "pushed_contexts")]


@pytest.mark.parametrize(
    ("function", "error", "raised", "message"),
    [
        ("cuMemAlloc_v2", 2, MemoryError, r"cannot allocate \d+ bytes on cuda:0"),
        ("cuLaunchKernel", 701, tracefuse.DeviceError, "launching a kernel.*LAUNCH_OUT_OF_RESOURCES"),
        ("cuModuleLoadData", 222, tracefuse.DeviceError, "loading a kernel.*update the driver"),
        ("cuMemcpyHtoDAsync_v2", 1, tracefuse.DeviceError, "copying to the GPU"),
        ("cuMemcpyDtoHAsync_v2", 719, tracefuse.DeviceError, "copying to the host.*restarted"),
    ],
)
def test_a_failure_at_any_step_is_clear_leaks_nothing_and_passes(standin, only_gpu, function, error, raised, message):
    before = live(standin)
    for step in itertools.count():
        compiled = tracefuse.jit(pairs, backend="cuda")
        standin.fail_next(function, error, step)
        if raised is MemoryError:  # the pool is emptied for a second try
            standin.fail_next(function, error)
        try:
            compiled(LISTS)
        except raised as caught:
            pytest.ExceptionInfo.from_exception(caught).match(message)
        else:
            break
        assert standin.count("live_allocations") == before[0]
        assert_same(compiled(LISTS), pairs(LISTS))
    del compiled
    assert step >= 2
    assert live(standin) == before


def test_a_failed_compilation_leaks_nothing(standin):
    code = """if True:
        import ctypes, numpy as np, tracefuse
        tracefuse.cuda.set_pool_limit(0)
        try:
            tracefuse.jit(np.negative, backend="cuda")(np.ones(1))
        except tracefuse.DeviceError as error:
            print(error, ctypes.CDLL("libcuda.so.1").standin_count(b"live_allocations"))"""
    assert "too old: it is sm_35" in (report := run_python(code, STANDIN_CAPABILITY="35"))
    assert report.endswith(" 0\n")


def test_the_pool_reuses_memory_up_to_its_cap_and_gives_it_up_when_there_is_none(standin, only_gpu):
    before = standin.count("live_bytes")
    tracefuse.cuda.set_pool_limit(20_000)
    for _ in range(2):
        allocations = standin.count("allocations")
        arrays = [tracefuse.to_device(np.ones(1000)) for _ in range(3)]
        del arrays
    assert standin.count("allocations") - allocations == 1
    assert standin.count("live_bytes") - before == 16_000
    standin.fail_next("cuMemAlloc_v2", 2)
    kept = tracefuse.to_device(np.ones(5))
    assert standin.count("live_bytes") - before == 40
    assert_same(tracefuse.to_host(kept), np.ones(5))


def test_bad_offsets_raise_before_any_kernel_follows_them(only_gpu):
    offsets = ak.index.Index64([0, 2, 10**12, 1, 4])
    lists = ak.Array(ak.contents.ListOffsetArray(offsets, ak.contents.NumpyArray(np.ones(4))))
    with pytest.raises(ValueError, match="offsets decrease or overrun at row 1"):
        tracefuse.jit(lambda x: x - ak.sum(x, axis=1), backend="cuda")(lists)


def test_a_missing_driver_is_named(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    assert "DeviceError: cuda needs NVIDIA's driver" in run_python(CALL, LD_LIBRARY_PATH=str(tmp_path))


def test_a_missing_gpu_is_named(standin):
    assert "cuda needs a GPU, and the driver sees none" in run_python(CALL, STANDIN_DEVICES="0")


def test_a_gpu_newer_than_nvrtc_gets_ptx(standin):
    assert run_python(CALL, STANDIN_CAPABILITY="990").startswith("[-1.]")


def test_a_forked_child_is_told_to_spawn(standin):
    fork = (
        "import os\nif os.fork() == 0:\n  try: program(np.ones(1))\n  except Exception as e: print(e)\nelse: os.wait()"
    )
    assert 'start workers with "spawn"' in run_python(CALL + fork)


def test_cubins_are_cached_by_architecture_and_damage_only_costs_time(standin, tmp_path):
    def compiles_and_hits(folder=tmp_path, **environment):
        only_gpu = CALL.replace("assert tracefuse.jit", "# assert tracefuse.jit")
        return run_python(only_gpu, TRACEFUSE_CACHE_DIR=str(folder), **environment).strip().removeprefix("[-1.] ")

    assert [compiles_and_hits(), compiles_and_hits()] == ["1 0", "0 1"]
    (entry,) = (tmp_path / "kernels").iterdir()
    assert compiles_and_hits(STANDIN_CAPABILITY="80") == "1 0"
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [compiles_and_hits(), compiles_and_hits()] == ["1 0", "0 1"]
    entry.parent.chmod(0o777)
    assert compiles_and_hits() == "1 0"
    assert compiles_and_hits(Path(entry, "not a folder")) == "1 0"
