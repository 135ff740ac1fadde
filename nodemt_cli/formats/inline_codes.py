"""The plain text of a TMX or XLIFF segment.

Inline codes stand for the original document's markup, and are left out. Where one parted two words, a space
takes its place.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

from nodemt_cli.formats.xml_stream import Element
from nodemt_cli.text.words import is_unspaced


class _Gap(IntEnum):
    """What a code leaves in the text. Of several in a row, the highest counts."""

    NONE = 0
    STYLE = 1  # an end of bold type or a link, which may lie inside a word
    OBJECT = 2  # a picture, a variable or something unknown
    BREAK = 3


_HOLDS_MARKUP = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
_STANDS_ALONE = {"ph", "ut", "x"}
_BREAK_TYPE = re.compile(r"(xlf:|x-(html-)?)?(lb|pb|cb|br|tab|line-?break|p|li|td|div)", re.I)
_BREAK_MARKUP = re.compile(
    r"</?(\w+:)?(br|p|div|li|t[dhr]|h[1-6r]|tab)\b|\\(par|line|tab|n|t)\b|&nbsp;|\A\s+\Z", re.I
)
_STYLE_MARKUP = re.compile(r"</?(b|i|u|em|strong|su[bp]|span|font|wbr)\b", re.I)
_STOPS = ".,:;!?"


def plain_text(segment: Element) -> str:
    if len(segment.content) == 1 and isinstance(segment.content[0], str):
        return segment.content[0].strip()
    texts: list[str] = []
    gap = _Gap.NONE
    for piece in _pieces(segment):
        if isinstance(piece, _Gap):
            gap = max(gap, piece)
        else:
            if gap and texts and _parts_words(texts[-1][-1], gap, piece[0]):
                texts.append(" ")
            texts.append(piece)
            gap = _Gap.NONE
    return "".join(texts).strip()


def _is_deleted(element: Element) -> bool:
    """Whether this is a tracked deletion, as Trados or memoQ marks one."""
    return element.get("mtype") == "x-sdl-deleted" or element.get("mq:tctype") == "del"


def _pieces(element: Element) -> Iterator[str | _Gap]:
    for item in element.content:
        if isinstance(item, str):
            yield item
        elif item.tag in _HOLDS_MARKUP:
            yield _gap(item)
        elif item.tag == "cp":  # XLIFF 2's way to write a character that XML forbids
            if re.fullmatch("[0-9a-fA-F]{1,5}", item.get("hex")):
                yield chr(int(item.get("hex"), 16))
        elif not _is_deleted(item):
            gap = _gap(item) if item.tag in ("g", "pc", "hi") else _Gap.NONE
            yield gap
            yield from _pieces(item)
            yield gap


def _gap(code: Element) -> _Gap:
    markup = code.get("equiv-text") or code.get("equiv")
    if code.tag in _HOLDS_MARKUP:
        markup += "".join(item for item in code.content if isinstance(item, str))
    types = (code.get(name) for name in ("ctype", "type", "subType"))
    if any(map(_BREAK_TYPE.fullmatch, types)) or _BREAK_MARKUP.search(markup):
        return _Gap.BREAK
    return _Gap.OBJECT if code.tag in _STANDS_ALONE and not _STYLE_MARKUP.match(markup) else _Gap.STYLE


def _parts_words(before: str, gap: _Gap, after: str) -> bool:
    if gap == _Gap.BREAK:
        return not (before.isspace() or after.isspace())
    if gap == _Gap.STYLE:
        return (before.islower() or before in _STOPS) and after.isupper()
    ends_word = not before.isspace() and before not in "([{<\"'‘’“«¿¡-/"
    starts_word = after.isalnum() or after in "([“«¿¡"
    return ends_word and starts_word and not (is_unspaced(before) or is_unspaced(after))
