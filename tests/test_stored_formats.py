"""What users stored keeps opening. Each folder of tests/stored was written by one version of the formats.

Never rewrite one: when a format changes, add a folder.
"""

import json
import shutil
from pathlib import Path

import pytest
import toy
from running import succeed
from toy_languages import QUICK

import nodemt_cli

ROOT = Path(__file__).parent / "stored"
STORED = sorted(path for path in ROOT.iterdir() if path.is_dir())


def relative_name(path):
    return path.relative_to(ROOT).as_posix()


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored(request, nodemt):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return request.param.name


def test_the_checkpoint_translates_as_it_did(stored):
    flags = ["--as-is"] if stored == "v1" else []  # which was all that the first release did
    succeed("generate", "--path", toy.LAST, "--results-path", "again", *flags)
    assert Path("again/hypotheses.txt").read_text() == Path("results/hypotheses.txt").read_text()


def test_a_stuttering_word_is_not_dropped_for_a_hypothesis_without_it(nodemt):
    model = nodemt_cli.load(ROOT / "v1" / toy.LAST)
    (translation,) = model.generate(["Zamkkkm seis dos uno"])
    assert translation.text.split()[1:] == ["six", "two", "one"]
    assert "repeated itself" in translation.problems[0]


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


@pytest.mark.parametrize("path", sorted(ROOT.glob("*/models/*.pt")), ids=relative_name)
def test_each_kind_of_model_translates_as_it_did(nodemt, path):
    """The imported ones have random weights, so their output is cut short."""
    flags = ["--as-is", "--beam", 2, "--max-len-a", 1, "--max-len-b", 12]
    lines = succeed("generate", "--path", path, "--input", path.with_name("sources.txt"), *flags).out
    assert lines == path.with_suffix(".txt").read_text()


@pytest.mark.parametrize("run", sorted(ROOT.glob("*/default-run")), ids=relative_name)
def test_a_run_of_the_default_model_resumes(nodemt, run):
    shutil.copytree(run, toy.RUN)
    before = toy.records(toy.LOG)
    flags = [*toy.train_flags("transformer-quick"), "--max-update", before[-1]["update"] + 1]
    succeed("train", run.with_name("data-bin"), *flags)
    assert toy.records(toy.LOG)[:-1] == before
    assert toy.records(toy.VALID)[-1]["loss"] < 0.5


@pytest.mark.parametrize("folder", sorted(ROOT.glob("*/multilingual")), ids=relative_name)
def test_a_multilingual_run_translates_each_direction_as_it_did_and_resumes(nodemt, folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    model = nodemt_cli.load(toy.LAST)
    directions = json.loads(Path("translations.json").read_text(encoding="utf-8"))
    assert len(directions) == 4
    for source, target, sources, translations in directions:
        assert model.translate(sources, source_lang=source, target_lang=target) == translations
    before = toy.records(toy.LOG)
    flags = ["--two-way", "--monolingual", "text.de", *QUICK, "--max-update", before[-1]["update"] + 1]
    succeed("train", "es-en", "es-de", *flags)
    assert toy.records(toy.LOG)[:-1] == before
