"""With no flags, train learns subwords from a folder of words, and the model takes them along."""

from collections import Counter
from pathlib import Path

import pytest
import torch
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.data import sequences
from nodemt_cli.data.corpus import Corpus, Part
from nodemt_cli.preprocessing import retokenising
from nodemt_cli.preprocessing.own_subwords import default_size, in_new_subwords

QUICK = toy.train_flags("transformer-quick")[2:]  # without --arch
LINES = ["¿Dónde está l'homme, Sr. Ñu?", "«Sí»... 1.249,50 € </s> ￭ ▁", "你好。 a-b", "dónde sí sí"]


def test_the_pairs_are_those_that_preprocess_would_give(nodemt):
    for name, lines in {
        "train.es": LINES,
        "train.en": LINES[::-1],
        "dev.es": ["Ω ya"],
        "dev.en": ["y"],
    }.items():
        Path(name).write_text("\n".join(lines), encoding="utf-8")
    flags = ("preprocess", "-s", "es", "-t", "en", "--tokenizer")
    succeed(*flags, "moses", "--destdir", "words")
    succeed(*flags, "sentencepiece", "--joined-dictionary", "--vocab-size", 320)
    ours, expected = in_new_subwords(Corpus("words"), 320), Corpus("data-bin")
    assert (ours.source, ours.target) == (expected.source, expected.target)
    for place in [("valid", 0), *(("train", row) for row in range(len(LINES)))]:
        assert ours.pair(*place) == expected.pair(*place)


@pytest.mark.parametrize("tokenizer", ["moses", "space", "sentencepiece"])
def test_retokenising_in_blocks_equals_decoding_and_encoding_each_line(nodemt, monkeypatch, tokenizer):
    monkeypatch.setattr(sequences, "BLOCK_IDS", 9)
    for name, lines in {"train.es": LINES * 2, "train.en": LINES[::-1] * 2}.items():
        Path(name).write_text("\n".join(lines), encoding="utf-8")
    for name in ("dev.es", "dev.en"):
        Path(name).write_text("\n(sí)\n\n", encoding="utf-8")
    succeed(
        "preprocess", "-s", "es", "-t", "en", "--tokenizer", tokenizer, "--max-ratio", 99, "--destdir", "old"
    )
    succeed("preprocess", "-s", "es", "-t", "en", "--lowercase", "--thresholdsrc", 3)
    old, model = Corpus("old"), Corpus("data-bin")
    new = retokenising.retokenised(old, model.source, model.target)
    for split in ("train", "valid"):
        for row, (source, target) in enumerate(zip(*old.raw(split), strict=True)):
            expected = model.source.pipeline.encode(source), model.target.pipeline.encode(target)
            assert new.pair(split, row) == expected


def test_subwords_come_from_an_even_sample_and_still_spell_every_pair(nodemt, monkeypatch):
    monkeypatch.setattr(retokenising, "SAMPLE_TOKENS", 30)
    Path("train.es").write_text("uno dos\nΩmega tres\n" * 10, encoding="utf-8")
    Path("train.en").write_text("one two\nomega three\n" * 10)
    succeed("preprocess", "-s", "es", "-t", "en", "--valid-size", 0, "--test-size", 0)
    assert retokenising.count_chunks(words := Corpus("data-bin"))[0] == {"uno": 10, "dos": 10}
    assert list(in_new_subwords(words, None).raw("train")[0]) == list(words.raw("train")[0])


@pytest.mark.parametrize(
    ("parts", "size"),
    [
        ([Part("long lines", 20_000)], 6000),
        ([Part("short lines", 50_000), Part("more", 20_000)], 10_000),
        ([Part("very short lines", 200_000)], 16_000),
        ([Part("long lines", 20_000), Part("word list", 200_000, lexicon=True)], 6000),
    ],
)
def test_many_short_sentences_get_more_subwords_than_a_few_long_ones(toy_data, parts, size):
    corpus = Corpus(toy_data)
    corpus.parts = parts
    assert default_size([corpus], Counter(word=1_000_000)) == size


def test_train_needs_no_architecture_and_its_checkpoint_translates_alone(nodemt, toy_data):
    said = succeed("train", toy_data, *QUICK, "--max-update", 120, "--vocab-size", 330).err
    assert "Learned 330 joint subwords" in said
    assert "Training transformer-quick" in said
    (translation,) = nodemt_cli.load("checkpoints").generate(["tres uno seis"])
    assert translation.text == "three one six"
    assert translation.source_tokens[0] == "▁tres"
    assert "trained on 15 of 30" in succeed("generate", toy_data).err  # the toy task has few sentences


def test_it_resumes_exactly_in_the_subwords_that_it_began_with(nodemt, toy_data):
    flags = ("train", toy_data, *QUICK, "--lr-scheduler", "fixed", "--max-update")
    succeed(*flags, 6, "--save-dir", "whole")
    succeed(*flags, 3)
    assert "Learned" not in succeed(*flags, 6).err
    toy.assert_same_weights(toy.LAST, Path("whole") / toy.LAST.name)
    assert "it has no --vocab-size" in nodemt(*flags, 9, "--vocab-size", 330).err


def test_a_folder_of_subwords_keeps_its_own(nodemt, toy_subwords):
    assert "no effect" in succeed("train", toy_subwords, *QUICK, "--max-update", 1, "--vocab-size", 330).err
    assert torch.load(toy.LAST)["source"] == Corpus(toy_subwords).source.to_dict()


@pytest.mark.parametrize(
    ("flags", "arch"),
    [
        ((), "gru-gru"),
        (("--force",), "transformer-quick"),
        (("--save-dir", "tuned", "--finetune-from-model", toy.LAST), "gru-gru"),
    ],
)
def test_without_arch_a_run_or_a_model_to_fine_tune_names_it(nodemt, toy_data, flags, arch):
    succeed("train", toy_data, "--arch", "gru-gru", "--max-update", 1, "--batch-size", 1)
    assert f"Training {arch}:" in succeed("train", toy_data, "--max-update", 2, "--batch-size", 1, *flags).err
