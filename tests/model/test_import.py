"""An imported model is the function that transformers computes, and an ordinary checkpoint."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pretrained_models as tiny
import pytest
import torch
import toy
import transformers
from running import succeed

import nodemt_cli
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.model.translation_model import TranslationModel

LINES = [source for source, _ in tiny.PAIRS[:5]]
LINES += [" ".join(LINES)]  # long enough for T5's far positions
# How each is made, the flags to import it, the text before a source, and the target's first token.
FAMILIES = {
    "marian": (tiny.marian, [], "", None),
    "marian-multi": (partial(tiny.marian, targets=[">>deu<<", ">>eng<<"]), ["-t", "en"], ">>eng<< ", None),
    "m2m": (tiny.m2m, ["-s", "es", "-t", "en"], "", "__en__"),
    "nllb": (tiny.nllb, ["-s", "es", "-t", "en"], "", "eng_Latn"),
    "t5": (tiny.t5, [], "Say it in English: ", None),
    "t5-gated": (
        partial(tiny.t5, feed_forward_proj="gated-gelu", tie_word_embeddings=False),
        ["-s", "es", "-t", "en", "--prompt", ""],
        "",
        None,
    ),
}


def make(family, **changes):
    Path("hub").mkdir()
    FAMILIES[family][0](Path("hub"), **changes)


@pytest.mark.parametrize("family", FAMILIES)
def test_its_greedy_output_is_that_of_transformers(nodemt, family):
    _, flags, prompt, language = FAMILIES[family]
    make(family)
    succeed("import", "hub", *flags, "-o", "model.pt")
    ours = nodemt_cli.load("model.pt").generate(LINES, as_is=True, beam=1, min_len=12, max_len_b=12)

    tokenizer = transformers.AutoTokenizer.from_pretrained("hub")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("hub")
    words = TranslationModel.load(Path("model.pt")).target.words
    start = [model.config.decoder_start_token_id]
    if language:
        tokenizer.src_lang = {"m2m": "es", "nllb": "spa_Latn"}[family]
        start.append(tokenizer.convert_tokens_to_ids(language))
    written = set(tokenizer.convert_tokens_to_ids([*words.ordinary, "<unk>"]))
    for line, translation in zip(LINES, ours, strict=True):
        theirs = model.generate(
            **tokenizer(prompt + line, return_tensors="pt"),
            decoder_input_ids=torch.tensor([start]),
            max_new_tokens=12,
            forced_eos_token_id=None,
            use_cache=False,
            suppress_tokens=sorted(
                set(range(model.config.vocab_size)) - written
            ),  # random weights like those
        )
        tokens = [
            token for token in tokenizer.convert_ids_to_tokens(theirs[0, len(start) :]) if token != "<unk>"
        ]
        assert [token for token in translation.hypotheses[0].tokens if token] == tokens
    assert len({translation.text for translation in ours}) > 1


def test_every_command_takes_it_and_none_needs_transformers(nodemt):
    make("m2m")
    assert "Wrote hub.es-en.pt" in succeed("import", "hub", "-s", "es", "-t", "en").err
    for code, lines in zip(("es", "en"), zip(*tiny.PAIRS[:24], strict=True), strict=True):
        Path(f"train.{code}").write_text("\n".join(lines), encoding="utf-8")
    succeed("preprocess", "--like", "hub.es-en.pt", "--valid-size", 2, "--test-size", 2)
    assert Corpus("data-bin").source == TranslationModel.load(Path("hub.es-en.pt")).source
    flags = ["--max-update", 10, "--lr", 0.01, "--best-checkpoint-metric", "loss"]
    succeed("train", "--finetune-from-model", "hub.es-en.pt", *flags)
    first, *_, last = toy.records(toy.VALID)
    assert last["loss"] < first["loss"] - 0.1
    assert "trained on" not in succeed("generate", "--beam", 2, "--max-len-b", 5).err
    assert "m2m" in succeed("report").out

    script = """
import sys, nodemt_cli
(text,) = nodemt_cli.load("checkpoints").translate(["Ve <b>la casa</b> de %s."], beam=1, max_len_b=4)
assert "<b>" in text and "%s" in text and "transformers" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_character_that_its_subwords_lack_is_taken_from_the_source(nodemt):
    make("t5")
    succeed("import", "hub", "-o", "model.pt")
    model = nodemt_cli.load("model.pt")
    model.network.output.bias.data[3] = 1000  # <unk>
    assert model.translate(["la Ω casa ж"], as_is=True, beam=1, min_len=3, max_len_b=3) == ["Ωж"]


@pytest.mark.parametrize(
    ("family", "flags", "message"),
    [
        ("marian", ["-s", "fr"], "has no source language fr. Give -s one of: spa"),
        ("marian", ["--prompt", "Go:"], "--prompt is for T5"),
        ("marian-multi", [], "several target languages that fit. Give -t one of: deu, eng"),
        ("m2m", ["-s", "es", "-t", "gn"], "has no target language gn"),
        ("t5", ["-t", "ja"], "has no target language ja. Give -t one of: en"),
    ],
)
def test_a_language_that_it_lacks_is_refused(nodemt, family, flags, message):
    make(family)
    outcome = nodemt("import", "hub", *flags)
    assert outcome.code == 2
    assert message in outcome.err
    assert not list(Path().glob("*.pt"))


def test_a_variant_that_would_translate_wrongly_is_refused(nodemt):
    make("t5", relative_attention_max_distance=18)
    assert "compute something else" in nodemt("import", "hub").err


def test_another_kind_of_model_is_refused_and_its_code_is_not_run(nodemt):
    Path("hub").mkdir()
    assert "not a folder with a config.json" in nodemt("import", "hub").err
    Path("hub/own.py").write_text("open('ran', 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    Path("hub/config.json").write_text(json.dumps(config))
    assert "of the kind 'own'" in nodemt("import", "hub").err
    assert not Path("ran").exists()


def test_damaged_files_are_named_and_other_files_are_not_replaced(nodemt):
    make("t5")
    Path("mine.pt").write_text("notes")
    assert "not an earlier import" in nodemt("import", "hub", "-o", "mine.pt").err
    succeed("import", "hub"), succeed("import", "hub")
    os.truncate("hub/model.safetensors", 1000)
    assert "Cannot read the weights of hub" in nodemt("import", "hub").err


def test_without_a_network_it_says_so(nodemt, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    outcome = nodemt("import", "nobody/no-such-model")
    assert outcome.code == 2
    assert "Check the name and the network" in outcome.err


def test_a_target_vocabulary_of_its_own_is_read(nodemt):
    make("marian", share_encoder_decoder_embeddings=False)
    succeed("import", "hub", "-o", "model.pt")
    expected = list(json.loads(Path("hub/target_vocab.json").read_text()))[2:-1]
    assert list(TranslationModel.load(Path("model.pt")).target.words.ordinary) == expected
