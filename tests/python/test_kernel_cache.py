"""CPU kernels on disk, from one process to the next."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from oracle import run_python

CALL = """if True:
    import os, numpy as np, tracefuse
    x = np.arange(40.0)
    compiled = tracefuse.jit(lambda x: np.sum(np.sqrt(x * x) * 2), fast_math="FAST" in os.environ)
    assert compiled(x) == np.sum(x * 2)
    print(*(tracefuse.stats()[name] for name in ("kernel_compiles", "disk_cache_hits")))
"""


def compiles_and_hits(folder, **environment):
    return run_python(CALL, TRACEFUSE_CACHE_DIR=str(folder), **environment).strip()


def test_a_second_process_compiles_nothing_unless_an_option_differs(tmp_path):
    assert [compiles_and_hits(tmp_path), compiles_and_hits(tmp_path)] == ["2 0", "0 2"]
    assert compiles_and_hits(tmp_path, FAST="1") == "2 0"
    assert (tmp_path / "kernels").stat().st_mode & 0o077 == 0


def test_a_damaged_entry_is_compiled_again(tmp_path):
    compiles_and_hits(tmp_path)
    first, second = (tmp_path / "kernels").iterdir()
    whole = first.read_bytes()
    for damaged in (whole[:-9], b"", whole[:200] + bytes([whole[200] ^ 1]) + whole[201:], second.read_bytes()):
        first.write_bytes(damaged)
        assert compiles_and_hits(tmp_path) == "1 1"
        assert first.read_bytes() == whole


def test_a_folder_that_cannot_be_used_only_costs_time(tmp_path):
    compiles_and_hits(tmp_path)
    (tmp_path / "kernels").chmod(0o777)
    assert compiles_and_hits(tmp_path) == "2 0"
    assert compiles_and_hits(Path(os.devnull, "not a folder")) == "2 0"


@pytest.mark.parametrize("target", ["the folder", "an entry"])
@pytest.mark.parametrize("change", ["mode", "owner"])
def test_what_another_user_can_write_is_not_trusted(tmp_path, target, change):
    if change == "owner" and os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    compiles_and_hits(tmp_path)
    path = tmp_path / "kernels" if target == "the folder" else next((tmp_path / "kernels").iterdir())
    path.chmod(0o770) if change == "mode" else os.chown(path, 12345, -1)
    assert compiles_and_hits(tmp_path) == ("2 0" if target == "the folder" else "1 1")


def test_processes_share_a_cache_while_some_are_killed_as_they_write(tmp_path):
    # A limit on the size of files cuts a write short. Without a handler, the one after that kills the process.
    code = """if True:
        import os, resource, signal, sys, numpy as np, tracefuse
        x, kill_after = np.arange(40), int(sys.argv[1])
        for k in range(2, 14):
            if k == kill_after:
                signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, (100 * k, 100 * k))
                k += 100 * kill_after
            assert tracefuse.jit(eval(f"lambda x: (x * {k}).sum()"))(x) == 780 * k
    """

    def start(kill_after):
        environment = os.environ | {"TRACEFUSE_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.Popen([sys.executable, "-c", code, str(kill_after)], env=environment)

    assert [each.wait() for each in list(map(start, (3, 0, 5, 0, 7)))] == [-signal.SIGXFSZ, 0] * 2 + [-signal.SIGXFSZ]
    drafts = [each.stat().st_size for each in (tmp_path / "kernels").glob("*.*.*.kernel")]
    assert sorted(drafts) == [300, 500, 700]
    assert start(0).wait() == 0
    # The kernels whose writing was cut short are compiled again, once.
    again = """if True:
        import numpy as np, tracefuse
        for k in (303, 505, 707):
            assert tracefuse.jit(eval(f"lambda x: (x * {k}).sum()"))(np.arange(40)) == 780 * k
        print(tracefuse.stats()["kernel_compiles"])
    """
    assert [int(run_python(again, TRACEFUSE_CACHE_DIR=str(tmp_path))) for _ in range(2)] == [3, 0]
