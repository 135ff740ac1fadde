"""The checks that need no reference, on synthetic lines."""

import pytest

from nodemt_cli.metrics.checks import check, find_problems


@pytest.mark.parametrize(
    ("source", "translation", "problems"),
    [
        ("Tengo 347 libros.", "I have 30 books.", ["lost number: 347", "invented number: 30"]),
        ("Tengo 300 libros.", "I have 30 books.", ["lost number: 300", "invented number: 30"]),
        ("Tengo 3 libros.", "I have 4 books.", ["lost number: 3", "invented number: 4"]),
        ("Tengo 13 libros.", "I have books.", ["lost number: 13"]),
        ("Cuesta 1,5.", "It costs 15.", ["lost number: 1,5", "invented number: 15"]),
        ("Cuesta 13.50.", "It costs 1.50.", ["lost number: 13.50", "invented number: 1.50"]),
        ("Son 2,5 millones.", "That is 25 million.", ["lost number: 2,5", "invented number: 25"]),
        ("It is 15,000.", "是15万。", ["lost number: 15,000", "invented number: 15万"]),
        ("A las 14:30.", "At 4:30.", ["lost number: 14:30", "invented number: 4:30"]),
        ("Hola, {name}.", "Hello, {nam}.", ["lost placeholder: {name}", "invented placeholder: {nam}"]),
        ("De %s a %s.", "From %s on.", ["lost placeholder: %s"]),
        ("Mira https://example.org/347.", "Look.", ["lost address: https://example.org/347"]),
        ("Hola 🙂", "Hello 🙂🙂", ["invented emoji: 🙂"]),
        ("Es <b>mío</b>.", "It is mine</b>.", ["lost tag: <b>"]),
        ("Es <b><i>mío</i></b>.", "It is <b><i>mine</b></i>.", ["badly nested tags"]),
        ("Es <b>mío</b>.<br>", "It is </b>mine<b>.<br>", ["badly nested tags"]),
        ("Es <a>mío</a>.", "It is mine<a> </a>.", ["empty tags: <a>"]),
        ("Es **mío**.", "It is mine.", ["lost tag: **"]),
        ("Es una llama.", "It is a <unk>.", ["unknown word"]),
        ("Es el fin.", "It is the the the end.", ["repeat: the (3 times)"]),
        (
            "Me voy a casa ya.",
            "I am going home now. I am going home now.",
            ["repeat: i am going home now (2 times)"],
        ),
        ("No, no.", "No, no, no, no, no, no.", ["repeat: no (6 times)"]),
        ("Me llamo Ana.", "I am Anananananananananana.", ["repeat: nananananananana…"]),
        ("I like it.", "我喜欢喜欢喜欢。", ["repeat: 喜 欢 (3 times)"]),
        ("Tengo hambre.", "tengo hambre", ["untranslated"]),
        ("我喜欢书。", "我喜欢书。", ["untranslated"]),
        ("ESTO NO ES UN NOMBRE", "ESTO NO ES UN NOMBRE", ["untranslated"]),
        ("Tengo 347 libros.", " ", ["empty"]),
    ],
)
def test_a_fault_is_found(source, translation, problems):
    assert list(map(str, find_problems(source, translation))) == problems


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("Cuesta 1.249,50 o 20 000.", "It costs 1,249.5 or 20,000."),
        ("عندي ٣٤٧ كتابا", "I have 347 books."),
        ("Tengo 12 libros.", "I have twelve books."),
        ("Um 15:00 Uhr, 23.20 Uhr oder 16 Uhr.", "At 3 p.m., 11:20 or 4 pm."),
        ("Am 24.03.2020.", "On 3/24/2020."),
        ("Son 1500 millones.", "That is 1.5 billion."),
        ("It is 125 million, not 375,000.", "1億2,500万で、37万5千ではない。"),
        ("It is 375,000.", "37万5,000です。"),
        ("En el siglo XIX y los años 60.", "In the 19th century and the 1960s."),
        ("Save &amp; <b>close</b><br>", "<br><b>Schließen</b> und speichern"),
        ("Fin</b> y <i>más", "End</b> and <i>more"),
        ("Muy, muy, muy bien.", "Very, very, very good."),
        ("Dijo que ya lo tenía.", "He said that he had had it."),
        ("Nooooooooooo", "Neeeeeeeeeein"),
        ("Ana María Ruiz", "Ana María Ruiz"),
        ("user.firstName", "user.firstName"),
        ("https://example.org/a/b 42", "https://example.org/a/b 42"),
        ("", ""),
    ],
)
def test_a_good_translation_passes(source, translation):
    assert find_problems(source, translation) == []


def test_counts_are_of_lines():
    found = check(["Hola.", "Son 20 o 30.", "Son 40."], ["Hello.", "Some.", ""])
    assert (found.lines, [line.line for line in found.flagged]) == (3, [2, 3])
    assert {kind: count for kind, count in found.counts.items() if count} == {"lost number": 1, "empty": 1}


@pytest.mark.parametrize("piece", ["9", "1.", "1,2万", "1:1", "<b>", "a b ", "{"])
def test_a_huge_line_is_checked(piece):
    assert find_problems(f"uno {piece * 20_000}", f"one {piece * 20_000}") == []


@pytest.mark.parametrize(
    ("source", "reference"),
    [("flores/devtest.es", "flores/devtest.en"), ("tagged_en_de/dev.en", "tagged_en_de/dev.de")],
)
def test_human_translations_are_seldom_flagged(shared_data, source, reference):
    found = check(*((shared_data / name).read_text("utf-8").splitlines() for name in (source, reference)))
    assert len(found.flagged) < 0.01 * found.lines
