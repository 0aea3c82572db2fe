"""Runs the installed `tracefuse` program."""

import json
import subprocess
from pathlib import Path

import tracefuse

PROGRAM = Path(tracefuse.__file__).with_name("bin") / "tracefuse"


def start(*words, **options):
    return subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True, timeout=120, **options)


def output_of(*words, **options):
    done = start(*words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def json_of(command, *words, **options):
    return json.loads(output_of(command, "--json", *words, **options))


def error_of(*words, status=1, **options):
    done = start(*words, **options)
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.startswith("tracefuse: error: ")
    return done.stderr.removeprefix("tracefuse: error: ").rstrip("\n")
