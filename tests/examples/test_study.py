"""Paper 1's study: its table from end to end, and the plans of its other targets."""

import re
import runpy
from random import Random

import pytest

import nodemt_cli

SMALL = "FLAGS=--embed-dim 16 --encoder-hidden-size 8 --decoder-hidden-size 16 --warmup-updates 0"


@pytest.fixture
def script(checkout):
    return lambda name: runpy.run_path(str(checkout / "examples/hw5_es_en" / name))


def test_one_sweep_and_one_report_give_the_table(make, write_splits, tmp_path):
    write_splits(tmp_path / "data")
    sizes = (
        "MODELS=node-t-concat --adjoint",
        "SEEDS=1,2",
        "UPDATES=1",
        SMALL,
        "GENERATE_FLAGS=--max-len-b 3",
    )
    table = make("hw5_es_en", "table", "DATA=data", *sizes)
    assert re.search(r"\| node-t-concat_adjoint \| +2 \|", table)
    assert "BLEU (hw5)" in table
    assert r"node-t-concat\_adjoint & 2 &" in (tmp_path / "work/table.tex").read_text()
    assert "Training loss" in (tmp_path / "work/table.html").read_text(encoding="utf-8")


def test_the_other_targets_plan_the_runs_that_they_name(make, write_splits, grid_of, toy_data, tmp_path):
    folders = {name: write_splits(tmp_path / name) for name in ("DATA", "HW5", "NEWS")}
    folders["MULTI30K"] = write_splits(
        tmp_path / "captions", ("train", "val", "test_2016_flickr"), ("de", "fr")
    )
    targets = ("rates", "table", "solvers", "depth", "de-fr", "typos", "out-of-domain")
    plan = make("hw5_es_en", "--dry-run", *targets, *(f"{name}={path}" for name, path in folders.items()))
    assert f"--trainpref {folders['NEWS']}/train --validpref {folders['HW5']}/dev" in plan
    assert "-s de -t fr" in plan
    grids = [
        grid_of("hw5_es_en", command, toy_data)
        for command in re.findall(r"nodemt_cli sweep \S+ ([^>&;]*)", plan)
    ]
    assert list(map(len, grids)) == [12, 3, 12, 11, 5, 2, 1, 1, 2]
    names = {name for grid in grids for name in grid}
    assert {
        "node-vanilla_adjoint_seed-3",
        "ode-solver-euler_ode-steps-4",
        "ode-atol-0.0001_ode-rtol-0.0001_ode-solver-dopri5",
        "ode-depth-4_ode-depth-schedule-grow",
        "node-t-concat_adjoint_no-augment_ode-solver-rk4",
    } <= names
    assert "needs HW5=" in make("hw5_es_en", "out-of-domain", "DATA=DATA", fails=True)


def test_side_by_side_sets_each_models_translation_under_its_sentence(make, toy_run, tmp_path):
    (tmp_path / "mine.es").write_text("uno dos\ntres\n")
    (tmp_path / "again").symlink_to(toy_run)
    out = make(None, "hw5-side-by-side", "SENTENCES=mine.es", f"MODELS={toy_run} again")
    blocks = [[line.split(maxsplit=1) for line in block.splitlines()] for block in out.split("\n\n")]
    translations = nodemt_cli.load(toy_run).translate(["uno dos", "tres"])
    assert blocks == [
        [["source", source], [toy_run.name, text], ["again", text]]
        for source, text in zip(["uno dos", "tres"], translations, strict=True)
    ]
    assert "needs SENTENCES=" in make("hw5_es_en", "side-by-side", fails=True)


def test_one_word_in_ten_gets_one_typo(script):
    clean = "¿Dónde está, a las 12, el niño? " * 500
    noisy = script("typos.py")["with_typos"](clean, Random(0))
    changed = [(a, b) for a, b in zip(clean.split(), noisy.split(), strict=True) if a != b]
    assert 0.08 < len(changed) / 3000 < 0.12
    assert all(abs(len(a) - len(b)) <= 1 for a, b in changed)
    assert re.sub(r"[^\W\d]", "", noisy) == re.sub(r"[^\W\d]", "", clean)
