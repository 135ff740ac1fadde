"""Generated documents, through a model that drops, repeats, reorders and invents tokens.

Whatever it does, another parser must find the source's structure in the output, and each protected span once.
"""

import io
import json
import re
import shutil
import subprocess
import zipfile
from collections import Counter
from random import Random
from xml.etree import ElementTree

import html5lib
import polib
import pytest
from markdown_it import MarkdownIt
from scripted import copying, unruly

from nodemt_cli.documents.segments import TOKEN

WORDS = ["el", "coche", "rojo", "vio", "y", "archivo", "Ana", "Roma", "20"]
INVENTED = [*"*_[]<>&#|`\\!-%{}'\":$", "1.", "%d", "{n}", "<b>", "</i>", "{{", "-->", "&amp;", "```", "{x1}"]
PROTECTED = re.compile(r"k\d+z")  # a name inside each protected span, which no other text has
SEEDS = range(12)


class Writer:
    """Makes random sentences from a format's own wrappers and protected spans."""

    def __init__(self, seed):
        self.random, self.count = Random(seed), 0

    def sentence(self, wrappers=(), spans=()):
        return f"Abre {self.phrase(wrappers, spans)} coche."

    def phrase(self, wrappers, spans):
        parts = [self.random.choice(WORDS[:6])]
        for _ in range(self.random.randint(0, 4)):
            kind = self.random.choice(["word", *["wrapper"] * bool(wrappers), *["span"] * bool(spans)])
            self.count += 1
            if kind == "span":
                parts.append(self.random.choice(spans).replace("@", f"k{self.count}z"))
            elif kind == "wrapper":
                wrapper = self.random.choice(wrappers)
                before, after = wrapper.replace("@", f"k{self.count}z").split("…")
                parts.append(
                    before + self.phrase([other for other in wrappers if other != wrapper], spans) + after
                )
            parts.append(self.random.choice(WORDS))
        return " ".join(parts)

    def blocks(self, frames, wrappers=(), spans=()):
        chosen = self.random.choices(frames, k=4)
        return [re.sub("…", lambda _: self.sentence(wrappers, spans), frame) for frame in chosen]


def tree(element, skipped=()):
    """Siblings may change places with their words, so they are sorted."""
    attributes = sorted(item for item in element.attrib.items() if item[0] not in skipped)
    return str(element.tag), attributes, sorted(tree(child, skipped) for child in element)


def text_file(writer):
    return "\n\n".join(writer.blocks(["  …", "- …", "> …"], spans=["https://a.org/@", "{@}"]))


def text_structure(text):
    return [line[:2] for line in text.split("\n")]


def markdown(writer):
    frames = ["## …", "…\n…", "…\n===", "- …\n  - …", "> 1. …\n>    …", "| … | … |\n|-|-|", "…  \n…"]
    spans = ["`@`", "<https://a.org/@>", "![el](@)", "<kbd>@</kbd>"]
    blocks = writer.blocks(frames, ["**…**", "[…](@)", "_…_"], spans)
    return "\n\n".join([*blocks, f"<div>{writer.sentence()}</div>"]) + "\n"


def markdown_structure(text):
    return tree(ElementTree.fromstring(f"<x>{MarkdownIt().enable('table').render(text)}</x>"), ("alt",))


def html(writer):
    frames = ["<p>…", "<ul><li>…<li>…</ul>", "<table><tr><td>…<td>…</table>", "<h1>…</h1>", "<p>…<br>…</p>"]
    spans = ["<code>@</code>", "{{ @ }}", '<img src="@" alt="el coche">', "<span translate=no>@</span>"]
    return "\n".join(
        writer.blocks(frames, ["<b>…</b>", '<a href="@" title=rojo>…</a>', "<label>…</label>"], spans)
    )


def html_structure(text):
    return tree(html5lib.parse(text, namespaceHTMLElements=False), ("alt", "title"))


def subtitles(writer):
    cues = writer.blocks(
        ["…", "- …\n- …", "{\\an8}…\n…", "[el coche]\nANA: …"], ["<i>…</i>", '<font face="@">…</font>']
    )
    return "\n".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{cue}\n" for n, cue in enumerate(cues, 1))


def subtitles_structure(text):
    cues = [cue.split("\n") for cue in text.strip().split("\n\n")]
    return [
        (cue[:2], sorted(re.findall(r"</?(?:i|font)\b|\{\\an8\}|^ANA:", "\n".join(cue[2:]), re.M)))
        for cue in cues
    ]


def messages(writer):
    frames = ["…", "… | …", "{n, plural, one {…} other {# …}}", "… {g, select, a {…} other {…}}"]
    return json.dumps(dict(enumerate(writer.blocks(frames, ["<b>…</b>"], ["{@}", "%s", "%d", "$@$"]))))


def messages_structure(text):
    return {
        key: (
            Counter(re.findall(r"\{\w+, \w+,|[{}|]|</?b>|'[{}]", message)),
            Counter(re.findall("%.?", message)) if re.search("%[sd]", message) else None,
            re.findall("%[sd]", message) if "," not in message else None,
        )
        for key, message in json.loads(text).items()
    }


def catalogue(writer):
    texts = writer.blocks(
        ["…", "…\\n", "\\n…\\n…", "&…"], spans=["%s", "%5d", "%'d", "%%", "https://a.org/@"]
    )
    return "".join(
        f'#, c-format\nmsgctxt "{n}"\nmsgid "{text}"\nmsgstr ""\n\n' for n, text in enumerate(texts)
    )


def xliff(writer):
    sources = writer.blocks(
        ["…"], ['<g id="@">…</g>', '<bx id="@" rid="1"/>…<ex rid="1"/>'], ['<x id="@"/>', "{@}"]
    )
    units = "".join(f"<trans-unit><source>{source}</source></trans-unit>" for source in sources)
    return f'<xliff><file target-language="en">{units}</file></xliff>'


def word_document(writer):
    start, end = '<w:r><w:t xml:space="preserve">', "</w:t></w:r>"
    bold = f'{end}<w:r><w:rPr><w:b/></w:rPr><w:t xml:space="preserve">el coche{end}{start}'
    spans = [bold, f'{end}<w:fldSimple w:instr="@"/>{start}', f'{end}<w:bookmarkStart w:name="@"/>{start}']
    link = f'{end}<w:hyperlink w:anchor="@">{start}…{end}</w:hyperlink>{start}'
    body = "".join(writer.blocks([f"<w:p>{start}…{end}</w:p>"], [link], spans))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>')
    return file.getvalue()


def word_text(content):
    return zipfile.ZipFile(io.BytesIO(content)).read("word/document.xml").decode()


def word_structure(content):
    paragraphs = ElementTree.fromstring(word_text(content)).iter("{w}p")
    return [
        Counter(node.tag for node in paragraph.iter() if node.tag[3:] not in ("r", "t", "rPr", "b"))
        for paragraph in paragraphs
    ]


MONOLINGUAL = {
    "text": (text_file, text_structure),
    "markdown": (markdown, markdown_structure),
    "html": (html, html_structure),
    "subtitles": (subtitles, subtitles_structure),
    "json": (messages, messages_structure),
    "docx": (word_document, word_structure),
}


@pytest.fixture(params=["model", "translator"])
def hostile(request, translate, rewrite):
    """A hostile model behind the real translator, or a hostile translator, as under --as-is."""

    def model(tokens):
        random, written = Random(str(tokens)), unruly(tokens)
        for token in random.choices(INVENTED, k=random.randint(0, 2)):
            written.insert(random.randint(0, len(written)), (token, 0))
        return written

    def translator(asked):
        random = Random(f"{asked.text}{asked.keep_order}{asked.strict}")
        words = [
            word
            for part in TOKEN.split(asked.text)
            for word in ([part] if TOKEN.match(part) else part.split())
        ]
        for _ in range(random.randint(1, 3)):
            if not words[1:] or PROTECTED.search(words[index := random.randrange(len(words))]):
                continue  # addresses in the text are the real translator's to keep
            word = words.pop(index)
            for added in random.choice([[], [word], [word, word], [word, random.choice(INVENTED)]]):
                words.insert(random.randint(0, len(words)), added)
        return " ".join(words)

    if request.param == "model":
        return lambda format, content: translate(format, content, model)
    return lambda format, content: rewrite(format, content, translator).result


def protected(content):
    return sorted(PROTECTED.findall(content if isinstance(content, str) else word_text(content)))


@pytest.mark.parametrize("format", MONOLINGUAL)
def test_the_output_has_the_sources_structure_and_spans(hostile, format):
    generate, structure = MONOLINGUAL[format]
    changed = 0
    for seed in SEEDS:
        result = hostile(format, source := generate(Writer(seed)))
        assert structure(result) == structure(source), (source, result)
        assert protected(result) == protected(source), (source, result)
        changed += result != source
    assert changed > len(SEEDS) / 2


def test_each_xliff_target_has_its_sources_codes(hostile):
    for seed in SEEDS:
        for source, target in ElementTree.fromstring(hostile("xliff", xliff(Writer(seed)))).iter(
            "trans-unit"
        ):
            assert tree(target)[2] == tree(source)[2]
            assert protected("".join(target.itertext())) == protected("".join(source.itertext()))


def test_msgfmt_accepts_the_catalogue(hostile):
    result = hostile(
        "po", "".join(catalogue(Writer(seed)).replace('ctxt "', f'ctxt "{seed} ') for seed in SEEDS)
    )
    for entry in polib.pofile(result):
        assert protected(entry.msgstr) == protected(entry.msgid)
        assert entry.msgstr.count("&") == 1 or "&" not in entry.msgid
    if not shutil.which("msgfmt"):
        pytest.skip("msgfmt is not on PATH")
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"]
    checked = subprocess.run(command, input=result.encode(), capture_output=True)
    assert checked.returncode == 0, checked.stderr.decode()


@pytest.mark.parametrize("format", MONOLINGUAL)
def test_a_model_that_copies_changes_nothing(translate, format):
    for seed in SEEDS:
        source = MONOLINGUAL[format][0](Writer(seed))
        assert translate(format, source, copying) == source
