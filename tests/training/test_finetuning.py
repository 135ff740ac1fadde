"""Fine-tuning needs no flags, cannot make a model worse, and can keep its old domain."""

import json
from pathlib import Path
from random import Random

import pytest
import torch
import toy
from running import succeed

import nodemt_cli

COLOURS = {"rojo": "red", "azul": "blue", "verde": "green"}


@pytest.fixture(scope="module")
def original(toy_data):
    """A model of number words, whose subwords can spell the colours too."""
    run = toy_data.parent / "numbers"
    flags = [*toy.train_flags("transformer-quick"), "--vocab-size", 330, "--max-update", 120, "--no-augment"]
    succeed("train", toy_data, *flags, "--save-dir", run)
    return run


@pytest.fixture
def colours(nodemt):
    random = Random(0)
    for split, count in {"train": 60, "dev": 12}.items():
        lines = [random.choices(list(COLOURS), k=random.randint(1, 3)) for _ in range(count)]
        Path(f"{split}.es").write_text("".join(f"{' '.join(line)}\n" for line in lines))
        Path(f"{split}.en").write_text("".join(f"{' '.join(map(COLOURS.get, line))}\n" for line in lines))
    succeed("preprocess", "-s", "es", "-t", "en")


def finetune(original, *flags):
    return succeed("train", "--finetune-from-model", original, "--no-augment", "--batch-size", 12, *flags)


def test_the_architecture_its_sizes_and_its_tokens_come_from_the_checkpoint(colours, original):
    said = finetune(original, "--max-update", 80, "--best-checkpoint-metric", "loss").err
    before, after = (torch.load(run / toy.BEST.name) for run in (original, toy.RUN))
    assert all(before[key] == after[key] for key in ("arch", "options", "source", "target"))
    rates = [json.loads((run / "run.json").read_text())["training"]["lr"] for run in (original, toy.RUN)]
    assert rates[1] < rates[0] / 2
    first, *_, last = toy.records(toy.VALID)
    assert last["loss"] < first["loss"] / 2
    assert "On the new data's validation pairs" in said


def test_a_run_that_only_does_harm_hands_back_the_original(nodemt, toy_data, original):
    said = finetune(original, toy_data, "--lr", 3, "--max-update", 5).err
    assert "did not improve on the original" in said
    toy.assert_same_weights(toy.BEST, original / toy.BEST.name)
    first, last = toy.records(toy.VALID)
    assert (first["update"], last["update"]) == (0, 5)
    assert last["chrf"] < first["chrf"]


def test_mixing_keeps_the_old_domain_and_reports_both(colours, toy_data, original):
    flags = ["--max-update", 100, "--lr", 0.02, "--validate-interval-updates", 100]
    finetune(original, *flags, "--save-dir", "alone")
    said = finetune(original, *flags, "--mix-data", toy_data, "--mix-share", 0.5).err
    lines = (toy_data / "valid.es.txt").read_text().splitlines()
    right = {
        run: sum(
            a == toy.translate(b) for a, b in zip(nodemt_cli.load(run).translate(lines), lines, strict=True)
        )
        for run in ("alone", "checkpoints")
    }
    assert right["alone"] < 5
    assert right["checkpoints"] > 8
    first, last = toy.records(toy.VALID)
    assert first["mixed_chrf"] > 50 > first["chrf"]
    assert last["chrf"] > first["chrf"]
    assert f"chrf from {first['mixed_chrf']:.4g} to {last['mixed_chrf']:.4g}" in said


def test_the_old_data_gets_its_share_of_the_tokens(colours, toy_data, original):
    def tokens_of_an_epoch(*flags):
        finetune(original, "--max-epoch", 1, "--force", *flags)
        return toy.records(toy.LOG)[-1]["tokens"]

    mixed = tokens_of_an_epoch("--mix-data", toy_data, "--mix-share", 0.75)
    assert mixed / tokens_of_an_epoch() == pytest.approx(4, rel=0.1)


def test_a_mixed_run_resumes_exactly(colours, toy_data, original, nodemt):
    flags = ["--mix-data", toy_data, "--lr-scheduler", "fixed", "--max-update"]
    finetune(original, *flags, 30, "--save-dir", "whole")
    finetune(original, *flags, 7)
    finetune(original, *flags, 30)
    toy.assert_same_weights(toy.LAST, Path("whole") / toy.LAST.name)
    assert [record["update"] for record in toy.records(toy.VALID)] == [0, 7, 30]
    assert "other data" in nodemt("train", "--finetune-from-model", original, "--max-update", 40).err


def test_a_resumed_run_keeps_the_recipe_that_it_began_with(colours, original):
    finetune(original, "--max-update", 1, "--best-checkpoint-metric", "loss", "--lr", 0.0123)
    finetune(original, "--max-update", 2)
    training = json.loads((toy.RUN / "run.json").read_text())["training"]
    assert (training["best_checkpoint_metric"], training["lr"]) == ("loss", 0.0123)


def test_a_word_model_takes_a_folder_of_subwords(nodemt, toy_run, toy_data, toy_subwords):
    for folder in (toy_data, toy_subwords):
        finetune(toy_run, folder, "--max-update", 2, "--save-dir", folder.name)
    toy.assert_same_weights(Path("words") / toy.LAST.name, Path("subwords") / toy.LAST.name)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-s", "en", "-t", "es"], "translates es to en, but other is en to es"),
        (["-s", "es", "-t", "en", "--lowercase"], "was made with --lowercase"),
        (["-s", "es", "-t", "en", "--normalize", "ascii"], "was made with --normalize ascii"),
        (["-s", "es", "-t", "en", "--symbols", "<bt>"], "was made with other --symbols"),
    ],
)
def test_data_that_cannot_fit_is_refused(colours, nodemt, original, flags, message):
    succeed("preprocess", *flags, "--destdir", "other")
    for data in (["other"], ["data-bin", "--mix-data", "other"]):
        outcome = nodemt("train", *data, "--finetune-from-model", original)
        assert outcome.code == 2
        assert message in outcome.err
        assert not toy.RUN.exists()


def test_mixing_needs_a_model(nodemt):
    assert "is for --finetune-from-model" in nodemt("train", "--mix-data", "old").err


def test_another_run_in_the_folder_is_named_as_the_obstacle(train, nodemt, toy_data, original):
    train("--max-update", 1)
    assert "--save-dir" in nodemt("train", toy_data, "--finetune-from-model", original).err
