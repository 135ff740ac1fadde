import json

import pytest
from scripted import ScriptedBackend, translator_for

from nodemt_cli.commands.decoding import render
from nodemt_cli.core.errors import UsageError
from nodemt_cli.translation.request import Request

ENTRIES = """es\ten
Hola, Tom.\tHi there, Tom.
Cuesta 1.500,25 euros.\tIt costs 1,500.25 euros.
Usa la versión 2.1.\tUse version 2.1.
Tom vio el coche.\tTom spotted the car.
Uno. Dos.\tOne and two.
Sí.\tAye.
Sí.\tYes.
"""


@pytest.fixture
def translate(tmp_path):
    (tmp_path / "memory.tsv").write_text(ENTRIES, encoding="utf-8")

    def run(request, **options):
        translator = translator_for(run.backend, memory=tmp_path / "memory.tsv", **options)
        return next(translator.translate([Request(request) if isinstance(request, str) else request]))

    run.backend = ScriptedBackend()
    return run


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Uno. Dos.", "One and two."),
        ("Hola, Tom. Uno. Dos.", "Hi there, Tom. One and two."),
        ("Cuesta 23.000,5 euros.", "It costs 23,000.5 euros."),
        ("Usa la versión 3.100.", "Use version 3.100."),
        ("- Hola, Tom. <b>Tom vio el coche.</b>", "- Hi there, Tom. <b>Tom spotted the car.</b>"),
    ],
)
def test_the_memory_wins_over_the_model(translate, text, expected):
    translation = translate(text)
    assert translation.text == expected
    assert (translation.origin, translation.confidence) == ("memory", 1)
    assert not translate.backend.seen


def test_the_model_translates_only_the_other_sentences(translate):
    translation = translate("Hola, Tom. Abre el archivo. Tom vio el coche.")
    assert translation.text == "Hi there, Tom. Open the file. Tom spotted the car."
    assert translation.origin == "model"
    assert len(translate.backend.seen) == 1


def test_the_model_places_the_tags_that_an_entry_lacks(translate):
    translation = translate("Hola, Tom. Tom <b>vio</b> el coche.")
    assert translation.text == "Hi there, Tom. Tom <b>spotted</b> the car."
    assert translation.origin == "memory"
    assert "lacked its markup" in translation.problems[0]


def test_a_prefix_goes_to_the_model(translate):
    assert translate(Request("Hola, Tom.", prefix="Hello")).text == "Hello, Tom."


def test_json_has_the_origin_the_confidence_and_the_conflict(translate):
    record = json.loads(render(0, translate("Sí."), "jsonl", 1))
    assert (record["text"], record["origin"], record["confidence"]) == ("Yes.", "memory", 0.5)
    assert "conflicting" in record["problems"][0]


def test_an_entry_with_a_forbidden_term_is_reported(translate, tmp_path):
    (tmp_path / "terms.csv").write_text("es,en,status\ncoche,car,forbidden\n")
    translation = translate("Tom vio el coche.", glossary=tmp_path / "terms.csv")
    assert translation.problems == ['"Tom vio el coche.": the translation has the forbidden term "car"']


def test_as_is_takes_no_memory(translate):
    with pytest.raises(UsageError, match="--memory"):
        translate("Sí.", as_is=True)
