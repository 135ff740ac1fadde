"""Fine-tuning needs no flags, cannot make a model worse, and keeps its old domain."""

import json
import shutil
from pathlib import Path
from random import Random
from unittest import mock

import pytest
import torch
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.vocabulary import EOS
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.training.forgetting import anchor
from nodemt_cli.training.forgetting.distillation import Distillation
from nodemt_cli.training.options import TrainOptions

STORED = Path(__file__).parents[1] / "stored" / "v3"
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
    said = finetune(original, "--max-update", 80, "--mix-share", 0, "--best-checkpoint-metric", "loss").err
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


def known_numbers(run):
    """How many of 20 sentences of the old domain a model translates correctly."""
    lines = [" ".join(Random(seed).sample(list(toy.NUMBERS), 3)) for seed in range(20)]
    return sum(
        a == toy.translate(b) for a, b in zip(nodemt_cli.load(run).translate(lines), lines, strict=True)
    )


@pytest.fixture
def bare(original):
    """The original, far from its run and its data."""
    return shutil.copy(original / toy.BEST.name, "bare.pt")


HARD = [
    "--max-update",
    40,
    "--lr",
    0.02,
    "--validate-interval-updates",
    40,
    "--best-checkpoint-metric",
    "loss",
]


def test_by_default_the_old_domain_is_kept_with_or_without_its_data(colours, toy_data, original, bare):
    free = finetune(original, *HARD, "--mix-share", 0, "--save-dir", "free").err
    held = finetune(bare, *HARD, "--save-dir", "held").err
    mixed = finetune(original, *HARD).err
    assert known_numbers("free") < 5
    assert known_numbers("held") >= known_numbers(original) - 2
    assert known_numbers(toy.RUN) > 12
    for run, said in {"held": held, toy.RUN: mixed}.items():
        first, last = toy.records(Path(run, toy.VALID.name))
        assert last["loss"] < first["loss"] / 2
        assert f"loss from {first['loss']:.4g} to {last['loss']:.4g}" in said
        assert "A lower --mix-share (now 0.75) gains more" in said
    assert f"75% {toy_data}" in mixed
    assert f"loss from {first['mixed_loss']:.4g} to {last['mixed_loss']:.4g}" in mixed
    assert "On the old domain it has lost about" in held
    assert "On the old data's validation pairs" in free
    sentence = max(Path("train.es").read_text().splitlines(), key=len)
    assert not any(sentence.encode() in path.read_bytes() for path in Path().glob("*/*.pt"))


@pytest.mark.parametrize("validates", [True, False])
def test_a_model_that_still_forgets_is_moved_back_towards_the_original(colours, original, validates):
    if not validates:
        splits = ["--trainpref", "train", "--valid-size", 0, "--test-size", 0]
        succeed("preprocess", "-s", "es", "-t", "en", *splits, "--force")
    # The old data's BLEU for the original, the fine-tuned model, and 1/2, 1/4, 3/8 and 5/16 of its change.
    with mock.patch.object(anchor, "_translation_bleu", side_effect=[50, 30, 45, 49.5, 47, 49]):
        said = finetune(original, "--max-update", 10, "--lr", 0.01, "--best-checkpoint-metric", "loss").err
    before, tuned, best = map(toy.weights, (original / toy.BEST.name, toy.LAST, toy.BEST))
    name = "encoder.norm.weight"
    assert not torch.allclose(before[name], tuned[name], atol=1e-3)
    torch.testing.assert_close(best[name], before[name].lerp(tuned[name], 5 / 16))
    words = TranslationModel.load(toy.BEST).target.words
    assert best["output.bias"][words.index("▁three")] == before["output.bias"][words.index("▁three")]
    assert ("31% of the change is kept" if validates else "bleu changed by -1.0") in said


def test_distillation_pulls_only_once_the_model_has_moved(colours, original):
    teacher, student = (TranslationModel.load(original / toy.BEST.name) for _ in range(2))
    distillation = Distillation(teacher, Corpus("data-bin"), TrainOptions(batch_size=20))
    network = student.network.eval()

    def gradient(shares):
        loss = sum(distillation.loss(network, 1, 0, share) for share in shares)
        return torch.autograd.grad(loss, network.output.bias)[0]

    assert gradient([slice(None)]).norm() < 1e-4
    network.output.bias.data[EOS] += 2
    assert gradient([slice(None)])[EOS] > 0.01
    torch.testing.assert_close(gradient([slice(0, None, 2), slice(1, None, 2)]), gradient([slice(None)]))


def test_the_old_data_gets_its_share_of_the_tokens(colours, toy_data, bare):
    def tokens_of_an_epoch(share):
        finetune(bare, "--max-epoch", 1, "--force", "--mix-data", toy_data, "--mix-share", share)
        return toy.records(toy.LOG)[-1]["tokens"]

    assert tokens_of_an_epoch(0.75) / tokens_of_an_epoch(0) == pytest.approx(4, rel=0.1)


def mixed_folders(run=toy.RUN):
    return [Path(path).name for path in json.loads(Path(run, "run.json").read_text())["data_paths"][1:]]


def test_old_data_is_known_by_its_contents_wherever_it_has_moved(colours, nodemt, toy_data, bare):
    shutil.copytree(toy_data, "renamed")
    finetune(bare, "--max-update", 1)
    assert mixed_folders() == ["renamed"]
    shutil.rmtree("renamed")
    flags = ["--finetune-from-model", bare, "--max-update", 2]
    assert "old data that is no longer there" in nodemt("train", *flags).err
    assert "Resuming" in succeed("train", *flags, "--mix-data", toy_data).err


def test_the_data_of_a_run_of_the_release_is_found(colours):
    shutil.copytree(STORED, "far/away")
    finetune("far/away/default-run/checkpoint_last.pt", "--max-update", 1)
    assert json.loads((toy.RUN / "run.json").read_text())["data_paths"][1] == str(
        Path("far/away/data-bin").resolve()
    )


def test_a_second_fine_tuning_keeps_both_earlier_domains(colours, original):
    finetune(original, "--max-update", 1, "--save-dir", "first")
    succeed("preprocess", *toy.preprocess_flags(toy.write_corpus(Path("more"), seed=5)), "--destdir", "third")
    said = finetune("first/checkpoint_last.pt", "third", "--max-update", 1).err
    assert mixed_folders() == ["data-bin", "words"]
    assert said.count("38%") + said.count("37%") == 2


@pytest.mark.parametrize("has_data", [True, False])
def test_a_run_resumes_exactly_without_its_original(colours, toy_data, bare, has_data):
    if has_data:
        shutil.copytree(toy_data, "old")
    flags = ["--lr-scheduler", "fixed", "--lr", 0.02, "--validate-interval-updates", 5, "--max-update"]
    finetune(bare, *flags, 10, "--save-dir", "whole")
    finetune(bare, *flags, 5)
    Path(bare).unlink()
    finetune(bare, *flags, 10)
    for path in (toy.LAST, toy.BEST):
        toy.assert_same_weights(path, Path("whole") / path.name)
    assert [record["update"] for record in toy.records(toy.VALID)] == [0, 5, 10]


def test_an_imported_model_learns_the_letters_of_the_new_corpus(nodemt):
    for lang, line in {"es": "la casa Ωж", "en": "the ɨɨ house"}.items():
        for split in ("train", "dev"):
            Path(f"{split}.{lang}").write_text(f"{line}\n" * 4, encoding="utf-8")
    succeed("preprocess", "-s", "es", "-t", "en")
    for updates in (1, 2):
        finetune(STORED / "models/marian.pt", "--max-update", updates, "--best-checkpoint-metric", "loss")
    model = TranslationModel.load(toy.LAST)
    assert all(token in model.target.words for token in model.target.pipeline.encode("the ɨɨ house"))
    assert "ж" in model.source.words


def test_the_profile_widens_to_the_new_text(nodemt, original):
    for lang in ("es", "en"):
        Path(f"train.{lang}").write_text("один два " * 6 + "\n", encoding="utf-8")
    succeed("preprocess", "-s", "es", "-t", "en", "--valid-size", 0, "--test-size", 0)
    finetune(original, "--max-update", 1)
    before, after = (TranslationModel.load(run / toy.LAST.name).source.profile for run in (original, toy.RUN))
    assert (before.max_words, after.max_words) == (4, 12)
    assert set(before.scripts) < set(after.scripts)


def test_a_resumed_run_keeps_the_recipe_that_it_began_with(colours, original):
    finetune(original, "--max-update", 1, "--best-checkpoint-metric", "loss", "--lr", 0.0123)
    finetune(original, "--max-update", 2)
    training = json.loads((toy.RUN / "run.json").read_text())["training"]
    assert (training["best_checkpoint_metric"], training["lr"]) == ("loss", 0.0123)


def test_a_word_model_takes_a_folder_of_subwords(nodemt, toy_run, toy_data, toy_subwords):
    for folder in (toy_data, toy_subwords):
        finetune(toy_run, folder, "--max-update", 2, "--mix-data", toy_data, "--save-dir", folder.name)
    toy.assert_same_weights(Path("words") / toy.LAST.name, Path("subwords") / toy.LAST.name)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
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


def test_old_data_of_another_direction_is_refused(colours, nodemt, original):
    succeed("preprocess", "-s", "en", "-t", "es", "--destdir", "other")
    outcome = nodemt("train", "--mix-data", "other", "--finetune-from-model", original)
    assert outcome.code == 2
    assert "translates es to en, but other is en to es" in outcome.err
    assert not toy.RUN.exists()


def test_mixing_needs_a_model(nodemt):
    assert "is for --finetune-from-model" in nodemt("train", "--mix-data", "old").err


def test_another_run_in_the_folder_is_named_as_the_obstacle(train, nodemt, toy_data, original):
    train("--max-update", 1)
    assert "--save-dir" in nodemt("train", toy_data, "--finetune-from-model", original).err
