import re
import sys

import awkward as ak
import dimuon
import pytest
from oracle import REPOSITORY

DIMUON_EVENTS = REPOSITORY.parent / "shared" / "data" / "cms_dimuon.parquet"


@pytest.fixture
def run_dimuon(monkeypatch, capsys, tmp_path):
    def run(*args):
        monkeypatch.setattr(sys, "argv", ["dimuon.py", *map(str, args), "--picture", str(tmp_path / "spectrum.png")])
        dimuon.main()
        assert (tmp_path / "spectrum.png").read_bytes().startswith(b"\x89PNG")
        return capsys.readouterr().out

    return run


@pytest.mark.skipif(not DIMUON_EVENTS.exists(), reason="the CMS dimuon events are not in ../shared/data")
def test_real_events_give_the_pairs_that_eager_awkward_finds(run_dimuon):
    report = run_dimuon(DIMUON_EVENTS)
    assert report.count("130,037 opposite-charge pairs, 13,227 between 60 and 120 GeV") == 2
    assert "masses:  n * var * float32" in report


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
