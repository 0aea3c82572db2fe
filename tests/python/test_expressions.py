"""Expressions, through the program, against the same text run by Python with NumPy and Awkward."""

import ast
import json
import re

import awkward as ak
import numpy as np
import pytest
import scipy.special
from command import error_of, json_of, output_of

import tracefuse

rng = np.random.default_rng(0)
DENSE = {
    "v": rng.uniform(0.1, 0.9, 6),
    "f": rng.normal(size=6).astype(np.float32),
    "i": np.array([3, 0, 2, 2, 5, 1]),
    "u": np.arange(1, 7, dtype=np.uint8),
    "m": np.where(np.eye(4, 3) == 1, -2.0, rng.normal(size=(4, 3))),
    "gaps": np.array([[1, np.nan, 3], [np.nan, 5, 4]]),
}
RAGGED = {
    "a": [[1.5, 0.25, 3.0], [], [-4.0, 5.0]],
    "c": [[1], [2, 3], [4, 4, 6]],
    "grid": [[1.0, 2.0], [30.0, 45.0]],
    "o": [[1.0, None], None, [np.nan, 2.0]],
    "jets": [[{"pt": 50.0, "eta": 0.5}, {"pt": 20.0, "eta": -2.0}], [], [{"pt": 35.0, "eta": 1.5}]],
}
NUMBERS = {"k": 2, "scale": 0.5, "yes": True}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    np.savez(folder / "dense.npz", **DENSE)
    (folder / "ragged.json").write_text(json.dumps(RAGGED | NUMBERS))
    return folder / "dense.npz", folder / "ragged.json"


class Names(dict):
    """A bare function is NumPy's, or else Awkward's or SciPy's. On numbers a few are Python's own."""

    def __missing__(self, name):
        if name in ("abs", "pow"):
            raise KeyError(name)
        if name == "round":
            return lambda x, *rest, **named: (np.round if np.ndim(x) else round)(x, *rest, **named)
        libraries = (ak,) if name == "zip" else (np, ak, np.linalg, scipy.special)
        for library in libraries:
            if hasattr(library, name):
                return getattr(library, name)
        raise KeyError(name)


def eager(text):
    names = Names(DENSE | NUMBERS | {name: ak.Array(each) for name, each in RAGGED.items()}, np=np, ak=ak)
    *steps, last = ast.parse(text).body
    with np.errstate(all="ignore"):
        exec(compile(ast.Module(steps, []), "", "exec"), {}, names)
        return flattened(eval(compile(ast.Expression(last.value), "", "eval"), {}, names))


def flattened(result):
    if isinstance(result, list) and isinstance(result[0], int | list):
        return [np.array(result)]
    if isinstance(result, tuple | list | dict):
        return [leaf for each in (result.values() if isinstance(result, dict) else result) for leaf in flattened(each)]
    return [result]


def assert_close(got, expected):
    if isinstance(expected, complex):
        expected = {"real": expected.real, "imag": expected.imag}
    if isinstance(expected, dict):
        assert list(got) == list(expected)
        got, expected = list(got.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_close(*pair)
    else:
        assert type(got) is type(expected)
        assert got == (pytest.approx(expected, rel=1e-6, nan_ok=True) if isinstance(got, float) else expected)


def check(text, data, backend="reference"):
    expected = eager(text)
    got = json_of("run", "--backend", backend, "--", text, *data)
    types = [each["type"] for each in json_of("trace", "--", text, *data)["outputs"]]
    for value, traced, wanted in zip(got.values() if len(expected) > 1 else [got], types, expected, strict=True):
        assert_close(value, ak.to_list(wanted))
        if isinstance(wanted, ak.Array):
            # Sizes may be symbols.
            assert re.fullmatch(
                re.sub(r"\b[kn]\d*\b", r"\\d+", re.escape(traced.partition(" * ")[2])), str(wanted.type.content)
            )
        else:
            assert traced.split()[-1].lstrip("?") == np.asarray(wanted).dtype.name


SYNTAX = r"""
v + 2 * f - 1 / v ** 2
-v ** 2, 2 ** -v, 2 ** 3 ** 2 * i, +v - -v, -i % 4, -i // 2, 7 - i - 1, 8 / u / 2
i | 4 ^ u & 6, i << 1 + 1, u >> 1, ~i, (i > 1) & (i != 3) | (i == 0), (i >= 2) ^ (i <= 2), i < 1 + 1
f * 2, f * 2.5, f * (1 / 3), f * np.sqrt(2), f * pi, f * np.e, u + 1, u * (True + True), f * (2 ** -1), f * -(2 + 0.5)
f * k, f * scale, f * (k * scale + 1), u + k, v[k], v[:k], v[k - 1 : -k], m.sum(axis=k - 1), v ** k
f * abs(scale), f * float(k), f * pow(2, 3), f * round(2.5), f * round(scale, 1), u + abs(k), u + int(scale)
f * float(v[0]), (i > 1) ** 2, yes + yes, f * yes, 0XF, m.shape[1:], m.shape[:-1], [1, 2.5], [[1], [2]]
1_000 + 0x10 + 0b11 + 0o7 + i, 1e-3 * v, .5 + v, 5. + v, 1E+2 + v, 9223372036854775807 - i, v * inf, v + nan
z = f * 2j + 1; z, z.real, z.imag, abs(z), z.conj(), angle(z), real(z), imag(z)
1 + 2, 7 // 2, -7 % 3, 1 < 2, 1 / 4, 1 << 40, sqrt(4), True & False
m[1], m[-1, 2], m[:, 0], m[1:3], m[::-1, ::2], m[..., 1], m[:, None], m[newaxis, 1:], m[()], m[1,]
v[v > 0.5], v[i], m[[0, 3]], m[[0, 3], [1, 2]], m[m[:, 0] > 0, 1:], v[[]], v[[True, False, True, True, False, False]]
m.T, m.shape, m.shape[0] * v, m.ndim, m.size, len(m), v.astype(f.dtype), v[len(v) // 2 :], v[: -len(m)], v / len(v)
m @ m.T, v @ v, m + [1, 2, 3], m * [[1], [2.5], [3], [True]], array([v, f]), np.array([1, 2], float32), copy(v)
m.sum(1), m.mean(), m.max(axis=(0, 1)), m.std(0, ddof=1), m.reshape(2, -1)
m.reshape((6, 2)), m.transpose(1, 0), m.flatten()
float32(v), np.int8(i), v.astype(int), i.astype(float), i.astype("uint16"), astype(i, np.bool)
d = v - f; d = d * d; total = sum(d); total, d / total
lo, hi = min(v), max(v); (v - lo) / (hi - lo)
{"both": v + f, "half": v / 2}
both = {"x": v, "y": [f, i]}; both["y"][-1] + both["x"]
jets.pt, jets["eta"], jets[["eta"]], jets[jets.pt > 30], jets[:, :1].pt, jets["pt", 0], jets[num(jets) > 0, 0].eta
a * c[:, 0] + 1, a[a > 1], a[:, 1:], a[::-1], len(a), sqrt(abs(a)), o + 1, np.sum(a, axis=1), np.mean(a, 1)
""".strip().splitlines()

NUMPY = r"""
where(v > 0.5, f, 0), select([i > 2, i > 0], [v, f], -1), clip(f, -0.5, 0.5)
clip(f, None, 0), round(f * 10), round(v, decimals=1)
arange(0, 1, 0.3), arange(2.5), where(i > 1), clip(u, -5, 300), clip(f, a_min=0, a_max=1), f.clip(max=0)
squeeze(m[None]), percentile(v, 30), cov(v, f), corrcoef(m, m), pad(m, ((1, 0), (0, 2))), pad(m, [[1, 2]])
asarray(grid) - np.array(grid).mean(0), array(grid) + [1, 2], copy(a), einsum("ij->j", asarray(grid))
nan_to_num(gaps), nan_to_num(gaps, nan=-1), isclose(v, v + 1e-6)
isclose(gaps, gaps, equal_nan=True), asarray(v), around(v, 2)
zeros(3), ones((2, len(v)), int), full(2, 1.5), zeros_like(f)
ones_like(i, float32), full_like(m, 7), eye(2), eye(2, 3, k=1)
arange(4), arange(len(v)), arange(1, 9, 3), arange(5, 0, -2, dtype=float32), arange(3, 1)
linspace(0, 1, 5), linspace(0, v[0], 4, endpoint=False)
tril(m), triu(m, 1), diag(m), diag(v, -1), meshgrid(v, i), meshgrid(v[:2], i, indexing="ij"), diagonal(m, 1), trace(m)
ravel(m), reshape(v, (2, 3)), transpose(m), moveaxis(m, 0, -1)
expand_dims(v, 0), broadcast_to(v, (2, 6)), flip(m), flip(m, 1)
split(v, 3), concatenate([v, f]), concat((m, m), axis=None)
stack([v, f], axis=1), roll(v, 2), roll(m, -1, 0), tile(v, 2)
repeat(v, 2), repeat(v, i), pad(m, 1), pad(v, (1, 2), "reflect"), pad(v, 1, constant_values=9)
take(m, [0, 2], axis=1), take_along_axis(m, argsort(m), 1)
sort(f), sort(m, axis=0), sort(m, None), argsort(v), cumsum(m), cumsum(m, 1), cumprod(v)
nonzero(m > 0), unique(i), unique(i, return_counts=True), isin(i, [2, 5])
histogram(v), histogram(v, 3, (0, 1), weights=v)
histogram(v, bins=[0, 0.5, 1], density=True), bincount(i), bincount(i, v, minlength=9)
searchsorted([0, 2, 4], i), searchsorted([0, 2, 4], i, side="right")
digitize(i, [1, 3]), digitize(i, [1, 3], right=True)
median(m, axis=0), quantile(v, [0.1, 0.9]), quantile(m, 0.3, 1, method="lower")
average(v), average(m, 1, [1, 2, 3]), cov(m), corrcoef(m)
matmul(m.T, m), dot(v, f), outer(v, i), cross(m, m[::-1]), einsum("ij,kj->ik", m, m)
np.linalg.norm(m), norm(v, 1), norm(m, inf), norm(m, axis=1, keepdims=True)
diff(v), diff(m, 2, 0), trapezoid(v), trapezoid(v, sort(v)), trapezoid(v, dx=0.5)
interp(v, [0.2, 0.8], [1, 2], right=9), polyval([1, 2, 3], v)
convolve(v, [1, 2]), convolve(v, [1, 2, 3], "same"), correlate(v, [1, 2]), amax(m, 0), amin(m)
np.max(m, 1, initial=0), sum(m, where=m > 0), sum(u, dtype=float32)
""".strip().splitlines()

AWKWARD = r"""
num(a), ak.num(a, 0), local_index(a), flatten(a), flatten(o, axis=None)
unflatten(v, [1, 0, 5]), unflatten(v, 2), run_lengths(c), np.ravel(a)
to_regular(c[:, :1]), from_regular(m), to_numpy(c[:, :1]), from_numpy(m), softmax(a)
values_astype(a, float32), ak.where(a > 1, a, 0), np.where(a > 1, a, 0)
zip({"x": a, "y": a * 2}), zip([a, c], depth_limit=1), unzip(jets)
with_field(jets, 1, "w"), without_field(jets, "eta"), with_name(jets, "Jet")
combinations(c, 2), combinations(a, 2, replacement=True, fields=["x", "y"]), argcombinations(c, 3)
cartesian([a, c]), cartesian({"x": a, "y": c}, nested=True)
argcartesian([a, c, c], nested=[0]), cartesian({"x": a, "y": c}, nested=["x"])
concatenate([a, c], axis=1), ak.concatenate([v, f])
is_none(o), is_none(o, 1), drop_none(o), firsts(a), singletons(firsts(a))
nan_to_none(o), mask(a, a > 1), mask(v, i > 1, valid_when=False)
fill_none(o, 0), fill_none(firsts(a), -1), pad_none(a, 2), pad_none(a, 2, clip=True)
ak.sort(a, ascending=False), argsort(a), np.zeros_like(a)
ak.mean(a, a, axis=1), ak.var(c, None, 1, 1), ak.max(a, 1, mask_identity=False)
ak.max(m, axis=1), jets[ak.argmax(jets.pt, axis=1, keepdims=True)]
x, y = unzip(combinations(jets, 2)); sum(hypot(x.pt, y.pt), axis=1)
""".strip().splitlines()

FUNCTIONS = dict(each.rstrip(")").split("(", 1) for each in output_of("functions").splitlines())
UFUNCS = [name for name in FUNCTIONS if isinstance(getattr(np, name, getattr(scipy.special, name, None)), np.ufunc)]
REDUCERS = [name for name, parameters in FUNCTIONS.items() if "mask_identity" in parameters and name[:2] != "am"]


@pytest.mark.parametrize("text", SYNTAX + NUMPY + AWKWARD)
def test_it_means_what_python_makes_of_it(text, data):
    check(text, data)


@pytest.mark.parametrize("text", [SYNTAX[0], AWKWARD[-1]])
def test_on_each_back_end(text, data, backend):
    check(text, data, backend)


def test_every_ufunc(data):
    def call(name):
        operands = "iu" if re.search("bitwise|shift|invert|gcd|lcm", name) else "vf"
        return f"{name}({', '.join(operands[: len(FUNCTIONS[name].split(','))])})"

    check(", ".join(map(call, UFUNCS)), data)


@pytest.mark.parametrize("name", REDUCERS)
def test_every_reducer(name, data):
    dense = f"{name}(gaps), {name}(gaps, axis=1), {name}(m, axis=0, keepdims=True), " if name != "count" else ""
    check(f"{dense}ak.{name}(a, axis=1), ak.{name}(c, axis=0), ak.{name}(o, axis=-1)", data)


def test_no_function_is_left_out_above():
    called = set(re.findall(r"(\w+)\(", " ".join(SYNTAX + NUMPY + AWKWARD)))
    assert set(FUNCTIONS) - called - set(UFUNCS) - set(REDUCERS) == set()


def test_a_script_may_have_lines_and_comments(data, tmp_path):
    text = "# the distance\r\nd = (v -\r\n     f)  # each\r\n\r\nsqrt(sum(d * \\\r\n d))\r\n"
    (tmp_path / "distance.txt").write_bytes(b"\xef\xbb\xbf" + text.encode())
    assert_close(json_of("run", tmp_path / "distance.txt", *data), eager(text)[0].item())


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("v + 1", ["out0"]),
        ("w = v + 1; w, f, v * 2, w", ["w", "f", "out2", "w_"]),
        ("counts, edges = histogram(v)", ["counts", "edges"]),
        ("h = histogram(v)", ["h0", "h1"]),
        ("{'a b': v, 'sum': sum(v)}", ["a b", "sum"]),
    ],
)
def test_results_take_the_names_in_the_text(text, names, data):
    assert [each["name"] for each in json_of("trace", text, *data)["outputs"]] == names


def test_numpys_own_functions_take_awkward_arrays_whose_lists_have_one_length():
    results = json_of("run", "stack([v, v]), einsum('i,i', v, v), meshgrid(v, v)[1], diff(m)", "v=[1, 2]", "m=[[1, 3]]")
    assert list(results.values()) == [[[1, 2], [1, 2]], 5, [[1, 1], [2, 2]], [[2]]]
    assert "the lists differ in length" in error_of("run", "array(x)", "x=[[1], [2, 3]]")


def test_an_argument_may_have_a_functions_name():
    assert json_of("run", "count(count) + pi + e", "count=[7, 7]", "pi=3", "e=10") == 15


def test_python_reads_the_graph_of_an_expression():
    graph = tracefuse.parse(output_of("trace", "sum(x * x, axis=1)", "--arg", "x: n * var * float32"))
    assert tracefuse.compile(graph)(x=ak.values_astype([[1, 2], []], "float32")).tolist() == [5, 0]


def test_a_long_sum_needs_no_recursion():
    assert json_of("run", "--backend", "reference", "-", "x=[1]", input="x" + " + x" * 20_000) == [20_001]


# The text, the part of it that is marked, and the message.
MISTAKES = [
    ("", "", "the expression is empty"),
    ("v +", "", "the line ends where a value should come"),
    ("v + * f", "*", "expected a value, not '*'"),
    ("v f", "f", "expected an operator, not 'f'"),
    ("v + f)", ")", "expected an operator, not ')'"),
    ("sum(v f)", "f", "expected ',' or ')', not 'f'"),
    ("sum((v + f)", "(", "this '(' is never closed"),
    ("v.[0]", "[", "expected a name, not '['"),
    ("{x: v}", "x", "expected a key in quotes, not 'x'"),
    ("{'x' v}", "v", "expected ':', not 'v'"),
    ("{'x': v, \"x\": f}", '"x"', "this key is given twice"),
    ("jets['pt", "'pt", "this string is never closed"),
    (r"jets['p\t']", r"\t", "only a quote or a backslash can follow a backslash"),
    ("v $ f", "$", "this character has no meaning in an expression"),
    (
        "v \N{MULTIPLICATION SIGN} f",
        "\N{MULTIPLICATION SIGN}",
        "outside strings, an expression has only ASCII characters",
    ),
    ("2v + 1", "2v", "'2v' is not a number"),
    ("1e999", "1e999", "this number is out of the range of float64"),
    ("i + 99999999999999999999", "99999999999999999999", "this integer does not fit 64 bits; write it as a float"),
    ("v * 10 ** 30", "**", "this integer does not fit 64 bits; write it as a float"),
    ("v * (1 / 0)", "/", "this divides by zero"),
    ("(-8) ** 0.5", "**", "this power of a negative number is not real; add 0j to it"),
    ("0 < v <= 1", "<=", "comparisons of arrays cannot be chained; write (a < b) & (b < c), with the parentheses"),
    ("v > 0 and f > 0", "and", "'and' does not work on arrays; write (a) & (b)"),
    ("!v", "!", "'!' does not work on arrays; write ~(a)"),
    ("v if k else f", "if", "'if' does not work on arrays; write where(condition, a, b)"),
    ("v += 1", "+", "a result cannot be updated; write a = a + b"),
    ("v[0] = 1", "=", "only names can be assigned to; to compare, write =="),
    ("v * 2; f", "*", "this result is not used; give it a name, or put commas between several results"),
    ("x, y = v", "x, y", "2 names need a tuple of as many, not an array of n * float64"),
    ("sum(axis=0, v)", "v", "after a keyword argument, the others need keywords too"),
    ("jest.pt", "jest", "no argument is named 'jest'; did you mean 'jets'?"),
    ("v * sqrt", "sqrt", "no argument is named 'sqrt'; to call the function, write sqrt(...)"),
    ("1 + sqr(v)", "sqr", "no function is named 'sqr'; did you mean 'sqrt'?"),
    ("np.fft.fft(v)", "fft", "no function is named 'fft'"),
    ("v(f + 1)", "v", "an array of n * float64 cannot be called; to multiply, write *"),
    ("m.summ()", "summ", "arrays have no method 'summ'; did you mean 'sum'?"),
    ("m.sort()", "sort", "arrays have no method 'sort'; write sort(x)"),
    ("m.shap", "shap", "n4 * n5 * float64 has no field 'shap'; did you mean 'shape'?"),
    ("jets.Pt", "Pt", "the array has no field 'Pt'; did you mean 'pt'?"),
    ("jets['mass']", "'mass'", "the array has no field 'mass'; its fields are pt, eta"),
    ("m.shape.x", "x", "a tuple has no attribute 'x'"),
    ("m.shape[2]", "2", "there is no item 2 among 2"),
    ("sum(m, axes=0)", "axes", "sum has no parameter 'axes'; did you mean 'axis'?"),
    ("sqrt(v, f)", "f", "sqrt has too many arguments; it is sqrt(x)"),
    ("hypot(v)", "hypot", "hypot needs 'y'; it is hypot(x, y)"),
    ("num(a, 1, axis=1)", "axis", "num is given 'axis' twice; it is num(x, axis=1)"),
    ("max(v, 0)", "max", "max(a, b) is ambiguous; write maximum(a, b), or max(a, axis=b)"),
    ("float32(v, f)", "float32", "a dtype converts one array"),
    ("sum(m, axis=0.5)", "0.5", "sum: axis must be an integer, not the float 0.5"),
    ("sum(m, 4294967296)", "4294967296", "sum: axis must be a small integer, not the number 4294967296"),
    ("sum(m, keepdims='no')", "'no'", "sum: keepdims must be True or False, not a string"),
    ("v.astype('double')", "'double'", "astype: dtype must be a dtype such as float32, not a string"),
    ("concatenate(None)", "None", "concatenate: arrays must be a list, not None"),
    ("zip([])", "[]", "zip: arrays must hold at least one array"),
    (
        "pad(v, 1, 'reflct')",
        "'reflct'",
        "pad: mode must be one of constant, edge, wrap, reflect, symmetric; did you mean 'reflect'?",
    ),
    ("arange(0, 5, 00)", "00", "arange: step must be other than zero, not the number 0"),
    ("pad(v, (1, 2, 3))", "1, 2, 3", "pad: pad_width must be one width, or those before and after, not a tuple"),
    ("pad(v, 1, constant_values=f)", "f", "pad: constant_values must be a number, not an array"),
    ("histogram(v, range=[1])", "[1]", "histogram: range must be two numbers, not a list"),
    ("norm(m, 1, axis=())", "()", "norm: axis must be one axis or two, not a tuple"),
    ("einsum(v, f)", "v", "einsum: subscripts must be a string, not an array"),
    ("np.linalg.trace(m)", "trace", "of linalg's functions, an expression has norm and matmul"),
    ("arange(0, inf)", "0", "arange: this range has no end"),
    ("m.shape[::2]", "::2", "the key must be a range of numbers with no step"),
    ("()", "()", "there is no result"),
    ("len(k)", "k", "len: x must be an array with a dimension, not an array of int64"),
    ("v + 'x'", "'x'", "an operand must be an array or a number, not a string"),
    ("[1, 2] * 3", "*", "lists have no arithmetic of their own; write array([...])"),
    ("v[0.5]", "0.5", "the subscript must be an integer, not the float 0.5"),
    ("v, np", "np", "a result must be an array or a number, not a library"),
    ("v & f", "&", "bitwise_and: "),
    ("sum(m, axis=2)", "sum", "sum: axis 2 is out of bounds"),
]


@pytest.mark.parametrize(("text", "marked", "message"), MISTAKES)
def test_an_error_points_at_its_column(text, marked, message, data):
    first, quoted, marks = error_of("trace", "--", text, *data).splitlines()[:3]
    column = text.index(marked) if marked else len(text)
    assert first.startswith(f"<expression>:1:{column + 1}: {message}")
    assert (quoted, marks) == ("  " + text, " " * (2 + column) + "^" * max(len(marked), 1))


def test_an_error_in_a_long_later_line_quotes_its_surroundings():
    text = "y = x\nz = " + "y + " * 50 + "w" + " + y" * 50
    first, quoted, marks = error_of("trace", text, "x=1").splitlines()[:3]
    assert first == "<expression>:2:205: no argument is named 'w'; the names are x, y"
    assert quoted[marks.index("^")] == "w"
    assert re.fullmatch(r"  \.\.\..{120}\.\.\.", quoted)


def test_nesting_is_bounded():
    assert "this is nested more than 200 deep" in error_of("trace", "(" * 5000 + "1" + ")" * 5000)
    assert "this has more than 65536 items or 32 levels" in error_of("trace", "t = 1;" + "t = t, t;" * 60)
