"""Each transform alone."""

from dataclasses import replace

import pytest
import toy
from scripted import ScriptedBackend

from nodemt_cli.metrics.checks import LOST_NUMBER, LOST_TERM, Problem
from nodemt_cli.text.placeholders import placeholder_token
from nodemt_cli.translation.glossary import Glossary
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.transforms import Casing, Edges, InformalTyping, Numbers, Quotes, Terms
from nodemt_cli.translation.transforms.terms import unknown_names

FIRST = placeholder_token(0)


def make(transform, words=None, tokenizer="moses", **facts):
    """A transform whose source language has these words, the most frequent first, and these facts."""
    backend = ScriptedBackend()
    source = toy.language("es", words.split(), tokenizer=tokenizer) if words else backend.source
    backend.source = replace(source, profile=replace(source.profile, **facts))
    return transform(backend)


def applied(transform, text, **fields):
    return transform.apply(Sentence(text, **fields)).text


def spellings(transform, text):
    return [applied(transform, text, variant=n) for n in range(transform.apply(Sentence(text)).variants)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don’t know l’homme, Oʼneil or the 1990’s.", "I don't know l'homme, O'neil or the 1990's."),
        ("The dogs’ bowl costs 1’000.", "The dogs' bowl costs 1’000."),
        ("‘I don’t’, she said.", "‘I don't’, she said."),
    ],
)
def test_apostrophes_are_straightened_but_not_quotes(text, expected):
    assert applied(make(Quotes, "a ￭'t ￭’￭"), text) == expected


def test_a_model_that_learned_curly_apostrophes_gets_those():
    assert applied(make(Quotes, "￭’￭ a l'￭"), "l'eau et l’air") == "l’eau et l’air"


@pytest.mark.parametrize(
    ("text", "read", "restored"),
    [
        ("ABRE EL ARCHIVO", "Abre el archivo", "DON'T OPEN THE FILE"),
        ("Abre El Archivo", "Abre el archivo", "Don't Open The File"),
        ("Abre el Archivo", "Abre el archivo", "Don't Open the File"),
        ("Tom y Ana", "Tom y Ana", "Don't open the file"),
    ],
)
def test_case_is_removed_and_restored(text, read, restored):
    casing = make(Casing)
    assert applied(casing, text) == read
    assert casing.restore("Don't open the file") == restored


@pytest.mark.parametrize(
    ("words", "corrected"),
    [
        ("￭. está Tom el Él", "El está en Tom."),
        ("está Tom", "el está en Tom"),
        ("esta está Tom", "el esta en Tom"),
    ],
)
def test_informal_typing_is_corrected_as_the_vocabulary_suggests(words, corrected):
    informal = make(InformalTyping, words)
    assert applied(informal, "el esta en tom") == corrected
    assert spellings(informal, "El esta en tom") == ["El esta en tom"]


@pytest.mark.parametrize(
    ("tokenizer", "stop", "corrected"),
    [("moses", "￭.", "el gato."), ("moses", ".", "el gato ."), ("space", ".", "el gato .")],
)
def test_a_model_of_lower_case_and_tokenised_stops_gets_just_those(tokenizer, stop, corrected):
    assert spellings(make(InformalTyping, f"{stop} el gato", tokenizer), "el gato") == [corrected]
    assert applied(make(Casing, f"{stop} el gato", tokenizer), "EL GATO") == "el gato"


def test_a_sentence_without_any_accent_has_other_spellings():
    cased = make(InformalTyping, "￭. ¿￭ el él se Tom esta sé tu a b c d e f g h está i j k l m n o p tú")
    assert spellings(cased, "se el tu esta?") == ["¿Se el tu esta?", "¿Se él tu esta?", "¿Sé el tu esta?"]
    assert spellings(cased, "sé el") == ["Sé el."]  # who types one accent means the others too
    assert spellings(make(InformalTyping, "el él"), "se el") == ["se el"]  # as its training text was


def test_a_multilingual_vocabulary_gives_no_accents():
    assert spellings(make(InformalTyping, "î a b c d e f g h j k l m n o i", multilingual=True), "i") == ["i"]


def test_a_heading_gains_no_full_stop():
    edges = make(Edges)
    applied(edges, "Abre el archivo")
    assert edges.restore("Open the file.") == "Open the file"


def test_a_lost_term_is_given_inline_and_then_hidden():
    terms, sentence = make(Terms), Sentence("El coche", glossaries=[Glossary([("coche", "file")])])
    assert terms.apply(sentence).text == "El coche"
    sentence = terms.stricter(sentence, [Problem(LOST_TERM, "file")], last=False)
    assert terms.apply(sentence).inline == {FIRST: ["file"]}
    sentence = terms.stricter(sentence, [Problem(LOST_TERM, "file")], last=False)
    assert terms.apply(sentence).inline == {}
    assert terms.restore(f"The {FIRST}") == "The file"


@pytest.mark.parametrize(
    ("lang", "text", "names"),
    [
        ("es", "Abba vio a Baba, Aba y a Tom: Abab", ["Baba", "Aba"]),
        ("es", "a Иван", []),
        ("de", "a Baba", []),
    ],
)
def test_which_words_are_unknown_names(lang, text, names):
    language = toy.language(lang, ["Tom"], "abtom")
    assert [text[start:end] for start, end in unknown_names(text, language, language)] == names


def test_numbers_are_hidden_once_one_is_lost():
    numbers, sentence = make(Numbers), Sentence("Vio 347")
    assert numbers.apply(sentence).text == "Vio 347"
    sentence = numbers.stricter(sentence, [Problem(LOST_NUMBER, "347")], last=False)
    assert numbers.apply(sentence).text == f"Vio {FIRST}"
    assert numbers.restore(f"Saw {FIRST}") == "Saw 347"
