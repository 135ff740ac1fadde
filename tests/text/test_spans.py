import pytest

from nodemt_cli.core.errors import UsageError
from nodemt_cli.text import spans
from nodemt_cli.text.spans import NUMBER, compile_pattern, find_spans, number_value

SAMPLES = {
    "placeholder": [
        *[
            "%s",
            "%d",
            "%1$s",
            "%(name)s",
            "%-5.2f",
            "%ld",
            "%@",
            "%1",
            "%%",
            "%USER%",
            "{}",
            "{0}",
            "{name}",
            "{x:>{width}}",
            "${home}",
            "%{count}",
        ],
        *["%'d", "%L1", "<<name>>", "$t(a b)", ":func:`abrir`", ":py:class:`a b`", "``a `b` c``", "`libro`_"],
        *["#{id}", "$PATH", "[[page]]", "&nbsp;", "&#39;", "\\n", "<code>ls</code>"],
        *["{{ limit }}", "{% if x %}", "<%= x %>", "`git add`", "{n, plural, one {# day} other {# days}}"],
    ],
    "tag": [
        "<b>",
        "</b>",
        "<br/>",
        "<br />",
        "<0>",
        "<a href=\"x?a>b\" id='c'>",
        "<!-- a > b -->",
        "<x:y-z>",
    ],
    "address": [
        *["https://example.com/help?id=42&x=%s#top", "www.example.es", "example.org/a", "example.com.ar"],
        *[
            "https://example.org/A_(b)",
            "ana.m+x@example.org",
            "@ana_92",
            "#lunes",
            "/usr/bin/env",
            "C:\\Users\\ana",
        ],
    ],
    "emoji": ["😀", "👍🏽", "👨‍👩‍👧", "❤️", "🇵🇾", "1️⃣"],
}


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind, texts in SAMPLES.items() for text in texts]
)
@pytest.mark.parametrize("frame", ["{}", "Mira {}, por favor.", "Mira ({}).", "¿Ves {}?", "请看 {}。"])
def test_a_span_is_found_whole_and_without_the_punctuation_around_it(kind, text, frame):
    assert [(span.kind, span.text) for span in find_spans(frame.replace("{}", text))] == [(kind, text)]


@pytest.mark.parametrize(
    "line",
    [
        "Un 50% de 3 < 4 y 5 > 2.",
        "100%seguro",
        "Cuesta $5 y/o 3€, etc.Luego",
        "Tom & Mary; el #1 <3",
        "%50 indirim",
        "amig@s",
    ],
)
def test_prose_has_none(line):
    assert find_spans(line) == []


def test_a_users_pattern_joins_the_spans_that_it_overlaps():
    patterns = [compile_pattern(each) for each in (r"[A-Z]+-\d+", r"x*", r"\} px", "href")]
    found = find_spans('ABC-12 <a href="y">{n} px', patterns)
    assert [(span.kind, span.text) for span in found] == [
        ("placeholder", "ABC-12"),
        ("tag", '<a href="y">'),
        ("placeholder", "{n} px"),
    ]


def test_a_pattern_that_is_bad_or_endless_is_named(monkeypatch):
    with pytest.raises(UsageError, match=r"--protect \(a is not a regular expression"):
        compile_pattern("(a")
    monkeypatch.setattr(spans, "PATTERN_SECONDS", 0.01)
    with pytest.raises(UsageError, match="takes over"):
        find_spans("a" * 5000 + "!", [compile_pattern("(a|aa)+$")])


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("1.249,50 = 1,249.50 = 1 249,50 = 1249.50", ["1249.50"] * 4),
        ("٣٤٧ y 3,5; 12/03/2024.", ["347", "3.5", "12", "03", "2024"]),
        ("0,125 y 0.125", ["0.125"] * 2),
        ("En 2024 500 vinieron", ["2024", "500"]),
    ],
)
def test_numbers_have_one_value_in_every_locale(line, values):
    assert list(map(number_value, NUMBER.findall(line))) == values


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("**", "**"),
        ("_", "_"),
        ("`", " <https://a.org/x>`_"),
        (":ref:`", " <la-parte>`"),
        ("[", '](https://a.org/x_(y) "title")'),
        ("[url=a.org]", "[/url]"),
        ("\x1b[1;31m", "\x1b[0m"),
        ("\\033[1m", "\\033[m"),
    ],
)
def test_lightweight_markup_is_a_pair_of_tags(opening, closing):
    found = find_spans(f"Lee {opening}el libro{closing}, por favor.")
    assert [span.text for span in found] == [opening, closing]
    assert spans.pair_tags(found) == {0: 1, 1: 0}


@pytest.mark.parametrize("line", ["Usa *args o 2 * 3 * 4", "[ruido] de __init__ y a_b_c"])
def test_a_sign_without_a_partner_is_no_markup(line):
    assert find_spans(line) == []
