"""A text as fixed words with variable parts: its numbers, placeholders and tags."""

import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from nodemt_cli.formats.html_tags import BLOCKS
from nodemt_cli.text.normalize import normalize_unicode
from nodemt_cli.text.spans import NUMBER, find_spans, number_value, pair_tags

POSITIONAL = re.compile(r"%[-+#'\d.*]*(?:hh?|ll?|[Lzjt])?[a-zA-Z@]|\{(?::[^{}]*)?\}")  # %s and {}

_NUMBERED = re.compile(r"%(\d+)\$")
_ESCAPED_CHARACTER = re.compile(r"&|%%|\\[nrt]")
_DIGIT = re.compile(r"\d")


class Part(NamedTuple):
    kind: str  # "text", "number", or the kind of a protected span
    text: str
    name: str = ""  # by which it is recognised in a translation
    role: str = ""  # of a tag: "open" or "close" if it has a partner, else "single"
    gap: str = ""  # what is left of a tag in plain text


def parse(text: str) -> list[Part]:
    spans = [span for span in find_spans(text) if span.role or not _ESCAPED_CHARACTER.match(span.text)]
    partners, positions, parts, end = pair_tags(spans), count(1), list[Part](), 0
    for index, span in enumerate(spans):
        parts += _text_and_numbers(text[end : span.start])
        name, role, gap, end = span.text, "", "", span.end
        if span.kind == "tag":
            role = span.role if index in partners else "single"
            name += spans[partners[index]].text if role == "close" else ""
            gap = " " if span.tag_name.lower() == "br" else "\t" * (span.tag_name.lower() in BLOCKS)
        elif numbered := _NUMBERED.match(name):
            name = numbered[1]
        elif POSITIONAL.fullmatch(name):
            name = str(next(positions))
        parts.append(Part(span.kind, span.text, name, role, gap))
    return [*parts, *_text_and_numbers(text[end:])]


def _text_and_numbers(text: str) -> Iterator[Part]:
    end = 0
    for number in NUMBER.finditer(text) if _DIGIT.search(text) else ():
        if number.start() > end:
            yield Part("text", text[end : number.start()])
        yield Part("number", number[0], number_value(number[0]))
        end = number.end()
    if text[end:]:
        yield Part("text", text[end:])


def written(parts: Iterable[Part]) -> str:
    return "".join(part.text for part in parts)


def plain(parts: Iterable[Part]) -> str:
    """Return the text without its tags."""
    return "".join(part.gap if part.role else part.text for part in parts)


def skeleton(parts: Iterable[Part], tags: bool = False) -> str:
    """Return what texts share that differ only in variable parts. With `tags`, those count too."""

    def outline(part: Part) -> str:
        if part.role:
            return f"{{{part.role}}}" if tags else part.gap.replace("\t", "\0")
        return part.text if part.kind == "text" else f"{{{part.kind}}}"

    return normalised("".join(map(outline, parts))).strip(" \0")


def normalised(text: str) -> str:
    return " ".join(normalize_unicode(text).split())
