import inspect
import os
import re
import subprocess
from pathlib import Path

import awkward as ak
import awkward_table
import numpy as np
import numpy_table
import op_table
import pytest
from command import PROGRAM
from oracle import REPOSITORY

import tracefuse

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def snippets(language):
    return [pytest.param(code, id=page.name) for page in PAGES for code in blocks(page, language)]


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(PROGRAM.parents[1]))


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_snippets_run(page, capsys):
    names = {"__name__": "snippet"}
    for code in blocks(page, "python"):
        exec(code, names if page.name.startswith("tutorial") else dict(names))
        assert capsys.readouterr().out


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_print_what_is_shown(page):
    for name, text in re.findall(r"^`([\w.]+)`:\n\n```\w+\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        Path(name).write_text(text)
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, shown = re.fullmatch(r"(.*\n(?:> .*\n)*)((?s:.*))", step).groups()
        words = ["bash", "-c", command.replace("\n> ", "\n")]
        assert subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout == shown


def test_cpp_snippets_run():
    """Those that are whole programs are built by the commands beside them."""
    bodies = [code for page in PAGES for code in blocks(page, "cpp") if "int main(" not in code]
    headers = "tracefuse/tracefuse.h tracefuse/runtime/compiling_nplike.h Eigen/Core algorithm iostream".split()
    head = "".join(f"#include <{each}>\n" for each in headers)
    main = "".join(f"{{\n{code}}}\n" for code in bodies)
    Path("snippets.cpp").write_text(f"{head}using namespace tracefuse;\nint main() {{\n{main}}}\n")
    np.savez("wind.npz", u=np.ones((2, 3), np.int16))
    package = PROGRAM.parents[1]
    flags = ["-std=c++20", f"-I{package}/include", "-I/usr/include/eigen3", f"-L{package}", f"-Wl,-rpath,{package}"]
    subprocess.run(["g++", "snippets.cpp", *flags, "-ltracefuse"], check=True)
    printed = subprocess.run("./a.out", capture_output=True, text=True, check=True).stdout
    assert "sqrt on only_roots" in printed
    assert "70\n0\n50\n700\n" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


def test_the_public_names_have_docstrings():
    assert [name for name in tracefuse.__all__ if not getattr(tracefuse, name).__doc__] == []


@pytest.mark.parametrize("text", snippets("tracefuse"))
def test_ir_snippets_print_back(text):
    assert str(tracefuse.parse(text)) == text


@pytest.mark.parametrize("table", [awkward_table, numpy_table, op_table])
def test_the_generated_pages_are_current(table):
    assert table.PAGE.read_text() == table.page(), f"run scripts/{table.__name__}.py"


@pytest.mark.parametrize(
    ("name", "function"),
    [
        pytest.param(*each, id=each[0])
        for each in awkward_table.public_functions()
        if awkward_table.status(*each) == "refused"
    ],
)
def test_what_the_table_calls_refused_is_refused_by_name(name, function):
    def call(x):
        x = {"x": x} if name == "ak.to_rdataframe" else x
        parameters = inspect.signature(function).parameters.values()
        return function(*(x for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD))

    with pytest.raises(tracefuse.UnsupportedError, match=rf"test_docs.py:\d+: {name}: is not compiled"):
        tracefuse.jit(call)(ak.Array([[1.0], []]))
