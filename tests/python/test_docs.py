import inspect
import re

import awkward as ak
import awkward_table
import numpy_table
import pytest
from oracle import REPOSITORY

import tracefuse


def snippets(language):
    pages = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
    return [
        pytest.param(code, id=page.name)
        for page in pages
        for code in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    ]


@pytest.mark.parametrize("code", snippets("python"))
def test_python_snippets_run(code, capsys):
    exec(code, {"__name__": "snippet"})
    assert capsys.readouterr().out


@pytest.mark.parametrize("text", snippets("tracefuse"))
def test_ir_snippets_print_back(text):
    assert str(tracefuse.parse(text)) == text


@pytest.mark.parametrize("table", [awkward_table, numpy_table])
def test_the_tables_of_functions_are_current(table):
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
