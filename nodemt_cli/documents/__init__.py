"""Documents, written back in their own format with only their text changed.

A format is one function, `rewrite(content, job)`, which asks the job for each segment's translation. It runs
twice: first to list the segments, and again when their translations are known.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePath

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import docx, html, json_messages, markdown, plain, po, subtitles, xliff
from nodemt_cli.documents.segments import Job
from nodemt_cli.documents.text_files import rewrite_text
from nodemt_cli.formats.files.encodings import IN_HTML, IN_PO, IN_XML
from nodemt_cli.text.languages import Direction, same_language

_TEXT_FORMATS: dict[str, Callable[[str, Job], str]] = {
    "text": plain.rewrite,
    "markdown": markdown.rewrite,
    "html": html.rewrite,
    "subtitles": subtitles.rewrite,
    "po": po.rewrite,
    "xliff": xliff.rewrite,
    "json": json_messages.rewrite,
}
_DECLARATIONS = {"html": [IN_XML, IN_HTML], "po": [IN_PO], "xliff": [IN_XML]}
SUFFIXES = {
    **dict.fromkeys([".txt", ".text"], "text"),
    **dict.fromkeys([".md", ".markdown"], "markdown"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html"),
    **dict.fromkeys([".srt", ".vtt"], "subtitles"),
    **dict.fromkeys([".po", ".pot"], "po"),
    **dict.fromkeys([".xlf", ".xliff"], "xliff"),
    **dict.fromkeys([".json", ".arb"], "json"),
    ".docx": "docx",
}


class Document:
    """`segments` are the distinct lines to translate. A broken document is refused on construction."""

    def __init__(
        self, content: bytes, name: str, direction: Direction, format: str, encoding: str | None = None
    ) -> None:
        self._rewrite: Callable[[Job], bytes] = (
            partial(docx.rewrite, content)
            if format == "docx"
            else partial(
                rewrite_text, _TEXT_FORMATS[format], _DECLARATIONS.get(format, []), content, encoding
            )
        )
        self._job = partial(Job, name, direction)
        asked: dict[str, str] = {}
        self._rewrite(self._job(lambda line: asked.setdefault(line, line)))
        self.segments = list(asked)

    def translated(self, translations: Mapping[str, str]) -> bytes:
        return self._rewrite(self._job(translations.__getitem__))


def format_of(path: PurePath, direction: Direction, remedy: str = "") -> str:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    if not suffix or same_language(direction.source, suffix[1:]):
        return "text"
    raise InputError(f"{path} is not of a known format. Its name must end in {', '.join(SUFFIXES)}{remedy}.")


def translated_name(name: str, direction: Direction) -> str:
    """`guide.md` and `guide.es.md` both give `guide.en.md`. A template's translation is a catalogue."""
    path, target = PurePath(name), re.sub(r"[^\w-]", "_", direction.target)
    suffix = path.suffix if path.suffix.lower() in SUFFIXES else ""
    parts = name.removesuffix(suffix).split(".")
    if parts[-1].lower() == direction.source.lower():
        parts.pop()
    return ".".join([*parts, target]) + (".po" if suffix.lower() == ".pot" else suffix)
