"""XML as a stream of small trees, one for each unit. No entity is expanded and nothing is fetched."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from xml.parsers import expat

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.limits import (
    MAX_LINE_CHARACTERS,
    MAX_UNIT_CHARACTERS,
    MAX_UNIT_ELEMENTS,
    MAX_XML_DEPTH,
)

_ROOT = re.compile(
    r"\s*(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>)\s*)*+<(?:[\w.-]+:)?([\w.-]+)", re.S
)
# XML 1.0 forbids these, but CAT tools copy them from documents. A raw zero byte is left to fail as damage.
_FORBIDDEN = [chr(code) for code in [*range(1, 32), 0xFFFE, 0xFFFF] if chr(code) not in "\t\n\r"]
_REFERENCE = r"&#(?:[0-9]{1,7}|x[0-9a-fA-F]{1,6});"
_REFERENCES = re.compile(f"{_REFERENCE}(?:{_REFERENCE})*+")  # a literal start is found fast
_LONGEST_REFERENCE = 10
# These hold the original document, of any size.
_EMBEDDED = {"internal-file", "skeleton", "resourceData"}


@dataclass(slots=True, eq=False)
class Element:
    """The tag has no namespace prefix.

    Elements above a unit have no content, and those inside it no parent, so that it is freed without a cycle.
    """

    tag: str
    attributes: dict[str, str]
    line: int
    parent: "Element | None"
    content: "list[Element | str]"
    has_children: bool = False

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    def inherited(self, *names: str) -> str:
        """The value that the nearest element gives to one of these attributes, from this one upward."""
        element: Element | None = self
        while element:
            for name in names:
                if value := element.attributes.get(name):
                    return value
            element = element.parent
        return ""

    def children(self, tag: str) -> "list[Element]":
        return [item for item in self.content if not isinstance(item, str) and item.tag == tag]

    def child(self, tag: str) -> "Element | None":
        for item in self.content:
            if not isinstance(item, str) and item.tag == tag:
                return item
        return None

    def find(self, attribute: str, value: str) -> "Iterator[Element]":
        """The outermost elements inside this one whose attribute has this value."""
        for item in self.content:
            if not isinstance(item, str):
                yield from [item] if item.get(attribute) == value else item.find(attribute, value)


def root_tag(head: str) -> str:
    """The name of the root element, if this is the start of an XML file."""
    return match[1] if (match := _ROOT.match(head)) else ""


def stream_units(text: Iterable[str], tags: Collection[str], name: str) -> Iterator[Element]:
    """Yield each outermost element that has one of these tags, once it is whole."""
    builder = _Builder(tags, name)
    parser, stalled = builder.parser, 0
    try:
        for index, block in enumerate(_without_forbidden(text)):
            position = parser.CurrentByteIndex
            parser.Parse(block if index else block.lstrip())
            # expat holds a tag or a comment until it ends, and scans it again with each block.
            stalled = stalled + len(block) if parser.CurrentByteIndex == position else 0
            if stalled > 2 * MAX_LINE_CHARACTERS:
                raise builder.over_limit(
                    f"a tag or comment is longer than {MAX_LINE_CHARACTERS:,} characters"
                )
            yield from builder.finished
            builder.finished.clear()
        parser.Parse("", True)
        yield from builder.finished
    except expat.ExpatError as error:
        raise InputError(
            f"{name}, line {error.lineno}: not well-formed XML ({expat.ErrorString(error.code)}). "
            "Mend that line, or export the file again."
        ) from error


class _Builder:
    def __init__(self, tags: Collection[str], name: str) -> None:
        self.finished: list[Element] = []
        self._tags, self._name = tags, name
        self._open: list[Element] = []
        self._unit: Element | None = None
        self._characters = self._elements = 0  # in the unit
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._entity

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        parent = self._open[-1] if self._open else None
        tag = name.rpartition(":")[2] if ":" in name else name
        element = Element(tag, attributes, self.parser.CurrentLineNumber, None, [])
        self._open.append(element)
        if len(self._open) > MAX_XML_DEPTH:
            raise self.over_limit(f"elements nest more than {MAX_XML_DEPTH} deep")
        if self._unit and parent:
            parent.content.append(element)
            parent.has_children = True
            self._elements += 1
            if self._elements > MAX_UNIT_ELEMENTS:
                raise self.over_limit(f"a unit has more than {MAX_UNIT_ELEMENTS:,} elements")
        else:
            element.parent = parent
            if tag in self._tags:
                self._unit, self._characters, self._elements = element, 0, 0

    def _end(self, name: str) -> None:
        if (element := self._open.pop()) is self._unit:
            self.finished.append(element)
            self._unit = None

    def _text(self, text: str) -> None:
        if self._unit and self._open[-1].tag not in _EMBEDDED:
            self._open[-1].content.append(text)
            self._characters += len(text)
            if self._characters > MAX_UNIT_CHARACTERS:
                raise self.over_limit(f"a unit is longer than {MAX_UNIT_CHARACTERS:,} characters")

    def _entity(self, name: str, *details: object) -> None:
        raise self._error(f"XML entities are not expanded. Write out the text of &{name};")

    def over_limit(self, problem: str) -> InputError:
        return self._error(f"{problem}, which is the limit. Take it out, or export the file again.")

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._name}, line {self.parser.CurrentLineNumber}: {problem}")


def _without_forbidden(blocks: Iterable[str]) -> Iterator[str]:
    """Treat control characters as `tidy` does, whether they are raw or written as references."""
    rest = ""
    for block in blocks:
        block = rest + block
        # A reference must not be cut in two, nor a surrogate from its partner if that can be helped.
        last = block.rfind("&", -_LONGEST_REFERENCE)
        cut = max(block.rfind(">"), block.rfind(" ")) + 1 or (last if last >= 0 else len(block))
        block, rest = block[:cut], block[cut:]
        yield _allowed(_REFERENCES.sub(_allowed_references, block))
    yield rest


def _allowed(text: str) -> str:
    for character in filter(text.__contains__, _FORBIDDEN):  # far faster than a regular expression
        text = text.replace(character, " " * character.isspace())
    return text


def _allowed_references(match: re.Match[str]) -> str:
    numbers = match[0][2:-1].split(";&#")
    codes = [int(number[1:], 16) if number[0] == "x" else int(number) for number in numbers]
    if all(32 <= code < 0xD800 or code == 10 for code in codes) or max(codes) > 0x10FFFF:
        return match[0]
    # Java's writers give an emoji as two surrogates.
    text = "".join(map(chr, filter(None, codes))).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return "".join(f"&#{ord(character)};" for character in _allowed(text))
