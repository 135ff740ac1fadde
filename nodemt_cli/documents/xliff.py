"""XLIFF 1.2 and 2. Missing translations are filled in and marked for review."""

import re
from collections.abc import Iterator
from functools import partial

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.messages import Messages, code_token
from nodemt_cli.documents.segments import (
    Edit,
    Kind,
    Output,
    Part,
    Piece,
    Problem,
    Reader,
    edited,
    joined,
    raw_of,
)
from nodemt_cli.formats import xliff
from nodemt_cli.formats.files.limits import MAX_XML_DEPTH
from nodemt_cli.formats.inline_codes import Code, Gap, contents
from nodemt_cli.formats.xml_stream import (
    Element,
    Spans,
    escape,
    is_well_formed,
    located_units,
    root_tag,
    start_tags,
    with_attributes,
)
from nodemt_cli.text.languages import bcp47

_LINE_BREAK = re.compile(r"""["':-](lb|br)["']|&lt;br\b""")
_PAIRED_CODES: dict[str, Kind] = {
    **dict.fromkeys(["bpt", "bx", "sc", "sm"], "open"),
    **dict.fromkeys(["ept", "ex", "ec", "em"], "close"),
}
_REVIEW_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_REVIEW_2 = {"state": "translated", "subState": "nodemt:needs-review"}


def parse(text: str, reader: Reader) -> list[Edit]:
    if (root := root_tag(text)) not in ("xliff", ""):
        raise InputError(f"{reader.name} is not XLIFF: its root element is <{root}>.")
    edits, messages = list[Edit](), Messages(reader)
    unnamed: dict[int, str] = {}  # the start of each unit that lacks a target language, with the attribute
    languages: dict[tuple[str, str], None] = {}
    for unit, spans in located_units(text, xliff.UNITS, reader.name):
        source, target = xliff.languages(unit)
        languages[source, target] = None
        filled = _Unit(unit, spans, messages).edits()
        edits += filled
        if filled and not target:
            unnamed[spans[unit].start] = "trgLang" if unit.name == "unit" else "target-language"
    for source, target in languages:
        reader.languages += [("source", source), ("target", target)]
    return sorted([*edits, *_language_edits(text, unnamed)], key=lambda edit: edit[:2])


def _language_edits(text: str, unnamed: dict[int, str]) -> Iterator[Edit]:
    """Name the target language: on the root in version 2, and on each <file> in version 1.2."""

    def write(tag: str, attribute: str, output: Output) -> str:
        return with_attributes(tag, {attribute: bcp47(output.direction.target)})

    waiting: dict[str, re.Match[str]] = {}
    for tag in start_tags(text, {"xliff", "file", *xliff.UNITS}) if unnamed else ():
        if tag[1].endswith(("xliff", "file")):
            waiting["trgLang" if tag[1].endswith("xliff") else "target-language"] = tag
        elif holder := waiting.pop(attribute := unnamed.get(tag.start(), ""), None):
            yield *holder.span(), partial(write, holder[0], attribute)


class _Unit:
    """Finds the edits that fill one unit."""

    def __init__(self, unit: Element, spans: Spans, messages: Messages) -> None:
        self._unit, self._spans, self._messages = unit, spans, messages
        self._reader, self._text = messages.reader, messages.reader.text
        # An <sm> that sets `translate` holds until its <em>, which may lie in a later segment.
        self._marks_before: dict[Element, dict[str, bool]] = {}
        marks: dict[str, bool] = {}
        for source in (element for element in unit.iter() if element.name == "source"):
            self._marks_before[source] = marks
            for element in source.iter():
                marks = _marks_after(marks, Code(element, "whole", Gap.NONE))

    def edits(self) -> list[Edit]:
        return [edit for holder in xliff.holders(self._unit) for edit in self._fill(holder)]

    def _fill(self, holder: Element) -> Iterator[Edit]:
        target, entries = holder.child("target"), list(xliff.entries(holder))
        missing = {
            entry.source: entry.target for entry in entries if entry.source and _is_open(entry, target)
        }
        source = holder.child("seg-source") or holder.child("source")
        if not (missing and source):
            return
        if holder.name == "segment":
            span = self._spans[holder]
            yield span.start, span.inner_start, with_attributes(self._tags(holder)[0], _REVIEW_2)
        state = {} if holder.name == "segment" else _REVIEW_1
        places = {mark: place for mark, place in missing.items() if place and place is not target}
        if target and places.keys() == missing.keys():
            span = self._spans[target]
            yield span.start, span.inner_start, with_attributes(self._tags(target)[0], state)
            yield from (self._replace(place, self._translation(mark), {}) for mark, place in places.items())
        elif not any(entry.target_text for entry in entries if entry.source not in missing):
            yield self._whole_target(source, target, list(missing), state)
        else:
            place = self._reader.place(self._spans[holder].start)
            self._reader.report(place, "not translated: its target lacks segments that its source has")

    def _whole_target(
        self, source: Element, target: Element | None, sides: list[Element], state: dict[str, str]
    ) -> Edit:
        """Write the target anew. A new one follows the source, with the same indent."""
        span = self._spans[source]
        if sides[0].name == "mrk":
            marks = [self._replace(mark, self._translation(mark), {}) for mark in sides]
            content = edited(self._text, span.inner_start, span.inner_end, marks)
        else:
            content = self._translation(sides[0])
        if target:
            return self._replace(target, content, state)
        name = f"{source.prefix}:target" if source.prefix else "target"
        before = self._text[self._text.rindex(">", 0, span.start) + 1 : span.start]
        space = {"xml:space": source.attribute("space")} if source.attribute("space") else {}
        start_tag = before * before.isspace() + with_attributes(f"<{name}>", space | state)
        return span.end, span.end, joined([start_tag, content, f"</{name}>"])

    def _replace(self, element: Element, content: Part, attributes: dict[str, str]) -> Edit:
        """Give an element new content and attributes."""
        start_tag, end_tag = self._tags(element)
        if not end_tag:
            name = re.split(r"[\s/]", start_tag[1:])[0]
            start_tag, end_tag = start_tag.removesuffix("/>").rstrip() + ">", f"</{name}>"
        span = self._spans[element]
        return span.start, span.end, joined([with_attributes(start_tag, attributes), content, end_tag])

    def _translation(self, source: Element) -> Part:
        message, codes = [], list[Piece]()
        for piece in self._pieces(source):
            message.append(piece.value if piece.kind == "text" else code_token(len(codes)))
            codes += [piece] * (piece.kind != "text")
        place = self._reader.place(self._spans[source].start)
        part = self._messages.parse("".join(message), place, codes=codes)

        def spelled(message: str) -> str:
            texts = enumerate(message.split("\0"))
            return "".join(codes[int(text)].raw if n % 2 else escape(text) for n, text in texts)

        def write(output: Output) -> str:
            if is_well_formed(written := spelled(output.write(part))):
                return written
            output.problems.append(Problem(place, "not translated: the translation broke its inline codes"))
            return spelled("".join(message))

        return write

    def _pieces(self, source: Element) -> list[Piece]:
        """Text that is marked as not to be translated becomes an object, together with its marks."""
        pieces, starts = list[Piece](), dict[str, int]()
        marks, default = self._marks_before.get(source, {}), source.inherited("translate") != "no"
        for item in contents(source):
            if isinstance(item, str):
                is_text = next(reversed(marks.values()), default)
                pieces.append(Piece("text", item, item) if is_text else Piece("object", escape(item)))
                continue
            pieces.append(self._code(item))
            before, marks = marks, _marks_after(marks, item)
            starts |= dict.fromkeys(marks.keys() - before.keys(), len(pieces) - 1)
            for start in (starts.pop(key) for key in before.keys() - marks.keys() if key in starts):
                if all(piece.kind != "text" for piece in pieces[start:]) and not starts:
                    pieces[start:] = [Piece("object", raw_of(pieces[start:]))]
        return pieces

    def _code(self, code: Code) -> Piece:
        element = code.element
        if code.part != "whole":
            start_tag, end_tag = self._tags(element)
            return (
                Piece("open", start_tag, element.name)
                if code.part == "start"
                else Piece("close", end_tag, element.name)
            )
        raw, pair = self._raw(element), element.get("rid") or element.get("startRef") or element.get("id", "")
        if code.gap == Gap.BREAK:
            return Piece("newline" if _LINE_BREAK.search(raw) else "break", raw)
        is_word = code.gap == Gap.OBJECT and not re.match(r"</?\w", element.text or "")
        return Piece(_PAIRED_CODES.get(element.name, "object" if is_word else "mark"), raw, pair)

    def _raw(self, element: Element) -> str:
        return self._text[self._spans[element].start : self._spans[element].end]

    def _tags(self, element: Element) -> tuple[str, str]:
        span = self._spans[element]
        return self._text[span.start : span.inner_start], self._text[span.inner_end : span.end]


def _marks_after(marks: dict[str, bool], code: Code) -> dict[str, bool]:
    """Update the open marks that say whether their text is translated. The innermost comes last."""
    element = code.element
    key = element.get("startRef") or element.get("id", "") if code.part == "whole" else str(id(element))
    if key in marks and (code.part == "end" or element.name == "em"):
        return {other: value for other, value in marks.items() if other != key}
    value = "no" if element.get("mtype") == "protected" else element.get("translate")
    if value and (code.part == "start" or element.name == "sm") and len(marks) < MAX_XML_DEPTH:
        return marks | {key: value != "no"}
    return marks


def _is_open(entry: xliff.Entry, target: Element | None) -> bool:
    """Whether a segment needs translating: its target is empty, out of date, or an unstarted copy."""
    if entry.problem == "not_translatable" or not (entry.source_text or len(entry.source or ())):
        return False
    if not entry.target_text:
        return bool(entry.source_text) or not len(entry.target or ())
    state = target.get("state", "") if target else ""
    is_copy = entry.problem == "untranslated" and xliff.is_copy(entry.source_text, entry.target_text)
    return state == "needs-translation" or (is_copy and not state.startswith("needs-review"))
