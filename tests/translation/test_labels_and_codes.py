"""Labels, lists, units and abbreviations, which small models pad, drop or garble. All lines are synthetic."""

from dataclasses import replace

import pytest
import toy
from scripted import ScriptedBackend, copying, translator_for, word_by_word

from nodemt_cli.text.sentences import sentence_ranges
from nodemt_cli.translation.protection import protect
from nodemt_cli.translation.request import Request
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.transforms.casing import uncapitalise
from nodemt_cli.translation.transforms.terms import Terms


def translate(backend, line):
    return next(translator_for(backend).translate([Request(line)]))


def forgetful(tokens):
    """It writes only placeholder tokens and the words that it has learned."""
    return [
        (token, n) for token, n in word_by_word(tokens) if token in ("Saw", "in", "Rome") or token > "\uffff"
    ]


class Padding(ScriptedBackend):
    """Like a real model, it makes a sentence of a word if scores are divided by length."""

    def search(self, segments, warn=True):
        found = super().search(segments)
        return [[replace(best, text="Just " * bool(self.options.lenpen) + best.text)] for (best,) in found]


@pytest.mark.parametrize(
    ("line", "expected"),
    [("coche", "car"), ("Coche", "Car"), ("Coche:", "Car:"), ("COCHE", "CAR"), ("Coche rojo", "Red car")],
)
def test_a_label_is_read_in_lower_case_and_is_not_padded(line, expected):
    backend = Padding().with_facts(full_stop=".").with_facts("target", full_stop=".")
    assert translate(backend, line).text == expected


@pytest.mark.parametrize("line", ["Coche.", "Coche, rojo", "Vio el coche", "Abre"])
def test_a_sentence_is_no_label(line):
    assert translate(Padding().with_facts(full_stop="."), line).text.startswith("Just")


@pytest.mark.parametrize(
    "kept",
    [
        *["30 cm", "-5 °C", "14:30 h", "2 GB", "3.º", "n.º 3.500", "91 123 45 67", "(91) 555-12-34"],
        *["NBA", "XX", "S.A.", "EE. UU."],
    ],
)
def test_units_telephone_numbers_and_initials_are_kept(kept):
    backend = ScriptedBackend(forgetful)
    backend.target = toy.language("en", ["Saw", "in", "Rome"], "ENSX")
    assert translate(backend, f"Vio {kept} en Roma").text == f"Saw {kept} in Rome"


def test_a_lone_acronym_is_not_put_into_lower_case():
    backend = ScriptedBackend(copying)
    translate(backend, "PDF")
    assert backend.seen == [["PDF"]]


@pytest.mark.parametrize("code", ["'%s --help'", "«{a} {b}»", "((n))", "[n]", "+"])
def test_enclosed_codes_are_protected_with_their_signs(code):
    _, spans = protect(f"Abre {code} en Roma.", ScriptedBackend().source)
    assert [span.text for span in spans.values()] == [code]


@pytest.mark.parametrize("text", ["Vive en el 3.º piso.", "Es el n.º 5.", "Lo dice en la p. 45 del libro."])
def test_no_sentence_ends_inside_a_number(text):
    assert list(sentence_ranges(text, "es")) == [(0, len(text))]


def test_a_list_that_loses_an_item_is_translated_by_clauses():
    def skipping(tokens):
        written = word_by_word(tokens)
        return written[:3] + written[5:] if len(written) > 6 else written

    assert translate(ScriptedBackend(skipping), "Vio Roma, Ana, Tom.").text == "Saw Rome, Ana, Tom."


def test_a_tag_is_not_glued_to_a_word_that_it_did_not_touch():
    def without_commas(tokens):
        return [(token, n) for token, n in word_by_word(tokens) if "," not in token]

    assert translate(ScriptedBackend(without_commas), "Hola <a>, Tom").text == "Hello <a> Tom"


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("según el plan de Ana", "According to", "according to"),
        ("lunes", "Monday", "Monday"),
        ("voy", "I go", "I go"),
    ],
)
def test_a_later_clause_keeps_a_capital_only_for_a_name(source, written, expected):
    assert uncapitalise(written, source, toy.language("en", ["I", "According", "Monday"])) == expected


@pytest.mark.parametrize(("line", "kept"), [("Vio, el coche", False), ("Vio, el Coche", True)])
def test_a_capital_after_a_comma_needs_one_in_the_source(line, kept):
    backend = ScriptedBackend(lambda tokens: [(token, 0) for token in ["Saw", "￭,", "According", "to"]])
    assert ("According" in translate(backend, line).text) == kept


def test_an_unknown_name_may_start_a_later_clause():
    sentence, terms = Sentence("Xaana vio el coche"), Terms(ScriptedBackend())
    assert not terms.apply(sentence).terms
    assert terms.apply(sentence._replace(continues=True)).terms == ["Xaana"]


def test_a_sentence_over_the_models_limit_is_a_problem_of_its_translation():
    backend = ScriptedBackend()
    backend.max_source_len = 2
    (problem,) = translate(backend, "Tom vio el coche").problems
    assert "2 pieces" in problem
