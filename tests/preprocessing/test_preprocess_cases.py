"""Files as people have them give the clean file's result, or a clear refusal."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from running import overridable

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.vocabulary import SPECIALS

CASES = Path(__file__).parent.parent / "cases"
ES_EN = ("preprocess", "-s", "es", *overridable("--target-lang", "en"))


def prefix(case):
    return "--trainpref", CASES / case / "train"


@pytest.fixture
def clean(nodemt):
    assert nodemt(*ES_EN, *prefix("clean"), "--destdir", "clean").code == 0
    return Corpus("clean")


@pytest.mark.parametrize(
    "arguments",
    [
        *map(prefix, ["bom-crlf", "utf-16", "decomposed", "odd-spaces", "ragged-end", "gzip"]),
        *map(prefix, ["stray-cr", "line-separators"]),
        *(("--corpus", CASES / "tables" / name) for name in ["header.csv", "hub.jsonl", "spreadsheet.csv"]),
        ("--corpus", CASES / "tables" / "anki.txt", "--columns", "en,es"),
    ],
    ids=lambda arguments: "/".join(arguments[1].parts[-2:]),
)
def test_the_same_as_clean(nodemt, clean, arguments):
    result = nodemt(*ES_EN, *arguments, "--json")
    train = json.loads(result.out)["splits"]["train"]
    assert (result.err, train["read"], train["kept"], train["dropped"]) == ("", 12, 12, {})
    assert Corpus("data-bin").fingerprint == clean.fingerprint
    assert Path("data-bin/dict.es.txt").read_bytes() == Path("clean/dict.es.txt").read_bytes()


def test_windows_1252_is_assumed_with_a_warning(nodemt, clean):
    assert "assuming cp1252" in nodemt(*ES_EN, *prefix("windows-1252")).err
    assert Corpus("data-bin").fingerprint == clean.fingerprint


def test_empty_lines_are_dropped_in_pairs_and_listed(nodemt):
    sides = [(CASES / f"empty-lines/train.{code}").read_text("utf-8").splitlines() for code in ("es", "en")]
    empty = [number for number, pair in enumerate(zip(*sides, strict=True), 1) if not all(pair)]
    result = nodemt(*ES_EN, *prefix("empty-lines"), "--tokenizer", "space")
    assert "kept 10 of 12" in result.out
    assert f"lines {empty[0]}, {empty[1]}" in result.out
    listed = Path("data-bin/dropped.txt").read_text("utf-8").splitlines()
    assert listed == [f"{CASES / 'empty-lines/train.es'}:{number}: empty" for number in empty]
    corpus = Corpus("data-bin")
    last = " ".join(corpus.target_types[i] for i in corpus.splits["train"].target[9])
    assert last == sides[1][-1]


def test_unequal_files_are_refused_and_nothing_is_written(nodemt, tmp_path):
    result = nodemt(*ES_EN, *prefix("unequal"))
    assert result.code == 2
    assert "train.es has 12 lines" in result.err
    assert "train.en has 11" in result.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("tokenizer", ["moses", "space", "sentencepiece"])
def test_literal_specials_are_text(nodemt, tokenizer):
    nodemt(*ES_EN, *prefix("literal-specials"), "--tokenizer", tokenizer)
    corpus = Corpus("data-bin")
    train = corpus.splits["train"]
    assert min(train.source.ids.min(), train.target.ids.min()) >= len(SPECIALS)
    tokens = [corpus.source_types[i] for i in train.source[0]]
    assert corpus.source.pipeline.decode(tokens) == "El niño compró </s> pan esta mañana."


def test_files_are_found_in_data_and_the_direction_in_the_config(nodemt):
    shutil.copytree(CASES / "gzip", "data")
    for code in ("es", "en"):
        shutil.copy(CASES / f"clean/train.{code}", f"data/dev.{code}")
    result = nodemt("preprocess")
    assert result.code == 2
    assert "en, es" in result.err
    assert "-s/--source-lang" in result.err
    Path("nodemt.toml").write_text('[preprocess]\nsource-lang = "es"\ntarget-lang = "en"\n')
    assert nodemt("preprocess").code == 0
    assert list(Corpus("data-bin").splits) == ["train", "valid"]


def test_a_table_lists_its_languages(nodemt):
    assert "English, Spanish" in nodemt("preprocess", "--corpus", CASES / "tables/header.csv").err


def test_a_prefix_inside_a_zip_in_a_folder_with_accents(nodemt, clean):
    shutil.make_archive("mis niños [1]/todo", "zip", CASES, "clean")
    nodemt(*ES_EN, "--trainpref", "mis niños [1]/todo.zip/clean/train", "--destdir", "mis niños [1]/bin")
    assert Corpus("mis niños [1]/bin").fingerprint == clean.fingerprint


def test_an_ascii_locale_changes_nothing(clean):
    shutil.copytree(CASES / "clean", "niños")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "nodemt_cli", *ES_EN, "--trainpref", "niños/train", "--destdir", "año"]
    subprocess.run(command, env=os.environ | locale, check=True, capture_output=True)
    assert Corpus("año").fingerprint == clean.fingerprint


def test_doubtful_input_and_options_get_a_warning(nodemt):
    Path("train.zh").write_text("今天我们一起去公园散步\n" * 50 + "好\n" * 50, "utf-8")
    Path("train.en").write_text("today we all go for a walk in the big park\n" * 50 + "good\n" * 50)
    Path("test.zh").touch()
    Path("test.en").touch()
    warnings = nodemt("preprocess", "-s", "zh", "-t", "en", "--vocab-size", "500", "--tokenizer", "moses").err
    assert all(
        text in warnings for text in ("without spaces", "Nothing was read from test.zh", "--nwordssrc")
    )


def test_a_prefix_finds_wmt_names(nodemt):
    Path("news-src.es.sgm").write_text('<srcset>\n<seg id="1">Hola</seg>\n</srcset>\n')
    Path("news-ref.en.sgm").write_text('<refset>\n<seg id="1">Hello</seg>\n</refset>\n')
    nodemt(*ES_EN, *prefix("clean"), "--testpref", "news")
    assert list(zip(*Corpus("data-bin").raw("test"), strict=True)) == [("Hola", "Hello")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--trainpref", "nowhere"), "Cannot find nowhere.es and nowhere.en"),
        (("--trainpref", CASES / "clean/train.es"), "leave its language off"),
        (("--corpus", "nowhere.tsv"), "does not exist"),
        ((), "--trainpref or --corpus"),
        ((*prefix("clean"), "--target-lang", "ES"), "different names"),
        ((*prefix("clean"), "--target-lang", "../en"), "language code"),
        ((*prefix("clean"), "--valid-size", "12"), "none to train on"),
        ((*prefix("clean"), "--valid-size", "1.5"), "neither a count nor a fraction"),
        ((*prefix("clean"), "--min-len", "50"), "12 too_short"),
        ((*prefix("clean"), "--tokenizer", "sentencepiece", "--vocab-size", "100"), "Raise --vocab-size"),
        ((*prefix("clean"), "--srcdict", CASES / "clean/train.es"), "line 1: not a dictionary entry"),
    ],
)
def test_mistakes_name_their_remedy(nodemt, arguments, message):
    result = nodemt(*ES_EN, *arguments)
    assert result.code == 2
    assert message in result.err
    assert not Path("data-bin").exists()
