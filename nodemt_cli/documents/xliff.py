"""XLIFF 1.2 and 2, and Trados's SDLXLIFF. Missing translations are filled in, and get a state."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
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
    Result,
    Segment,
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
_NEEDS_REVIEW = "nodemt:needs-review"
_QUALIFIERS = {"memory": "leveraged-tm", "correction": "x-corrected"}
_TRADOS_ORIGINS = {"memory": "tm", "correction": "interactive"}
_TRADOS_LEVELS = {"translated": "Translated", "signed-off": "ApprovedTranslation", "final": "ApprovedSignOff"}
_TRADOS_STATES = {level: state for state, level in _TRADOS_LEVELS.items()}


def parse(text: str, reader: Reader) -> list[Edit]:
    if (root := root_tag(text)) not in ("xliff", ""):
        raise InputError(f"{reader.name} is not XLIFF: its root element is <{root}>.")
    edits, messages = list[Edit](), Messages(reader)
    unnamed: dict[int, str] = {}  # the start of each unit that lacks a target language, with the attribute
    languages: dict[tuple[str, str], None] = {}
    for unit, spans in located_units(text, xliff.UNITS, reader.name):
        source, target = xliff.languages(unit)
        languages[source, target] = None
        reader.key = f"{unit.inherited('original')}#{unit.get('id', '')}"
        if reader.targets:
            edits.append(_Unit(unit, spans, messages).read_targets())
            continue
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
        self._segments: dict[Element, list[Segment]] = defaultdict(list)  # of each source
        self._statuses = {  # Trados's, by the id of their <mrk>
            status.get("id", "").replace(" ", "_x0020_"): status
            for table in unit.children("seg-defs")
            for status in table.children("seg")
        }
        # An <sm> that sets `translate` holds until its <em>, which may lie in a later segment.
        self._marks_before: dict[Element, dict[str, bool]] = {}
        marks: dict[str, bool] = {}
        for source in (element for element in unit.iter() if element.name == "source"):
            self._marks_before[source] = marks
            for element in source.iter():
                marks = _marks_after(marks, Code(element, "whole", Gap.NONE))

    def edits(self) -> list[Edit]:
        return [edit for holder in xliff.holders(self._unit) for edit in self._fill(holder)]

    def read_targets(self) -> Edit:
        for holder in xliff.holders(self._unit):
            for entry in xliff.entries(holder):
                if entry.target:
                    self._reader.state = _state(holder, self._statuses.get(entry.target.get("mid", "")))
                    self._translation(entry.target)
        return self._spans[self._unit].start, self._spans[self._unit].end, ""

    def _fill(self, holder: Element) -> Iterator[Edit]:
        target, entries = holder.child("target"), list(xliff.entries(holder))
        locked = {key for key, status in self._statuses.items() if status.get("locked") == "true"}
        missing = {
            entry.source: entry.target
            for entry in entries
            if entry.source and _is_open(entry, target) and entry.source.get("mid") not in locked
        }
        source = holder.child("seg-source") or holder.child("source")
        if not (missing and source):
            return
        state = partial(self._marked, None if holder.name == "segment" else _attributes_1, list(missing))
        if holder.name == "segment":
            yield self._mark(holder, partial(self._marked, _attributes_2, list(missing)))
        places = {mark: place for mark, place in missing.items() if place and place is not target}
        if target and places.keys() == missing.keys():
            yield self._mark(target, state)
            yield from (self._replace(place, self._translation(mark)) for mark, place in places.items())
        elif not any(entry.target_text for entry in entries if entry.source not in missing):
            yield self._whole_target(source, target, list(missing), state)
        else:
            place = self._reader.place(self._spans[holder].start)
            self._reader.report(place, "not translated: its target lacks segments that its source has")
            return
        for mark in missing:
            if status := self._statuses.get(mark.get("mid", "")):
                yield self._mark(status, partial(self._marked, _trados_attributes, [mark]))

    def _marked(
        self, attributes: Callable[[Result], dict[str, str]] | None, sources: list[Element], tag: str
    ) -> Part:
        """Return the part that writes a start tag with the state of the translations of these sources."""

        def write(output: Output) -> str:
            result = output.weakest(segment for source in sources for segment in self._segments[source])
            return with_attributes(tag, attributes(result) if attributes else {})

        return write

    def _mark(self, element: Element, state: Callable[[str], Part]) -> Edit:
        return self._spans[element].start, self._spans[element].inner_start, state(self._tags(element)[0])

    def _whole_target(
        self, source: Element, target: Element | None, sides: list[Element], state: Callable[[str], Part]
    ) -> Edit:
        """Write the target anew. A new one follows the source, with the same indent."""
        span = self._spans[source]
        if sides[0].name == "mrk":
            marks = [self._replace(mark, self._translation(mark)) for mark in sides]
            content = edited(self._text, span.inner_start, span.inner_end, marks)
        else:
            content = self._translation(sides[0])
        if target:
            return self._replace(target, content, state)
        name = f"{source.prefix}:target" if source.prefix else "target"
        before = self._text[self._text.rindex(">", 0, span.start) + 1 : span.start]
        space = {"xml:space": source.attribute("space")} if source.attribute("space") else {}
        start_tag = state(with_attributes(f"<{name}>", space))
        return span.end, span.end, joined([before * before.isspace(), start_tag, content, f"</{name}>"])

    def _replace(self, element: Element, content: Part, state: Callable[[str], Part] = str) -> Edit:
        """Give an element new content, and a state."""
        start_tag, end_tag = self._tags(element)
        if not end_tag:
            name = re.split(r"[\s/]", start_tag[1:])[0]
            start_tag, end_tag = start_tag.removesuffix("/>").rstrip() + ">", f"</{name}>"
        span = self._spans[element]
        return span.start, span.end, joined([state(start_tag), content, end_tag])

    def _translation(self, source: Element) -> Part:
        message, codes = [], list[Piece]()
        for piece in self._pieces(source):
            message.append(piece.value if piece.kind == "text" else code_token(len(codes)))
            codes += [piece] * (piece.kind != "text")
        place = self._reader.place(self._spans[source].start)
        first = len(self._reader.segments)
        part = self._messages.parse("".join(message), place, codes=codes)
        self._segments[source] = self._reader.segments[first:]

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
            name = f"{element.name} {element.get('id', '')}"
            return Piece("open", start_tag, name) if code.part == "start" else Piece("close", end_tag, name)
        raw, pair = self._raw(element), element.get("rid") or element.get("startRef") or element.get("id", "")
        if code.gap == Gap.BREAK:
            return Piece("newline" if _LINE_BREAK.search(raw) else "break", raw)
        return Piece(_PAIRED_CODES.get(element.name, "object" if code.is_word else "mark"), raw, pair)

    def _raw(self, element: Element) -> str:
        return self._text[self._spans[element].start : self._spans[element].end]

    def _tags(self, element: Element) -> tuple[str, str]:
        span = self._spans[element]
        return self._text[span.start : span.inner_start], self._text[span.inner_end : span.end]


def _attributes_1(result: Result) -> dict[str, str]:
    qualifier = _QUALIFIERS.get(result.origin, "mt-suggestion")
    return {"state": result.state or "needs-review-translation", "state-qualifier": qualifier}


def _attributes_2(result: Result) -> dict[str, str]:
    detail = f"nodemt:{result.origin}" if result.state else _NEEDS_REVIEW
    return {"state": result.state or "translated", "subState": detail}


def _trados_attributes(result: Result) -> dict[str, str]:
    level = _TRADOS_LEVELS.get(result.state, "Draft")
    return {"conf": level, "origin": _TRADOS_ORIGINS.get(result.origin, "mt")}


def _state(holder: Element, status: Element | None) -> str:
    """Return the state of a translation that counts as done, or else ""."""
    if status:
        return _TRADOS_STATES.get(status.get("conf", ""), "")
    state = (holder if holder.name == "segment" else holder.child("target") or holder).get("state", "")
    if state in xliff.DONE and (state, holder.get("subState")) != ("translated", _NEEDS_REVIEW):
        return state
    return "final" if holder.get("approved") == "yes" else ""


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
