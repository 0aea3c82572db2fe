"""JSON and JSON Lines, as people save them."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from command import error_of, json_of, output_of, start
from oracle import data

LINES = [
    '{"id": 1, "name": "a\\u00e9\\n", "hits": [1.0, 2.5], "at": {"x": 0.5, "ok": true}}',
    '{"id": 2, "name": "b", "hits": [], "at": null}',
    '{"id": 3, "name": null, "hits": [4.0, NaN, -Infinity], "at": {"x": -1.0, "ok": false}}',
]
CLEAN = "\n".join(LINES) + "\n"
AS_LIST = "[" + ",\n".join(LINES) + "]"
TYPE = "n * {id: int64, name: ?string, hits: var * float64, at: ?{x: float64, ok: bool}}"
VARIANTS = {
    "clean.jsonl": CLEAN,
    "clean.json": AS_LIST,
    "indented.json": json.dumps(json.loads(AS_LIST), indent="\t", ensure_ascii=False),
    "byte-order mark.jsonl": "\ufeff" + CLEAN,
    "byte-order mark.json": "\ufeff" + AS_LIST,
    "crlf.jsonl": CLEAN.replace("\n", "\r\n"),
    "cr.ndjson": CLEAN.replace("\n", "\r"),
    "blank lines.jsonl": "\n" + CLEAN.replace("\n", "\n \n") + "\n",
    "no last newline.jsonl": CLEAN.rstrip(),
    "integers.jsonl": CLEAN.replace("1.0", "1").replace("4.0", "4"),
    "exponents.jsonl": CLEAN.replace("2.5", "25E-1"),
    "missing keys.jsonl": CLEAN.replace(', "at": null', "").replace('"name": null, ', ""),
    "other order.jsonl": CLEAN.replace('"id": 2, "name": "b"', '"name": "b", "id": 2'),
    "UPPER.JSONL": CLEAN,
    "UPPER.JSON": AS_LIST,
    "lines.json": CLEAN,
    "no extension": CLEAN,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("given", [[], ["--arg", f"e: {TYPE}"]], ids=["inferred", "given"])
@pytest.mark.parametrize("name", VARIANTS)
def test_each_way_to_save_it_gives_the_clean_result(name, given):
    Path(name).write_bytes(VARIANTS[name].encode())
    events = ak.Array(json.loads(AS_LIST))
    got = json_of("run", "s = sum(e.hits * e.id, axis=1); e, s", f"e={name}", *given)
    assert repr(got) == repr({"e": events.tolist(), "s": ak.sum(events.hits * events.id, axis=1).tolist()})
    assert json_of("trace", "e", f"e={name}", *given)["inputs"][0]["type"] == TYPE


@pytest.mark.parametrize(
    "text",
    ["[1, 2]", "[1, 2.5]", "[true, null]", "[[], [[1], null]]", '[{"x": [1]}, {"x": [0.5, null]}]', '["a", "b"]'],
)
def test_the_type_is_the_one_that_awkward_infers(text):
    assert json_of("trace", "x", f"x={text}")["inputs"][0]["type"] == f"n * {ak.from_json(text).type.content}"


def test_numbers_keep_every_bit():
    floats = np.random.default_rng(0).integers(0, 2**63 - 2**52, 2000).view(float).tolist()
    for values in (floats, [5e-324, -0.0, 1e22], [-(2**63), 2**63 - 1], [2**64 - 1, 0]):
        assert repr(json_of("run", "x", "x=-", input=json.dumps(values))) == repr(values)


def test_one_line_is_one_row_and_no_line_is_none():
    Path("one.JSONL").write_text("[1, 2]")
    Path("none.jsonl").touch()
    assert json_of("run", "x, y", "x=one.JSONL", "y=none.jsonl") == {"x": [[1, 2]], "y": []}


def test_a_given_type_makes_a_matrix_and_skips_other_keys():
    assert json_of("run", "m @ m.T", "m=[[1, 2], [3, 4], [0, 1]]", "--arg", "m: n * k * int8")[1] == [11, 25, 4]
    rows = '[{"p": [1, 2], "q": [3, true], "other": "x"}, {"q": [4, false], "p": [0, 1], "other": 1}]'
    got = json_of("run", "r", f"r={rows}", "--arg", "r: n * {p: k * float32, q: (int8, bool)}")
    assert got == [{"p": [1, 2], "q": [3, True]}, {"p": [0, 1], "q": [4, False]}]


def test_a_field_of_mixed_types_is_an_error_only_when_it_is_computed_on():
    Path("e.jsonl").write_text('{"x": 1, "y": 2}\n{"x": 3, "y": {"z": ["4", null]}}\n')
    assert json_of("run", "e[e.x > 1]", "e=e.jsonl") == [{"x": 3, "y": {"z": ["4", None]}}]
    message = "mixed items: a number (e.jsonl, line 1) and an object (line 2)"
    assert f"cannot compute on {message}" in error_of("run", "e.y + 1", "e=e.jsonl")
    assert message in error_of("run", "is_none(e.y)", "e=e.jsonl")


@pytest.mark.parametrize(
    ("text", "given", "message"),
    [
        ("", None, "x.json, line 1: there is no JSON value"),
        ("[1,\n 2,\n]", None, "line 3: this is not JSON: ']'. Invalid value. It is in a list that starts on line 1."),
        ("[1]\r\n[2]\r\n[3 4]", None, "x.json, line 3: this is not JSON: '4]'. Missing a comma"),
        (
            "[1]\n[2\n[3]\n",
            None,
            "after an array element. It is in a list that starts on line 2.",
        ),
        ("{'a': 1}", None, "x.json, line 1: this is not JSON: ''a': 1}'. Missing a name"),
        ("[1,\n None]", None, "x.json, line 2: this is not JSON: 'None]'"),
        ("[1]\n\0[2]", None, "x.json, line 2: this is not JSON"),
        ("[[1],\n [2, 3", None, "x.json, line 2: a list starts here, and the text ends before it is closed"),
        ('[{"a": 1,\n "a": 2}]', None, "x.json, line 2: the key 'a' is there twice"),
        ("[" * 100, None, "x.json, line 1: it is nested more than 64 deep"),
        ('"text"', None, "x.json, line 1: there is a string, not a list"),
        ("1 2 3\n4 5 6", None, "x.json, line 1: this is not JSON: '2 3'. The document root must not be followed"),
        ("10\n01", None, "x.json, line 2: this is not JSON: '1'"),
        ("2024-01-05", None, "x.json, line 1: this is not JSON: '-01-05'"),
        ('[1,\n "2"]', None, "mixed items: a number (x.json, line 1) and a string (line 2)"),
        (
            f"[1,\n {2**70}]",
            None,
            "integers that do not fit 64 bits (x.json, line 2) unless --arg gives them a float's type",
        ),
        (json.dumps([{f"k{i}": i} for i in range(5000)]), None, "mixed objects with more than 4096 keys in all"),
        ("[1,\n null]", "n * int8", "x.json, line 2: there is null where the type has int8; to allow it, write ?int8"),
        ("[1,\n true]", "n * int8", "x.json, line 2: there is a boolean where the type has int8"),
        ("[1,\n 300]", "n * int8", "x.json, line 2: 300 is not a value of int8"),
        ("[1,\n 2.5]", "n * int64", "x.json, line 2: 2.5 is not a value of int64"),
        ("[1,\n NaN]", "n * int64", "x.json, line 2: NaN is not a value of int64"),
        (
            "[[1],\n [2, 3]]",
            "n * m * int8",
            "line 2: this list has 2 items, and the type needs 1; for lists of any length, write var",
        ),
        ('[{"a": 1},\n {}]', "n * {a: int8}", "x.json, line 2: this object has no key 'a'; to allow that, write ?int8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_message_names_the_line_and_the_cause(text, given, message):
    Path("x.json").write_bytes(text.encode())
    assert message in error_of(
        "run", "x + 1" if not given else "x", "x=x.json", *(["--arg", f"x: {given}"] if given else [])
    )


def test_a_given_type_needs_a_length():
    assert error_of("run", "x", "x=[1]", "--arg", "x: var * int8") == "var * int8 has no length; start it with n *"


def test_a_list_in_a_file_named_as_lines():
    Path("x.jsonl").write_text("[\n1,\n2\n]")
    assert json_of("run", "x", "x=x.jsonl") == [1, 2]
    Path("x.jsonl").write_text("[1, 2]")
    assert "x.jsonl has one line, so its list is one row" in start("run", "x", "x=x.jsonl").stderr
    Path("x.jsonl").write_text("\n")
    assert "x.jsonl has no rows" in start("run", "x.a", "x=x.jsonl").stderr


def test_utf16_is_refused_by_name():
    Path("x.json").write_text("[1]", "utf-16")
    assert error_of("run", "x", "x=x.json") == "x.json, line 1: it is in UTF-16; save it as UTF-8"


def test_the_lengths_of_bike_routes():
    path = data("Bikeroutes.geojson")
    steps = """
        points = routes.features.geometry.coordinates
        east, north = points[..., 0] * 82.7, points[..., 1] * 111.1
        sum(sum(hypot(east[:, :, 1:] - east[:, :, :-1], north[:, :, 1:] - north[:, :, :-1]), axis=-1), axis=-1)
    """
    output_of("run", steps, f"routes={path}", "-o", "km.npy")
    expected = [
        sum(
            np.hypot(*np.diff(np.multiply(line, (82.7, 111.1)), axis=0).T).sum()
            for line in each["geometry"]["coordinates"]
        )
        for each in json.loads(path.read_text())["features"]
    ]
    np.testing.assert_allclose(np.load("km.npy"), expected, rtol=1e-13)
