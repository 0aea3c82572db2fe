import re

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
