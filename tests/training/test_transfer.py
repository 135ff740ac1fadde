"""A child starts from its parent's weights, in its own languages."""

import json
import sys
from pathlib import Path

import pytest
import torch
import toy
from running import succeed
from toy_languages import QUICK, WORDS, accuracy, folder, lines, numbers, train_with_a_break

import nodemt_cli
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.model.checkpoint import write_checkpoint
from nodemt_cli.model.translation_model import TranslationModel

UNTRAINED = ["--max-update", 1, "--lr", 0, "--no-calibrate-copying"]


@pytest.fixture(scope="module")
def old_data(tmp_path_factory):
    return folder(tmp_path_factory.mktemp("parent"), "es", "en")


@pytest.fixture(scope="module")
def child_data(old_data):
    return folder(old_data.parents[1], "es", "xx", train=numbers(100, 1))


@pytest.fixture(scope="module")
def parent(old_data):
    succeed("train", old_data, *QUICK, "--max-update", 120, "--save-dir", old_data.parent / "run")
    return old_data.parent / "run"


def transfer(parent, *arguments):
    said = succeed(
        "train", *arguments, "--finetune-from-model", parent, "--batch-size", 20, "--workers", 1
    ).err
    return TranslationModel.load(toy.LAST), said


def test_a_child_learns_sooner_than_a_new_model(nodemt, parent, child_data):
    flags = ["--max-update", 45, "--no-augment", "--warmup-updates", 10]
    transfer(parent, child_data, *flags)
    succeed("train", child_data, *QUICK, "--max-update", 45, "--save-dir", "scratch")
    child, scratch = (toy.records(Path(run, toy.VALID.name))[-1]["loss"] for run in (toy.RUN, "scratch"))
    assert child < 0.85 * scratch
    assert accuracy(toy.RUN, "es", "xx") >= 0.4


def test_a_child_keeps_layers_and_shared_subwords_and_nothing_of_the_old_language(nodemt, parent, child_data):
    old, (new, _) = TranslationModel.load(parent / toy.BEST.name), transfer(parent, child_data, *UNTRAINED)
    torch.testing.assert_close(new.network.encoder.state_dict(), old.network.encoder.state_dict())
    for token in (f"▁{word}" for word in WORDS["es"]):
        rows = [model.network.output.weight[model.target.words.index(token)] for model in (old, new)]
        assert token in new.target.words
        assert torch.equal(*rows)
    assert "▁three" not in new.target.words
    assert new.target.code == "xx"
    assert "+" in new.target.profile.letters
    description = json.loads((toy.RUN / "run.json").read_text())
    assert description["data_paths"] == [str(child_data)]
    assert new.provenance["data"] == [description["fingerprint"]]


def test_an_ode_child_keeps_the_characters_that_it_shares(nodemt, toy_run, child_data):
    old, (new, _) = TranslationModel.load(toy_run / toy.BEST.name), transfer(toy_run, child_data, *UNTRAINED)
    assert set(new.target.characters.ordinary) >= {"ɨ", "+"}
    assert old.target.characters.index("u") != new.target.characters.index("u")
    for name in ("target_words.cnn.embedding.weight", "speller.embedding.weight", "speller.output.bias"):
        rows = [model.network.state_dict()[name][model.target.characters.index("u")] for model in (old, new)]
        assert torch.equal(*rows)
    torch.testing.assert_close(*(model.network.source_words.block.state_dict() for model in (old, new)))


@pytest.mark.parametrize(("family", "flags"), [("marian", ["--two-way"]), ("nllb", [])])
def test_an_imported_child_gains_letters_and_a_language_code(nodemt, child_data, monkeypatch, family, flags):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[1] / "model"), *sys.path])
    import pretrained_models

    from nodemt_cli.model.importing import import_model

    Path("hub").mkdir()
    getattr(pretrained_models, family)(Path("hub"))
    old = import_model("hub", "es", "en", None)
    write_checkpoint(Path("parent.pt"), old.to_record())
    new, said = transfer("parent.pt", child_data, *flags, "--max-update", 1, "--lr", 0)
    assert "ɨ" in said
    assert new.target.code == "xx"
    assert torch.equal(new.network.output.weight[: len(old.target.words)], old.network.output.weight)
    (line,) = lines("xx", [range(6)])
    ids = map(new.target.words.index, new.target.pipeline.encode(line))
    assert new.target.pipeline.decode([new.target.words.tokens[id_] for id_ in ids]) == line


def test_the_parents_direction_stays_if_its_folder_is_named(nodemt, parent, child_data, old_data):
    transfer(parent, child_data, old_data, "--max-update", 110, "--no-augment", "--warmup-updates", 10)
    assert accuracy(toy.RUN, "es", "en") >= 0.7
    assert accuracy(toy.RUN, "es", "xx") >= 0.7


def test_a_parent_that_knows_both_languages_keeps_its_subwords(nodemt, parent, old_data):
    old, (new, _) = (
        TranslationModel.load(parent / toy.BEST.name),
        transfer(parent, old_data, "--two-way", *UNTRAINED),
    )
    assert new.target.words.ordinary == [*old.target.words.ordinary, "<to en>", "<to es>"]


def test_a_transfer_resumes_exactly(nodemt, parent, child_data):
    options = {"data": child_data, "finetune_from_model": parent, "batch_size": 20, "workers": 1}
    broken = train_with_a_break(6, 3, save_dir="broken", **options)
    whole = nodemt_cli.train(max_update=6, save_dir="whole", **options)
    toy.assert_same_weights(broken.last_checkpoint, whole.last_checkpoint)


def test_old_data_is_not_mixed_into_a_transfer(nodemt, parent, child_data, old_data):
    outcome = nodemt("train", child_data, "--finetune-from-model", parent, "--mix-data", old_data)
    assert outcome.code == 2
    assert "name it as another data folder" in outcome.err


def test_a_parent_with_two_tables_keeps_its_source_vectors_in_a_joint_one(nodemt, child_data):
    data = folder(".", "es", "en", "--tokenizer", "sentencepiece", "--vocab-size", 320)
    succeed("train", data, *QUICK, "--max-update", 1, "--save-dir", "parent")
    old, (new, _) = (
        TranslationModel.load(Path("parent", toy.BEST.name)),
        transfer("parent", child_data, *UNTRAINED),
    )
    assert "▁tres" not in old.target.words
    ids = [Tokens.from_words([["▁tres"]], model.source) for model in (old, new)]
    torch.testing.assert_close(old.network.source_words(ids[0])[0, 0], new.network.source_words(ids[1])[0, 0])
