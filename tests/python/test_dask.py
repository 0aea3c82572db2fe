import os
import signal

import adl
import awkward as ak
import dask
import dask.array as da
import dask_awkward as dak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ragged
from distributed import Client, LocalCluster, WorkerPlugin
from lazy_sources import copy_with_only
from oracle import assert_same, counting, data, expression

import tracefuse
from tracefuse import jit, lazy

X = np.random.default_rng(0).integers(-40, 40, (60, 7)) / 4
QUERIES = [getattr(ragged, f"adl{number}") for number in range(1, 9)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, events = tmp_path_factory.mktemp("events"), ak.from_parquet(data("cms_events.parquet"))
    for number in range(20):
        ak.to_parquet(events[50 * number : 50 * number + 50], folder / f"{number:02}.parquet", extensionarray=False)
    return folder, events


@pytest.mark.parametrize(
    "text",
    [
        "x * 2, x.sum(axis=1), x.T[::2]",
        "x.sum(), x.argmax(), x.max(axis=0), np.histogram(x, 5)[0]",
        "x[x > 0], x[x > 0].mean()",
        "x - x.mean(axis=0), x.var(axis=0)",
        "x[2:] - x[:-2], x[::-7, 3] + 1, x - x[4]",
        "x * w[:, None], w.sum() + 1",
    ],
)
@pytest.mark.parametrize("make", [lambda: da.from_array(X, (11, 4)), lambda: lazy(X, chunk_bytes=56).partitioned()])
def test_dense_arrays(text, make):
    function, weights = expression(f"({text})", "x", "w"), np.arange(60.0)
    with counting() as added:
        results = jit(function)(make(), weights)
    assert added["bytes_read"] == added["kernel_launches"] == 0
    for result, expected in zip(results, function(X, weights), strict=True):
        assert (result.dtype, result.ndim) == (expected.dtype, expected.ndim)
        assert_same(result.compute(), expected, ulps=8)


def test_an_array_is_cut_along_an_axis_that_has_blocks_and_suits_the_function():
    for chunks in [(-1, 2), (11, 2)]:
        result = jit(lambda x: np.sort(x, axis=0))(da.from_array(X, chunks))
        assert result.chunks == ((60,), (2, 2, 2, 1))
        assert_same(result.compute(), np.sort(X, axis=0))
    both = jit(lambda x, y: x + y)(da.from_array(X, (-1, 2)), da.from_array(X, (20, -1)))
    assert_same(both.compute(), X + X)


def test_results_are_arguments_again():
    x = da.from_array(X, (11, 4))
    assert_same(jit(lambda x, top: x / top)(x, jit(np.max)(x)).compute(), X / X.max())


def test_arguments_are_as_they_were_at_the_call():
    dense, inside = np.ones(60), np.ones(60)
    result = jit(lambda x, a, b: ak.to_numpy(x + a + b))(da.from_array(X[:, 0], 11), dense, ak.Array(inside))
    dense[:] = inside[:] = 100
    assert_same(result.compute(), X[:, 0] + 2)


def test_a_block_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"has the shape \(3,\), and its chunks say \(4,\)"):
        jit(np.negative)(da.from_delayed(dask.delayed(np.arange)(3.0), (4,), float)).compute()


def test_a_partition_of_another_length_is_refused():
    rows = ak.Array([[1], [], [2, 3]])
    meta = ak.Array(rows.layout.to_typetracer(forget_length=True))
    with pytest.raises(ValueError, match="has 3 rows, and its divisions say 2"):
        jit(np.negative)(dak.from_delayed([dask.delayed(rows, traverse=False)], meta, divisions=(0, 2))).compute()


@pytest.mark.parametrize(("other", "message"), [(np.ones((2, 3)), r"3 \* float64"), (np.ones((2, 2), "i8"), "int64")])
def test_a_partition_of_another_type_is_refused(other, message):
    collection = dak.from_map(ak.Array, [np.ones((2, 2)), other])
    with pytest.raises(ValueError, match=f"has a column of {message}, where its type says"):
        jit(lambda x: ak.sum(x, axis=1))(collection).compute()


@pytest.mark.parametrize("text", ["ak.count(x)", "x[4]", "ak.sum(x[3:])", "-x"])
@pytest.mark.parametrize("step", ["dak.drop_none(x)", "dak.fill_none(x, 0).repartition(rows_per_partition=4)"])
def test_divisions_that_an_op_leaves_stale_are_not_trusted(text, step):
    collection = eval(step, {"dak": dak, "x": dak.from_awkward(ak.Array([None, 1.0, 2, 3, 4, 5, 6, 7, 8]), 3)})
    function = expression(text, "x")
    assert_same(jit(function)(collection).compute(), function(collection.compute()))


@pytest.mark.parametrize("text", ["t", "t[['b']]", "ak.is_none(t)", "ak.sum(t.a)"])
@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("is_counted", [False, True])
def test_dask_awkward_on_flat_columns(text, is_masked, is_counted, tmp_path):
    rows = ak.Array({"b": [None, None, 5, 6], "a": [1, 2, 3, 4]})
    rows = ak.mask(rows, [True, True, True, False]) if is_masked else rows
    for number in range(2):
        ak.to_parquet(rows[2 * number : 2 * number + 2], tmp_path / f"{number}.parquet")
    collection, function = dak.from_parquet(str(tmp_path)), expression(text, "t")
    if is_counted:
        collection.eager_compute_divisions()
    assert_same(jit(function)(collection).compute(), function(rows))


def test_rows_keep_their_strings(tmp_path):
    table = ak.Array({"x": np.arange(9), "name": [f"row {number}" for number in range(9)]})
    ak.to_parquet(table, tmp_path / "t.parquet", row_group_size=4)
    assert_same(jit(lambda t: t[t.x > 2])(lazy(tmp_path / "t.parquet").partitioned()).compute(), table[3:])


@pytest.mark.parametrize("is_categorical", [False, True])
def test_rows_keep_strings_that_may_be_none(is_categorical, tmp_path):
    names = pa.array([f"row {number}" if number % 4 else None for number in range(9)])
    table = pa.table({"x": np.arange(9), "name": names.dictionary_encode() if is_categorical else names})
    pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=4)
    result = jit(lambda t: t[t.x > 2])(lazy(path).partitioned())
    # Awkward cannot join categorical partitions.
    parts = dask.compute(*result.to_delayed()) if is_categorical else [result.compute()]
    assert [row for part in parts for row in part.to_list()] == table[3:].to_pylist()


def test_only_the_blocks_in_use_are_computed():
    computed = []

    def note(block, block_id=None):
        computed.append(block_id)
        return block

    x = da.from_array(X, (10, 4)).map_blocks(note, meta=X[:0])
    result = jit(lambda x: x[15:35, 5] + 1)(x)
    assert result.chunks == ((5, 10, 5),)
    assert_same(result.compute(), X[15:35, 5] + 1)
    assert sorted(computed) == [(1, 1), (2, 1), (3, 1)]


@pytest.mark.parametrize(
    ("text", "step"), [("np.sort(x, axis=0)", "sort"), ("x.cumsum(axis=0)", "add.accumulate"), ("x[x > 0][:3]", "")]
)
def test_what_is_not_row_local_is_refused(text, step):
    with pytest.raises(tracefuse.UnsupportedError, match=f"cannot run partition by partition: <string>:1: {step}"):
        jit(expression(text, "x"))(da.from_array(X, (11, 7)))


def test_dask_awkward_reads_only_the_needed_columns(files, tmp_path):
    folder, events = files
    result = jit(lambda t: t.jets.pt[t.jets.eta > 0])(dak.from_parquet(str(folder)))
    assert (result.npartitions, str(result.type.content)) == (20, "var * float32")
    assert_same(result.compute(), events.jets.pt[events.jets.eta > 0])

    for path in folder.iterdir():
        copy_with_only(["jets.pt", "jets.eta"], path, tmp_path / path.name)
    collection = dak.from_parquet(str(tmp_path), split_row_groups=True, scan_files=True)
    assert_same(jit(ragged.adl3)(collection).compute(), ragged.adl3(events))
    with pytest.raises(OSError, match=r"(?i)thrift|page"):
        jit(ragged.adl1)(collection).compute()


def test_results_of_awkwards_kind(files):
    folder, events = files

    def function(t):
        return t.muons[ak.num(t.jets) > 2], ak.max(t.met.pt), ak.sum(ak.pad_none(t.muons.charge, 2, clip=True), axis=0)

    results = jit(function)(lazy(folder).partitioned())
    assert_same(dask.compute(*results), function(events))


class KillOnce(WorkerPlugin):
    """Ends the process of the first worker that has finished some partitions, with their results in its memory."""

    def __init__(self, mark):
        self.mark, self.finished = mark, 0

    def transition(self, key, start, finish, **options):
        self.finished += finish == "memory" and "run_rows" in str(key)
        if self.finished == 5 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


def test_the_adl_queries_on_a_cluster_that_loses_a_worker(files, tmp_path):
    folder, events = files
    queries = [jit(each) for each in QUERIES]
    expected = [query(events) for query in queries], adl.analysis(events)

    def on_the_cluster():
        source = lazy(folder / "*.parquet").partitioned()
        return dask.compute([query(source) for query in queries], adl.analysis(source))

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client, counting() as here:
        assert_same(on_the_cluster(), expected)
        compiles = client.run(lambda: tracefuse.stats()["compiles"])
        # For each of nine programs: its chunks, their merge and its end.
        assert all(0 < each <= 9 * 3 for each in compiles.values())
        assert set(client.run(lambda: tracefuse.stats()["traces"]).values()) == {0}

        assert_same(jit(np.var)(da.from_array(X, (11, 4)).persist()).compute(), X.var(), ulps=8)
        for collection in (dak.from_parquet(str(folder)), dak.from_awkward(events, 3).persist()):
            assert_same(queries[2](collection).compute(), expected[0][2])

        processes = set(client.run(os.getpid).values())
        assert len(processes - {os.getpid()}) == 2
        client.register_plugin(KillOnce(tmp_path / "killed"))
        assert_same(on_the_cluster(), expected)
        assert (tmp_path / "killed").exists()
        assert processes - set(client.run(os.getpid).values())
    assert here["bytes_read"] == here["kernel_launches"] == 0


def test_blocks_of_another_dtype_are_refused():
    quarters = da.from_array(np.arange(44).reshape(11, 4), 3).map_blocks(lambda block: block / 4, dtype=int)
    with pytest.raises(ValueError, match="float64"):
        tracefuse.jit(lambda x: x * 2)(quarters).compute()
