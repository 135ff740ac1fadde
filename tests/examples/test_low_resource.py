"""The low-resource example, at toy size."""

import json
import re

import pytest

TINY = ["FLAGS=--max-update 2", "GENERATE_FLAGS=--beam 1 --max-len-b 5"]


def test_it_downloads_trains_and_scores_each_direction(make, server, write_splits, tmp_path):
    served, url = server
    write_splits(served / "guarani", languages=("es", "gn"))
    out = make("low_resource", f"URL={url}guarani/{{}}", *TINY)
    (run,) = (tmp_path / "work").glob("best-seed1-*")
    assert json.loads((run / "run.json").read_text())["arch"] == "transformer-quick"
    scores = []
    for source, target in (("es", "gn"), ("gn", "es")):
        (results,) = run.glob(f"dev-{source}-{target}-*")
        assert (results / "references.txt").read_bytes() == (served / f"guarani/dev.{target}").read_bytes()
        scores.append(json.loads((results / "standard.json").read_text())["chrf"]["score"])
    assert f"| best | {scores[0]:.2f} | {scores[1]:.2f} |" in out


@pytest.fixture
def plan(make, write_splits, tmp_path):
    (tmp_path / "corpora").mkdir()
    for code in ("gn", "aym"):
        write_splits(tmp_path / "corpora" / f"language_{code}", languages=("es", code))
    for name in ("corpora/language_gn/mono.gn", "corpora/language_aym/lexicon.tsv", "parent.pt"):
        (tmp_path / name).write_text("text\n")
    return lambda *arguments: make("low_resource", "-n", "DATA=corpora", "PARENT=parent.pt", *arguments)


def training(plan):
    return re.findall(r"nodemt_cli train (.*)", plan.replace("\\\n", ""))


def test_the_best_recipe_uses_all_that_data_has(plan):
    (command,) = training(whole := plan())
    assert re.findall(r"data-all_(\w+)-", command) == ["gn", "aym"]
    assert re.search(r"--finetune-from-model \S+ --two-way --monolingual=\S+/mono.gn", command)
    assert re.search(r"-t aym .*--lexicon=\S+/lexicon.tsv", whole)


@pytest.mark.parametrize(
    ("target", "runs"), [("separate", 2), ("steps", 4), ("transfer", 4), ("two-way", 3), ("regularisers", 3)]
)
def test_each_comparison_trains_its_runs_with_each_seed(plan, target, runs):
    assert len(set(training(plan(target, "SEEDS=1 2")))) == 2 * runs


def test_test_scores_need_no_more_training(plan):
    assert training(plan("TEST=test")) == training(plan())
    assert "--gen-subset test" in plan("TEST=test")
