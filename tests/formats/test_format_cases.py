"""Files from translators' tools, through the command line."""

import json
import sys
from pathlib import Path

import pytest
from reading import CASES
from running import overridable

from nodemt_cli.data.corpus import Corpus

EN = ["The shop opens at nine.", "We missed the last bus.", "My aunt grows tomatoes."]
ES = ["La tienda abre a las nueve.", "Perdimos el último autobús.", "Mi tía cultiva tomates."]
THREE = list(zip(EN, ES, strict=True))
EN_ES = ("preprocess", "-s", "en", *overridable("--target-lang", "es"))
WMT = CASES / "wmt-xml"


def stored():
    corpus = Corpus("data-bin")
    train = corpus.splits["train"]
    sides = (
        (corpus.source, corpus.source_types, train.source),
        (corpus.target, corpus.target_types, train.target),
    )
    return [
        tuple(language.pipeline.decode([types[i] for i in ids[row]]) for language, types, ids in sides)
        for row in range(len(train.source))
    ]


@pytest.mark.parametrize(
    ("case", "flags", "pairs", "dropped"),
    [
        (
            "sdlxliff-half-translated/job.sdlxliff",
            [],
            [("Open the lid.", "Abra la tapa.")],
            {"untranslated": 2},
        ),
        ("sdlxliff-tracked-changes/job.sdlxliff", [], [("Close the valve.", "Cierre la válvula.")], {}),
        (
            "xliff-line-break-code/a.xlf",
            [],
            [("Turn it off before cleaning.", "Apáguelo antes de limpiar.")],
            {},
        ),
        ("xliff-line-break-code/a.tmx", [], [("Wait here until noon.", "Espere aquí hasta mediodía.")], {}),
        ("xliff2-state-initial/a.xlf", [], [("Good night.", "Buenas noches.")], {"untranslated": 1}),
        (
            "tmx-control-character/a.tmx",
            [],
            [("Good night.", "Buenas noches."), ("Use a non stick pan.", "Use una sartén.")],
            {},
        ),
        (
            "po-arabic-plurals/ar.po",
            ["--target-lang", "ar"],
            [("One file", "ملف واحد"), ("%d files", "%d ملفات")],
            {},
        ),
        (
            "id-column-indonesian/pairs.csv",
            ["--target-lang", "id"],
            [(EN[0], "Toko itu buka pukul sembilan."), (EN[1], "Kami ketinggalan bus terakhir.")],
            {},
        ),
        ("number-column/pairs.tsv", ["--columns", "-,en,-,es"], THREE[:2], {}),
        ("wmt-xml/test.xml", [], THREE, {}),
        ("hub-parquet/train-00000-of-00001.parquet", [], THREE[:2], {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_case_gives_its_pairs_and_counts_the_rest(nodemt, case, flags, pairs, dropped):
    result = nodemt(*EN_ES, "--corpus", CASES / case, *flags, "--json")
    assert (result.err, json.loads(result.out)["splits"]["train"]["dropped"]) == ("", dropped)
    assert stored() == pairs
    assert len(Path("data-bin/dropped.txt").read_text().splitlines()) == sum(dropped.values())


def test_a_column_of_numbers_is_refused_with_the_right_flag(nodemt):
    result = nodemt(*EN_ES, "--corpus", CASES / "number-column/pairs.tsv", "--columns", "en,es")
    assert result.code == 2
    assert "--columns -,en,-,es" in result.err


def test_swapped_columns_and_files_are_refused(nodemt):
    result = nodemt(*EN_ES, "--corpus", CASES / "number-column/pairs.tsv", "--columns", "-,es,-,en")
    assert result.code == 2
    assert "swapped" in result.err
    assert "--columns" in result.err
    Path("train.en").write_text("\n".join(ES), "utf-8")
    Path("train.es").write_text("\n".join(EN), "utf-8")
    assert "Exchange the files' names" in nodemt(*EN_ES, "--destdir", "other").err


def test_subtitles_give_their_cues(nodemt):
    assert nodemt(*EN_ES, "--trainpref", CASES / "srt-sides/film").err == ""
    assert stored() == THREE


@pytest.mark.parametrize(
    ("flag", "name"), [("--testpref", "test"), ("--testpref", "test.xml"), ("--test-corpus", "test.xml")]
)
def test_a_wmt_test_set_is_a_held_out_split(nodemt, flag, name):
    assert nodemt(*EN_ES, "--trainpref", CASES.parent / "clean/train", flag, WMT / name).err == ""
    assert list(zip(*Corpus("data-bin").raw("test"), strict=True)) == THREE


def test_a_held_out_file_without_a_usable_pair_gets_a_warning(nodemt):
    Path("test.csv").write_text("en,es\nTea,#N/A\n")
    result = nodemt(*EN_ES, "--trainpref", CASES.parent / "clean/train", "--test-corpus", "test.csv")
    assert "gives no test split" in result.err
    assert Path("data-bin/dropped.txt").read_text() == "test.csv:2: empty\n"


def test_a_dropped_cue_is_listed_under_its_own_file_and_split(nodemt):
    for code, extra in (("en", ""), ("es", "4\n00:00:09,000 --> 00:00:10,000\nFin\n")):
        Path(f"film.{code}").write_text(
            (CASES / f"srt-sides/film.{code}").read_text("utf-8") + extra, "utf-8"
        )
    result = nodemt(*EN_ES, "--trainpref", CASES.parent / "clean/train", "--testpref", "film")
    assert "train: kept 12 of 12" in result.out
    assert "test: kept 3 of 4" in result.out
    assert "dropped 1, unaligned: film.es, line 14" in result.out
    assert "dropped.txt" in result.out
    assert Path("data-bin/dropped.txt").read_text() == "film.es:14: unaligned\n"


@pytest.mark.parametrize(
    "files",
    [
        ["--sys", WMT / "out.es", "--ref", WMT / "test.xml"],
        ["--sys", WMT / "out.es", "--ref", WMT / "test.xml", "--source", WMT / "test.xml", "--check"],
        ["--sys", WMT / "out.es", "--ref", CASES / "srt-sides/film.es"],
    ],
)
def test_score_reads_the_references_text(nodemt, files):
    result = nodemt("score", "--bleu", *files)
    assert result.err == ""
    assert "100.00" in result.out


def test_parquet_names_its_extra(nodemt, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    result = nodemt(*EN_ES, "--corpus", CASES / "hub-parquet/train-00000-of-00001.parquet")
    assert result.code == 2
    assert "[parquet]" in result.err


def test_the_metadata_of_iwslt_talks_is_no_pair(nodemt):
    for code, lines in (("en", EN), ("es", ES)):
        metadata = ["<url>http://example.org/1</url>", "<talkid>1</talkid>"]
        Path(f"train.{code}").write_text("\n".join(metadata + lines), "utf-8")
    assert "dropped 2, not translatable" in nodemt(*EN_ES).out
    assert stored() == THREE
