"""The scripted model turns "coche rojo" round, which shows that a sentence was translated whole."""

import re

import pytest

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import Document, Job, translated_name
from nodemt_cli.documents.wrapping import split_like
from nodemt_cli.text.languages import Direction

ES_EN = Direction("es", "en")
LONG = "Tom vio el archivo y Ana vio el coche"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            f"{LONG}\nrojo en Roma.\n\n\nHola\n",
            "Tom saw the file and Ana saw the red\ncar in Rome.\n\n\nHello\n",
        ),
        (
            f"  - {LONG}\n    rojo.\n  - Hola.",
            "  - Tom saw the file and Ana saw the red\n    car.\n  - Hello.",
        ),
        (f"> {LONG}\n> rojo.\nel", "> Tom saw the file and Ana saw the red\n> car.\nthe"),
        (f"{LONG}.\nHola.\n", "Tom saw the file and Ana saw the car.\nHello.\n"),
        ("Hola\n====\nTom\tvio  \n", "Hello\n====\nTom\tsaw  \n"),
        ("", ""),
        (f"{LONG}।\n{LONG}।", "Tom saw the file and Ana saw the car।\nTom saw the file and Ana saw the car।"),
    ],
)
def test_plain_text(translate, source, expected):
    assert translate("text", source) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Vio el **coche** rojo.", "Saw the red **car**."),
        ('Vio el [coche](<el x> "Hola") rojo.', 'Saw the red [car](<el x> "Hola").'),
        ("Abre el [archivo].\n\n[archivo]: el/x", "Open the [file][archivo].\n\n[archivo]: el/x"),
        (
            "Abre `el archivo` y ![Hola](x) <http://a.org/el>.",
            "Open `el archivo` and ![Hello](x) <http://a.org/el>.",
        ),
        ("Abre <kbd>el archivo</kbd> y $el^2$.", "Open <kbd>el archivo</kbd> and $el^2$."),
        ("## Hola ##\n\nAdiós\n---\n", "## Hello ##\n\nGoodbye\n---\n"),
        (
            "---\ntitle: Hola\n---\nHola\n\n```\nHola\n```\n\n    Hola\n",
            "---\ntitle: Hola\n---\nHello\n\n```\nHola\n```\n\n    Hola\n",
        ),
        (
            "| Hola | Hola |\n|--|:-:|\n| Tom \\| Vio | `a\\|b` Hola\n",
            "| Hello | Hello |\n|--|:-:|\n| Tom \\| Saw | `a\\|b` Hello\n",
        ),
        (
            f"> 1. {LONG}\n>    rojo.\n> 2. [x] Hola",
            "> 1. Tom saw the file and Ana saw the red\n>    car.\n> 2. [x] Hello",
        ),
        ("> [!NOTE]\n> Hola[^1].\n\n[^1]: Vio el coche.", "> [!NOTE]\n> Hello[^1].\n\n[^1]: Saw the car."),
        ("[^1]: Hola.\n[^el]: Adiós\n\nHola\n: el coche", "[^1]: Hello.\n[^el]: Goodbye\n\nHello\n: the car"),
        (":::el\nHola\n:::\n!!! el\n\n    Hola\n", ":::el\nHello\n:::\n!!! el\n\n    Hello\n"),
        ("> [!el] Hola\n> Adiós", "> [!el] Hello\n> Goodbye"),
        ("$$\nel\n- y\n$$\nVio \\(el_1\\) y $2 y$.", "$$\nel\n- y\n$$\nSaw \\(el_1\\) and $2 y$."),
        (
            "{% highlight c %}\n\nel\n{% endhighlight %}\nHola",
            "{% highlight c %}\n\nel\n{% endhighlight %}\nHello",
        ),
        (
            "---\n\nel: Hola\n--- \nVio <i translate=no>el</i>.",
            "---\n\nel: Hola\n--- \nSaw <i translate=no>el</i>.",
        ),
        ("Hola.  \nAdiós.", "Hello.  \nGoodbye."),
        ("Vio \\*el\\* &lt;b&gt; Tom.", "Saw \\*the\\* &lt;b&gt; Tom."),
        (
            '<p align="center">\n  Hola <!-- Hola -->\n</p>\n\n<!-- Hola -->\n',
            '<p align="center">\n  Hello <!-- Hola -->\n</p>\n\n<!-- Hola -->\n',
        ),
    ],
)
def test_markdown(translate, source, expected):
    assert translate("markdown", source) == expected


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("Hola", "# 1 is *it*", "\\# 1 is \\*it\\*"),
        ("Hola", "1. Hello", "1\\. Hello"),
        ("# Hola", "C #", "# C \\#"),
        ("| Hola |\n|--|", "a|b", "| a\\|b |\n|--|"),
        ("Hola | 1\n--|--", "- a", "\\- a | 1\n--|--"),
        ("Un *coche* rojo", 'A<x1>"car"</x1>s', 'A<em>"car"</em>s'),
        ("Un [coche](x)", "Look!<x1>car</x1>", "Look\\![car](x)"),
        ("Hola\nTom", "a" * 39 + " - b", "a" * 39 + " -\nb"),
    ],
)
def test_a_translation_never_becomes_markdown(rewrite, source, translation, expected):
    assert rewrite("markdown", source, lambda _: translation).result == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "<p title=Hola>Vio el <A href='el'>coche</A>\n  rojo.<p>Hola",
            "<p title=\"Hello\">Saw the red <A href='el'>car</A>.<p>Hello",
        ),
        (
            "<!DOCTYPE html><title>Hola</title><script>Hola<b></script><pre>Hola</pre>",
            "<!DOCTYPE html><title>Hello</title><script>Hola<b></script><pre>Hola</pre>",
        ),
        (
            "Abre <code>el <b>x</b></code> y <i translate=no>el</i>.",
            "Open <code>el <b>x</b></code> and <i translate=no>el</i>.",
        ),
        (
            "<ul><li class='a notranslate'>Hola<li>Hola</ul>",
            "<ul><li class='a notranslate'>Hola<li>Hello</ul>",
        ),
        (
            "<nav>\n <a>Hola</a>\n <a>Adi&oacute;s</a>\n</nav>",
            "<nav>\n <a>Hello</a>\n <a>Goodbye</a>\n</nav>",
        ),
        ("Tom &amp; Ana vio &lt;script&gt;<br>Hola", "Tom &amp; Ana saw &lt;script&gt;<br>Hello"),
        ("Vio &lt;x1&gt; el <b>coche</b> rojo", "Saw &lt;x1&gt; the red <b>car</b>"),
        ("<p>Vio <?= $el->y ?> y {{ a && b }}.", "<p>Saw <?= $el->y ?> and {{ a && b }}."),
        ("{% if a <b %}Hola{% else %}Adiós{% endif %}", "{% if a <b %}Hello{% else %}Goodbye{% endif %}"),
        ("<html>Hola &ntilde;", "<html>Hello &#241;"),
        ("<p>Tom &#38;\n Ana</p>", "<p>Tom &#38;\n Ana</p>"),
    ],
)
def test_html(translate, source, expected):
    assert translate("html", source) == expected


def cues(*texts, comma=","):
    return "".join(
        f"{n}\n00:00:0{n}{comma}000 --> 00:00:0{n}{comma}900\n{text}\n\n" for n, text in enumerate(texts, 1)
    )


def test_subtitles(translate):
    source = cues(
        "Ana vio el coche", "rojo en Roma.", "{\\an8}<i>Vio el coche\nrojo y Tom.</i>", "- Hola.\n- Adiós."
    )
    expected = cues(
        "Ana saw the red", "car in Rome.", "{\\an8}<i>Saw the red\ncar and Tom.</i>", "- Hello.\n- Goodbye."
    )
    assert translate("subtitles", source) == expected
    head = "WEBVTT Hola\n\nNOTE Hola\n\nHola\n00:00.000 --> 00:00.500 line:0\n \n"
    source, expected = (f"{head}<v Hola>{text}\n" for text in ("Tom &amp; Ana vio.", "Tom &amp; Ana saw."))
    assert translate("subtitles", source) == expected


def test_a_sentence_runs_on_through_lines_that_are_each_in_italics(translate):
    source = cues("<i>Ana vio</i>\n<i>el coche</i>", "<i>rojo en Roma</i>", "y Tom.")
    assert translate("subtitles", source) == cues(
        "<i>Ana saw</i>\n<i>the red</i>", "<i>car in Rome</i>", "and Tom."
    )


def test_no_cue_is_left_empty(rewrite):
    assert rewrite("subtitles", cues("Muchas\nmuchas", "gracias."), lambda _: "Thanks.").result == cues(
        "Thanks.", "Thanks."
    )
    assert split_like("你好，世界。", [1, 1], re.compile("<b>")) == ["你好，", "世界。"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_marks_and_line_ends_stay(translate, encoding, end):
    source, expected = (cues(text).replace("\n", end).encode(encoding) for text in ("Adiós.", "Goodbye."))
    assert translate("subtitles", source) == expected


def test_an_old_encoding_becomes_utf8_and_says_so(translate):
    page = '<?xml version="1.0" encoding="{0}"?><meta\ncharset="{0}"><p title="ñ">{1}'
    assert (
        translate("html", page.format("latin1", "Adiós").encode("latin1"))
        == page.format("UTF-8", "Goodbye").encode()
    )


def test_a_repeated_segment_is_listed_with_each_place_and_requested_once():
    page = b"<p>Un <b>coche</b></p>\n<td><i> Un <a href=x>coche</a></i></td><p>Un<wbr>o</p><p>12</p>"
    document = Document(page, "file", "html")
    assert [(segment.place, segment.plain) for segment in document.segments] == [
        ("line 1", "Un coche"),
        ("line 2", "Un coche"),
        ("line 2", "Uno"),
    ]
    assert [request.text for request in Job(document, ES_EN).requests()] == ["Un <x1>coche</x1>", "Uno<x1/>"]


@pytest.mark.parametrize(
    ("format", "content", "message"),
    [
        ("subtitles", b"1\n00:00:01,000 -> 00:00:02,000\nHola\n", "file, line 2: a cue's times"),
        ("json", b'{\n"a": "Hola",\n}', "file, line [23]: not valid JSON"),
        ("json", b"[" * 100_000, "nested too deeply"),
        ("po", b'msgid "Hola"\nmsgstr "\n', "file, line 2: not valid gettext PO"),
        ("xliff", b"<xliff>\n<file>\n</xliff>", "file, line 3: not well-formed"),
        ("xliff", b'<!DOCTYPE x [<!ENTITY a "b">]><xliff/>', "entities are not expanded"),
        (
            "xliff",
            b"<xliff><un\x01it><segment/></unit></xliff>",
            "line 1: a tag here has a control character",
        ),
        ("xliff", b"<tmx/>", "not XLIFF"),
        ("docx", b"Hola", "no DOCX file"),
        ("docx", b"PK\x03\x04Hola", "damaged"),
        ("text", b"%PDF-1.7 Hola", "is a PDF document"),
        ("markdown", b"\xef\xbb\xbfHola\n\xff", "file, line 2: byte 0xFF"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_refused_by_name_and_line(format, content, message):
    with pytest.raises(InputError, match=message):
        Document(content, "file", format)


def test_names():
    names = {
        "a.md": "a.en.md",
        "a.ES.srt": "a.en.srt",
        "es.json": "en.json",
        "a.pot": "a.en.po",
        "a.es": "a.en",
        "A": "A.en",
        "a.es-MX.md": "a.en.md",
        "a.spa.md": "a.en.md",
        "app_es.arb": "app_en.arb",
        "app_es_MX.arb": "app_en.arb",
        "que_es.md": "que_es.en.md",
    }
    assert {name: translated_name(name, ES_EN) for name in names} == names
    assert translated_name("a.md", Direction("spa", "deu_Latn")) == "a.de.md"
    assert translated_name("app_es.arb", Direction("es", "zho_Hant")) == "app_zh_Hant.arb"
