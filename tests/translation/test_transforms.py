"""Each transform alone."""

from dataclasses import replace

import pytest
import toy
from scripted import ScriptedBackend

from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.metrics.checks import LOST_NUMBER, LOST_TERM, Problem
from nodemt_cli.text import subwords
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.placeholders import placeholder_token
from nodemt_cli.translation.glossary import Glossary
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.transforms import (
    Casing,
    Edges,
    InformalTyping,
    MissingCapitals,
    Numbers,
    Quotes,
    Terms,
)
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


@pytest.mark.parametrize(
    ("text", "read", "written", "restored"),
    [
        ("Abre el archivo", "Abre el archivo.", "Open the file.", "Open the file"),
        ("el archivo", "el archivo.", "The file.", "the file"),
        ("Hay tres:", "Hay tres.", "There are three.", "There are three:"),
        ("Abre...", "Abre.", "Open.", "Open..."),
        ("(Abre ya)", "Abre ya.", "Open now.", "(Open now)"),
        ("«¿Abre?»,", "¿Abre?", "Open?", "«Open?»,"),
        ("Abre (ya).", "Abre (ya).", "Open (now).", "Open (now)."),
        ('Dijo "ya":', 'Dijo "ya".', 'Said "now."', 'Said "now":'),
        ('Dijo "ya."', 'Dijo "ya."', 'Said "now".', 'Said "now".'),
        ('Dijo "ya."', 'Dijo "ya."', "Said now", "Said now."),
        ('Dijo "¿ya?",', 'Dijo "¿ya?",', 'Said "now?".', 'Said "now?",'),
        ("¡Abre!", "¡Abre!", "Open.", "Open!"),
        ("Abre.", "Abre.", "open", "Open."),
        ("En América", "En América.", "In the U.S.", "In the U.S."),
        ("你：", "你.", "You.", "You:"),
    ],
)
def test_edges_are_restored_in_code(text, read, written, restored):
    edges = Edges(ScriptedBackend().with_facts(full_stop=".").with_facts("target", full_stop="."))
    assert applied(edges, text) == read
    assert edges.restore(written) == restored


def test_a_language_without_capitals_and_full_stops_gets_those_of_the_target():
    edges = make(Edges, capitalised=False)
    assert applied(edges, "abre el archivo") == "abre el archivo"
    assert edges.restore("Open the file.") == "Open the file."


@pytest.mark.parametrize(("written", "restored"), [("Tom saw it.", "Tom saw it."), ("Red car.", "red car")])
def test_lower_case_text_is_a_label_unless_it_starts_as_sentences_do(written, restored):
    informal = make(InformalTyping, "￭. coche rojo Tom")
    assert applied(informal, "coche rojo") == "Coche rojo."
    assert informal.restore(written) == restored


def test_input_gets_the_case_of_a_lower_case_corpus_with_its_own_letters():
    facts = {"capitalised": False, "full_stop": ".", "letters": "+'"}
    assert applied(make(InformalTyping, "ne Tom", **facts), "'+ki ne") == "'+ki ne."
    assert applied(make(Casing, "ne Tom", **facts), "Ne Tom") == "ne Tom"
    assert applied(make(InformalTyping, "ne Tom", **facts | {"capitalised": True}), "'+ki ne") == "'+ki ne."


@pytest.mark.parametrize(
    ("codes", "text", "expected"),
    [
        ("es en", "Hay 3.500 y 1,250 y 1.250,50 € o 10 000.", "Hay 3,500 y 1.250 y 1,250.50 € o 10,000."),
        ("es en", "Un 3,5 % de 1,5-2,5", "Un 3.5% de 1.5-2.5"),
        ("en de", "Pay $1,250.50 for 2.5 kg", "Pay $1.250,50 for 2,5 kg"),
        (
            "es en",
            "Al +34 912 345 678, 912 345 678 o 2 500 000.",
            "Al +34 912 345 678, 912 345 678 o 2,500,000.",
        ),
        ("es en", "Figuran 3.500 en la figura 3.500.", "Figuran 3,500 en la figura 3.500."),
        ("en fr", "Pay 1,250.5 now", "Pay 1\u202f250,5 now"),
        ("en hi", "Pay 1,250,000 now", "Pay 12,50,000 now"),
        ("es-MX de", "Hay 3,500 libros", "Hay 3.500 libros"),
        (
            "es en",
            "La 1.2.3 del 12.03.2024 a las 14:30,5 en 192.168.100.200, versión 1.100, 3.1 y 1,2,3",
            None,
        ),
        (
            "en de",
            "Use Python 3.9, 3.10 or 3.11, see section 2.3, § 4.1, version 1.5, 802.11n and pip 20.3.",
            None,
        ),
        ("es hch", "Hay 3.500 libros", None),
    ],
)
def test_quantities_follow_the_targets_locale_and_other_numbers_stay(codes, text, expected):
    numbers = Numbers(ScriptedBackend(codes=codes.split()))
    assert numbers.restore(applied(numbers, text)) == (expected or text)


def test_the_model_chooses_a_capital_that_its_vocabulary_lacks():
    backend = ScriptedBackend(codes=("en", "de"))
    pipeline = TextPipeline("de", "sentencepiece", subword_model=subwords.learn({"äpfel": 9, "öl": 9}, 280))
    backend.target = replace(backend.target, pipeline=pipeline, characters=Vocabulary("äöpfel"))

    def score(sources, targets):
        texts = map(pipeline.decode, targets.values())
        return [Hypothesis("", [], 0, [-(not text.endswith(("äpfel", "öl"))), 0]) for text in texts]

    backend.score = score
    letters = MissingCapitals(backend)
    applied(letters, "Apples and oil")
    assert letters.restore("<unk>pfel und <unk>l <unk>") == "Äpfel und Öl <unk>"


@pytest.mark.parametrize(
    ("words", "read"), [('" a b c d e f g h i j k l m n o p q r s t u v w x y z «', '"a"'), ('« » "', "«a»")]
)
def test_rare_quotation_marks_become_straight_ones(words, read):
    assert applied(make(Quotes, words), "«a»") == read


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
