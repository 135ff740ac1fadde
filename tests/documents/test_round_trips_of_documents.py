"""Random documents of each format, through models that copy, that swap words, and that scramble them."""

import io
import json
import re
import textwrap
from collections import Counter
from random import Random
from xml.etree import ElementTree

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scripted import copying, unruly

# Of equal lengths, so that lines end at the same words.
SWAPS = {"sol": "sun", "luna": "moon", "río": "sea", "libro": "books", "Ella": "They", "Hoy": "Now"}
OTHERS = ["12", "%s", "{n}", "&", "https://a.org/sol_x", "ñandú,"]

words = st.sampled_from([word for word in SWAPS if word.islower()])
runs = st.tuples(st.sampled_from(["", "", "b", "i", "a"]), st.lists(words, min_size=1, max_size=3))
runs |= st.tuples(st.just(""), st.lists(st.sampled_from(OTHERS), min_size=1, max_size=1))
sentences = st.builds(
    lambda first, middle, last: [("", [first]), *middle, ("", [last])],
    st.sampled_from(["Ella", "Hoy"]),
    st.lists(runs, max_size=6),
    words,
)
documents = st.lists(sentences, min_size=1, max_size=4)
quickly = settings(max_examples=25, derandomize=True, deadline=None, database=None)

TAGS = {"": "{}", "b": "<b>{}</b>", "i": "<i>{}</i>", "a": '<a href="sol">{}</a>'}
PLAIN = dict.fromkeys(TAGS, "{}")


def written(sentence, styles, ampersand="&"):
    return (
        " ".join(styles[style].format(" ".join(run).replace("&", ampersand)) for style, run in sentence) + "."
    )


def as_text(document):
    return "\n\n".join(textwrap.fill(written(each, PLAIN), 60) for each in document) + "\n"


def as_markdown(document):
    styles = {"": "{}", "b": "**{}**", "i": "_{}_", "a": "[{}](sol)"}
    blocks = zip(["## {}", "{}", "> - {}", "| {} |\n|---|"], document, strict=False)
    return "\n\n".join(block.format(written(each, styles)) for block, each in blocks) + "\n\n    sol\n"


def as_html(document):
    return (
        "<div>"
        + "".join(f'\n <p class="sol"> {written(each, TAGS, "&amp;")}</p><!-- sol -->' for each in document)
        + "</div>"
    )


def as_srt(document):
    cues = (
        f"{n}\r\n00:00:0{n},000 --> 00:00:0{n},900\r\n{written(each, TAGS)}\r\n"
        for n, each in enumerate(document)
    )
    return "\r\n".join(cues)


def as_vtt(document):
    cues = (
        f"sol{n}\n00:0{n}.000 --> 00:0{n}.900\n{written(each, TAGS, '&amp;')}\n"
        for n, each in enumerate(document)
    )
    return "\n".join(["WEBVTT\n\nNOTE sol\n", *cues])


def as_json(document):
    return json.dumps(
        {"sol": {"luna": [written(each, TAGS) for each in document]}}, indent=3, ensure_ascii=False
    )


def as_docx(document):
    file = docx.Document()
    for sentence in document:
        paragraph = file.add_paragraph()
        for style, run in sentence:
            added = paragraph.add_run(" ".join(run))
            added.bold, added.italic = style == "b" or None, style == "i" or None
            paragraph.add_run(" " if run is not sentence[-1][1] else ".")
    file.save(content := io.BytesIO())
    return content.getvalue()


def as_po(document, translations):
    """Without translations, the file that is to be filled."""
    texts = [written(each, PLAIN) for each in document], [written(each, PLAIN) for each in translations]
    flag = "#, fuzzy\n" * bool(translations)
    header = 'msgid ""\nmsgstr "Language: en\\nContent-Type: text/plain; charset=UTF-8\\n"\n'
    return header + "".join(
        f'\n# sol\n{flag}msgid "{text}"\nmsgstr "{"".join(texts[1][n : n + 1])}"\n'
        for n, text in enumerate(texts[0])
    )


def as_xliff(document, translations):
    styles = {style: f'<g id="{style}">{{}}</g>' if style else "{}" for style in TAGS}
    start = '<target state="needs-review-translation" state-qualifier="mt-suggestion">'
    targets = [f"{start}{written(each, styles, '&amp;')}</target>" for each in translations]
    units = (
        f"<trans-unit id='sol{n}'><source>{written(each, styles, '&#38;')}</source>"
        f"{''.join(targets[n : n + 1])}</trans-unit>"
        for n, each in enumerate(document)
    )
    return f'<xliff version="1.2"><file target-language="en">{"".join(units)}</file></xliff>'


WRITERS = [
    ("text", as_text),
    ("markdown", as_markdown),
    ("html", as_html),
    ("subtitles", as_srt),
    ("subtitles", as_vtt),
    ("json", as_json),
]


def swapping(tokens):
    return [
        (re.sub(r"\w+", lambda word: SWAPS.get(word[0], word[0]), token), n) for n, token in enumerate(tokens)
    ]


def swapped(document):
    return [[(style, [SWAPS.get(word, word) for word in run]) for style, run in each] for each in document]


@pytest.mark.parametrize(("format", "write"), [*WRITERS, ("docx", as_docx)])
@quickly
@given(documents)
def test_a_model_that_copies_gives_back_the_same_document(translate, format, write, document):
    content = write(document)
    assert translate(format, content, copying) == content


@pytest.mark.parametrize(("format", "write"), WRITERS)
@quickly
@given(documents)
def test_only_the_words_change(translate, format, write, document):
    assert translate(format, write(document), swapping) == write(swapped(document))


@pytest.mark.parametrize(("format", "write"), [("po", as_po), ("xliff", as_xliff)])
@quickly
@given(documents)
def test_a_bilingual_file_is_filled_once(translate, format, write, document):
    assert translate(format, write(document, []), swapping) == write(document, swapped(document))
    copied = translate(format, write(document, []), copying)
    assert copied.replace("&#38;", "&amp;") == write(document, document).replace("&#38;", "&amp;")
    assert translate(format, copied, swapping) == copied


@quickly
@given(documents)
def test_in_docx_each_word_keeps_its_style(translate, document):
    def styled(content):
        runs = (run for paragraph in docx.Document(io.BytesIO(content)).paragraphs for run in paragraph.runs)
        return [each if each == " " else (each, run.bold, run.italic) for run in runs for each in run.text]

    assert styled(translate("docx", as_docx(document), swapping)) == styled(as_docx(swapped(document)))


@quickly
@given(documents, st.integers(0, 99))
def test_no_model_can_break_the_markup(translate, document, seed):
    def wild(tokens):
        signs = Random(seed).choices([*"*_[]<>&#|`\\!-", "1.", "sol"], k=4)
        return (
            unruly(tokens) + [(sign, 0) for sign in signs[:2]]
            if seed % 2
            else [(sign, 0) for sign in signs] + unruly(tokens)
        )

    def elements(html):
        return Counter(element.tag for element in ElementTree.fromstring(f"<x>{html}</x>").iter())

    assert elements(translate("html", as_html(document), wild)) == elements(as_html(document))
    render = MarkdownIt("commonmark").enable("table").render
    assert elements(render(translate("markdown", as_markdown(document), wild))) == elements(
        render(as_markdown(document))
    )
