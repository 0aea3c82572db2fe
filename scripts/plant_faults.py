"""Shows that the quick run of the program fuzzer can fail: it must find each of these faults in a pass.

Each is built into a copy of the library, after scripts/test has built once. The checkout is not changed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "test"

# What goes wrong, the file, its right text and the wrong one.
FAULTS = [
    ("0 - x becomes x", "simplify.cpp", "has(node_.op, property::commutative) && is(0", "is(0"),
    ("a reversed slice stays in its block", "locality.cpp", "const bool moves = ", "const bool moves = false && "),
    (
        "scratch is reused before its last reader",
        "plan_buffers.cpp",
        "last.at(root).second + 1",
        "std::min(last.at(root).second, stage) + 1",
    ),
]


def last_command(target: str) -> str:
    return subprocess.check_output(["ninja", "-C", BUILD, "-t", "commands", "-s", target], text=True)


def build_with(folder: Path, name: str, right: str, wrong: str) -> None:
    source = ROOT / "compiler" / "passes" / name
    if source.read_text().count(right) != 1:
        sys.exit(f"{name} no longer has '{right}' once")
    (folder / name).write_text(source.read_text().replace(right, wrong))
    usual = f"compiler/CMakeFiles/tracefuse_compiler.dir/passes/{name}.o"
    compile_it = last_command(usual).strip().replace(str(source), f"-I{source.parent} {folder / name}")
    link = last_command("libtracefuse.so").replace("-o libtracefuse.so", f"-o {folder}/libtracefuse.so")
    for command in (compile_it, link):
        subprocess.run(command.replace(usual, f"{folder}/fault.o"), shell=True, cwd=BUILD, check=True)


def is_found(library_folder: Path) -> bool:
    environment = os.environ | {"LD_LIBRARY_PATH": str(library_folder), "TRACEFUSE_CACHE_DIR": os.devnull}
    quick_run = [sys.executable, "-m", "pytest", "-qx", "tests/python/test_random_programs.py", "-k", "not cuda"]
    status = subprocess.run(quick_run, cwd=ROOT, env=environment, capture_output=True, check=False).returncode
    return status == 1 or status < 0  # a test failed, or touched a guard page


def main() -> int:
    if is_found(BUILD):
        sys.exit("the quick run fails with no fault planted")
    results = []
    for what, *change in FAULTS:
        with tempfile.TemporaryDirectory() as folder:
            build_with(Path(folder), *change)
            results.append(is_found(Path(folder)))
        print("found:" if results[-1] else "MISSED:", what, flush=True)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
