"""A parsed document, and what its formats share: file names, encodings and line ends."""

import gc
import re
import zipfile
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import docx, html, json_messages, markdown, plain, po, subtitles, xliff
from nodemt_cli.documents.segments import Edit, Output, Reader
from nodemt_cli.formats.files.archives import explain_errors, is_zip
from nodemt_cli.formats.files.encodings import IN_HTML, IN_PO, IN_XML, decode_bytes, marked_encoding
from nodemt_cli.formats.files.kinds import WrongKindError, refuse_binary, zip_kind
from nodemt_cli.formats.files.lines import refuse_zeros
from nodemt_cli.text.languages import Direction, bcp47, same_language
from nodemt_cli.text.spans import replace_ranges

MAX_BYTES = 100_000_000
SUFFIXES = {
    **dict.fromkeys([".txt", ".text"], "text"),
    **dict.fromkeys([".md", ".markdown", ".mdx"], "markdown"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html"),
    **dict.fromkeys([".srt", ".vtt"], "subtitles"),
    **dict.fromkeys([".po", ".pot"], "po"),
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff"], "xliff"),
    **dict.fromkeys([".json", ".arb"], "json"),
    ".docx": "docx",
}
_TEXT_PARSERS: dict[str, Callable[[str, Reader], list[Edit]]] = {
    "text": plain.parse,
    "markdown": markdown.parse,
    "html": html.parse,
    "subtitles": subtitles.parse,
    "po": po.parse,
    "xliff": xliff.parse,
    "json": json_messages.parse,
}
_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2,3}([-_][A-Z][a-z]{3})?([-_]([A-Z]{2}|\d{3}))?")
_ENCODING_DECLARATIONS = {"html": [IN_XML, IN_HTML], "po": [IN_PO], "xliff": [IN_XML]}


@contextmanager
def collector_paused() -> Iterator[None]:
    """Keep the cycle collector from scanning a large document again and again while its objects are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Document:
    """A file, parsed once. A broken one is refused with an `InputError`.

    `segments` has the text to translate in the document's order, with repeats. `languages` has the source and
    target languages that a bilingual file states, and `problems` the text that cannot be translated.
    With `targets`, the segments of a bilingual file are its translations, and it cannot be rendered.
    """

    @collector_paused()
    def __init__(
        self, content: bytes, name: str, format: str, encoding: str | None = None, targets: bool = False
    ) -> None:
        reader = Reader(name, targets)
        self.content, self.format, self.encoding = content, format, encoding
        self.render = (
            docx.parse(content, reader)
            if format == "docx"
            else _parse_text(content, reader, format, encoding)
        )
        self.name, self.segments, self.languages = name, reader.segments, reader.languages
        self.problems, self.text, self.ranges = reader.problems, reader.text, reader.ranges
        self.anchors = reader.anchors


def read_document(
    path: Path, source_language: str, format: str | None = None, encoding: str | None = None, remedy: str = ""
) -> Document:
    """Read a file in the format that its name shows. `remedy` ends the error for a name that shows none."""
    with explain_errors(str(path)), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    if not format and path.suffix.lower() not in SUFFIXES:
        if not is_zip(path):
            refuse_binary(content, str(path))
        else:
            with explain_errors(str(path)), zipfile.ZipFile(path) as archive:
                kind = zip_kind(archive.namelist())
            if kind:
                raise WrongKindError(str(path), kind, "Save its text as .docx, .html or .txt.")
    return Document(content, str(path), format or format_of(path, source_language, remedy), encoding)


def _parse_text(
    content: bytes, reader: Reader, format: str, encoding: str | None
) -> Callable[[Output], bytes]:
    """Parse a text format, whose parser sees only LF line ends. Return the function that writes it again.

    A file with a byte-order mark keeps its encoding. Any other becomes UTF-8, which can spell any language.
    """

    def report_guess(guess: str) -> None:
        reader.report("encoding", f"not UTF-8, so read as {guess}. If letters look wrong, save it as UTF-8")

    refuse_binary(content, reader.name)
    original = decode_bytes(content, reader.name, encoding, report_guess)
    refuse_zeros(original, reader.name, 1, "\0")
    text = re.sub("\r\n?", "\n", original)
    crlfs = [match.start() - number for number, match in enumerate(re.finditer("\r\n", original))]
    counts = {end: original.count(end) - len(crlfs) for end in "\n\r"} | {"\r\n": len(crlfs)}
    line_end = max(counts, key=counts.__getitem__)
    reader.text = text
    edits = _TEXT_PARSERS[format](text, reader)
    reader.ranges = [edit[:2] for edit in edits]

    def render(output: Output) -> bytes:
        changes = [
            (start + bisect_left(crlfs, start), end + bisect_left(crlfs, end), new.replace("\n", line_end))
            for start, end, part in edits
            if (new := output.write(part)) != text[start:end]
        ]
        # Whoever reads the result does not know of an encoding that was given for the source.
        if not changes and (not encoding or original.encode() == content):
            return content
        result = replace_ranges(original, changes)
        if marked := marked_encoding(content):
            return f"\ufeff{result}".encode(marked)
        for start in _ENCODING_DECLARATIONS.get(format, []):
            result = re.sub(rf"({start})(?!utf-?8)[\w.-]+", r"\1UTF-8", result, count=1, flags=re.M | re.I)
        return result.encode()

    return render


def format_of(path: PurePath, source_language: str, remedy: str = "") -> str:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    if not suffix or same_language(source_language, suffix[1:]):
        return "text"
    raise InputError(f"{path} is not of a known format. Its name must end in {', '.join(SUFFIXES)}{remedy}.")


def translated_name(name: str, direction: Direction) -> str:
    """Name a file's translation: `guide.md` and `guide.es.md` both give `guide.en.md`, and .pot gives .po."""
    stem, separator, suffix = _split_name(name)
    target = re.sub(r"[^\w-]", "_", bcp47(direction.target))
    parts = [
        _without_language(stem, separator, direction.source),
        target.replace("-", "_") if separator == "_" else target,
    ]
    return separator.join(filter(None, parts)) + (".po" if suffix.lower() == ".pot" else suffix)


def names_language(name: str, language: str) -> bool:
    """Whether a file's name ends in a code of this language, as `guide.en-GB.md` does."""
    stem, separator, _ = _split_name(name)
    return _without_language(stem, separator, language) != stem


def _split_name(name: str) -> tuple[str, str, str]:
    """Return a name's stem, the sign that precedes a language code in it, and its suffix."""
    suffix = PurePath(name).suffix if PurePath(name).suffix.lower() in SUFFIXES else ""
    return name.removesuffix(suffix), "_" if suffix.lower() == ".arb" else ".", suffix  # Flutter: app_es.arb


def _without_language(stem: str, separator: str, language: str) -> str:
    for start in [0, *(match.end() for match in re.finditer(f"[.{separator}]", stem))]:
        if stem[start:].lower() == language.lower() or (
            _LANGUAGE_CODE.fullmatch(stem, start) and same_language(language, stem[start:])
        ):
            return stem[: max(0, start - 1)]
    return stem
