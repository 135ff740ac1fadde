import json
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path

import pretrained_models as tiny
import pytest
import torch
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.data.vocabulary import BOS, PAD, UNK
from nodemt_cli.model import quantisation
from nodemt_cli.model.checkpoint import read_checkpoint, write_checkpoint
from nodemt_cli.model.exporting.runner import Translator
from nodemt_cli.model.importing import import_model

LINES = ["uno dos", "", "tres  Zakbakm ñ seis uno", "cinco cuatro tres dos uno seis seis"]


def greedy(path, lines):
    return nodemt_cli.load(path).translate(lines, as_is=True, beam=1)


@pytest.mark.parametrize(
    ("kind", "error", "bytes_each"), [(None, 0, 4), ("float16", 1e-3, 2), ("int8", 4e-3, 1)]
)
def test_a_checkpoint_is_smaller_and_translates_alike(
    nodemt, copying_run, monkeypatch, kind, error, bytes_each
):
    monkeypatch.setattr(quantisation, "MIN_QUANTISED_SIZE", 1)
    last = copying_run / "checkpoint_last.pt"
    succeed("export", "--path", last, *(["--quantize", kind] if kind else []))
    stored = torch.load("es-en.pt", weights_only=True)
    assert "training" not in stored
    assert {weight.element_size() for weight in stored["weights"].values() if weight.dim() > 1} == {
        bytes_each
    }
    for name, weight in toy.weights(last).items():
        assert (
            read_checkpoint(Path("es-en.pt"))["weights"][name] - weight
        ).abs().max() <= error * weight.abs().max()
    assert greedy("es-en.pt", LINES[:2]) == greedy(last, LINES[:2]) == ["one two", ""]


def test_tied_weights_are_stored_once():
    table = torch.randn(100, 64)
    values, _ = quantisation.quantised({"input": table, "output": table.detach()}, "int8")
    assert values["input"] is values["output"]


def test_an_export_still_knows_its_training_pairs_and_can_be_fine_tuned(
    nodemt, toy_text, toy_data, toy_run, monkeypatch
):
    monkeypatch.setattr("nodemt_cli.data.seen_pairs.EXPORTED_HASHES", 20)
    succeed("export", "--path", toy_run, "--quantize", "int8")
    succeed(
        "preprocess",
        "-s",
        "es",
        "-t",
        "en",
        "--trainpref",
        toy_text / "dev",
        "--testpref",
        toy_text / "train",
    )
    assert "sampled test pairs" in succeed("generate", "--path", "es-en.pt").err
    succeed("train", toy_data, "--finetune-from-model", "es-en.pt", "--max-update", 1)


def test_only_an_earlier_export_is_replaced(nodemt, toy_run):
    for _ in range(2):
        succeed("export", "--path", toy_run)
    assert "overwrite the input" in nodemt("export", "--path", "es-en.pt", "--force").err
    assert (
        "made by another command"
        in nodemt("generate", "--path", toy_run, "--input", "-", "--output", "es-en.pt").err
    )
    Path("mine.pt").write_text("mine")
    assert "no record of writing it" in nodemt("export", "--path", toy_run, "-o", "mine.pt").err


@pytest.mark.parametrize(
    "flags",
    [["transformer-student"], ["transformer-student", "--gated"], ["transformer-tiny", "--no-copy"]],
    ids=" ".join,
)
def test_ctranslate2_computes_our_transformers(train, toy_subwords, flags):
    train(*flags[1:], "--max-update", 40, "--no-bf16", "--workers", 1, arch=flags[0], data=toy_subwords)
    succeed("export", "--format", "ctranslate2")
    assert_same_function(toy.BEST, LINES)


@pytest.mark.parametrize(
    "make",
    [tiny.marian, tiny.m2m, tiny.t5, partial(tiny.nllb, legacy_behaviour=True)],
    ids=["marian", "m2m", "t5", "nllb-legacy"],
)
def test_ctranslate2_computes_imported_models_and_holds_their_table_once(nodemt, make):
    Path("hub").mkdir()
    make(Path("hub"))
    succeed("import", "hub", "-s", "es", "-t", "en", "-o", "model.pt")
    succeed("export", "--path", "model.pt", "--format", "ctranslate2")
    assert_same_function("model.pt", [source for source, _ in tiny.PAIRS[:4]])
    tokens = json.loads(Path("es-en/shared_vocabulary.json").read_text())
    assert Path("es-en/model.bin").read_bytes().count(struct.pack("<BII", 2, len(tokens), 16)) == 1  # a shape


def test_the_script_loses_no_character_that_the_subwords_lack(nodemt):
    Path("hub").mkdir()
    tiny.t5(Path("hub"))
    model = import_model("hub", None, None, None)
    model.network.output.bias.data[UNK] = 1000
    write_checkpoint(Path("model.pt"), model.to_record())
    succeed("export", "--path", "model.pt", "--format", "ctranslate2")
    (text,) = Translator("es-en").translate(["la Ω casa ж"])
    assert text.startswith("Ωж<unk><unk>")


def assert_same_function(path, lines):
    theirs, model = Translator("es-en"), nodemt_cli.load(path)
    assert theirs.translate(lines) == greedy(path, lines)
    # Scores show more than a small model's likeliest words do. Theirs leave nothing to barred tokens.
    barred = torch.tensor([PAD, BOS, *[UNK] * (path == toy.BEST)])
    model.network.output.register_forward_hook(lambda *call: call[2].index_fill(-1, barred, -1e4))
    (ours,) = model.score_references(lines[-1:], lines[:1])
    source, prefix = (
        theirs.about["source_prefix"] + ours.source_tokens + theirs.about["source_suffix"],
        theirs.about["target_prefix"],
    )
    (scored,) = theirs.model.score_batch([source], [prefix + ours.hypotheses[0].tokens])
    assert scored.log_probs[len(prefix) :] == pytest.approx(ours.hypotheses[0].token_scores, abs=2e-3)


def test_the_folder_runs_without_nodemt_or_torch(train):
    train("--max-update", 60, arch="transformer-student")
    for kind in ("float16", "int8"):
        succeed("export", "--format", "ctranslate2", "--quantize", kind, "-o", "folder")
    script = "import runpy, sys; sys.modules.update(torch=None, nodemt_cli=None)\n"
    script += "runpy.run_path('folder/translate.py', run_name='__main__')"
    output = subprocess.check_output([sys.executable, "-c", script], input=b"uno dos\r\n\r\n").decode()
    assert output == Translator("folder").translate(["uno dos"])[0] + "\n\n" != "\n\n"
    assert json.loads(Path("folder/export.json").read_text())["source"] == "es"


@pytest.mark.parametrize(
    ("arch", "reason"),
    [
        ("node-t-concat", "the layers of node-t-concat"),
        ("transformer-quick", "a pointer (--no-copy), neighbours (--no-neighbours), shortcuts"),
        ("ode-transformer-tiny", "Runge-Kutta layers (--encoder-integrator euler), a tokenizer of words"),
    ],
)
def test_the_others_are_refused_with_the_reason_and_the_way_round(nodemt, train, arch, reason):
    train("--max-update", 1, arch=arch)
    outcome = nodemt("export", "--format", "ctranslate2")
    assert outcome.code == 2
    assert reason in outcome.err
    assert "--format onnx" in outcome.err
    assert not Path("es-en").exists()
