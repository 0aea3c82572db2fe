"""Whole analyses on real data."""

import json
import sys

import adl
import awkward as ak
import contenders
import numpy as np
import pytest
import ragged
from oracle import assert_same, data

import tracefuse

QUERIES = [f"adl{number}" for number in range(1, 9)]


def widened(array):
    """In float64, no value is within its error of a cut or an edge."""
    return ak.values_astype(array, np.float64)


@pytest.mark.parametrize("name", QUERIES)
def test_queries_on_real_events(compiler, name):
    function, events = ragged.WORKLOADS[name][0], ak.from_parquet(data("cms_events.parquet"))
    assert_same(tracefuse.jit(function, backend=compiler)(events), function(events))


@pytest.mark.parametrize("name", QUERIES)
def test_queries_on_generated_events(backend, name):
    function, make, _ = ragged.WORKLOADS[name]
    (events,) = make(np.random.default_rng(0), 0.03 if backend == "cpu" else 0.0006, np.float64)
    compiled = tracefuse.jit(function, backend=backend)
    for rows in (events, events[7:9], events[:0], events[events.met.pt > 40]):
        assert_same(compiled(rows), function(rows))


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_is_one_pipeline(name):
    function, make, real = ragged.WORKLOADS[name]
    assert (
        tracefuse.compile(tracefuse.trace(function, *make(np.random.default_rng(0), 0, real)))
        .explain()
        .count("\npipeline ")
        == 1
    )


@pytest.mark.parametrize("name", ["route_lengths", "top_two"])
def test_other_workloads_on_generated_lists(backend, name):
    function, make, real = ragged.WORKLOADS[name]
    args = make(np.random.default_rng(0), 0.03 if backend == "cpu" else 0.001, real)
    contenders.check(tracefuse.jit(function, backend=backend)(*args), function(*args), exact_type=True)


def test_the_example_gives_the_published_histograms(monkeypatch, capsys, tmp_path):
    arguments = [
        data("cms_events.parquet"),
        "--reference",
        data("adl_reference_histograms.csv"),
        "--picture",
        tmp_path / "adl.png",
    ]
    monkeypatch.setattr(sys, "argv", ["adl.py", *map(str, arguments)])
    assert adl.main() == 0
    assert capsys.readouterr().out.count(" entries, 0 bins differ") == 9
    assert (tmp_path / "adl.png").read_bytes().startswith(b"\x89PNG")


def test_bike_routes(compiler):
    routes = ak.from_iter(json.loads(data("Bikeroutes.geojson").read_text())["features"])

    def named_lengths(routes):
        points = routes.geometry.coordinates
        kilometres = ragged.route_lengths(points[..., 0], points[..., 1])
        return kilometres, routes.properties[ak.argsort(kilometres, ascending=False)[:3]]

    assert_same(tracefuse.jit(named_lengths, backend=compiler)(routes), named_lengths(routes), ulps=64)


def test_a_vector_analysis_of_nanoaod(compiler):
    uproot, vector = pytest.importorskip("uproot"), pytest.importorskip("vector")

    def collection(events, name, *extras):
        return vector.zip({field: events[f"{name}_{field}"] for field in ("pt", "eta", "phi", "mass", *extras)})

    def analysis(events):
        jets, muons = collection(events, "Jet", "btagCSVV2"), collection(events, "Muon", "charge")
        jet, muon = ak.unzip(ak.cartesian([jets, muons], nested=True))
        jets = jets[(jets.pt > 25) & ak.all(jet.deltaR(muon) > 0.4, axis=2)]
        a, b, c = ak.unzip(ak.combinations(jets, 3))
        tops = (a + b + c)[np.maximum(a.btagCSVV2, np.maximum(b.btagCSVV2, c.btagCSVV2)) > 0.5]
        top = ak.firsts(tops[ak.argmax(tops.pt, axis=1, keepdims=True)])
        return top.mass, top.px, top.deltaphi(ak.firsts(muons)), ak.num(jets)

    with uproot.open(data("nanoAOD_2015_CMS_Open_Data_ttbar.root")) as file:
        events = file["Events"].arrays(filter_name=["Jet_*", "Muon_*"])
    compiled = tracefuse.jit(analysis, backend=compiler)
    assert ak.count(analysis(events)[0]) > 10
    assert_same(compiled(events), analysis(events), ulps=2000)
    assert_same(compiled(widened(events)), analysis(widened(events)), ulps=2000)
