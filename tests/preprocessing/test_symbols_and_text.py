"""--symbols, --write-text and --like, and the loops that they close."""

import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path
from random import Random

import pytest
import toy
from running import overridable, succeed

import nodemt_cli
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.training.batches.augmentation import Augmenter

PREPROCESS = ("preprocess", "-s", "es", "-t", "en")


def write(prefix, pairs):
    for code, lines in zip(("es", "en"), zip(*pairs, strict=True), strict=True):
        Path(f"{prefix}.{code}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def lines_of(path):
    return Path(path).read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("tokenizer", ["moses", "space", "sentencepiece"])
def test_symbols_stay_whole_and_in_the_vocabulary(nodemt, tokenizer):
    write("train", [("<BT>Hola, amigo", "Hello, friend"), ("adiós <BT>", "bye")])
    succeed(*PREPROCESS, "--tokenizer", tokenizer, "--lowercase", "--symbols", "<BT>, <2de>")
    corpus = Corpus("data-bin")
    first, *_ = corpus.pair("train", 0)[0]
    assert first.lstrip("▁") == "<BT>"
    assert list(corpus.raw("train")[0]) == ["<BT> hola, amigo", "adiós <BT>"]
    (symbol,) = corpus.source.pipeline.encode("<2de>")
    assert symbol in corpus.source.words  # though no line has it


def test_a_symbol_is_never_part_of_a_word():
    pipeline = TextPipeline("en", "space", symbols=("bt",))
    assert pipeline.encode("obtain bt. bts") == ["obtain", "bt", ".", "bts"]


def test_a_leading_symbol_reaches_the_model_with_every_sentence(nodemt, train):
    pairs = [
        (f"{tag} {es}.", f"{en if tag == '<2en>' else es}.")
        for es, en in toy.NUMBERS.items()
        for tag in ("<2en>", "<2es>")
    ]
    write("train", pairs * 10), write("dev", pairs)
    succeed(*PREPROCESS, "--symbols", "<2en>,<2es>")
    train("--max-update", 100, "--lr", 0.02, "--no-augment", arch="lstm-attn", data="data-bin")
    lines = ["<2en> dos.\ttres.", "<2es> dos.\ttres.", "<2en><b>seis</b>."]
    expected = ["two.\tthree.", "dos.\ttres.", "<b>six</b>."]
    assert nodemt_cli.load(toy.RUN).translate(lines) == expected


def test_augmentation_leaves_leading_symbols_alone(nodemt):
    write("train", [("<BACK> Hola amigo.", "Hello friend.")])
    succeed(*PREPROCESS, "--symbols", "<BACK>")
    corpus, random = Corpus("data-bin"), Random(0)
    augmenter = Augmenter(corpus, swaps=False)
    sources = {tuple(augmenter.change(corpus.pair("train", 0), random)[0]) for _ in range(200)}
    assert len(sources) > 3
    assert {source[0] for source in sources} == {"<BACK>"}


def test_write_text_gives_each_split_as_it_was_read(nodemt):
    pairs = [(f"Frase  {n}", f"Sentence {n}") for n in range(20)]
    write("train", [*pairs, ("", "dropped")])
    flags = (
        *PREPROCESS,
        "--lowercase",
        "--valid-size",
        3,
        "--test-size",
        0,
        *overridable("--write-text", "text"),
    )
    succeed(*flags)
    written = {
        split: list(zip(*(lines_of(f"text/{split}.{code}") for code in ("es", "en")), strict=True))
        for split in ("train", "valid")
    }
    assert len(written["valid"]) == 3
    assert sorted(sum(written.values(), [])) == sorted(pairs)
    assert lines_of("text/valid.en") == lines_of("data-bin/valid.en.txt")

    succeed(*flags)
    Path("text/valid.en").write_text("my own\n")
    before = Path("data-bin/data.json").read_bytes()
    assert "was changed after nodemt wrote it" in nodemt(*flags, "--seed", 2).err
    assert lines_of("text/valid.en") == ["my own"]
    assert Path("data-bin/data.json").read_bytes() == before
    succeed(*flags, "--force")
    assert "would overwrite the input" in nodemt(*flags, "--write-text", ".", "--force").err


def test_a_models_translation_of_the_training_split_can_be_trained_on(nodemt, toy_text, toy_run):
    succeed("preprocess", *toy.preprocess_flags(toy_text), "--write-text", "text")
    kept = {path: path.read_bytes() for path in toy_run.glob("translations*")}
    succeed(
        "generate",
        "--path",
        toy_run,
        "--gen-subset",
        "train",
        "--beam",
        1,
        "--output",
        "text/train.en",
        "--force",
    )
    assert lines_of("results/sources.txt") == lines_of("text/train.es") == lines_of(toy_text / "train.es")
    assert lines_of("text/train.en") == lines_of("results/hypotheses.txt")
    right = sum(
        a == b for a, b in zip(lines_of("text/train.en"), lines_of(toy_text / "train.en"), strict=True)
    )
    assert right > 300
    assert kept == {path: path.read_bytes() for path in toy_run.glob("translations*")}


def test_like_takes_a_models_languages_without_loading_torch(nodemt, toy_subwords, train):
    train("--max-update", 1, arch="gru-gru", data=toy_subwords)
    write("train", [("Otra frase.", "Another sentence.")])
    script = (
        "import sys, nodemt_cli; nodemt_cli.preprocess(like='checkpoints'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    ours, theirs = Corpus("data-bin"), Corpus(toy_subwords)
    assert (ours.source, ours.target) == (theirs.source, theirs.target)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-s", "en", "-t", "es"], "translates es to en, not en to es"),
        (["--lowercase"], "another --lowercase"),
        (["--tokenizer", "space"], "another --tokenizer"),
        (["--srcdict", "dict.txt"], "brings both dictionaries"),
        (["--like", "train.es"], "not a nodemt checkpoint"),
        (["--like", "absent.pt"], "no checkpoint at absent.pt"),
    ],
)
def test_like_refuses_what_contradicts_it(nodemt, toy_run, flags, message):
    write("train", [("uno", "one")])
    outcome = nodemt("preprocess", *overridable("--like", toy_run), *flags)
    assert outcome.code == 2
    assert message in outcome.err


def test_like_runs_nothing_that_a_file_names(nodemt):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(MakesAFolder()))
    assert nodemt("preprocess", "--like", "model.pt").code == 2
    assert not Path("made").exists()


def test_write_text_leaves_no_split_of_earlier_data(nodemt):
    write("train", [(f"Frase {n}", f"Sentence {n}") for n in range(20)])
    flags = (*PREPROCESS, "--valid-size", 0, "--write-text", "text", "--test-size")
    succeed(*flags, 3)
    Path("text/train.es").unlink(), Path("text/train.en").unlink()
    assert "test.en is not a split of this data" in nodemt(*flags, 0).err
    succeed(*flags, 0, "--force")
    assert sorted(path.name for path in Path("text").glob("t*")) == ["train.en", "train.es"]
