"""XML as a stream of small lxml trees, one for each unit. No entity is expanded and nothing is fetched."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, cast

from lxml import etree

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.limits import MAX_UNIT_CHARACTERS, MAX_UNIT_ELEMENTS, MAX_XML_DEPTH

_NO_TAG = r"<\?.*?\?>|<!--.*?-->|<!\[CDATA\[.*?\]\]>|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>"
_ROOT = re.compile(rf"\s*(?:(?:{_NO_TAG})\s*)*+<(?:[\w.-]+:)?([\w.-]+)", re.S)
_TAG = re.compile(rf"""{_NO_TAG}|<(/?)(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""", re.S)
_HAS_CHILD = rf"(?<!/>)(?=(?:[^<]++|{_NO_TAG})*+<(?!/))"
# XML 1.0 forbids these, but CAT tools copy them from documents. A raw zero byte is left to fail as damage.
_FORBIDDEN = [chr(code) for code in [*range(1, 32), 0xFFFE, 0xFFFF] if chr(code) not in "\t\n\r"]
_REFERENCE = r"&#(?:[0-9]{1,7}|x[0-9a-fA-F]{1,6});"
_REFERENCES = re.compile(f"{_REFERENCE}(?:{_REFERENCE})*+")  # a literal start is found fast
_LONGEST_REFERENCE = 10
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_EMBEDDED = {"internal-file", "skeleton", "resourceData"}  # these hold the original document, of any size
_BLOCK_CHARACTERS = 1 << 16
_LAST_EXACT_LINE = 65534  # past it, libxml2 gives an element the line on which its first text ends


class Element(etree.ElementBase):
    """An lxml element whose lookups ignore namespaces, since files often declare them wrongly."""

    def __bool__(self) -> bool:
        return True

    @property
    def name(self) -> str:
        return _local_name(str(self.tag))

    @property
    def line(self) -> int:
        line = self.sourceline or 0
        return line - (self.text or "").count("\n") if line > _LAST_EXACT_LINE else line

    def attribute(self, name: str) -> str:
        """Return the value of an attribute with any prefix or none, or an empty string."""
        for key, value in self.items():
            if key.endswith(name) and _local_name(key) == name:
                return value
        return ""

    def inherited(self, *names: str) -> str:
        """Return the value of one of these attributes on this element, or on its nearest ancestor."""
        values = (element.get(name) for element in chain([self], self.iterancestors()) for name in names)
        return next(filter(None, values), "")

    def children(self, name: str) -> "list[Element]":
        return [child for child in self if child.name == name]

    def child(self, name: str) -> "Element | None":
        return next((child for child in self if child.name == name), None)

    def outermost(self, attribute: str, value: str) -> "Iterator[Element]":
        """Yield the outermost descendants whose attribute has this value."""
        for child in self:
            yield from [child] if child.get(attribute) == value else child.outermost(attribute, value)


class Span(NamedTuple):
    """An element's offsets in its file: its content lies between `inner_start` and `inner_end`."""

    start: int
    inner_start: int
    inner_end: int
    end: int


Spans = dict[Element, Span]


def root_tag(head: str) -> str:
    """Return the name of the root element, if this is the start of an XML file."""
    return match[1] if (match := _ROOT.match(head)) else ""


def stream_units(text: Iterable[str], names: Collection[str], file_name: str) -> Iterator[Element]:
    """Yield each outermost element that has one of these names, once it is complete.

    Only its ancestors stay in memory afterwards, so a file of any size can be read.
    """
    stack: list[Element] = []  # the open elements
    unit, elements, characters = None, 0, 0

    def over_limit(problem: str) -> InputError:
        return InputError(
            f"{file_name}, line {stack[-1].line if stack else 1}: {problem}, which is the limit. "
            "Take it out, or export the file again."
        )

    for length, events in _parse(text, file_name):
        characters += 0 if stack and stack[-1].name in _EMBEDDED else length
        if characters > MAX_UNIT_CHARACTERS:
            raise over_limit(f"a unit is longer than {MAX_UNIT_CHARACTERS:,} characters")
        for event, element in events:
            if event == "end":
                if stack.pop() is unit:
                    yield element
                    unit = None
                continue
            if not stack:
                _refuse_entities(element, file_name)
            stack.append(element)
            elements += 1
            if unit is None:
                unit, elements, characters = element if element.name in names else None, 0, 0
            if len(stack) > MAX_XML_DEPTH:
                raise over_limit(f"elements nest more than {MAX_XML_DEPTH} deep")
            if elements > MAX_UNIT_ELEMENTS:
                raise over_limit(f"a unit has more than {MAX_UNIT_ELEMENTS:,} elements")
        for parent in stack[: stack.index(unit) if unit else None]:
            del parent[:-1]


def located_units(text: str, names: Collection[str], file_name: str) -> Iterator[tuple[Element, Spans]]:
    """Yield each unit that has children, with the offsets of all its elements.

    lxml tells no offsets, and would respell the file on writing it. So a caller edits the text itself.
    """
    starts, position = start_tags(text, names, _HAS_CHILD), 0
    blocks = (text[start : start + _BLOCK_CHARACTERS] for start in range(0, len(text), _BLOCK_CHARACTERS))
    for unit in stream_units(blocks, names, file_name):
        if not len(unit):
            continue
        tag = next((tag for tag in starts if tag.start() >= position), None)  # not one inside the last unit
        if not (tag and (spans := _spans(unit, text, tag.start()))):
            raise InputError(
                f"{file_name}, line {unit.line}: a tag here has a control character in it. Remove it."
            )
        position = spans[unit].end
        yield unit, spans


def start_tags(text: str, names: Collection[str], following: str = "") -> Iterator[re.Match[str]]:
    """Find the start tags that have one of these names, in text that is known to be well formed."""
    tag = rf"""<((?:[\w.-]++:)?(?:{"|".join(names)}))(?=[\s/>])(?:[^>"']++|"[^"]*+"|'[^']*+')*+>"""
    return (match for match in re.finditer(f"{tag}{following}|{_NO_TAG}", text, re.S) if match[1])


def with_attributes(start_tag: str, values: dict[str, str]) -> str:
    """Set attributes in a start tag. Its other attributes keep their spelling."""
    others = re.sub(
        r"""\s([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""", lambda old: "" if old[1] in values else old[0], start_tag
    )
    added = "".join(f' {name}="{escape(value).replace(chr(34), "&quot;")}"' for name, value in values.items())
    return re.sub(r"\s*/?>\Z", lambda end: added + end[0], others)


def is_well_formed(content: str) -> bool:
    """Whether this can be the content of an element."""
    try:
        return not list(stream_units([f"<content>{content}</content>"], (), ""))
    except InputError:
        return False


def escape(text: str) -> str:
    return _allowed(text).translate(_ESCAPES)


@lru_cache(1024)
def _local_name(name: str) -> str:
    return name.rpartition("}")[2].rpartition(":")[2]


def _spans(unit: Element, text: str, start: int) -> Spans | None:
    """Pair a unit's elements with its tags, which come in the same order. Return None if they differ."""
    elements, spans, stack = unit.iter(), Spans(), list[tuple[Element, tuple[int, int]]]()
    for tag in _TAG.finditer(text, start):
        if tag[1]:
            element, opening = stack.pop()
            spans[element] = Span(*opening, *tag.span())
        elif tag[1] is not None:
            if not (child := next(elements, None)) or child.name not in tag[0]:
                return None
            if tag[0].endswith("/>"):
                spans[child] = Span(tag.start(), tag.end(), tag.end(), tag.end())
            else:
                stack.append((child, tag.span()))
        if not stack:
            return None if next(elements, None) else spans
    return None


def _parse(text: Iterable[str], file_name: str) -> Iterator[tuple[int, Iterator[tuple[str, Element]]]]:
    """Yield each block's length with lxml's events for it."""
    # `recover` lets undeclared prefixes pass. Anything that is not well formed is still refused below.
    # Do not add collect_ids=False: it makes libxml2 read the external DTD.
    parser = etree.XMLPullParser(
        ("start", "end"),
        resolve_entities=False,
        no_network=True,
        load_dtd=False,
        recover=True,
        huge_tree=True,
        remove_comments=True,
        remove_pis=True,
    )
    parser.set_element_class_lookup(etree.ElementDefaultClassLookup(Element))
    for index, block in enumerate(chain(_without_forbidden(text), [None])):
        if block is None:
            try:
                parser.close()
            except etree.XMLSyntaxError as empty:
                raise InputError(f"{file_name} holds no XML element. Export the file again.") from empty
        else:
            parser.feed(block if index else block.lstrip())
        for error in parser.feed_error_log:
            place, entity = f"{file_name}, line {error.line}", re.match("Entity '(.*)' not", error.message)
            if entity:
                raise _entity_error(place, entity[1])
            if error.level == etree.ErrorLevels.FATAL:
                cause = " ".join(error.message.split())[:100]
                raise InputError(
                    f"{place}: not well-formed XML ({cause}). Fix that line, or export the file again."
                )
        yield len(block or ""), cast(Iterator[tuple[str, Element]], parser.read_events())


def _refuse_entities(root: Element, file_name: str) -> None:
    if (dtd := root.getroottree().docinfo.internalDTD) is not None and dtd.entities():
        raise _entity_error(f"{file_name}, line {root.line}", dtd.entities()[0].name or "")


def _entity_error(place: str, entity: str) -> InputError:
    return InputError(f"{place}: XML entities are not expanded. Write out the text of &{entity};")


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
