"""The real-text table, on a synthetic test set and on translators whose figures are known."""

import re
from pathlib import Path
from random import Random

import pytest

import nodemt_cli
from benchmarks.real_text.__main__ import main
from benchmarks.real_text.changes import typed_informally
from benchmarks.real_text.names import FAMILY, GIVEN, name_slots
from benchmarks.real_text.numerals import draw_number, number_slots
from benchmarks.real_text.terms import find_terms

NOUNS = {"libros": "books", "gatos": "cats", "sillas": "chairs", "árboles": "trees", "llaves": "keys"}
WORDS = NOUNS | {"arboles": "trees", "tiene": "has", "hoy": "today", "ve": "sees", "dos": "two", "y": "and"}
SOURCES = [
    line
    for noun in NOUNS
    for line in (f"Ana tiene dos {noun} hoy.", f"Hoy Ana ve 12 {noun}.", f"Hoy tiene <b>{noun}</b> y ve.")
]
NAMES, NUMBERS, SPANS = "unseen names kept", "numbers kept", "placeholders, tags and addresses kept"
TAGS = "tagged lines that keep their tags and parse"
PARAGRAPHS = "BLEU lost with four sentences on a line"


def perfect(line, words=WORDS):
    def word(match):
        translation = words.get(match[0].lower(), match[0])
        return translation.capitalize() if match[0].istitle() and translation != match[0] else translation

    return re.sub(r"\w+", word, line)


class Fake:
    source_lang, target_lang = "es", "en"

    def __init__(self, translate):
        self.one, self.calls = translate, []

    def translate(self, lines, **options):
        self.calls.append((list(lines), options))
        if "glossary" not in options:
            return list(map(self.one, lines))
        header, *terms = (line.split("\t") for line in Path(options["glossary"]).read_text().splitlines())
        assert header == ["es", "en"]
        return [self.one(perfect(line, dict(terms))) for line in lines]


def figures(table):
    return dict(line.strip("| ").split(" | ")[:2] for line in table.splitlines()[2:])


@pytest.fixture
def measure(tmp_path, monkeypatch, capsys):
    (tmp_path / "test.es").write_text("\n".join(SOURCES))
    (tmp_path / "test.en").write_text("\n".join(map(perfect, SOURCES)))

    def measure(translate, *flags):
        measure.model = Fake(translate)
        monkeypatch.setattr(nodemt_cli, "load", lambda *_, **__: measure.model)
        files = ["--source", tmp_path / "test.es", "--reference", tmp_path / "test.en"]
        main([str(each) for each in ["--model", "fake", *files, "--threads", 1, "--draws", 100, *flags]])
        return figures(capsys.readouterr().out)

    return measure


def test_a_perfect_translator_keeps_everything(measure):
    found = measure(perfect)
    assert {value for label, value in found.items() if "BLEU" not in label} == {"100.0%"}
    assert found["BLEU on clean text"] == found["BLEU with the glossary"] == "100.00"
    assert found[PARAGRAPHS] == found["uncased BLEU lost in capitals"] == "0.00"
    assert 0 < float(found["uncased BLEU lost in informal typing"]) < 25  # only the full stop is missing


def test_a_translator_that_says_one_thing_keeps_nothing(measure):
    found = measure(lambda line: "Someone has <i>0 things.")
    assert {value for label, value in found.items() if "BLEU" not in label} == {"0.0%"}


@pytest.mark.parametrize(
    ("fault", "row", "label"),
    [
        (lambda line: line.encode("ascii", "ignore").decode(), "names", NAMES),
        (lambda line: f"{line} {line}", "names", NAMES),
        (lambda line: re.sub(r"(\d{4})\d+", r"\1", line), "numbers", NUMBERS),
        (lambda line: re.sub(r"(\d),(\d)", r"\1\2", line), "numbers", NUMBERS),
        (lambda line: line.replace("%s", "%s %s"), "spans", SPANS),
        (lambda line: line.replace(".org", ".organ"), "spans", SPANS),
        (lambda line: re.sub("<b>(.*)</b>", r"</b>\1<b>", line), "spans", SPANS),
        (lambda line: line.replace("cats", "cats & dogs"), "own-tags", TAGS),
    ],
)
def test_a_fault_lowers_its_row(measure, fault, row, label):
    assert float(measure(lambda line: fault(perfect(line)), "--rows", row)[label].rstrip("%")) < 99


def test_bleu_is_lost_by_a_translator_of_one_plain_sentence(measure):
    found = measure(lambda line: line if line.isupper() else perfect(line.partition(". ")[0]))
    assert found["BLEU on clean text"] == "100.00"
    assert float(found[PARAGRAPHS]) > 80
    assert float(found["uncased BLEU lost in capitals"]) > 50


def test_the_glossary_is_measured_against_going_without(measure):
    found = measure(lambda line: perfect(line, WORDS | {"gatos": "felines"}), "--rows", "glossary")
    assert (found["glossary terms used"], found["BLEU with the glossary"]) == ("100.0%", "100.00")
    assert found["glossary terms used without the glossary"] == "80.0%"


def test_as_is_is_passed_on_and_takes_no_glossary(measure):
    assert "glossary terms used" not in measure(perfect, "--as-is")
    assert all(options == {"as_is": True} for _, options in measure.model.calls)


def test_a_row_draws_the_same_lines_alone_and_others_with_another_seed(measure):
    def drawn(*flags):
        measure(perfect, *flags)
        return measure.model.calls[-1][0]

    assert drawn("--rows", "spans") == drawn("--rows", "names,spans") != drawn("--rows", "spans", "--seed", 2)


def test_names_in_the_training_text_are_not_drawn(measure, tmp_path):
    (tmp_path / "train.es").write_text((GIVEN + FAMILY).replace("Ngozi", "").replace("Zhao", "").lower())
    measure(str.lower, "--rows", "names", "--train-source", tmp_path / "train.es", "--work", tmp_path / "w")
    failed = (tmp_path / "w/names.failed").read_text().splitlines()
    assert {line.split("\t")[0] for line in failed} == {"Ngozi", "Zhao", "Ngozi Zhao"}


def test_slots_are_what_stands_on_both_sides():
    pairs = [("Vi a Ana.", "I saw Ana."), ("Ana y Rosa.", "Ana and Rosa."), ("No, la rosa.", "No, the rose.")]
    assert name_slots(pairs) == [("Vi a Ana.", "Ana"), ("Ana y Rosa.", "Ana")]
    pairs = [("Dos de 1.500.", "2 of 1,500."), ("A las 2:30, 7.", "At 2:30."), ("Un 3DS.", "A 3DS.")]
    assert number_slots(pairs, "es", "en") == [("", " de 1.500."), ("Dos de ", ".")]


def test_numbers_have_one_to_seven_digits_and_their_language_s_signs():
    random = Random(0)
    drawn = [draw_number(random, "es") for _ in range(500)]
    assert {sum(map(str.isdigit, number)) for number in drawn} == set(range(1, 8))
    assert all(re.fullmatch(r"\d+(\.\d{3})*(,\d\d?)?", number) for number in drawn)
    assert {".", ","} < set("".join(drawn))


def test_terms_are_words_that_always_go_together():
    pairs = [
        ("el banco abre", "the bank opens"),
        ("el banco roto", "the broken bench"),
        ("el martes abre", "it opens Tuesday"),
        ("el martes", "on Tuesday"),
    ]
    assert find_terms(pairs) == {"abre": "opens", "martes": "Tuesday"}


def test_informal_typing():
    assert typed_informally("¿Qué año? ¡Él vino.") == "que ano? el vino"
    assert typed_informally("Мой дом...") == "мой дом..."


@pytest.mark.parametrize("flags", [["--rows", "nouns"], ["--lines", 0], ["--train-source", "missing.es"]])
def test_a_mistake_exits_with_2(measure, flags):
    with pytest.raises(SystemExit, match="2"):
        measure(perfect, *flags)


def test_a_trained_model_is_scored_as_score_does(toy_run, toy_text, tmp_path, capsys):
    files = ["--source", toy_text / "test.es", "--reference", toy_text / "test.en", "--work", tmp_path]
    main(
        list(map(str, ["--model", toy_run, *files, "--rows", "clean,numbers", "--draws", 8, "--threads", 1]))
    )
    outputs, references = (p.read_text().splitlines() for p in (tmp_path / "clean.out", toy_text / "test.en"))
    bleu = nodemt_cli.score(outputs, references)["bleu"]["score"]
    assert float(figures(capsys.readouterr().out)["BLEU on clean text"]) == bleu > 30
    assert len((tmp_path / "numbers.out").read_text().splitlines()) == 8
