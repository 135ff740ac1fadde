"""What users stored keeps opening. Each folder of tests/stored was written by one version of the formats.

Never rewrite one: when a format changes, add a folder.
"""

import shutil
from pathlib import Path

import pytest
import toy
from running import succeed

STORED = sorted(path for path in (Path(__file__).parent / "stored").iterdir() if path.is_dir())


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored(request, nodemt):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def test_the_checkpoint_translates_as_it_did(stored):
    succeed("generate", "--path", toy.LAST, "--results-path", "again")
    assert Path("again/hypotheses.txt").read_text() == Path("results/hypotheses.txt").read_text()


def test_the_run_resumes_on_its_data(stored):
    before = toy.records(toy.LOG)
    succeed("train", *toy.train_flags(), "--max-update", before[-1]["update"] + 1)
    assert toy.records(toy.LOG)[:-1] == before
    assert toy.records(toy.VALID)[-1]["loss"] < 0.5


def test_the_results_score_and_the_run_reports(stored):
    assert "BLEU" in succeed("score").out
    assert "node-t-concat" in succeed("report", "--output", "page.html").out


def test_an_export_translates_as_it_did(nodemt):
    for path in (path for folder in STORED for path in folder.glob("*.pt")):
        lines = succeed("generate", "--path", path, "--input", path.parent / "results/sources.txt").out
        assert lines == (path.parent / "results/hypotheses.txt").read_text()
    assert path.name == "es-en.pt"
