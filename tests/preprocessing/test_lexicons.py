"""`--lexicon`."""

import hashlib
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from running import succeed

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.formats.word_lists import entries
from nodemt_cli.text.languages import Direction

FLAGS = ("preprocess", "-s", "es", "-t", "en", "--lexicon", "words", "--json")
EXPECTED = [("perro", "dog"), ("niño", "child"), ("búho", "owl")]


@pytest.fixture(autouse=True)
def corpus(nodemt):
    Path("train.es").write_text("".join(f"El perro ve al niño {n} en marzo.\n" for n in range(40)), "utf-8")
    Path("train.en").write_text("".join(f"The dog sees the child {n} in March.\n" for n in range(40)))


def stored_entries(folder="data-bin"):
    corpus = Corpus(folder)
    pairs = list(zip(*corpus.raw("train"), strict=True))
    return [pairs[row] for row in np.flatnonzero(corpus.in_lexicon())]


@pytest.mark.parametrize(
    "text",
    [
        "perro\tdog\nniño\tchild\nbúho\towl\n",
        "\ufeffperro dog\r\nniño child\r\n\r\nbúho owl",
        "perro\tdog\t{m}\nniño\tchild\nbúho\towl\t{m} [bird]\n",
        "# A list, of words\nperro {m} :: dog\nniño {m} :: child\nbúho {m} :: owl (bird, of prey)\n",
        "perro\tn.\tdog\nniño\tn.\tchild\nbúho\tn.\towl\n",
        "perro ||| dog\nniño ||| child\nbúho ||| owl\n",
        "perro - dog\nniño - child\nbúho - owl\n",
        'perro,dog\n"niño","child"\nbúho,owl\n',
        "word;translation\nperro;dog\nniño;child\nbúho;owl\n",
        "id,English,Spanish,status\n1,dog,perro,\n2,child,niño,\n3,owl,búho,\n4,hound,perro,forbidden\n",
        "dog\tperro\nchild\tniño\nowl\tbúho\n",
        "Perro\tDog\nniño\tchild\nhotel\tHotel\nbúho\towl\nperro\tdog\nnada\n",
        '{"es": "perro", "en": "dog"}\n{"es": "niño", "en": "child"}\n{"es": "búho", "en": "owl"}\n',
    ],
)
def test_each_layout_gives_the_same_entries(text):
    Path("words").write_bytes(text.encode())
    succeed(*FLAGS)
    assert stored_entries() == EXPECTED


def test_a_workbook_needs_no_header():
    book = openpyxl.Workbook()
    for entry in EXPECTED:
        book.active.append(entry)
    book.save("words")
    succeed(*FLAGS)
    assert stored_entries() == EXPECTED


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("quieto", "(of water) still, calm; quiet", ["still", "calm", "quiet"]),
        ("correr", "to run; to flow", ["run", "flow"]),
        ("a la vez", "to the same beat", ["to the same beat"]),
        ("sí, señor", "yes, sir", ["yes, sir"]),
        ("mil", "1,000 units", ["1,000 units"]),
        ("gata", "feminine form of gato, she-cat", []),
        ("atole", "A hot drink that is made of maize, water and sugar", []),
        ("apellido", "surname", ["surname"]),
        ("ordenador", "コンピューター、電子計算機", ["コンピューター", "電子計算機"]),
        ("-mente", "-ly", []),
    ],
)
def test_a_gloss_gives_its_translations(source, target, expected):
    found = entries(source, target, Direction("es", "en"))
    assert [translation for _, translation, reason in found if not reason] == expected


def test_entries_take_the_corpus_case_and_every_dropped_line_is_listed():
    Path("words").write_text("marzo\tmarch\nsol\tsol\nzorra\tvixen\t[offensive]\nfoo\tplural of fo\n")
    report = json.loads(succeed(*FLAGS).out)["splits"]["train"]
    assert stored_entries() == [("marzo", "March")]
    assert report["corpora"][1] == {"name": "words", "kept": 1, "lexicon": True}
    dropped = Path("data-bin/dropped.txt").read_text().splitlines()
    assert sorted(dropped) == ["words:2: copy", "words:3: marked", "words:4: definition"]


@pytest.mark.parametrize("tokenizer", ["moses", "sentencepiece"])
def test_entries_are_never_held_out_and_leave_the_splits_as_they_were(tokenizer):
    Path("words").write_text("".join(f"palabra{n}\tword{n}\n" for n in range(200)))
    flags = ("--valid-size", 0.25, "--test-size", 5, "--min-len", 3, "--tokenizer", tokenizer)
    succeed(*FLAGS, *flags, "--write-text", "text")
    succeed(*FLAGS[:5], *flags, "--destdir", "without")
    assert len(stored_entries()) == 200
    assert Corpus("data-bin").held_out_text == Corpus("without").held_out_text
    assert "palabra" not in Path("text/train.es").read_text("utf-8")
    assert Corpus("data-bin").profiled_languages()[0].profile.full_stop == "."


def test_an_entry_that_gives_away_a_held_out_pair_is_dropped():
    Path("test.es").write_text("¡Hola!\nAdiós.\nVeo un búho.\n", "utf-8")
    Path("test.en").write_text("Hello!\nGoodbye.\nI see an owl.\n")
    Path("words").write_text("hola\thi\nchao\tgoodbye\nbúho\towl\n", "utf-8")
    assert json.loads(succeed(*FLAGS).out)["splits"]["train"]["dropped"] == {"overlap": 2}
    assert stored_entries() == [("búho", "owl")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no entry to use"),
        ("perro\ngato\n", "has no translations"),
        ("sol\tsol\n", "has no entry to use"),
        ("fr,en\nchien,dog\n", "the header names fr and en"),
        ("1\tperro\tdog\n2\tgato\tcat\n3\tsol\tsun\n", "Give a table with the header es,en"),
        ("%PDF-1.4\n", "is a PDF document"),
    ],
)
def test_a_file_that_is_no_word_list_is_refused(nodemt, text, message):
    Path("words").write_text(text)
    outcome = nodemt(*FLAGS)
    assert outcome.code == 2
    assert message in outcome.err
    assert not Path("data-bin").exists()


def test_the_folder_records_its_inputs_checksums():
    Path("words").write_text("sol\tsun\n")
    succeed(*FLAGS)
    assert Corpus("data-bin").parts[1].checksums == (hashlib.sha256(b"sol\tsun\n").hexdigest(),)


def test_a_stored_folder_with_a_word_list_opens():
    assert stored_entries(Path(__file__).parents[1] / "stored/v4/word-list-data") == EXPECTED
