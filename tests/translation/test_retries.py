"""What follows a failed check, and what holds whatever the model does."""

import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scripted import ScriptedBackend, copying, hostile, translator_for, unruly, word_by_word

from nodemt_cli.core.errors import UsageError
from nodemt_cli.translation.request import Request

LONG = "Tom vio el coche rojo en Roma, Ana vio el archivo en Roma y Tom abre el archivo (en el coche rojo)."
LONG_TRANSLATED = (
    "Tom saw the red car in Rome, Ana saw the file in Rome and Tom open the file (in the red car)."
)


def translate(backend, line, options={}, **fields):  # noqa: B006
    return next(translator_for(backend, **options).translate([Request(line, **fields)]))


def saying(text):
    return lambda tokens: [(word, 0) for word in text.split()]


def stopping_early(tokens):
    return word_by_word(tokens)[:9]


def backwards(tokens):
    return word_by_word(tokens)[::-1]


def test_a_sentence_longer_than_the_model_learned_is_never_sent_whole():
    backend = ScriptedBackend().with_facts(max_words=12)
    assert translate(backend, LONG).text == LONG_TRANSLATED
    assert sorted(tokens[0] for tokens in backend.seen) == ["Ana", "Tom", "y"]


def test_a_translation_that_stops_early_is_redone_by_clauses():
    translation = translate(ScriptedBackend(stopping_early), LONG, {"print_alignment": True})
    assert translation.text == LONG_TRANSLATED
    assert translation.problems == []
    best = translation.hypotheses[0]
    assert translation.source_tokens[best.alignment[best.tokens.index("open")]] == "abre"


def test_as_is_stays_exact():
    assert translate(ScriptedBackend(stopping_early), LONG, {"as_is": True}).text.endswith("Rome, Ana")


def test_unattended_words_are_translated_though_the_length_is_right():
    def skipping(tokens):
        return [
            *word_by_word(tokens)[:14],
            *[(f"{letter}illing", 0) for letter in "bfk"] * (len(tokens) > 14),
        ]

    backend = ScriptedBackend(skipping).with_facts(mean_length=10).with_facts("target", mean_length=5)
    assert "open the file" in translate(backend, LONG.replace("(en el coche rojo)", "en el coche rojo")).text


def test_a_terse_translation_stays_whole_if_its_clauses_are_no_longer():
    def terse(tokens):
        return [(token[0], n) for token, n in word_by_word(tokens) if token.isalpha()]

    translation = translate(ScriptedBackend(terse), "Tom vio el coche rojo en Roma, Ana vio el archivo")
    assert translation.text == "T s t r c i R A s t f"


def test_no_cut_falls_inside_a_term():
    backend = ScriptedBackend().with_facts(max_words=12)
    assert "far away" in translate(backend, LONG, terms={"Roma, Ana": "far away"}).text


@pytest.mark.parametrize(
    ("line", "bad"),
    [
        ("Vio el coche.", "Saw the the the car."),
        ("Vio el coche.", "Saw the carararar."),
        ("Vio el coche.", "Saw the yellow yellow car."),
        ("Vio el coche.", ""),
        ("Vio (el coche) rojo.", "Saw (the car red."),
    ],
)
def test_the_rest_of_the_beam_replaces_a_faulty_hypothesis(line, bad):
    expected = translate(ScriptedBackend(), line).text
    assert translate(ScriptedBackend(saying(bad), [word_by_word]), line).text == expected


def test_a_repeat_that_no_retry_avoids_is_reduced_and_reported():
    translation = translate(ScriptedBackend(saying("The the the carararar")), "El coche")
    assert translation.text == "The car"
    assert translation.problems == ['"El coche": the model repeated itself']


def test_text_for_which_the_model_writes_nothing_is_kept_and_reported():
    translation = translate(ScriptedBackend(saying("")), "El <b>coche</b>")
    assert translation.text == "El <b>coche</b>"
    assert "left untranslated" in translation.problems[0]


@pytest.mark.parametrize("as_is", [False, True])
def test_an_unknown_word_is_reported(as_is):
    translation = translate(ScriptedBackend(saying("The <unk>")), "El coche", {"as_is": as_is})
    assert translation.text == "The <unk>"
    assert translation.problems == ['"El coche": the model could not spell a word']


def test_a_number_is_not_written_twice():
    def doubling(tokens):
        return [pair for pair in word_by_word(tokens) for _ in range(1 + (not pair[0].isalpha()))]

    assert translate(ScriptedBackend(doubling), "Vio 20 en Roma").text == "Saw 20 in Rome"


def test_a_name_is_not_written_twice():
    def doubling(tokens):
        return [*word_by_word(tokens), (tokens[1], 1)]

    assert translate(ScriptedBackend(doubling), "Vio Xaana en Roma").text == "Saw Xaana in Rome"


def test_every_hypothesis_of_an_nbest_list_has_the_terms_and_numbers():
    def careless(tokens):
        return [
            ({"car": "bus", "20": "99", "Saw": "Met"}.get(token, token), n)
            for token, n in word_by_word(tokens)
        ]

    backend = ScriptedBackend(alternatives=[careless])
    translation = translate(backend, "Vio 20 coche", {"nbest": 2}, terms={"coche": "car"})
    assert [hypothesis.text for hypothesis in translation.hypotheses] == ["Saw 20 car", "Met 20 car"]


def test_placeholders_keep_their_order_by_the_choice_of_a_translation():
    backend = ScriptedBackend(backwards, [word_by_word])
    assert translate(backend, "%s vio %d").text == "%d saw %s"
    translation = translate(backend, "%s vio %d", keep_order=True)
    assert (translation.text, translation.problems) == ("%s saw %d", [])


def test_without_such_a_translation_the_sentence_is_cut_and_reported():
    translation = translate(ScriptedBackend(backwards), "Tom %s vio %s", keep_order=True)
    assert translation.text == "%s Tom %s saw"  # each placeholder stays with its own words
    assert "in pieces" in translation.problems[0]


@pytest.mark.parametrize("as_is", [False, True])
def test_the_strictest_try_translates_only_between_the_markup(as_is):
    translation = translate(
        ScriptedBackend(), "Vio <b>el coche</b> rojo {x} y", {"as_is": as_is}, strict=True
    )
    assert translation.text == "Saw <b>the car</b> red {x} and"


ATOMS = ["%s", "%d", "{a}", "@ana", "https://a.org/x", "😀", "<br/>", "<x/>", ":name", "a_b.txt", "мир", "\t"]
WORDS = ["Tom", "vio", "el", "coche", "Hola.", "ROMA", "rojo,", "¿y?", "(en)", "347", "abre:"]
LINES = st.lists(
    st.recursive(
        st.sampled_from(ATOMS + WORDS * 2),
        lambda inner: st.builds(
            lambda name, parts: f"<{name}>{' '.join(parts)}</{name}>" if name else " ".join(parts),
            st.sampled_from(["b", "i", "p", "", ""]),
            st.lists(inner, max_size=6),
        ),
        max_leaves=25,
    ),
    min_size=1,
    max_size=6,
).map(" ".join)
SPAN = re.compile("|".join([*map(re.escape, ATOMS), "</?[bip]>"]))


def contents(line):
    """For each pair of tags: its name, whether it has text, and the spans inside it."""
    found = Counter()
    for element in ElementTree.fromstring(f"<all>{line}</all>").iter():
        text = " ".join(element.itertext())
        inside = sorted([*SPAN.findall(text), *(child.tag for child in element.iter())])
        found[element.tag, any(map(str.isalnum, text)), tuple(inside)] += 1
    return found


@pytest.mark.parametrize("copies_placeholders", [True, False])
@pytest.mark.parametrize("fields", [{}, {"keep_order": True}, {"strict": True}], ids=str)
def test_spans_and_tags_survive_a_hostile_model(copies_placeholders, fields):
    backend = ScriptedBackend(hostile, [unruly], copies_placeholders=copies_placeholders)
    translator = translator_for(backend.with_facts(scripts=("LATIN",)), nbest=2)

    @settings(derandomize=True, deadline=None, max_examples=50)
    @given(LINES.filter(re.compile(r"<|%|\{").search))
    @example("%s <b>347</b> abre:")
    @example("<b>:name</b> (en) <b>abre: ¿y?</b>")
    def check(line):
        for hypothesis in next(translator.translate([Request(line, **fields)])).hypotheses:
            text = hypothesis.text
            for atom in (
                ":name",
                "a_b.txt",
            ):  # if the line has no such span, it is only a word that was made up
                text = text if atom in line else text.replace(atom, "word")
            assert Counter(SPAN.findall(text)) == Counter(SPAN.findall(line))
            assert text.count("347") >= line.count("347")
            assert contents(text) == contents(line)
            if fields:
                assert re.findall("%[sd]", text) == re.findall("%[sd]", line)
            if "strict" in fields:
                assert SPAN.findall(text) == SPAN.findall(line)

    check()


@pytest.mark.parametrize("piece", ["1 <a ", "<!--", "*a ", "](", "`", "%s", "я ", "a.", "(", "el, ", "你"])
def test_a_huge_line_is_translated(piece):
    line = f"Tom {piece * 500}"
    assert translate(ScriptedBackend(copying), line).text.startswith("Tom")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"protect": "AB"}, {"protect": ("AB",)}),
        ({"terms": [("a", "b")]}, {"terms": {"a": "b"}}),
        ({"prefix": None, "terms": None, "protect": None}, {}),
    ],
)
def test_a_request_accepts_what_is_clearly_meant(given, meant):
    assert vars(Request("a", **given)) == vars(Request("a")) | meant
    assert replace(Request("a", **given)) == Request("a", **given)


@pytest.mark.parametrize(
    "fields",
    [{"text": 1}, {"terms": ["ab"]}, {"terms": "ab"}, {"terms": {"a": 1}}, {"protect": 1}, {"prefix": []}],
)
def test_a_request_refuses_the_rest(fields):
    with pytest.raises(UsageError, match=f"Request's {next(iter(fields))} must be"):
        Request(**{"text": "a"} | fields)
