"""What happens around the model, with a scripted back end in its place."""

import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import WORDS, make_translator, scripted, unruly, word_by_word

from nodemt_cli.decoding.batch_decoder import BatchDecoder
from nodemt_cli.text.sentences import sentence_ranges
from nodemt_cli.translation.casing import to_ordinary_case
from nodemt_cli.translation.draft import Abilities
from nodemt_cli.translation.glossary import Glossary, find_terms
from nodemt_cli.translation.haste import readings
from nodemt_cli.translation.lines import Line
from nodemt_cli.translation.names import unknown_names
from nodemt_cli.translation.request import Request


@pytest.fixture(params=[True, False], ids=["new model", "old model"])
def translate(request, monkeypatch):
    def translate(line, script=word_by_word, **fields):
        monkeypatch.setattr(BatchDecoder, "search", scripted(script, translate.seen))
        return next(make_translator(request.param).translate([Request(line, **fields)])).text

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
        ("Hola\x1b[31m \x07Tom \U000f0001", "Hello Tom \U000f0001"),
        ("\t12,5 %\t😀", "\t12,5 %\t😀"),
    ],
)
def test_a_line_comes_back_whole(translate, line, expected):
    assert translate(line) == expected


def test_a_time_or_a_range_is_one_stand_in(translate):
    assert translate("Vio 4:41.30 y 1,5-2,5 y 7.") == "Saw 4:41.30 and 1,5-2,5 and 7."
    assert len(translate.seen[-1]) == 7


def test_the_model_reads_ordinary_sentences(translate):
    translate("TOM VIO <b>EL</b> COCHE EN ROMA. Hola 😀")
    assert translate.seen == [["Hola"], ["Tom", "vio", "el", "coche", "en", "Roma", "￭."]]


@pytest.mark.parametrize(
    ("common", "tidied"),
    [
        ("￭. está Tom el Él", "El está en Tom."),
        ("está Tom", "el está en Tom"),
        ("esta está Tom", "el esta en Tom"),
    ],
)
def test_a_sentence_typed_in_haste_is_tidied_as_the_vocabulary_suggests(common, tidied):
    language = toy.language("es", common.split())
    assert readings("el esta en tom", language)[0] == tidied
    assert readings("El esta en tom", language) == ["El esta en tom"]


@pytest.mark.parametrize(
    ("tokenizer", "stop", "tidied"),
    [("moses", "￭.", "el gato."), ("moses", ".", "el gato ."), ("space", ".", "el gato .")],
)
def test_a_model_of_small_letters_and_tokenised_stops_gets_just_those(tokenizer, stop, tidied):
    language = toy.language("es", [stop, "el", "gato"], tokenizer=tokenizer)
    assert readings("el gato", language) == [tidied]
    assert to_ordinary_case("EL GATO", language) == ("el gato", "capitals")


@pytest.mark.parametrize(
    ("words", "protected"), [("&apos;s &quot;", ["&nbsp;"]), ("a", ["&apos;", "&quot;", "&nbsp;"])]
)
def test_escapes_that_were_ordinary_text_in_training_stay_so(words, protected):
    language = toy.language("en", words.split(), tokenizer="space")
    line = Line(Request("it &apos;s &quot; a &nbsp;"), Abilities(language, language, True, None), [], [])
    assert [span.text for span in line.layout.spans.values()] == protected


def test_a_sentence_without_any_accent_has_other_readings():
    def language(words):
        return toy.language("es", words.split())

    cased = language("￭. ¿￭ el él se Tom esta sé tu a b c d e f g h está i j k l m n o p tú")
    assert readings("se el tu esta?", cased) == ["¿Se el tu esta?", "¿Se él tu esta?", "¿Sé el tu esta?"]
    assert readings("sé el", cased) == ["Sé el."]  # who types one accent means the others too
    assert readings("se el", language("el él")) == ["se el"]  # its training text was all like this


@pytest.mark.parametrize(("sampling", "expected"), [(False, "Goodbye Tom"), (True, "adios Tom")])
def test_the_reading_with_the_best_score_is_translated(monkeypatch, sampling, expected):
    def search(backend, segments):
        nbest_lists = scripted(word_by_word, [])(backend, segments)
        return [[replace(best, score=-1 / len(best.text))] for (best,) in nbest_lists]

    monkeypatch.setattr(BatchDecoder, "search", search)
    monkeypatch.setitem(WORDS, "adios", "adios")
    monkeypatch.setitem(WORDS, "adiós", "Goodbye")
    assert next(make_translator(True, sampling=sampling).translate([Request("adios tom")])).text == expected


def test_a_term_is_pushed_only_as_far_as_it_takes(translate):
    assert translate("Vio el coche.", terms={"coche": "car"}) == "Saw the car."
    assert translate.seen == [["Vio", "el", "coche", "￭."]]
    assert translate("Vio el coche rojo.", terms={"coche": "file", "rojo": "red"}) == "Saw the file red."
    assert translate.seen[-1][3] == "rojo"


def test_an_unknown_name_is_kept_though_the_model_loses_it(translate):
    def bad_at_names(tokens):
        return [("Ana" if token in ("Xaana", "Roma") else token, n) for token, n in word_by_word(tokens)]

    assert translate("Tom vio Xaana en Roma.", bad_at_names) == "Tom saw Xaana in Rome."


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


def test_a_dropped_placeholder_goes_back_between_its_neighbours(translate):
    def forgetful(tokens):
        return [(token, n) for token, n in word_by_word(tokens) if n != 2 or len(tokens) == 1]

    assert translate("Tom vio {x} en Roma.", forgetful) == "Tom saw {x} in Rome."


def test_a_heading_gets_no_full_stop(translate):
    def with_stop(tokens):
        return [*word_by_word(tokens), ("￭.", 0)]

    assert [translate(line, with_stop) for line in ("Abre el archivo", "abre el archivo")] == [
        "Open the file",
        "open the file.",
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
    assert [each.translation for each in find_terms(text, [glossary])] == [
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


ATOMS = ["%s", "{a}", "@ana", "https://a.org/x", "😀", "<br/>", "<x/>", "347", "\t"]
PIECES = st.recursive(
    st.sampled_from([*ATOMS, *["Tom", "vio", "el", "coche", "Hola.", "ROMA", ",", "¿y?"] * 2]),
    lambda inner: st.builds(
        lambda name, parts: f"<{name}>{' '.join(parts)}</{name}>" if name else " ".join(parts),
        st.sampled_from(["b", "i", "p", "", ""]),
        st.lists(inner, max_size=5),
    ),
    max_leaves=25,
)


@pytest.mark.parametrize("reads_marks", [True, False])
def test_every_span_comes_out_once_and_tags_nest_whatever_the_model_does(monkeypatch, reads_marks):
    monkeypatch.setattr(BatchDecoder, "search", scripted(unruly, []))
    translator = make_translator(reads_marks)
    kept = re.compile("|".join([*(re.escape(atom) for atom in ATOMS if atom != "347"), "</?[bip]>"]))

    @settings(derandomize=True, deadline=None, max_examples=300)
    @given(st.lists(PIECES, min_size=1, max_size=6).map(" ".join))
    def check(line):
        text = next(translator.translate([Request(line)])).text
        assert Counter(kept.findall(text)) == Counter(kept.findall(line))
        assert text.count("347") >= line.count("347")
        ElementTree.fromstring(f"<all>{text}</all>")

    check()


def test_very_many_tags_keep_their_order(translate):
    line = "Hola " + "<b>coche</b> " * 150 + "Tom"
    text = translate(line, unruly)
    assert re.findall("</?b>", text) == re.findall("</?b>", line)
