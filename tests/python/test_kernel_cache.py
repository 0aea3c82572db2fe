"""CPU kernels on disk, from one process to the next."""

import os
from pathlib import Path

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
