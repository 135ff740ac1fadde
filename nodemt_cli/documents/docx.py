"""Word documents. Each paragraph is one segment, in which other styles, links and fields are tags."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import groupby

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.segments import (
    Kind,
    Output,
    Part,
    Piece,
    Reader,
    Segment,
    edited,
    joined,
    raw_of,
    text_of,
)
from nodemt_cli.formats.files.archives import bomb_error, explain_errors
from nodemt_cli.formats.files.encodings import decode_bytes, marked_encoding
from nodemt_cli.formats.files.limits import max_expanded
from nodemt_cli.formats.xml_stream import Element, Spans, escape, is_well_formed, located_units, stream_units
from nodemt_cli.text.languages import bcp47, same_language

_PART = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_STATES_LANGUAGE = {"word/styles.xml", "word/settings.xml", "docProps/core.xml"}
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "sdt", "sdtContent", "customXml", "dir", "bdo"}
_RUN_KINDS: dict[str, Kind] = {"br": "newline", "cr": "newline", "tab": "break", "ptab": "break"}
_NOISE = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # Word creates these again
_INVISIBLE_STYLE = re.compile(r'<\w+:(?:lang|noProof|spacing|kern|w)\b[^<>]*>|<\w+:rFonts \w+:hint="\w+"/>')
_SHOWS_ON_SPACES = re.compile(r"<\w+:(?:u|highlight|shd)\b")
_UNTRANSLATED_PARTS = {
    r"word/diagrams/data\d*\.xml": "SmartArt",
    r"word/charts/chart\w*\.xml": "a chart",
    r"word/comments\.xml": "comments",
}
_HAS_WORDS = re.compile(rb"<\w+:[tv](?: [^<>]*)?>[^<A-Za-z\x80-\xff]*+[^<]")
_CODE_STYLE = re.compile(
    r"verbatim|source ?code|^(inline ?)?(code|c[oó]digo)(?! of)|preformatted|macro ?text|"
    r"html ?(code|keyboard|sample|typewriter|variable)",
    re.I,
)
_MONOSPACE = re.compile(r':ascii="[^"]*(Courier|Consolas|Menlo|Monaco|Mono\b|Code\b|Console)')
_LANGUAGE = re.compile(r'(<\w+:(?:lang|themeFontLang)\s(?:[^<>]*\s)?\w+:val="|<dc:language>)([^"<]*)')
_STYLE = "style "  # how a style's name begins; its run properties follow


def parse(content: bytes, reader: Reader) -> Callable[[Output], bytes]:
    """Return the function that writes the file again."""
    files = _read_zip(content, reader.name)
    code_styles = _code_styles(files, reader.name)
    parts = {
        entry: _XmlPart(
            decode_bytes(data, f"{reader.name}/{entry.filename}"), entry.filename, reader, code_styles
        )
        for entry, data in files.items()
        if _PART.fullmatch(entry.filename)
    }
    if not parts:
        raise InputError(f"{reader.name} holds no Word document. Save it from Word as .docx.")
    for entry, data in files.items():
        for pattern, what in _UNTRANSLATED_PARTS.items():
            if re.fullmatch(pattern, entry.filename) and _HAS_WORDS.search(data):
                reader.report(entry.filename, f"the text of {what} is not translated")

    def render(output: Output) -> bytes:
        if not output.translations:
            return content
        with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
            for entry, data in files.items():
                if entry in parts or entry.filename in _STATES_LANGUAGE:
                    part = parts[entry].whole if entry in parts else decode_bytes(data, reader.name)
                    text = _with_language(output.write(part), output.direction.target)
                    data = (
                        f"\ufeff{text}".encode(marked) if (marked := marked_encoding(data)) else text.encode()
                    )
                archive.writestr(copy(entry), data)
        return result.getvalue()

    return render


def _read_zip(content: bytes, name: str) -> dict[zipfile.ZipInfo, bytes]:
    if not content.startswith(b"PK"):
        raise InputError(f"{name} is no DOCX file, or has a password. Save it from Word as a plain .docx.")
    with explain_errors(name), zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > max_expanded(len(content)):
            raise bomb_error(name)
        return {entry: archive.read(entry) for entry in archive.infolist()}


def _code_styles(files: dict[zipfile.ZipInfo, bytes], name: str) -> set[str]:
    """Return the ids of the styles whose names say that they are for code. Word translates only the ids."""
    name = f"{name}/word/styles.xml"
    return {
        style.attribute("styleId")
        for entry, data in files.items()
        if entry.filename == "word/styles.xml"
        for style in stream_units([decode_bytes(data, name)], {"style"}, name)
        if _CODE_STYLE.search(_value(style, "name"))
    }


def _value(element: Element | None, name: str) -> str:
    child = element.child(name) if element else None
    return child.attribute("val") if child else ""


def _with_language(text: str, language: str) -> str:
    """Name the new language, by which Word checks the spelling. Another variety of it stays."""
    code = escape(bcp47(language))
    text = _LANGUAGE.sub(lambda old: old[0] if same_language(language, old[2]) else old[1] + code, text)
    without_language = r"(<(\w+):rPrDefault>\s*<\w+:rPr>(?:(?!:lang\b|:rPr>).)*?)(?=</\w+:rPr>)"
    return re.sub(
        without_language,
        lambda old: f'{old[1]}<{old[2]}:lang {old[2]}:val="{code}"/>',
        text,
        count=1,
        flags=re.S,
    )


class _XmlPart:
    """One XML file of the document: its body, a header, a footer or its notes. `whole` writes it."""

    def __init__(self, text: str, name: str, reader: Reader, code_styles: set[str]) -> None:
        self._text, self._name, self._reader, self._code_styles = text, name, reader, code_styles
        self._count = 0
        edits = []
        for paragraph, spans in located_units(text, {"p"}, f"{reader.name}/{name}"):
            self._spans: Spans = spans
            if callable(part := self._paragraph(paragraph)):
                edits.append((spans[paragraph].inner_start, spans[paragraph].inner_end, part))
        self.whole = edited(text, 0, len(text), edits)

    def _paragraph(self, paragraph: Element) -> Part:
        """Return the part that writes a paragraph's content."""
        self._count += 1
        span, place = self._spans[paragraph], f"{self._name}, paragraph {self._count}"
        prefix = f"{paragraph.prefix}:" if paragraph.prefix else ""
        original = self._text[span.inner_start : span.inner_end]
        if self._is_code(_value(paragraph.child("pPr"), "pStyle")):
            return original
        pieces = list(self._with_code_joined(_with_fields_joined(list(self._pieces(paragraph))), prefix))
        plain = _plain_style(pieces)
        pieces = list(_with_style_tags(pieces, plain, prefix))
        write = partial(_write_paragraph, self._raw(paragraph.child("pPr")), prefix, plain)
        return self._reader.add(Segment(pieces, place, original, write, spacing=str))

    def _is_code(self, style_id: str) -> bool:
        return style_id in self._code_styles or bool(_CODE_STYLE.search(style_id))

    def _with_code_joined(self, pieces: list[Piece], prefix: str) -> Iterator[Piece]:
        """Make an object of text in a code style, or in a typewriter font among text that is not."""
        has_prose = any(
            piece.kind == "text" and piece.value.strip() and not _MONOSPACE.search(piece.raw)
            for piece in pieces
        )

        def is_code(piece: Piece) -> bool:
            style = re.search(r':rStyle \w+:val="([^"]*)', piece.raw) if piece.kind == "text" else None
            is_typed = has_prose and piece.kind == "text" and _MONOSPACE.search(piece.raw)
            return bool(is_typed or (style and self._is_code(style[1])))

        for code, group in groupby(pieces, is_code):
            if code:
                yield Piece("object", "".join(_run(prefix, piece.raw, piece.value) for piece in group))
            else:
                yield from group

    def _pieces(self, parent: Element) -> Iterator[Piece]:
        """A text piece's `raw` is its run's properties."""
        for child in parent:
            if child.name == "r" and child.prefix == parent.prefix:
                yield from self._run_pieces(child)
            elif child.name in _CONTAINERS and len(child):
                start_tag, end_tag = self._tags(child)
                properties = "".join(self._raw(own) for own in child if own.name.endswith("Pr"))
                yield Piece("open", start_tag + properties, child.name)
                yield from self._pieces(child)
                yield Piece("close", end_tag, child.name)
            elif not (child.name in _NOISE or child.name.endswith("Pr")):
                kind: Kind = "object" if child.name in ("oMath", "fldSimple") else "mark"
                yield Piece(kind, self._raw(child), nested=self._with_text_boxes(child, "", ""))

    def _run_pieces(self, run: Element) -> Iterator[Piece]:
        style, (start_tag, end_tag) = self._raw(run.child("rPr")), self._tags(run)
        for child in run:
            if child.name in ("t", "noBreakHyphen"):
                yield Piece("text", style, (child.text or "") if child.name == "t" else "\u2011")
            elif child.name not in _NOISE and child.name != "rPr":
                yield Piece(
                    "break"
                    if child.attribute("type") in ("page", "column")
                    else _RUN_KINDS.get(child.name, "mark"),
                    start_tag + style + self._raw(child) + end_tag,
                    child.attribute("fldCharType"),
                    self._with_text_boxes(child, start_tag + style, end_tag),
                )

    def _with_text_boxes(self, element: Element, before: str, after: str) -> Part | None:
        """Return the part that writes an element with paragraphs inside it, if it has any."""
        edits = [
            (self._spans[paragraph].inner_start, self._spans[paragraph].inner_end, self._paragraph(paragraph))
            for paragraph in _paragraphs_in(element, element.getroottree().getroot().prefix)
        ]
        span = self._spans[element]
        return joined([before, edited(self._text, span.start, span.end, edits), after]) if edits else None

    def _raw(self, element: Element | None) -> str:
        return self._text[self._spans[element].start : self._spans[element].end] if element else ""

    def _tags(self, element: Element) -> tuple[str, str]:
        span = self._spans[element]
        return self._text[span.start : span.inner_start], self._text[span.inner_end : span.end]


def _paragraphs_in(element: Element, prefix: str | None) -> Iterator[Element]:
    for child in element:
        yield from [child] if (child.prefix, child.name) == (prefix, "p") else _paragraphs_in(child, prefix)


def _write_paragraph(properties: str, prefix: str, plain: str, pieces: list[Piece]) -> str | None:
    styles, written = [plain], [properties]
    for kind, raw, value, _ in pieces:
        if kind == "text":
            written.append(_run(prefix, styles[-1], value))
        elif value.startswith(_STYLE):
            styles = [*styles, value.removeprefix(_STYLE)] if kind == "open" else styles[:-1]
        else:
            written.append(raw)
    return content if is_well_formed(content := "".join(written)) else None


def _run(prefix: str, style: str, text: str) -> str:
    return f'<{prefix}r>{style}<{prefix}t xml:space="preserve">{escape(text)}</{prefix}t></{prefix}r>'


def _with_fields_joined(pieces: Sequence[Piece]) -> list[Piece]:
    """Turn each field's code into an opening tag before its result, and its end into the closing tag."""
    result: list[Piece] = []
    begun: list[int] = []  # where each field starts whose code is still being read
    for piece in pieces:
        stage = piece.value if piece.kind == "mark" else ""
        result.append(piece)
        if piece.kind != "mark" or piece.nested:
            begun.clear()
        if stage == "begin":
            begun.append(len(result) - 1)
        elif stage in ("separate", "end") and begun:
            start, kind = begun.pop(), "open" if stage == "separate" else "mark"
            result[start:] = [Piece(kind, raw_of(result[start:]), "field")]  # type: ignore[arg-type]
            if kind == "open":
                begun.clear()
        elif stage == "end":
            result[-1] = Piece("close", piece.raw, "field")
    return result


def _look(style: str) -> str:
    """Reduce run properties to what shows. Proofing and kerning do not."""
    return re.sub(r"\A<\w+:rPr(/>|></\w+:rPr>)", "", _INVISIBLE_STYLE.sub("", style))


def _plain_style(pieces: Sequence[Piece]) -> str:
    """Return the commonest run properties outside links. Translated words get these."""
    counts, depth = Counter[str](), 0
    for kind, style, text, _ in pieces:
        depth += (kind == "open") - (kind == "close")
        if kind == "text":
            counts[style] += 0 if depth > 0 else len(text)
    return max(counts, key=counts.__getitem__, default="")


def _with_style_tags(pieces: Sequence[Piece], plain: str, prefix: str) -> Iterator[Piece]:
    for look, group in groupby(pieces, lambda piece: _look(piece.raw) if piece.kind == "text" else None):
        run = list(group)
        is_blank = look and look != _look(plain) and text_of(run).isspace()
        if is_blank and _SHOWS_ON_SPACES.search(look or ""):  # a line to write on
            yield Piece("mark", _run(prefix, run[0].raw, text_of(run)))
        elif look in (None, _look(plain)) or text_of(run).isspace():
            yield from run
        else:
            yield from (Piece("open", "", _STYLE + run[0].raw), *run, Piece("close", "", _STYLE + run[0].raw))
