import re
import runpy
import sys

import awkward as ak
import dimuon
import heat
import host_and_device
import kmeans
import mandelbrot
import nbody
import network
import numpy as np
import pytest
import relaxation
import spectrum
from oracle import REPOSITORY, assert_as_accurate_as_eager, counting

import tracefuse

DIMUON_EVENTS = REPOSITORY.parent / "shared" / "data" / "cms_dimuon.parquet"
needs_events = pytest.mark.skipif(not DIMUON_EVENTS.exists(), reason="the CMS dimuon events are not in ../shared/data")


@pytest.fixture
def run_dimuon(monkeypatch, capsys, tmp_path):
    def run(*args):
        monkeypatch.setattr(sys, "argv", ["dimuon.py", *map(str, args), "--picture", str(tmp_path / "spectrum.png")])
        dimuon.main()
        assert (tmp_path / "spectrum.png").read_bytes().startswith(b"\x89PNG")
        return capsys.readouterr().out

    return run


@needs_events
def test_real_events_give_the_pairs_that_eager_awkward_finds(run_dimuon):
    report = run_dimuon(DIMUON_EVENTS)
    assert report.count("130,037 opposite-charge pairs, 13,227 between 60 and 120 GeV") == 2
    assert "masses:  n * var * float32" in report


@needs_events
def test_the_first_real_events_give_eagers_masses(compiler):
    events = ak.from_parquet(DIMUON_EVENTS, columns="muons")[:2000]
    masses = tracefuse.jit(dimuon.pair_masses, backend=compiler)(events)
    assert ak.count(masses) > 1000
    assert_as_accurate_as_eager(masses, dimuon.pair_masses, [events], [ak.values_astype(events, np.float64)])


def test_the_cuda_example_runs_partly_on_each_side_with_one_transfer(gpu, capsys):
    host_and_device.main()
    report = capsys.readouterr().out
    assert "mean: reduce on cpu, as its operands are on host" in report
    assert "divide on cuda:0, as its operands are on host and cuda:0" in report
    assert re.findall(r"^transfer %\d+ (.*) for", report, re.MULTILINE) == ["(m * float32) from host to cuda:0"]
    assert re.search(r"^[1-9] kernels on the CPU, 1 on the GPU\ntransfers: 1$", report, re.MULTILINE)
    assert "agrees with NumPy: True" in report


def test_generated_events_are_announced(run_dimuon):
    report = run_dimuon()
    assert "generated, not real" in report
    compiled, eager = re.findall(r"[\d,]+ opposite-charge pairs.*", report)
    assert compiled == eager


def test_a_bad_file_is_named_with_the_cause(run_dimuon, tmp_path):
    ak.to_parquet(ak.Array([{"muons": [{"pt": 1.0}]}]), tmp_path / "thin.parquet")
    (tmp_path / "text.parquet").write_text("pt,eta\n1,2\n")
    for name, cause in [("thin", "lacks the columns muons.eta"), ("text", "[Pp]arquet"), ("absent", "no such file")]:
        with pytest.raises(SystemExit, match=f"{name}.parquet: .*{cause}"):
            run_dimuon(tmp_path / f"{name}.parquet")


@pytest.mark.parametrize(
    ("example", "function", "partial"),
    [
        (heat, heat.diffuse, False),
        (kmeans, kmeans.kmeans, False),
        (nbody, nbody.Bodies.step, False),
        (mandelbrot, mandelbrot.mandelbrot, False),
        (network, network.Network.train, False),
        (relaxation, relaxation.relax, True),
        (spectrum, spectrum.spectrum, True),
    ],
)
def test_numpy_examples_match_eager_and_compile_once(backend, example, function, partial):
    compiled = tracefuse.jit(function, backend=backend, partial=partial)
    size = 0.1 if backend == "cpu" else 0.0005
    report = tracefuse.verify(compiled, *example.make_arguments(size))
    assert report.differences == ()
    assert report.worst_relative_error < 1e-11
    with counting() as added:
        compiled(*example.make_arguments(size))
    assert added["compiles"] == added["kernel_compiles"] == added["disk_cache_hits"] == 0


@pytest.mark.parametrize("name", ["heat", "kmeans", "nbody", "mandelbrot", "network"])
def test_numpy_examples_draw_pictures(name, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", [name, "--size", "0.02", "--picture", str(tmp_path / "picture.png")])
    runpy.run_module(name, run_name="__main__")
    assert "times as fast as eager" in capsys.readouterr().out
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
