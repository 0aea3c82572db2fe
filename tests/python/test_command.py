"""The `tracefuse` program's commands, files and messages."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import PROGRAM, error_of, json_of, output_of, start

import tracefuse

SQUARES = "sum(x * x, axis=1)", "--arg", "x: n * var * float32"
A, B = np.arange(24.0).reshape(4, 6), np.arange(6, dtype=np.int32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    np.save("b.npy", B)


def test_trace_prints_types_and_ir_that_reads_back():
    text = output_of("trace", *SQUARES)
    assert text.startswith("# takes x: n * var * float32\n# gives out0: n * float32\ntracefuse ir 1\n")
    assert "  # <expression>:1: sum(x * x, axis=1)\n" in text
    Path("squares.ir").write_text(text)
    assert output_of("trace", "squares.ir") == text
    assert json_of("run", "squares.ir", "x=[[1, 2], [], [0.5]]") == [5, 0, 0.25]


def test_trace_names_the_columns_in_use():
    traced = json_of("trace", "e.jets.pt * 2", "--arg", "e: n * {jets: var * {pt: float32, eta: float32}}")
    assert traced["needed_columns"] == ["e.jets.pt"]
    assert traced["outputs"] == [{"name": "out0", "type": "n * var * float32"}]
    assert str(tracefuse.parse(traced["ir"]).input_types[0]) == traced["inputs"][0]["type"]


def test_it_runs_the_ir_of_a_python_function():
    graph = tracefuse.trace(lambda values, scale: (values * scale, values.sum()), B, 0.5)
    results = json_of("run", "-", "values=b.npy", "scale=3", input=str(graph))
    assert results == {"out0": (B * 3.0).tolist(), "out1": B.sum()}


@pytest.mark.parametrize(
    ("stage", "mark"),
    [
        ("graph", "= multiply("),
        ("placed", "# cpu"),
        ("loops", "varying float32 = multiply"),
        ("llvm", "fmul <"),
        ("asm", "mulps"),
        ("cuda", "__global__"),
    ],
)
def test_dump(stage, mark):
    text = output_of("dump", *SQUARES, "--stage", stage)
    assert mark in text
    assert json_of("dump", *SQUARES, "--stage", stage) == {"stage": stage, "text": text}


@pytest.mark.usefixtures("gpu")
def test_ptx_needs_no_driver():
    without_driver = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    assert ".entry pipeline0" in output_of("dump", *SQUARES, "--stage", "ptx", env=without_driver)


def test_only_the_passes_that_change_the_ir_are_shown():
    text = output_of("dump", "x * 1 + x", "--arg", "x: n * int8", "--stage", "passes")
    before, *after = re.split(r"^# after (.*):\n", text, flags=re.MULTILINE)
    assert after[::2] == ["simplification", "removing dead code"]
    graphs = [str(tracefuse.parse(each)) for each in (before, *after[1::2])]
    assert ["= multiply" in each for each in graphs] == [True, False, False]


def test_run_saves_each_kind_of_file(backend):
    assert output_of("run", "a + 2 * b", "a=a.npy", "-o", "out.npy", "b=b.npy", "--backend", backend) == ""
    np.testing.assert_array_equal(np.load("out.npy"), A + 2 * B, strict=True)
    both = "t = a.T; total = sum(b); t, total", "a=a.npy", "b=b.npy", "--backend", backend
    for outputs in (["all.NPZ"], ["all.json"], ["t.jsonl", "total.npy"]):
        output_of("run", *both, *(word for each in outputs for word in ("-o", each)))
    np.testing.assert_equal(dict(np.load("all.NPZ")), {"t": A.T, "total": B.sum()})
    assert json.loads(Path("all.json").read_text()) == {"t": A.T.tolist(), "total": B.sum()}
    assert list(map(json.loads, Path("t.jsonl").read_text().splitlines())) == A.T.tolist()
    assert np.load("total.npy") == B.sum()


def test_a_result_may_replace_its_argument():
    output_of("run", "a[::-1]", "a=a.npy", "-o", "a.npy")
    np.testing.assert_array_equal(np.load("a.npy"), A[::-1])


def test_regular_results_of_ragged_data_are_dense_files():
    output_of("run", "fill_none(pad_none(x, 2, clip=True), 0)", "x=[[1, 2, 3], [], [4]]", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [[1, 2], [0, 0], [4, 0]]


def test_members_of_archives_and_fields_of_structures():
    table = np.array([(1, (2.5, 3), "x"), (4, (5.5, 6), "y")], [("n", ">i2"), ("p", "f4, u1"), ("label", "U1")])
    np.save("table.npy", table)
    np.savez_compressed("d.npz", a=A, **{"odd name": B}, labels=["x"])
    np.savez("one.npz", B)
    assert json_of("run", "t.n + t.p.f0", "t=table.npy") == (table["n"] + table["p"]["f0"]).tolist()
    assert json_of("run", "d.a * d['odd name']", "d=d.npz") == (A * B).tolist()
    assert json_of("run", "a[0] + x", "d.npz", "x=one.npz") == (A[0] + B).tolist()
    assert "cannot compute on d.npz" in error_of("run", "d.labels + 1", "d=d.npz")
    assert re.match(r"d.labels is not an array of numbers: .*holds text", error_of("run", "d.labels", "d=d.npz"))
    assert "no argument is named 'd.label'; did you mean 'labels'?" in error_of("run", "d.label", "d=d.npz")
    assert "not a group of arrays; choose one of d.a, d.labels, d.odd name" in error_of("run", "d + 1", "d=d.npz")


def test_values_on_the_command_line_are_pythons_numbers():
    np.save("f.npy", np.float32([1, 2]))
    assert json_of("trace", "f * x", "f=f.npy", "x=.1")["outputs"][0]["type"] == "n * float32"
    values = {"a": ".1", "b": "-inf", "c": "-3", "d": "1e3", "e": "True", "f": "-08", "g": "+1e-2"}
    results = json_of("run", ", ".join(values), *map("=".join, values.items()))
    assert repr(list(results.values())) == "[0.1, -inf, -3, 1000.0, True, -8, 0.01]"


def test_an_expression_may_end_like_a_files_name():
    assert json_of("run", "mu.py", 'mu=[{"py": 2}]') == json_of("run", "mu.ir", 'mu=[{"ir": 2}]') == [2]


def test_a_long_result_is_printed_in_short():
    done = start("run", "arange(100) * 0.5")
    assert done.stdout == "[0.0, 0.5, 1.0, ..., 48.5, 49.0, 49.5]\n"
    assert done.stderr == "100 * float64, in short; --json or -o gives all of it\n"
    done = start("run", "n = num(x); x, n", "x=[[1], [], [2, null]]")
    assert (done.stdout, done.stderr) == ("x = [[1],\n [],\n [2, null]]\nn = [1, 0, 2]\n", "")


def test_explain():
    assert "multiply on cpu, as" in output_of("explain", *SQUARES)
    assert "transfer %" in json_of("explain", *SQUARES, "--backend", "cuda")["explanation"]
    assert output_of("explain", *SQUARES, "--dot").startswith("digraph")
    assert "GB/s" in output_of("explain", "a * 2", "a=a.npy", "--profile")
    (timing,) = json_of("explain", "a * 2", "a=a.npy", "--profile")["timings"]
    assert (timing["calls"], timing["bytes"]) == (1, 2 * A.nbytes)


def test_backends_say_why_they_are_not_available():
    Path("broken.toml").write_text(
        'manifest_version = 1\nname = "broken"\nlibrary = "none.so"\nprimary_types = ["numpy:ndarray"]\n'
        '[offers]\nmatmul = "f"\n'
    )
    settings = os.environ | {"TRACEFUSE_PLUGIN_PATH": ".", "CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": ""}
    found = {each.pop("name"): each for each in json_of("backends", env=settings)}
    assert {name: each["available"] for name, each in found.items()} == {
        "cpu": True,
        "cuda": False,
        "reference": True,
        "broken": False,
    }
    assert "none.so" in found["broken"]["detail"]
    assert re.search(r"cuda +not available +.*(was not found|sees none)", output_of("backends", env=settings))


@pytest.mark.usefixtures("gpu")
def test_backends_name_the_gpus():
    assert re.search(r"cuda +available +.+, with NVRTC \d+", output_of("backends"))


def test_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRACEFUSE_CACHE_DIR", str(tmp_path))
    output_of("run", "a + 1", "a=a.npy")
    (entry,) = (tmp_path / "kernels").iterdir()
    found = json_of("cache")
    assert (found["folder"], found["kernels"], found["bytes"]) == (str(entry.parent), 1, entry.stat().st_size)
    (entry.parent / "notes.txt").touch()
    assert "kernels  0\n" in output_of("cache", "--clear")
    assert [each.name for each in entry.parent.iterdir()] == ["notes.txt"]
    entry.parent.chmod(0o777)
    assert "unused   another user can write there" in output_of("cache")
    monkeypatch.setenv("TRACEFUSE_CACHE_DIR", "a.npy")
    assert json_of("cache")["problem"] == "it cannot be made or written"
    assert json_of("cache", env={})["problem"].startswith("none of TRACEFUSE_CACHE_DIR")


@pytest.mark.parametrize("command", ["", "trace", "dump", "run", "explain", "backends", "cache", "functions"])
def test_help(command):
    assert f"Usage: tracefuse {command}" in output_of(*command.split(), "--help")


def test_pip_installs_it_with_the_packages_version():
    launcher = Path(sys.executable).with_name("tracefuse")
    version = subprocess.run([launcher, "--version"], capture_output=True, text=True, check=True).stdout
    assert version == f"tracefuse {tracefuse.__version__}\n"


def on_a_terminal(*words, **settings):
    ours, theirs = pty.openpty()
    subprocess.run(
        [PROGRAM, *words],
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | settings,
        check=False,
    )
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        return screen.read(4096).decode()


def test_only_a_terminal_gets_colour_and_progress():
    assert "\x1b[1;31merror:" in on_a_terminal("run", "y")
    assert "\x1b[" not in on_a_terminal("run", "y", NO_COLOR="1")
    assert "compiling and running\r\x1b[K3" in on_a_terminal("run", "1 + 2")
    done = start("run", "1 + 2")
    assert (done.stdout, done.stderr) == ("3\n", "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rnu"], "there is no command 'rnu'; did you mean 'run'?"),
        (["run", "-x", "x=1"], "starts with a minus needs parentheses"),
        (["run"], "program is required"),
        (["run", "x", "--out-file"], "not expected: --out-file"),
        (["explain", "x", "--dot", "--json"], "excludes"),
    ],
)
def test_misuse(words, message):
    text = error_of(*words, status=2)
    assert message in text
    assert text.endswith("--help' for how to use it")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["trace", "x + 1"], "Give its data as x=FILE, or its type as --arg 'x: n * float64'"),
        (
            ["trace", "x", "--arg", "x=int8"],
            "--arg takes a name and a type, as in 'x: n * var * float32', not 'x=int8'",
        ),
        (["trace", "x", "--arg", "x: n * flaot32"], "--arg x: type"),
        (["trace", "x", "--arg", "x: int8", "--arg", "x: bool"], "--arg x: it has a type already"),
        (["trace", "gone.ir"], "gone.ir: there is no such file, and as an expression it is wrong"),
        (["trace", "bad.ir"], "bad.ir: IR text, line 2, column 1: expected a node"),
        (["trace", "bad.ir", "--arg", "x: int8"], "IR text has its types already, so it takes no --arg"),
        (["dump", "1", "--stage", "ast"], "there is no stage 'ast'; the stages are graph, passes, placed"),
        (["dump", *SQUARES, "--stage", "asm", "--backend", "cuda"], "no backend of this program has the stage 'asm'"),
        (["run", "a + 1", "a=a.npy", "--backend", "gpu"], "'gpu'"),
        (["run", *SQUARES, "y=1"], "there is no data for 'x' (there is data for y); give it as x=FILE"),
        (["run", "a", "a=gone.npy"], "gone.npy: No such file or directory"),
        (["run", "a", "a=."], ".: Is a directory"),
        (["run", "a", "a.npy"], "a.npy is one array, so it needs a name, as in x=a.npy"),
        (["run", "a", "a=a.npy", "a=b.npy"], "two arguments are named 'a'"),
        (["run", "a", "a=table.csv"], "The formats that can be read are .npy, .npz, JSON and JSON Lines"),
        (
            ["run", "a", "a=a.npy", "--arg", "a: n * int8"],
            "argument a is 4 * 6 * float64, but the program takes n * int8",
        ),
        (["run", "a + b[1:]", "a=a.npy", "b=b.npy"], "<expression>:1:3: add: cannot broadcast"),
        (["run", "x[:, 0]", "x=[[1], []]"], "at row 1"),
        (
            ["run", "writes.ir", "x=b.npy"],
            "the program writes its argument x, and files are only read; return a copy instead",
        ),
        (["run", "1", "-o", "out.csv"], "out.csv: a result is written as .npy, .npz, .json or .jsonl"),
        (["run", "1, 2", "-o", "out.npy"], "there are 2 results; give an -o for each, or one .npz or .json file"),
        (["run", "1", "-o", "x.npy", "-o", "y.npy"], "-o is given 2 times, for 1 result"),
        (["run", "1, 2", "-o", "x.npy", "-o", "./x.npy"], "two results would be written to ./x.npy"),
        (
            ["run", "x", "x=[[1], []]", "-o", "a.npy"],
            "a.npy cannot hold x, which is n * var * int64; write it as .json",
        ),
        (["run", "1", "-o", "out.jsonl"], "out.jsonl cannot hold out0, which has no rows; write it as .json"),
        (["run", "1, 2", "-o", "a.npy", "-o", "gone/out.npy"], "gone/out.npy: No such file or directory"),
        (["run", "a[[9]]", "a=a.npy", "-o", "a.npy"], "out of bounds"),
        (["explain", "a", "a=a.npy", "--html", "a.npy"], "a.npy: the name of a report ends in .html"),
        (["explain", "1", "--html", "gone/report.html"], "gone/report.html: No such file or directory"),
    ],
)
def test_an_error_names_its_cause_and_changes_no_file(words, message):
    Path("bad.ir").write_text("tracefuse ir 1\n?")
    Path("table.csv").write_text("x,y\n1,2\n")
    Path("writes.ir").write_text(str(tracefuse.trace(lambda x: x.fill(0), B)))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in error_of(*words)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, "run", "1"], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (
        1,
        "tracefuse: error: cannot write to standard output: No space left on device\n",
    )


def test_an_argument_that_is_not_used_is_noted():
    done = start("run", "x + 1", "x=1", "cutt=2")
    assert (done.returncode, done.stderr) == (0, "note: the expression does not use 'cutt'\n")
