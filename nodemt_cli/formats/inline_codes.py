"""The content of a TMX or XLIFF segment: text, and inline codes that stand for the original's markup."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Literal, NamedTuple
from zlib import crc32

from nodemt_cli.formats import html_tags
from nodemt_cli.formats.xml_stream import Element
from nodemt_cli.text.words import is_unspaced


class Gap(IntEnum):
    """How strongly a code separates the text around it. Of several in a row, the highest counts."""

    NONE = 0
    STYLE = 1  # an end of bold type or a link, which may lie inside a word
    OBJECT = 2  # a picture, a variable or something unknown
    BREAK = 3


class Code(NamedTuple):
    """The start tag or end tag of an element around text, or a whole element that holds no text."""

    element: Element
    part: Literal["start", "end", "whole"]
    gap: Gap

    @property
    def is_word(self) -> bool:
        """Whether it stands for a word, as a variable does and a tag of the original does not."""
        return self.gap == Gap.OBJECT and not re.match(r"</?\w", self.element.text or "")


Speller = Callable[[Element | None], str]

# The token for a code, or for any document's markup, in the text that a translator or a memory sees.
TOKEN_PATTERN = r"</?x+\d+/?>|<[bh]r x+\d+/>|\{x+\d+\}"

_HOLDS_MARKUP = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
_STANDS_ALONE = {"ph", "ut", "x"}
_FORMATTING = {"g", "pc", "hi"}
_BREAK_TYPE = re.compile(r"(xlf:|x-(html-)?)?(lb|pb|cb|br|tab|line-?break|p|li|td|div)", re.I)
_BREAK_MARKUP = re.compile(
    rf"</?(\w+:)?({'|'.join(html_tags.BLOCKS)}|tab)\b|\\(par|line|tab|n|t)\b|&nbsp;|\A\s+\Z", re.I
)
_STYLE_MARKUP = re.compile(rf"</?({'|'.join(html_tags.STYLES)}|wbr)\b", re.I)
_STOPS = ".,:;!?"


def contents(segment: Element) -> Iterator[str | Code]:
    """Yield a segment's text and codes in order. Tracked deletions are left out."""
    if segment.text:
        yield segment.text
    for child in segment:
        if _is_deleted(child):
            pass
        elif child.name in _HOLDS_MARKUP or not (child.text or len(child)):
            yield Code(child, "whole", _gap(child))
        else:
            yield Code(child, "start", gap := _gap(child))
            yield from contents(child)
            yield Code(child, "end", gap)
        if child.tail:
            yield child.tail


def plain_text(segment: Element | None) -> str:
    """Return a segment's text without codes. Where a code separated two words, a space takes its place."""
    if segment is None or not len(segment):
        return (segment.text or "").strip() if segment else ""
    texts: list[str] = []
    gap = Gap.NONE
    for item in contents(segment):
        if isinstance(item, Code):
            gap = max(gap, item.gap)
        if text := _character(item.element) if isinstance(item, Code) else item:
            if gap and texts and _separates_words(texts[-1][-1], gap, text[0]):
                texts.append(" ")
            texts.append(text)
            gap = Gap.NONE
    return "".join(texts).strip()


def tagged_text(segment: Element | None) -> str:
    """Return a segment's text with a token for each code, such as <x1>, which its translation shares."""
    if segment is None or not len(segment):
        return plain_text(segment)
    texts, names = [], dict[str, str]()
    for item in contents(segment):
        if isinstance(item, str) or _character(item.element):
            texts.append(item if isinstance(item, str) else _character(item.element))
            continue
        code, form = item.element, _token_form(item)
        pair = code.get("i") or code.get("rid") or code.get("startRef") or code.get("id", "")
        name = code.get("x") or code.get("id") or code.text or pair
        if item.part == "whole" and form in ("<{}>", "</{}>"):
            name = names.setdefault(pair, name)
        elif item.part != "whole":
            name = code.get("x") or pair
        texts.append(form.format(f"x{crc32(name.encode())}"))
    return "".join(texts).strip()


def _token_form(code: Code) -> str:
    name = code.element.name
    if code.gap == Gap.NONE:  # a comment, or a mark around a segment or a term
        return ""
    if code.part == "start" or name in ("bpt", "bx", "sc"):
        return "<{}>"
    if code.part == "end" or name in ("ept", "ex", "ec"):
        return "</{}>"
    if code.gap == Gap.BREAK:
        return "<br {}/>"
    return "{{{}}}" if code.is_word else "<{}/>"


def _character(code: Element) -> str:
    """XLIFF 2 writes a character that XML forbids as <cp>."""
    number = code.get("hex", "")
    return chr(int(number, 16)) if code.name == "cp" and re.fullmatch("[0-9a-fA-F]{1,5}", number) else ""


def _is_deleted(element: Element) -> bool:
    """Whether this is a tracked deletion, as Trados or memoQ marks one."""
    return element.get("mtype") == "x-sdl-deleted" or element.attribute("tctype") == "del"


def _gap(code: Element) -> Gap:
    markup = code.get("equiv-text") or code.get("equiv", "")
    if code.name in _HOLDS_MARKUP:
        markup += (code.text or "") + "".join(child.tail or "" for child in code)
    elif code.name not in _FORMATTING:
        return Gap.NONE
    types = (code.get(name, "") for name in ("ctype", "type", "subType"))
    if any(map(_BREAK_TYPE.fullmatch, types)) or _BREAK_MARKUP.search(markup):
        return Gap.BREAK
    return Gap.OBJECT if code.name in _STANDS_ALONE and not _STYLE_MARKUP.match(markup) else Gap.STYLE


def _separates_words(before: str, gap: Gap, after: str) -> bool:
    if gap == Gap.BREAK:
        return not (before.isspace() or after.isspace())
    if gap == Gap.STYLE:
        return (before.islower() or before in _STOPS) and after.isupper()
    ends_word = not before.isspace() and before not in "([{<\"'‘’“«¿¡-/"
    starts_word = after.isalnum() or after in "([“«¿¡"
    return ends_word and starts_word and not (is_unspaced(before) or is_unspaced(after))
