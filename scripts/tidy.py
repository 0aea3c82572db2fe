"""Runs clang-tidy on the project's files in a Ninja build, skipping those that passed with the same contents."""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tracefuse" / "tidy"
# From version 22 on it skips system headers, which took most of its time.
# The build may use warnings that only GCC knows, and Catch2's macros use __COUNTER__.
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-c2y-extensions"]
ONLY_GCC = {"-fno-reorder-blocks-and-partition"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def passes(build: Path, settings: str, entry: dict[str, str]) -> bool:
    words = shlex.split(entry["command"])
    listing = output_of("ninja", "-C", build, "-t", "deps", words[words.index("-o") + 1])
    included = [build / line.strip() for line in listing.splitlines() if line.startswith("    ")]
    included += Path(entry["file"]).parent.glob(".clang-tidy")
    key = [settings, entry["command"].replace(str(ROOT), ""), *map(digest, included)]
    mark = PASSED / hashlib.sha256("\n".join(key).encode()).hexdigest()
    if included and mark.exists():
        return True
    flags = [word for word in words[1 : words.index("-o")] if word not in ONLY_GCC]
    done = subprocess.run([*TIDY, entry["file"], "--", *flags], cwd=build, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    PASSED.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    own = [each for each in entries if Path(each["file"]).is_relative_to(ROOT) and "site-packages" not in each["file"]]
    settings = output_of(TIDY[0], "--version") + digest(ROOT / ".clang-tidy")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(functools.partial(passes, build, settings), own))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
