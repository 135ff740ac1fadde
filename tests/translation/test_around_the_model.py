"""What happens around the model, with a scripted back end in its place."""

import re
from dataclasses import replace

import pytest
import toy
from scripted import WORDS, ScriptedBackend, translator_for, unruly, word_by_word

from nodemt_cli.text.sentences import sentence_ranges
from nodemt_cli.translation.glossary import Glossary, find_terms
from nodemt_cli.translation.request import Request


@pytest.fixture(params=[True, False], ids=["placeholder tokens", "substitutes"])
def translate(request):
    def translate(line, script=word_by_word, **fields):
        backend = ScriptedBackend(script, copies_placeholders=request.param)
        backend.seen = translate.seen
        return next(translator_for(backend).translate([Request(line, **fields)])).text

    translate.seen = []
    return translate


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("  Hola.  Adiós.\tHola \n- 1. Hola", "  Hello.  Goodbye.\tHello \n- 1. Hello"),
        ("Vio el <b>coche</b> rojo.", "Saw the red <b>car</b>."),
        ("Vio el <a x='1'>coche <i>rojo</i></a>.", "Saw the <a x='1'><i>red</i> car</a>."),
        ("El <b>coche</b> <i>rojo</i>", "The <i>red</i> <b>car</b>"),
        ("<p><b>Hola. Vio</b> el coche.</p><p>Adiós</p>", "<p><b>Hello. Saw</b> the car.</p><p>Goodbye</p>"),
        ("Hola<br>Adiós <img src='a'> Tom", "Hello<br>Goodbye <img src='a'> Tom"),
        ("Hola 😀 Tom, adiós👋🏽.", "Hello 😀 Tom, adiós👋🏽."),
        ("¿Vio {name} el coche (%d) en https://a.org/x?", "Saw {name} the car (%d) in https://a.org/x?"),
        ('Tom vio "%s" y %1$s%2$s.', 'Tom saw "%s" and %1$s%2$s.'),
        ("Vio 347 y 20 en 12/03/2024.", "Saw 347 and 20 in 12/03/2024."),
        ("TOM VIO EL COCHE EN ROMA, {name}.", "TOM SAW THE CAR IN ROME, {name}."),
        ("Abre El Archivo", "Open The File"),
        ("Abre el Archivo", "Open the File"),
        ("Tom y Ana en Roma", "Tom and Ana in Rome"),
        ("Hola\x1b[31m \x07Tom\x02 \U000f0001", "Hello\x1b[31m \x07Tom \U000f0001"),
        ("\t12,5 %\t😀", "\t12.5%\t😀"),
    ],
)
def test_a_line_comes_back_whole(translate, line, expected):
    assert translate(line) == expected


def test_a_time_or_a_range_is_one_placeholder(translate):
    assert translate("Vio 4:41.30 y 1,5-2,5 y 7.") == "Saw 4:41.30 and 1.5-2.5 and 7."
    assert len(translate.seen[-1]) == 7


def test_the_model_reads_ordinary_sentences(translate):
    translate("TOM VIO <b>EL</b> COCHE EN ROMA. Hola 😀")
    assert translate.seen == [["Tom", "vio", "el", "coche", "en", "Roma", "￭."], ["Hola"]]


@pytest.mark.parametrize(
    ("words", "protected"), [("&apos;s &quot;", ["&nbsp;"]), ("a", ["&apos;", "&quot;", "&nbsp;"])]
)
def test_escapes_that_were_ordinary_text_in_training_stay_so(words, protected):
    backend = ScriptedBackend()
    backend.source = toy.language("en", words.split(), tokenizer="space")
    next(translator_for(backend).translate([Request("it &apos;s &quot; a &nbsp;")]))
    read = " ".join(backend.seen[0])
    assert [escape for escape in ("&apos;", "&quot;", "&nbsp;") if escape not in read] == protected


@pytest.mark.parametrize(("sampling", "expected"), [(False, "Goodbye Tom"), (True, "adios Tom")])
def test_the_spelling_with_the_best_score_is_translated(monkeypatch, sampling, expected):
    class FondOfLongText(ScriptedBackend):
        def search(self, segments, warn=True):
            return [[replace(best, score=-1 / len(best.text))] for (best,) in super().search(segments)]

    monkeypatch.setitem(WORDS, "adios", "adios")
    monkeypatch.setitem(WORDS, "adiós", "Goodbye")
    translator = translator_for(FondOfLongText(), sampling=sampling)
    assert next(translator.translate([Request("adios tom")])).text == expected


def test_a_term_is_constrained_no_more_than_necessary(translate):
    assert translate("Vio el coche.", terms={"coche": "car"}) == "Saw the car."
    assert translate.seen == [["Vio", "el", "coche", "￭."]]
    assert translate("Vio el coche rojo.", terms={"coche": "file", "rojo": "red"}) == "Saw the file red."
    assert translate.seen[-1][3] == "rojo"


def test_an_unknown_name_is_kept_though_the_model_loses_it(translate):
    def bad_at_names(tokens):
        return [("Ana" if token in ("Xaana", "Roma") else token, n) for token, n in word_by_word(tokens)]

    assert translate("Tom vio Xaana en Roma.", bad_at_names) == "Tom saw Xaana in Rome."


def test_a_dropped_placeholder_goes_back_between_its_neighbours(translate):
    def forgetful(tokens):
        return [(token, n) for token, n in word_by_word(tokens) if n != 2 or len(tokens) == 1]

    assert translate("Tom vio {x} en Roma.", forgetful) == "Tom saw {x} in Rome."


def test_a_heading_gets_no_full_stop(translate):
    def with_stop(tokens):
        return [*word_by_word(tokens), ("￭.", 0)]

    assert [translate(line, with_stop) for line in ("Abre el archivo", "abre el archivo")] == [
        "Open the file",
        "open the file",
    ]
    assert translate("abre %d archivo", with_stop) == "open %d file"


@pytest.mark.parametrize(
    ("line", "prefix", "expected"),
    [
        ("Hola Tom.", "Hi", "Hi Tom."),
        ("Hola {a} y {b}.", "Hi {b}", "Hi {b} and {a}."),
        ("<b>Hola</b> Tom.", "<b>Hi</b>", "<b>Hi</b> Tom."),
        ("<p>Hola Tom.</p>", "<p>Hi", "<p>Hi Tom.</p>"),
        ("Hola Tom. Vio el coche. Adiós.", "Hi. Spotted", "Hi. Spotted the car. Goodbye."),
        ("HOLA TOM", "HI", "HI TOM"),
        ("4817", "No.", "No. 4817"),
    ],
)
def test_a_prefix_stands_as_it_was_given(translate, line, prefix, expected):
    assert translate(line, prefix=prefix) == expected


def test_terms_are_used_even_if_the_model_ignores_them(translate):
    def stubborn(tokens):
        return [("car" if token == "auto" else token, n) for token, n in word_by_word(tokens)]

    terms = {"coche": "auto", "archivo": "log file"}
    assert translate("Vio el coche y el archivo.", stubborn, terms=terms) == "Saw the auto and the log file."
    assert translate("Archivo rojo.", terms=terms) == "Log file red."
    assert translate("EL ARCHIVO", terms=terms) == "THE LOG FILE"


def test_terms_match_whole_words_and_the_longest_wins():
    glossary = Glossary(
        [("red", "net"), ("Red social", "network"), ("TI", "IT"), ("山水", "scenery"), ("Año", "year")]
    )
    text = "La red  SOCIAL, redes, ti, TI, 看山水了 an\u0303o red"
    assert [match.translation for match in find_terms(text, [glossary])] == [
        "network",
        "IT",
        "scenery",
        "year",
        "net",
    ]


@pytest.mark.parametrize(
    ("lang", "sentences"),
    [
        ("es", ["El Sr. Ruiz llegó a las 3 p.m. y se fue.", "¿Vienes?", "tengo 1.249,50 euros.", "vale"]),
        ("spa_Latn", ["Vino la Sra. Paz.", "Adiós."]),
        ("zh", ["你好。", "我很好！"]),
    ],
)
def test_sentences(lang, sentences):
    text = ("" if lang == "zh" else " ").join(sentences)
    assert [text[start:end] for start, end in sentence_ranges(text, lang)] == sentences


def test_sentences_of_a_script_without_spaces_are_joined_with_one(translate):
    assert translate("你。你。", lambda tokens: [("you", 0), ("￭.", 0)]) == "you. you."


def test_very_many_tags_keep_their_order(translate):
    line = "Hola " + "<b>coche</b> " * 150 + "Tom"
    text = translate(line, unruly)
    assert re.findall("</?b>", text) == re.findall("</?b>", line)
