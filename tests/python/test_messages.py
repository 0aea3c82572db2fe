"""The messages of errors that no other test reads. Each line is some code, and what it must say."""

import io
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from lazy_sources import Watched
from oracle import run_python

import tracefuse
from tracefuse import lazy


def cases(table):
    lines = table.replace("\n    ", " ").strip().splitlines()
    return [pytest.param(*line.split(" => "), id=line.split(" => ")[0]) for line in lines]


def check(code, expected, names):
    kind, message = expected.split(": ", 1)
    with pytest.raises(eval(kind, vars(tracefuse) | vars(np.exceptions)), match=re.escape(message)):
        exec(code, globals() | names)


EXAMPLES = {
    "v": np.ones(4),
    "i": np.arange(4),
    "z": np.ones(4, complex),
    "m": np.ones((3, 4)),
    "t": np.ones((2, 3, 4)),
    "s": np.float64(1),
    "k": 2,
    "table": np.zeros(3, [("x", float), ("label", "U2")]),
    "a": ak.Array([[1.0, 2.0], []]),
    "mixed": ak.Array([[1], 2]),
    "mixed_or_none": ak.Array([1, None, "a"])[:2],
    "aa": ak.Array([[[1], []], []]),
    "r": ak.Array([[{"x": 1}], []]),
    "uneven": ak.Array([{"x": 1, "y": [[1]]}, {"x": 2, "y": []}]),
}

WHILE_TRACING = """
np.select([], [], v) => ValueError: one at least is needed
np.einsum("i,i", i, i, out=np.zeros(())) => UnsupportedError: numpy.einsum of int64 with an out of float64
np.clip(v, 0, 1, out=i) => TypeError: cannot cast float64 to int64 with the rule 'same_kind'
z.var(dtype=float) => UnsupportedError: var with a dtype between real and complex
table == table => UnsupportedError: comparing whole records: is not compiled; compare their fields
table != table => UnsupportedError: comparing whole records
np.histogram(v, 100, (1e-308, 3e-308)) => ValueError: too many bins for the precision of the range
ak.max(a, initial=np.nan) => UnsupportedError: ak.max with an initial NaN
mixed.ndim => UnsupportedError: whose lists are hidden
ak.broadcast_arrays(mixed_or_none, a) => UnsupportedError: cannot reach into union[
np.diff(v, -1) => ValueError: the order cannot be negative
np.gradient(v, edge_order=3) => ValueError: the order at the edges is 1 or 2
np.interp(z, v, v) => TypeError: needs real coordinates
np.correlate(v[v > 0], v, "same") => UnsupportedError: with mode 'same' needs to know which operand is longer
np.tril(s) => TypeError: needs an array, not a single number
np.sum(m, axis=(0, 0)) => ValueError: an axis is repeated
np.diagonal(v) => ValueError: has too few dimensions: it is
np.diagonal(m, 0, 1, 1) => ValueError: the two axes cannot be the same
special.erf(z) => UnsupportedError: is compiled for real numbers only
np.select([v > 0], [v, v]) => ValueError: needs one condition or more, and a choice for each
np.select([v], [v]) => TypeError: a condition is not boolean
np.where(v > 0, v) => ValueError: takes both choices, or neither
np.bincount(m > 0) => ValueError: must have one dimension
np.bincount(v) => TypeError: counts integers, not float64
np.bincount(i, minlength=-1) => ValueError: minlength cannot be negative
np.histogram(v, range=(v, v)) => ValueError: a range is two single numbers
np.histogram(v, weights=z) => UnsupportedError: is compiled for real weights
np.histogram(v, weights=m) => ValueError: the weights and the values differ in shape
np.histogram(v, "auto") => UnsupportedError: bins='auto': is not compiled; give their number or their edges
np.searchsorted(v, v, "up") => ValueError: side is 'left' or 'right', not 'up'
v[::0] => ValueError: a slice's step cannot be zero
v["x"] => IndexError: float64 has no fields
v[..., ...] => IndexError: an index can have only one ellipsis
v[0] = 1j * k => TypeError: cannot convert a complex number to float64
s[()] = 1 => TypeError: a NumPy scalar does not support item assignment
v.shape = (2, 2) => UnsupportedError: assigning to shape: is not compiled; write `x = x.reshape(...)`
len(v.sum(keepdims=True).reshape(())) => TypeError: a single number has no length
list(np.tile(v, 10_000)) => UnsupportedError: a Python loop over 40000 rows
v + None => TypeError: None as an operand
np.einsum("i1", m) => ValueError: hold more than letters and one ellipsis
np.einsum("i", m) => ValueError: do not name each axis
np.einsum("i,i", v) => ValueError: are not those of 1 operands
np.einsum("i->j", v) => ValueError: the result's label 'j' is repeated, or in no operand
np.einsum(v, [0]) => UnsupportedError: einsum with lists of axes
np.tensordot(m, m, ([0], [0, 1])) => ValueError: needs as many axes of each operand
np.cross(v[:2].reshape(2), v[:2].reshape(2)) => UnsupportedError: cross of vectors of two items
np.linalg.norm(m, 2) => UnsupportedError: of order 2 needs singular values
np.linalg.norm(m, 3) => ValueError: matrices have no norm of order 3
np.linalg.norm(v, "nuc") => ValueError: vectors have no norm of order 'nuc'
np.linalg.norm(t, 1) => ValueError: is of one axis or two
np.linalg.norm(m, "nuc") => UnsupportedError: the nuclear norm
np.split(v, 0) => ValueError: the number of sections must be positive
np.vsplit(v, 2) => ValueError: needs 2 dimensions at least
np.unstack(s) => ValueError: needs an array, not a single number
np.repeat(v, v) => TypeError: the repeats are not integers
np.take(v, v) => TypeError: the positions are not integers
np.take_along_axis(v, v, 0) => IndexError: the positions are not integers
np.take(v, i, mode="near") => ValueError: mode is 'raise', 'wrap' or 'clip', not 'near'
np.pad(m, (1, 2, 3)) => ValueError: needs one or two numbers for all 2 axes, or for each
np.mean(i, dtype=int) => UnsupportedError: is compiled only with a float as dtype
np.max(v, where=v > 0) => ValueError: has no identity, so a mask needs an initial value
np.var(v, ddof=1, correction=1) => ValueError: takes ddof or correction, not both
np.transpose(m, (0, 0)) => ValueError: the axes must name each of the 2 dimensions once
v.reshape(-1, -1) => ValueError: only one size may be left open
np.matrix_transpose(v) => ValueError: needs two dimensions at least
np.squeeze(m, 0) => ValueError: whose size is not 1 cannot be removed
np.squeeze(v[v > 0]) => UnsupportedError: squeeze: this needs a value that depends on array data
np.quantile(z, 0.5) => TypeError: needs real numbers
np.average(m, weights=v) => TypeError: needs an axis where the weights have another shape
np.average(t, (0, 1), v) => ValueError: the weights do not have the shape of the axes
np.cov(t) => ValueError: takes one or two dimensions
np.argwhere(v.sum()) => UnsupportedError: argwhere of a single number
np.less.accumulate(v) => TypeError: less does not give what it takes
np.add.accumulate(s) => TypeError: needs an array, not a single number
np.negative.at(v, i) => UnsupportedError: negative.at of these operands
np.add(v, v, out=i) => TypeError: cannot cast float64 to int64 with the rule 'same_kind'
np.add(m, m, out=v) => ValueError: cannot hold
v.astype(int, casting="safe") => TypeError: cannot cast float64 to int64 with the rule 'safe'
np.zeros(k, device="gpu") => ValueError: only 'cpu' is allowed, not 'gpu'
np.asarray(v, int, copy=False) => ValueError: cannot avoid a copy here
np.arange(z.sum()) => UnsupportedError: arange of these bounds
np.arange(0, k, 0) => ZeroDivisionError: the step is zero
np.zeros(v.sum()) => TypeError: a size is one integer, not float64
np.meshgrid(v, v, indexing="yx") => ValueError: indexing is 'xy' or 'ij', not 'yx'
np.mgrid[: i.sum()] => UnsupportedError: a grid of traced bounds
np.fill_diagonal(t, 0) => UnsupportedError: fill_diagonal of these operands
table["y"] => ValueError: no field of name y
table["label"] => UnsupportedError: the field label of dtype <U2
table.sum() => UnsupportedError: sum of a structured array
table.__array__() => UnsupportedError: a whole structured array as an operand
table[0] = table[1] => UnsupportedError: assigning these whole records
return {1, 2} => UnsupportedError: the function returns an untraced set
return lambda: v => UnsupportedError: the function keeps or returns a closure, which would hold tracers
tracefuse.while_loop(lambda x: x.fill(0) or x.any(), abs, v) => UnsupportedError: the condition writes the state
a[:, 0, 0] => IndexError: there are more indices than dimensions
a[:, ::0] => ValueError: a slice's step cannot be zero
a[..., ...] => IndexError: an index can have only one ellipsis
a[:, m > 0] => UnsupportedError: a mask of several dimensions is compiled only as the first index
a[t > 0] => IndexError: the mask has more dimensions than the array
a[aa] => IndexError: the index has more dimensions than the array
aa[i, :, i] => ValueError: an array and other arrays or integers cannot have a slice between them
aa[i, (m > 0) * 1] => UnsupportedError: several arrays in one subscript are compiled only if they are flat
a.layout.offsets => UnsupportedError: reading a traced array's layout
np.shape(a) => ValueError: is not rectangular; use ak.num
np.ravel(a, "F") => UnsupportedError: ravel with order='F'
np.nansum(a, dtype=int) => UnsupportedError: nansum with dtype=: is not compiled; leave that option out
ak.num(a, axis="jets") => UnsupportedError: a named axis: is not compiled; give its number
ak.local_index(uneven, axis=-1) => UnsupportedError: count the axis from the outside
ak.num(s) => TypeError: needs an array, not a single number
ak.concatenate([a, aa], axis=-1) => ValueError: axis -1 is not the same dimension in all arrays and fields
ak.concatenate([a, a], axis=2) => ValueError: an array has no axis 2
ak.flatten(a, axis=2) => ValueError: the axis is deeper than the array
ak.flatten(ak.zip({"a": a}, depth_limit=1)) => ValueError: cannot flatten records; pick a field
ak.combinations(a, 0) => ValueError: n must be from 1 to 32, not 0
ak.combinations(a, 2, fields=["x", "x"]) => ValueError: needs 2 different field names
ak.cartesian([a, a], nested=[1]) => ValueError: nested must name arrays before the last
ak.cartesian([a, a], axis=2) => ValueError: no array has an axis 2
ak.cartesian([a, a[:, 0]]) => UnsupportedError: is compiled only where each array has lists on that axis
ak.zip(a) => UnsupportedError: taking the rows of one array as several arrays
ak.zip([a, a], depth_limit=0) => ValueError: depth_limit must be at least 1
ak.with_field(a, a, "x") => ValueError: has no records to add a field to
ak.with_field(r, 1, 7) => TypeError: is named by a string, or a sequence of them, not by 7
ak.where(a > 0) => UnsupportedError: ak.where with only a condition
ak.mask(a, a) => ValueError: a mask holds booleans, not float64
ak.pad_none(a, -1) => ValueError: cannot pad to -1 items
ak.sort(r) => UnsupportedError: is compiled for numbers; index the array by the argsort of a field
ak.to_numpy(r) => UnsupportedError: is compiled for numbers, not
ak.unflatten(v, v) => ValueError: counts are one dimension of integers, not
ak.softmax(aa, axis=1) => UnsupportedError: is defined only for the innermost axis
"""


@pytest.mark.parametrize(("code", "expected"), cases(WHILE_TRACING))
def test_while_tracing(code, expected):
    names = {"np": np, "ak": ak, "tracefuse": tracefuse, "special": pytest.importorskip("scipy.special")}
    exec(f"def function({', '.join(EXAMPLES)}):\n    {code}", names)
    check("tracefuse.trace(function, **EXAMPLES)", expected, names)


def ir(*lines, inputs="input x: n * int8 = [%0]"):
    return tracefuse.parse("\n".join(["tracefuse ir 1", inputs, "%0: n * int8 = input", *lines, "end"]))


def carried(number, first):
    return f"%{number}: n * int8 = carried(%{first}, %1) number=[0, {number - 2}]"


TRUE = "%1: bool = constant [true]"
FILTER = "%1: n * bool = cast(%0)"

OF_TEXT = """
tracefuse.Type("n * int8 int8") => ValueError: unexpected text after the type
ir("%1: int64 = size size=[abs(n, 1)]") => ValueError: a size may call only min and max
tracefuse.Type("n * ]") => ValueError: expected a dimension, a dtype or a record
tracefuse.Type("python n * int64") => ValueError: only a single number can be marked python
tracefuse.Type("(1 - 2) * int8") => ValueError: a dimension cannot be negative
tracefuse.Type(r'n * {"\\q": int8}') => ValueError: unknown escape in a string
tracefuse.to_device(np.ones(1), "cuda:0 x") => ValueError: unexpected text after the device
ir("end") => ValueError: unexpected text after 'end'
ir("%1: n * ?int8 = copy(%0)") => ValueError: only an index can be optional
ir(FILTER, '%2: n * int8 = check(%0, %1) else Oops ""') => ValueError: unknown kind of error
ir("%1: n * int8 = transfer(%0)") => ValueError: expected 'to' and a device
ir("%1: n * int8 = add(%0)") => ValueError: takes 2 operands, 0 integers and 0 sizes
ir(FILTER, "%2: n * int8 = add(%0, %1)") => ValueError: needs n * int8 as operand
ir(FILTER, "%2: n * lists[3] = filter(%1)") => ValueError: needs a new symbol for its number of items
ir("output y: n * int8 = [%0, %0]") => ValueError: y has the wrong number of parts
ir("output y: {a: int8} = [%0]") => ValueError: y needs a length before {a: int8}
ir("output y: n * bool = [%0]") => ValueError: y needs n * bool where %0 is n * int8
ir("output y: n * int8 = [%0] replaces=1") => ValueError: y must replace a dense input of its own type
ir('guard %0 == 1 else GuardError ""') => ValueError: a guard needs a single number of the dtype that it expects
ir(TRUE, carried(2, 0), carried(3, 2)) => ValueError: %3 starts from what its own loop carries
ir(TRUE, carried(2, 0), "%3: bool = loop(%1, %2, %2)", "%4: bool = loop(%1, %2, %0)")
    => ValueError: %4 has the number of an earlier loop
ir('%1: bool = call "f"(%0) -> [n * int8]', "%2: bool = copy(%1)") => ValueError: %2 reads a call
tracefuse.compile(ir("returns = set"))(np.int8([1])) => ValueError: nests its results in 'set', which is not known
"""


def twice(x, mode="a"):
    return x["x"] * 2 if isinstance(x, dict) else x * 2


def program_for(*examples):
    return tracefuse.compile(tracefuse.trace(twice, *examples))


def partially(function):
    return tracefuse.jit(function, partial=True)(np.ones(2))


def computed(value):
    bool(value)
    return value


def source(array=None, **changes):
    watched = Watched(np.ones(4) if array is None else array)
    vars(watched).update(changes)
    return watched


def saved(name, content):
    with open(name, "wb") as file:
        file.write(content) if isinstance(content, bytes) else np.save(file, content)
    return name


def with_header(text):
    return saved("x.npy", b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + bytes(8))


def archive(method=zipfile.ZIP_DEFLATED, change=lambda content: content):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as zipped, zipped.open("x.npy", "w") as member:
        np.save(member, np.arange(100_000))
    return saved("x.npz", change(content.getvalue()))


def cut_after_opening(path):
    array = lazy(path)
    Path(path).write_bytes(Path(path).read_bytes()[:200])
    return np.asarray(array)


def parquet():
    ak.to_parquet(ak.Array([{"x": [1]}]), "x.parquet")
    return "x.parquet"


ROWS = np.zeros(2, [("x", float), ("label", "U2")])
HEADER = "{'descr': '<f8', 'fortran_order': False, 'shape': ()"

OF_CALLS = """
partially(lambda x: tracefuse.fori_loop(0, 2, lambda i, y: y + np.random.random(), x))
    => UnsupportedError: and cannot run eagerly inside a compiled loop or branch
partially(lambda x: x + computed(ak.max(ak.from_numpy(x)[x < 0]))) => TypeError: is None, because it
tracefuse.jit("cpu") => TypeError: jit takes a function, not a str; give its options by keyword
tracefuse.compile(twice) => TypeError: compile takes a Graph from trace or parse, not a function
tracefuse.trace(lambda x: x[: int(x.shape[0] / 2)], "n * int8") => TypeError: was given only as a type
tracefuse.jit(lambda x: x[1:])(ROWS) => UnsupportedError: returning records of
tracefuse.jit(twice)(np.ones(1, np.longdouble)) => UnsupportedError: an argument has the dtype float128
program_for({"x": 1.0})({"y": 1.0}) => TypeError: argument x must be a dict with the keys 'x'
program_for(1.0, True)(1.0, False) => ValueError: argument mode was True when the program was traced
program_for("n * n * float64")(np.ones((2, 3))) => ValueError: n is 3 here and 2 in an earlier dimension
tracefuse.jit(lambda x: np.tile(x, 10**15))(np.ones(2)) => MemoryError: cannot allocate
tracefuse.cuda.set_pool_limit(-1) => ValueError: the pool's limit cannot be -1 bytes
tracefuse.cuda.synchronize("host") => ValueError: this needs a CUDA device, not the host
tracefuse.DeviceArray(np.ones(1)) => TypeError: make a DeviceArray with tracefuse.to_device
tracefuse.LazyArray(np.ones(1)) => TypeError: make a LazyArray with tracefuse.lazy
len(lazy(source())[0]) => TypeError: a single number has no length
lazy(source())[0.5] => IndexError: a lazy array takes integers, slices, None, ... and arrays of integers or booleans
lazy(source())[0, 0] => IndexError: 2 indices are too many for 1 dimensions
lazy(source())[..., ...] => IndexError: a subscript can have only one ellipsis
lazy(source(np.eye(4)))[[0, 1], [0, 1, 2]] => IndexError: items along an axis cannot be broadcast
lazy(source()).oindex[[[0]]] => IndexError: an outer index has one dimension
lazy(source(np.eye(2))).transpose((0, 0)) => ValueError: does not name each of 2 axes once
lazy(source(), chunk_bytes=-1) => ValueError: a chunk cannot have -1 bytes
lazy(source(), unpack=True) => ValueError: only a variable of netCDF, HDF5 or Zarr has attributes
lazy(source(support="any")) => ValueError: a source's support is one of basic, outer_1vector, outer, vectorized
lazy(source(np.array(["x"]))) => UnsupportedError: a source has the dtype <U1
np.asarray(lazy(source(read=lambda key: np.ma.ones(4)))) => UnsupportedError: a source gave a masked array
np.asarray(lazy(source(read=lambda key: list("abcd")))) => TypeError: a source of float64 gave a list of <U1
lazy([1]) => TypeError: lazy takes a list of paths, not one of int
lazy("s3://bucket/x.npy") => UnsupportedError: only local paths are opened
lazy([saved("x.npy", [1]), parquet()]) => ValueError: x.parquet is not of the same format as x.npy
lazy([saved("x.npy", [1]), saved("y.npy", [1.0])])
    => TypeError: y.npy holds 1 * float64, which cannot follow the 1 * int64 of x.npy
lazy(saved("x.npy", ROWS))["label"] => UnsupportedError: the field label holds <U2, not numbers
lazy(saved("x.npy", np.zeros(1, "U1, U1"))) => UnsupportedError: with no numbers
tracefuse.save_npy("y.npy", lazy(saved("x.npy", ROWS))) => TypeError: are not written; save each field
lazy(parquet()).dtype => AttributeError: has no one dtype
lazy(parquet()).other => AttributeError: a lazy array has no attribute or field 'other'
lazy(parquet()).map(abs) => TypeError: only a dense lazy array maps its numbers
lazy(parquet())[0] = 1 => TypeError: cannot be written
lazy(parquet()).transpose() => TypeError: cannot be transposed
lazy(with_header(HEADER + ", 'x': 1}")) => ValueError: its header is damaged: the key 'x' is unknown
lazy(with_header(HEADER + "} x")) => ValueError: text follows its end
lazy(with_header("{'descr' '<f8'}")) => ValueError: a ':' is missing
lazy(with_header(r"{'\\q'")) => ValueError: a string has an unknown escape
lazy(with_header("{'descr")) => ValueError: a string does not end
lazy(saved("x.npy", b"\\x93NUMPY\\1\\0\\xff\\0{")) => ValueError: it ends inside its header
lazy(archive(zipfile.ZIP_BZIP2), "x") => UnsupportedError: it is encrypted, or compressed by another method
lazy(archive(change=lambda old: old.replace(b"PK\\1\\2", b"PK\\1\\0")), "x") => ValueError: directory is damaged
lazy(archive(change=lambda old: old[:8] + b"\\7" + old[9:]), "x") => ValueError: its entry is damaged
np.asarray(lazy(archive(change=lambda old: old[:35] + b"\\xff" * 999 + old[1034:]), "x"))
    => ValueError: its compressed data is damaged, or ends early
cut_after_opening(saved("x.npy", np.ones(1000))) => ValueError: has changed
"""


@pytest.mark.parametrize(("code", "expected"), cases(OF_TEXT) + cases(OF_CALLS))
def test_of_text_calls_and_files(code, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check(code, expected, {})


def packed(name, scale):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset(name, "w") as file:
        file.createDimension("n", 2)
        file.createVariable("x", "i2", "n").scale_factor = scale
    return name


def with_a_summed_record():
    behavior = {(ak.sum, "P"): lambda points, mask_identity: points}
    return ak.Array([[{"x": 1}]], with_name="P", behavior=behavior)


ON_A_GPU = """
len(tracefuse.to_device(np.float32(1))) => TypeError: a single number has no length
ragged.__dlpack__() => BufferError: DLPack holds dense arrays only, not 1 * var * int64
ragged.__cuda_array_interface__ => AttributeError: the CUDA Array Interface holds dense arrays only
"""


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(("code", "expected"), cases(ON_A_GPU))
def test_of_device_arrays(code, expected):
    check(code, expected, {"ragged": tracefuse.to_device(ak.Array([[1]]))})


WITH_OTHER_PACKAGES = """
tracefuse.jit(twice)(dask.ones(4)[dask.ones(4) > 0]) => ValueError: call its compute_chunk_sizes() first
tracefuse.jit(lambda x, y: y.fill(0) or x)(dask.ones(4), np.ones(4))
    => UnsupportedError: a call that Dask runs cannot write
uproot.recreate("x.root").close(); lazy("x.root") => ValueError: name one of its trees: it has none
lazy([packed("a.nc", 1.0), packed("b.nc", 2.0)], "x") => UnsupportedError: b.nc is packed otherwise than a.nc
tracefuse.jit(lambda x: ak.sum(x, axis=0))(with_a_summed_record()) => UnsupportedError: this ak.sum of P records
hide("pyarrow.parquet"); lazy(saved("x.parquet", b"PAR1")) => ImportError: install it with `pip install pyarrow`
"""


@pytest.mark.parametrize(("code", "expected"), cases(WITH_OTHER_PACKAGES))
def test_of_other_packages(code, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"dask": pytest.importorskip("dask.array"), "uproot": pytest.importorskip("uproot")}
    check(code, expected, names | {"hide": lambda name: monkeypatch.setitem(sys.modules, name, None)})


def test_a_dump_that_cannot_be_written():
    output = run_python("import tracefuse; tracefuse.jit(abs)(1.0)", TRACEFUSE_DUMP="/dev/null/folder")
    assert "TRACEFUSE_DUMP: cannot write /dev/null/folder/" in output


def test_a_map_for_perf_that_cannot_be_written():
    code = """if True:
        import os, tracefuse
        os.mkdir(path := f"/tmp/perf-{os.getpid()}.map")
        try:
            tracefuse.jit(abs)(1.0)
        finally:
            os.rmdir(path)
    """
    assert "TRACEFUSE_SYMBOLS: cannot write /tmp/perf-" in run_python(code, TRACEFUSE_SYMBOLS="1")


def test_a_back_end_whose_indices_belong_to_no_other():
    code = """if True:
        import tracefuse
        class Mine: ...
        tracefuse.register_nplike("mine", Mine, index_nplike="nobody")
        tracefuse.backend_of(Mine())
    """
    assert "ValueError: the index_nplike of mine is wrong: " in run_python(code)


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ("int other() { return 0; }", "NVRTC lacks nvrtcVersion; install version 12 or later"),
        ("int nvrtcVersion() { return 1; }", "NVRTC failed in nvrtcVersion with error 1"),
    ],
)
def test_a_broken_nvrtc(functions, message, tmp_path):
    # It is looked for beside the library first.
    ours, theirs = tmp_path / "tracefuse", tmp_path / "nvidia/cu13/lib"
    ours.mkdir()
    theirs.mkdir(parents=True)
    (ours / "libtracefuse.so").symlink_to(Path(tracefuse.__file__).with_name("libtracefuse.so"))
    build = ["gcc", "-shared", "-xc", "-", "-o", theirs / "libnvrtc.so.13"]
    subprocess.run(build, input=functions, text=True, check=True)
    code = "import tracefuse; tracefuse.compile(tracefuse.trace(abs, 'n * int8'), 'cuda').dump('ptx')"
    assert f"DeviceError: {message}" in run_python(code, LD_LIBRARY_PATH=str(ours))
