"""Small documents in every format, and the ways in which people edit them."""

import csv
import io
import json
import zlib
from pathlib import Path

import docx

from nodemt_cli.documents import SUFFIXES, Document

CAR, FILE, ROME, HELLO, BYE = (
    "Ana vio el coche.",
    "Abre el archivo.",
    "Tom vio Roma.",
    "Hola Tom.",
    "Adiós Ana.",
)
XLIFF_1 = (
    '<xliff version="1.2"><file source-language="es" target-language="en"><body>\n{}</body></file></xliff>\n'
)
XLIFF_2 = '<xliff version="2.0" srcLang="es" trgLang="en"><file id="f">\n{}</file></xliff>\n'
PO_HEADER = 'msgid ""\nmsgstr "Language: en\\nContent-Type: text/plain; charset=UTF-8\\n"\n'
TRADOS_UNIT = (
    '<trans-unit id="{0}"><source>{1}</source><seg-source><mrk mtype="seg" mid="1">{1}</mrk></seg-source>'
    '<target><mrk mtype="seg" mid="1"/></target>'
    '<sdl:seg-defs xmlns:sdl="urn:sdl"><sdl:seg id="1"/></sdl:seg-defs></trans-unit>\n'
)


def keyed(texts):
    """A text keeps its key wherever it moves. Its repeats are numbered from the last."""
    return [(f"k{zlib.crc32(text.encode())}-{texts[n:].count(text)}", text) for n, text in enumerate(texts)]


def entries(template, texts):
    return "".join(template.format(key, text) for key, text in keyed(texts))


def word_file(texts):
    document = docx.Document()
    for text in texts:
        document.add_paragraph(text)
    document.save(file := io.BytesIO())
    return file.getvalue()


def cues(texts):
    times = [f"00:{zlib.crc32(text.encode()) % 60:02}:0" for text in texts]
    return "\n".join(
        f"{n + 1}\n{times[n]}0,000 --> {times[n]}1,000\n{text}\n" for n, text in enumerate(texts)
    )


WRITERS = {
    "txt": lambda texts: "\n\n".join(texts) + "\n",
    "md": lambda texts: "\n\n".join(texts) + "\n",
    "html": lambda texts: entries("<p>{1}</p>\n", texts),
    "srt": cues,
    "json": lambda texts: json.dumps(dict(keyed(texts)), indent=2, ensure_ascii=False),
    "po": lambda texts: PO_HEADER + entries('\nmsgctxt "{}"\nmsgid "{}"\nmsgstr ""\n', texts),
    "xlf": lambda texts: XLIFF_1.format(
        entries('<trans-unit id="{}"><source>{}</source></trans-unit>\n', texts)
    ),
    "xliff": lambda texts: XLIFF_2.format(
        entries('<unit id="{}"><segment><source>{}</source></segment></unit>\n', texts)
    ),
    "sdlxliff": lambda texts: XLIFF_1.format(entries(TRADOS_UNIT, texts)),
    "docx": word_file,
}


def write(name, *texts):
    content = WRITERS[name.rpartition(".")[2]](list(texts))
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def segments(name):
    return Document(Path(name).read_bytes(), name, SUFFIXES[Path(name).suffix], targets=True).segments


def read(name):
    return [segment.plain for segment in segments(name)]


def edit(name, old, new):
    """Replace the last occurrence."""
    if name.endswith(".docx"):
        document = docx.Document(name)
        [paragraph for paragraph in document.paragraphs if old in paragraph.text][-1].text = new
        document.save(name)
    else:
        before, found, after = Path(name).read_bytes().rpartition(old.encode())
        assert found, before + after
        Path(name).write_bytes(before + new.encode() + after)


def review(name="review.csv"):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def kept_copies():
    return sorted(Path().glob("**/.nodemt-drafts/edited/*"))
