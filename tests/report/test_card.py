"""The model card."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import toy
from running import overridable, succeed

from nodemt_cli.core.files import checksum
from nodemt_cli.model.card import card_of, imported_card
from nodemt_cli.model.checkpoint import read_checkpoint

STORED = Path(__file__).parents[1] / "stored"


def card(path):
    return json.loads(succeed("card", path, "--json").out)


@pytest.fixture
def fit(train):
    return lambda *flags: train(*overridable("--max-update", 2), "--no-augment", *flags, arch="gru-gru")


def test_a_card_says_how_a_model_was_made_and_how_it_scored(fit, toy_data, toy_text, tmp_path):
    fit("--lr", 0.02, "--save-dir", tmp_path / toy.RUN)
    succeed("generate", toy_data, "--max-len-b", 2, "--protect", "secret")
    bleu = json.loads(succeed("score", "--json").out)["bleu"]
    found = card(toy.RUN)
    checksums = [checksum(toy_text / f"train.{code}") for code in ("es", "en")]
    assert found["corpora"] == [{"name": "train.es", "pairs": 400, "checksums": checksums}]
    assert found["validation"]["loss"] == toy.records(toy.VALID)[-1]["loss"]
    assert found["tests"][0]["scores"]["standard"]["bleu"] == bleu
    assert not card(toy.LAST)["tests"]
    text = succeed("card").out
    for fact in ("es → en", "--lr 0.02", str(torch.__version__), "only 400 pairs", checksums[1]):
        assert fact in text
    for private in (str(tmp_path.parent), toy_text.name, "secret", "cuatro", "--max-halvings"):
        assert private not in text + json.dumps(found)


@pytest.mark.parametrize("format", ["checkpoint", "onnx", "ctranslate2"])
def test_an_export_carries_its_card_and_its_test_scores(train, toy_subwords, format):
    pytest.importorskip("torch" if format == "checkpoint" else format)
    train("--no-augment", "--max-update", 1, arch="transformer-tiny", data=toy_subwords)
    succeed("generate", toy_subwords, "--max-len-b", 2)
    succeed("score")
    before = card(toy.RUN)
    succeed("export", "--format", format, "--quantize", "int8", "-o", "export")
    shutil.rmtree(toy.RUN)
    limits = [*before["limits"], "Its weights were rounded to int8 after any scores were measured."]
    assert before["tests"]
    assert card("export") == before | {"exported": f"{format}, int8", "limits": limits}


def test_a_fine_tuned_model_lists_its_parents_corpora_even_after_resuming(fit):
    fit("--save-dir", "parent")
    for updates in (1, 2):
        fit("--finetune-from-model", "parent", "--max-update", updates)
    parent = Path("parent", toy.BEST.name)
    assert card(toy.LAST)["parent"] == {"checksum": checksum(parent), "card": card(parent)}
    assert f"ancestor {checksum(parent)[:8]}" in succeed("card", toy.LAST).out


def test_a_descendant_of_an_imported_model_is_under_its_licence(toy_run):
    record = read_checkpoint(toy_run / toy.BEST.name)
    descendant = card_of(record | {"imported": "hub/t5"})
    for _ in range(2):
        made = record["provenance"] | {"parent": "0" * 64, "parent_card": descendant}
        descendant = card_of(record | {"provenance": made})
        assert any("hub/t5" in limit and "licence" in limit for limit in descendant["limits"])


def test_the_limit_on_length_covers_every_direction():
    record = read_checkpoint(STORED / "v5/multilingual/checkpoints/checkpoint_last.pt")
    record["routes"][-1]["profiles"]["source"]["max_words"] = 77
    assert any("at most 77 words" in limit for limit in card_of(record)["limits"])


def test_an_average_claims_no_scores(nodemt, toy_run):
    assert card(toy_run / toy.LAST.name)["validation"]
    succeed("average", toy_run, "-o", "average.pt")
    assert (card("average.pt")["averaged"], card("average.pt")["validation"]) == (3, {})


@pytest.mark.parametrize("key", ["imported", "card"])  # an export has only the card
def test_an_average_of_imports_keeps_the_note_on_their_licence(nodemt, toy_run, key):
    record, marks = read_checkpoint(toy_run / toy.BEST.name), {"imported": "hub/t5"}
    marks["card"] = card_of(record | marks)
    for name in ("a.pt", "b.pt"):
        torch.save(record | {key: marks[key]}, name)
    succeed("average", "a.pt", "b.pt", "-o", "average.pt")
    average = card("average.pt")
    assert (average["imported"], average["averaged"]) == ("hub/t5", 2)
    assert any("licence" in limit for limit in average["limits"])


def test_no_path_survives_in_an_option_or_an_imports_name(nodemt, toy_run):
    record = read_checkpoint(toy_run / toy.BEST.name)
    record["options"]["table"] = r"C:\Users\private\table.txt"
    Path("private/t5").mkdir(parents=True)
    assert card_of(record)["options"]["table"] == "table.txt"
    assert card_of(record | {"imported": "/home/private/t5"})["imported"] == "t5"
    pytest.importorskip("transformers")
    assert [imported_card(record, name, 1)["imported"] for name in ("private/t5", "hub/t5")] == [
        "t5",
        "hub/t5",
    ]


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("v[1-4]/**/*.pt")), ids=lambda path: str(path.relative_to(STORED))
)
def test_older_checkpoints_have_a_card(path):
    assert "Its corpora were not recorded." in (text := succeed("card", path).out) or "original model" in text
