import decimal
import pickle

import adl
import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import ragged
import uproot
from lazy_sources import copy_with_only
from oracle import assert_same, counting, data, expression

import tracefuse
from tracefuse import get_duck_array, jit, lazy

NANO = "nanoAOD_2015_CMS_Open_Data_ttbar.root"
ROWS = [
    {
        "id": number,
        "name": f"row {number}" if number % 4 else None,
        "ok": number % 2 == 0,
        "hits": None
        if number % 7 == 3
        else [{"e": hit / 2, "tag": None if hit == 1 else hit} for hit in range(number % 4)],
        "at": {"x": 1.0 * number, "y.z": [number, -number]},
    }
    for number in range(45)
]


def test_adl3_reads_two_columns(tmp_path):
    events = ak.from_parquet(data("cms_events.parquet"))
    copy_with_only(["jets.pt", "jets.eta"], data("cms_events.parquet"), tmp_path / "events.parquet")

    with counting() as added:
        source = lazy(tmp_path / "events.parquet")
        assert tracefuse.trace(ragged.adl3, source).needed_columns() == ["events.jets.eta", "events.jets.pt"]
    assert added["bytes_read"] == 0
    with counting() as added:
        assert_same(jit(ragged.adl3)(source), ragged.adl3(events))
    assert added["bytes_read"] == 2 * 4 * 1699 + 4 * 1001
    with pytest.raises(OSError, match=r"(?i)thrift|page"):
        jit(ragged.adl1)(source)


def test_two_of_947_branches_are_read(monkeypatch):
    def central_jets(events):
        return np.histogram(ak.to_numpy(ak.flatten(events.Jet_pt[abs(events.Jet_eta) < 1])), 100, (0, 200))[0]

    tree = uproot.open(data(NANO))["Events"]
    expected = central_jets(tree.arrays(["Jet_pt", "Jet_eta"]))
    read = set()
    for kind in (uproot.AsJagged, uproot.interpretation.numerical.Numerical):

        def noting(self, data, byte_offsets, basket, branch, *args, method=kind.basket_array, **options):
            read.add(branch.name)
            return method(self, data, byte_offsets, basket, branch, *args, **options)

        monkeypatch.setattr(kind, "basket_array", noting)
    events = lazy(data(NANO), "Events", chunk_bytes=5000)
    assert (len(events), len(events.fields), read) == (200, 947, set())
    assert tracefuse.trace(central_jets, events).needed_columns() == ["events.Jet_eta", "events.Jet_pt"]
    assert_same(jit(central_jets)(events), expected)
    assert read == {"Jet_eta", "Jet_pt"}


def test_a_whole_tree_equals_uproots():
    tree = uproot.open(data(NANO))["Events"]
    assert ak.array_equal(get_duck_array(lazy(tree)[150:]), tree.arrays(entry_start=150), equal_nan=True)


@pytest.mark.parametrize("make", ["mktree", "mkrntuple"])
def test_root_files_are_joined(make, tmp_path):
    table = ak.Array({"n": np.arange(6), "x": [[1.5], [], [2.5, 3.5]] * 2})
    for number in range(2):
        with uproot.recreate(tmp_path / f"{number}.root") as file:
            getattr(file, make)("t", {"n": table.n, "x": table.x})
    events = pickle.loads(pickle.dumps(lazy(tmp_path / "*.root", chunk_bytes=100)))
    assert_same(jit(lambda t: t.x + t.n)(events), ak.concatenate([table.x + table.n] * 2))
    with pytest.raises(ValueError, match="no tree 'u', only: t"):
        lazy(tmp_path / "0.root", "u")


def test_the_analysis_streams(compiler):
    compiled = jit(adl.analysis.__wrapped__, backend=compiler)
    got = compiled(lazy(data("cms_events.parquet"), chunk_bytes=20_000))
    reference = adl.read_reference(data("adl_reference_histograms.csv"))
    assert {name: np.hstack(parts).tolist() for name, parts in got.items()} == {
        name: counts.tolist() for name, counts in reference.items()
    }
    assert "pass 1 streams" in compiled.explain()
    assert "cannot stream" not in compiled.explain()


@pytest.fixture(params=["parquet", "one row group", "awkward", "folder", "file", "compressed", "stream"])
def table(request, tmp_path):
    """A path, and what Awkward reads from it."""
    whole, path = pa.Table.from_pylist(ROWS), tmp_path / "table"
    if request.param in ("file", "compressed", "stream"):
        options = pa.ipc.IpcWriteOptions(compression="zstd" if request.param == "compressed" else None)
        with (pa.ipc.new_stream if request.param == "stream" else pa.ipc.new_file)(
            path, whole.schema, options=options
        ) as file:
            file.write_table(whole, 10)
        return path, ak.from_arrow(whole)
    if request.param == "folder":
        (path / "more").mkdir(parents=True)
        (path / "_SUCCESS").touch()
        for name, rows in {"a": whole[:20], "b": whole[:0], "more/c": whole[20:]}.items():
            pq.write_table(rows, path / f"{name}.parquet")
        return path, ak.from_arrow(whole)
    if request.param == "awkward":
        ak.to_parquet(ak.with_name(ak.Array(ROWS), "Row"), path, row_group_size=10)
    else:
        pq.write_table(whole, path, row_group_size=10 if request.param == "parquet" else None)
    return path, ak.from_parquet(path)


@pytest.mark.parametrize("text", ["t", "t[7:33]", "t[5:5]", "t.hits.tag[12:]", "t[['name', 'at']][:9]['at']['y.z']"])
def test_a_table_is_what_awkward_reads(table, text):
    path, expected = table
    picked = expression(text, "t")(pickle.loads(pickle.dumps(lazy(path))))
    assert_same(get_duck_array(picked), expression(text, "t")(expected))


@pytest.mark.parametrize(
    "text",
    [
        "t[t.ok]",
        "ak.num(t.hits) > 1",
        "ak.sum(t.hits.e * t.id)",
        "ak.is_none(t.name)",
        "t.hits[10:25].e",
        "ak.max(t.at.x)",
    ],
)
def test_a_table_streams(table, text):
    path, expected = table
    compiled = jit(function := expression(text, "t"))
    assert_same(compiled(lazy(path, chunk_bytes=12)), function(expected))
    assert "pass 1 streams" in compiled.explain()
    assert "cannot stream" not in compiled.explain()


def test_rows_and_fields_move_into_the_read():
    events = lazy(data("cms_dimuon.parquet"))
    expected = ak.from_parquet(data("cms_dimuon.parquet")).muons.pt[500:600]
    for function, argument in [(lambda t: t.muons.pt[500:600], events), (lambda m: m.pt, events.muons[500:600])]:
        with counting() as added:
            assert_same(jit(function)(argument), expected)
        assert added["bytes_read"] == 4 * (101 + ak.count(expected))


def test_lists_in_memory_stream_beside_a_file():
    events = ak.from_parquet(data("cms_events.parquet"))
    compiled = jit(lambda t, weights: ak.sum(t.jets.pt * weights, axis=1))
    for weights in (ak.local_index(events.jets), ak.local_index(events.jets)[::-1][::-1]):
        got = compiled(lazy(data("cms_events.parquet"), chunk_bytes=1000), weights)
        assert_same(got, compiled(events, weights))


def test_a_program_takes_a_file_with_more_fields():
    program = tracefuse.compile(tracefuse.trace(lambda t: t.met.phi, "n * {met: {phi: float32}}"))
    assert_same(
        program(lazy(data("cms_events.parquet"), chunk_bytes=500)), ak.from_parquet(data("cms_events.parquet")).met.phi
    )


def test_a_table_is_read_to_the_gpu(only_gpu):
    got = jit(ragged.pair_masses)(lazy(data("cms_events.parquet"), device="cuda", chunk_bytes=9000).muons)
    expected = ragged.pair_masses(ak.from_parquet(data("cms_events.parquet")).muons)
    assert ak.almost_equal(tracefuse.to_host(got), expected, rtol=1e-2)


def test_bad_files_are_named(tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [1.5]}), tmp_path / "b.parquet")
    (tmp_path / "c.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-9])
    (tmp_path / "d.csv").write_text("x\n1\n")
    for name, error, cause in [
        ("[ab].parquet", TypeError, r"b\.parquet holds .*float64.* cannot follow"),
        ("c.parquet", ValueError, r"c\.parquet: Parquet magic bytes"),
        ("d.csv", ValueError, "not a file of NumPy, Parquet"),
        ("*.root", FileNotFoundError, r"\*\.root"),
    ]:
        with pytest.raises(error, match=cause):
            lazy(tmp_path / name)
    opened = lazy(tmp_path / "a.parquet")
    with pytest.raises(tracefuse.UnsupportedError, match="only fields and a range of rows"):
        opened[[0]]
    pq.write_table(pa.table({"x": [1, 2]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="changed since it was opened"):
        get_duck_array(opened)


def test_arrow_arrays_are_arguments_with_no_copy():
    values = np.arange(6.0)
    lists = pa.ListArray.from_arrays([0, 2, 2, 6], pa.array(values))
    identity = jit(lambda x: x)
    assert np.shares_memory(identity(pa.array(values)), values)
    assert np.shares_memory(identity(lists).layout.content.content.data, values)
    assert jit(lambda t: ak.sum(t.x, axis=1) + t.n)(pa.table({"x": lists, "n": [1, None, 3]})).to_list() == [
        2,
        None,
        17,
    ]


def test_a_slice_of_an_arrow_table_keeps_its_nulls():
    table = pa.Table.from_pylist(ROWS)
    assert jit(lambda t: t)(table[3:20]).to_list() == ROWS[3:20]
    assert jit(lambda t: t)(table["hits"].chunk(0)[3:20]).to_list() == [row["hits"] for row in ROWS[3:20]]


@pytest.mark.parametrize("writer", [pq.write_table, pyarrow.feather.write_feather])
def test_dictionaries_nulls_and_columns_that_awkward_cannot_hold(writer, tmp_path):
    words = pa.array(["a", None, "b", "a", "c"]).dictionary_encode()
    columns = {
        "x": np.arange(5),
        "word": words,
        "category": words.cast(pa.dictionary(pa.int8(), pa.string())),
        "nothing": pa.nulls(5),
        "price": pa.array([decimal.Decimal(1)] * 5),
        "tags": pa.array([[("k", 1)]] * 5, pa.map_(pa.string(), pa.int8())),
    }
    writer(pa.table(columns), tmp_path / "t")
    table, usable = lazy(tmp_path / "t", chunk_bytes=40), ["x", "word", "category", "nothing"]
    rows = pa.table(columns).select(usable).to_pylist()
    assert jit(lambda t: t[usable][t.x != 2])(table).to_list() == rows[:2] + rows[3:]
    assert get_duck_array(table[usable][1:]).to_list() == rows[1:]
    with pytest.raises(tracefuse.UnsupportedError, match="t: the column price is decimal"):
        get_duck_array(table.price)
    with pytest.raises(IndexError, match="has no field 'y'"):
        table["y"]


def test_a_file_that_changes_inside_a_row_group_is_refused(tmp_path):
    ak.to_parquet(ak.Array({"v": np.arange(1000.0)}), path := tmp_path / "x.parquet")
    table, read = lazy(path, chunk_bytes=100), jit(lambda table: table.v)
    assert read(table[:10]).to_list() == list(range(10))
    ak.to_parquet(ak.Array({"v": np.zeros(1000)}), path)
    with pytest.raises(ValueError, match="has changed since it was opened"):
        read(table[10:])


@pytest.mark.parametrize("text", ["t.triples['2']", "t.triples['0'] - t.triples['2']", "ak.num(t.triples)"])
def test_some_slots_of_a_tuple(text, tmp_path):
    table = ak.Array({"triples": ak.combinations(ak.unflatten(np.arange(8.0), [4, 1, 3]), 3)})
    ak.to_parquet(table, tmp_path / "x.parquet")
    assert_same(jit(expression(text, "t"))(lazy(tmp_path / "x.parquet")), expression(text, "t")(table))


@pytest.mark.parametrize("kept_bytes", [0, 1 << 20])
@pytest.mark.parametrize("categorical", [False, True])
def test_strings_of_many_chunks_are_picked_and_the_rest_dropped(categorical, kept_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr("tracefuse._handles.MOST_KEPT_BYTES", kept_bytes)
    names = [None if row % 9 == 0 else f"{row // 20:1000}" for row in range(200)]
    column = pa.array(names).dictionary_encode() if categorical else pa.array(names)
    pq.write_table(pa.table({"name": column, "row": range(200)}), tmp_path / "x.parquet", row_group_size=10)
    got = jit(lambda t: t.name[t.row % 30 < 2][::-1])(lazy(tmp_path / "x.parquet", chunk_bytes=100))
    assert got.to_list() == [name for row, name in enumerate(names) if row % 30 < 2][::-1]
    assert ak.validity_error(got) == ""
    assert ("categorical" in str(got.type)) == categorical
    assert got.nbytes < 20_000


def test_a_dictionary_whose_values_are_a_slice():
    column = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2], "int32"), pa.array(["x", "y", None, "z"])[1:])
    assert jit(lambda x: x)(column).to_list() == column.to_pylist()


@pytest.mark.parametrize("text", ["t[['b']]", "ak.is_none(t)", "ak.drop_none(t, axis=0).b", "t[['c']][1:]"])
@pytest.mark.parametrize("first", [[1, 2, 3, 4], [1, None, 3, 4]])
@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_a_row_is_not_none_because_the_fields_that_are_read_are(text, first, suffix, tmp_path):
    fields = {"b": [None, None, 5, 6], "a": first, "c": [None, (1, [2.5]), None, (3, [])]}
    rows, path = ak.mask(ak.Array(fields), [True, True, True, False]), tmp_path / f"rows.{suffix}"
    if suffix == "parquet":
        ak.to_parquet(rows, path, row_group_size=3)
    else:
        ak.to_feather(rows, path)
    function = expression(text, "t")
    assert_same(jit(function)(lazy(path, chunk_bytes=16)), function(rows))


def test_strings_of_a_file_with_no_rows_are_padded(tmp_path):
    rows, function = ak.Array({"name": ["x"]})[:0], expression("ak.pad_none(t, 2, axis=0).name", "t")
    ak.to_feather(rows, tmp_path / "none.arrow")
    assert_same(jit(function)(lazy(tmp_path / "none.arrow")), function(rows))


def test_a_file_with_unions_opens(tmp_path):
    rows = ak.Array([{"u": 1, "b": 2, "deep": [{"u": 1}]}, {"u": [1], "b": 3, "deep": [{"u": "a"}]}])
    ak.to_feather(rows, tmp_path / "union.arrow")
    assert_same(jit(lambda t: t.b + 1)(lazy(tmp_path / "union.arrow")), rows.b + 1)


def test_a_branch_is_not_a_tree():
    with pytest.raises(TypeError, match="not its branch 'nMuon'"):
        lazy(uproot.open(data(NANO))["Events"]["nMuon"])
