"""Held-out corpora, and the warnings of preprocess about its input and options."""

import json
from pathlib import Path

import pytest
from running import succeed

from nodemt_cli.data.corpus import Corpus

CASES = Path(__file__).parent.parent / "cases" / "formats"
HELD_OUT = CASES / "corpus-held-out"
ES_EN = ("preprocess", "-s", "es", "-t", "en")


@pytest.fixture
def pairs(nodemt):
    """100 distinct pairs, as two files and as a table."""
    rows = [(f"Tengo {number} gatos.", f"I have {number} cats.") for number in range(100)]
    for code, lines in zip(("es", "en"), zip(*rows, strict=True), strict=True):
        Path(f"train.{code}").write_text("".join(f"{line}\n" for line in lines))
    Path("pairs.tsv").write_text("".join(f"{es}\t{en}\n" for es, en in [("es", "en"), *rows]))


def held_out(split):
    return list(zip(*Corpus("data-bin").raw(split), strict=True))


@pytest.mark.parametrize("split", ["valid", "test"])
def test_a_file_with_both_languages_can_be_held_out(nodemt, split):
    flags = (*ES_EN, "--corpus", HELD_OUT / "train.jsonl")
    for prefix in ("validation.jsonl", "validation"):
        assert f"to --{split}-corpus" in nodemt(*flags, f"--{split}pref", HELD_OUT / prefix).err
    flags += (f"--{split}-corpus", HELD_OUT / "validation.jsonl")
    assert "Leave one out" in nodemt(*flags, f"--{split}pref", "other").err
    succeed(*flags)
    assert held_out(split) == [("Mi tía cultiva tomates.", "My aunt grows tomatoes.")]
    assert len(Corpus("data-bin").splits["train"]) == 2


def test_an_untranslated_row_is_no_reference(pairs):
    Path("test.tsv").write_text("Hola\tHello\nAdiós\t\n", "utf-8")
    succeed(*ES_EN, "--test-corpus", "test.tsv", "--columns", "es,en")
    assert held_out("test") == [("Hola", "Hello")]
    assert Path("data-bin/dropped.txt").read_text() == "test.tsv:2: empty\n"


@pytest.mark.parametrize("kind", ["grouped", "random"])
@pytest.mark.parametrize("third", [("--corpus", "pairs.tsv"), ("--trainpref", "train")])
def test_a_corpus_given_three_times_trains_thrice_and_is_held_out_once(pairs, kind, third):
    once = (*ES_EN, "--corpus", "pairs.tsv", "--split", kind, "--json", "--force")
    succeed(*once)
    expected = held_out("valid"), held_out("test")
    splits = json.loads(succeed(*once, "--corpus", "pairs.tsv", *third).out)["splits"]
    assert (held_out("valid"), held_out("test")) == expected
    assert (splits["train"]["kept"], splits["train"]["dropped"]) == (270, {"duplicate": 20})
    assert splits["test"]["overlap"]["pair"] == splits["valid"]["overlap"]["pair"] == 0


def test_a_file_that_repeats_itself_gets_a_warning(pairs):
    Path("pairs.tsv").write_text(Path("pairs.tsv").read_text() * 3)
    assert "Only 5 of the test split's 15 pairs differ" in succeed(*ES_EN, "--corpus", "pairs.tsv").err
    assert succeed(*ES_EN, "--corpus", "pairs.tsv", "--dedupe").err == ""


@pytest.mark.parametrize(("tokenizer", "warns"), [("moses", True), ("sentencepiece", True), ("space", False)])
def test_tokenised_text_gets_a_warning_with_the_remedy(nodemt, tokenizer, warns):
    err = succeed(*ES_EN, "--trainpref", CASES / "already-tokenised" / "train", "--tokenizer", tokenizer).err
    assert ("train.es looks tokenised already: line 1" in err and "--tokenizer space" in err) == warns


def test_a_dictionary_from_fairseq_is_refused_under_moses(nodemt, pairs):
    Path("dict.txt").write_text(". 9\nI 9\nhave 9\ncats 9\n&apos;t 2\nmadeupword0000 0\n")
    result = nodemt(*ES_EN, "--tgtdict", "dict.txt")
    assert result.code == 2
    assert "another tokenizer" in result.err
    assert "--tokenizer space" in result.err
    assert (
        "lacks 50% of the en tokens" in succeed(*ES_EN, "--tgtdict", "dict.txt", "--tokenizer", "space").err
    )


@pytest.mark.parametrize("tokenizer", ["moses", "sentencepiece"])
def test_a_data_folders_dictionary_brings_its_tokenizer(pairs, tokenizer):
    succeed(*ES_EN, "--destdir", "first", "--tokenizer", tokenizer, "--thresholdtgt", 1)
    assert succeed(*ES_EN, "--tgtdict", "first/dict.en.txt").err == ""
    assert Corpus("data-bin").target == Corpus("first").target


@pytest.mark.parametrize(
    ("size", "cause"), [(1, "Raise --vocab-size"), (10**10, "--vocab-size must be at most"), (10**6, None)]
)
def test_an_absurd_vocabulary_size_gets_its_true_cause(nodemt, pairs, size, cause):
    result = nodemt(*ES_EN, "--tokenizer", "sentencepiece", "--vocab-size", size)
    assert (result.code == 2 and cause in result.err) if cause else result.code == 0


@pytest.mark.parametrize(
    ("unused", "others"),
    [
        ("--delimiter ;", ""),
        ("--vocab-size 8000", ""),
        ("--vocab-size 300", "--joined-dictionary --srcdict pieces/dict.es.txt"),
        ("--thresholdsrc 2", "--tokenizer sentencepiece"),
        ("--nwordstgt 9", "--tokenizer sentencepiece"),
        ("--nwordssrc 9", "--srcdict pieces/dict.es.txt"),
        ("--thresholdtgt 2", "--joined-dictionary --thresholdsrc 1"),
        ("--vocab-before-split", "--joined-dictionary --srcdict pieces/dict.es.txt"),
        ("--vocab-before-split", "--testpref train"),
        ("--split random", "--testpref train"),
        ("--seed 2", "--testpref train"),
        ("--test-size 0", "--testpref train"),
        ("--valid-size 9", "--valid-corpus pairs.tsv"),
        ("--drop-overlap", "--valid-size 0 --test-size 0"),
        ("--target-prefixes ¿", "--normalize ascii --testpref train"),
        ("--min-len 0", ""),
        ("--workers 2", "--tokenizer space"),
    ],
)
def test_a_flag_that_changes_nothing_is_named(pairs, unused, others):
    if "pieces" in others:
        succeed(*ES_EN, "--destdir", "pieces", "--tokenizer", "sentencepiece", "--joined-dictionary")
    assert succeed(*ES_EN, *others.split()).err == ""
    fingerprint, flags = Corpus("data-bin").fingerprint, unused.split()
    (warning,) = succeed(*ES_EN, *others.split(), *flags).err.splitlines()
    assert f"{flags[0]} " in warning
    assert "no effect" in warning
    assert Corpus("data-bin").fingerprint == fingerprint


def test_flags_that_act_get_no_warning(pairs):
    flags = "--seed 2 --split random --vocab-before-split --drop-overlap --test-size 9"
    flags += " --joined-dictionary --thresholdsrc 1 --thresholdtgt 1"
    assert succeed(*ES_EN, *flags.split(), "--nwordssrc", 9, "--workers", 2).err == ""


@pytest.mark.parametrize(
    ("corpus", "target", "unused"),
    [
        ("corpus-held-out/train.jsonl", "es", ("--delimiter", ";")),
        ("script-code-ignored/b.tmx", "zh", ("--columns", "zh,en")),
    ],
)
def test_a_flag_that_a_format_does_not_read_is_named(nodemt, corpus, target, unused):
    flags = ("preprocess", "-s", "en", "-t", target, "--corpus", CASES / corpus)
    assert "no effect" not in succeed(*flags).err
    assert f"{unused[0]} has no effect on" in succeed(*flags, *unused).err
