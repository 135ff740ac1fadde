"""XLIFF 1.2 and 2. Missing translations are filled in and marked for review."""

import re
from collections.abc import Iterator
from functools import partial

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.messages import code_token, parse_message
from nodemt_cli.documents.segments import Edit, Kind, Output, Part, Piece, Reader, edited, joined
from nodemt_cli.formats import xliff
from nodemt_cli.formats.inline_codes import Code, Gap, contents
from nodemt_cli.formats.xml_stream import (
    Element,
    Spans,
    escape,
    located_units,
    root_tag,
    start_tags,
    with_attributes,
)

_PAIRED_CODES: dict[str, Kind] = {
    **dict.fromkeys(["bpt", "bx", "sc", "sm"], "open"),
    **dict.fromkeys(["ept", "ex", "ec", "em"], "close"),
}
_REVIEW_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_REVIEW_2 = {"state": "translated", "subState": "nodemt:needs-review"}


def parse(text: str, reader: Reader) -> list[Edit]:
    if (root := root_tag(text)) not in ("xliff", ""):
        raise InputError(f"{reader.name} is not XLIFF: its root element is <{root}>.")
    edits: list[Edit] = []
    unnamed: dict[int, str] = {}  # the start of each unit that lacks a target language, with the attribute
    languages: dict[tuple[str, str], None] = {}
    for unit, spans in located_units(text, xliff.UNITS, reader.name):
        source, target = xliff.languages(unit)
        languages[source, target] = None
        filled = _Unit(text, spans, reader).edits(unit)
        edits += filled
        if filled and not target:
            unnamed[spans[unit].start] = "trgLang" if unit.name == "unit" else "target-language"
    for source, target in languages:
        reader.languages += [("source", source), ("target", target)]
    return sorted([*edits, *_language_edits(text, unnamed)], key=lambda edit: edit[:2])


def _language_edits(text: str, unnamed: dict[int, str]) -> Iterator[Edit]:
    """Name the target language: on the root in version 2, and on each <file> in version 1.2."""

    def write(tag: str, attribute: str, output: Output) -> str:
        return with_attributes(tag, {attribute: output.direction.target})

    waiting: dict[str, re.Match[str]] = {}
    for tag in start_tags(text, {"xliff", "file", *xliff.UNITS}) if unnamed else ():
        if tag[1].endswith(("xliff", "file")):
            waiting["trgLang" if tag[1].endswith("xliff") else "target-language"] = tag
        elif holder := waiting.pop(attribute := unnamed.get(tag.start(), ""), None):
            yield *holder.span(), partial(write, holder[0], attribute)


class _Unit:
    """Finds the edits that fill one unit."""

    def __init__(self, text: str, spans: Spans, reader: Reader) -> None:
        self._text, self._spans, self._reader = text, spans, reader

    def edits(self, unit: Element) -> list[Edit]:
        return [edit for holder in xliff.holders(unit) for edit in self._fill(holder)]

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
        part = parse_message("".join(message), place, self._reader, codes)

        def write(output: Output) -> str:
            texts = enumerate(output.write(part).split("\0"))
            return "".join(codes[int(text)].raw if n % 2 else escape(text) for n, text in texts)

        return write

    def _pieces(self, source: Element) -> Iterator[Piece]:
        protected = None
        for item in contents(source):
            if protected:
                protected = None if isinstance(item, Code) and item.element is protected else protected
            elif isinstance(item, str):
                yield Piece("text", item, item)
            elif item.part == "whole":
                pair = item.element.get("rid") or item.element.get("startRef") or item.element.get("id", "")
                yield Piece(_kind(item), self._raw(item.element), pair)
            elif item.element.get("translate") == "no" or item.element.get("mtype") == "protected":
                protected = item.element
                yield Piece("object", self._raw(item.element))
            elif item.part == "start":
                yield Piece("open", self._tags(item.element)[0], item.element.name)
            else:
                yield Piece("close", self._tags(item.element)[1], item.element.name)

    def _raw(self, element: Element) -> str:
        return self._text[self._spans[element].start : self._spans[element].end]

    def _tags(self, element: Element) -> tuple[str, str]:
        span = self._spans[element]
        return self._text[span.start : span.inner_start], self._text[span.inner_end : span.end]


def _is_open(entry: xliff.Entry, target: Element | None) -> bool:
    """Whether a segment needs translating: its target is empty, or an unstarted copy of its source."""
    if entry.problem == "not_translatable" or not (entry.source_text or len(entry.source or ())):
        return False
    state = target.get("state", "") if target else ""
    is_copy = xliff.is_copy(entry.source_text, entry.target_text)
    if not entry.target_text:
        return bool(entry.source_text) or not len(entry.target or ())
    return entry.problem == "untranslated" and is_copy and not state.startswith("needs-review")


def _kind(code: Code) -> Kind:
    if code.gap == Gap.BREAK:
        return "break"
    is_word = code.gap == Gap.OBJECT and not re.match(r"</?\w", code.element.text or "")
    return _PAIRED_CODES.get(code.element.name, "object" if is_word else "mark")
