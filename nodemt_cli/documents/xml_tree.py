"""XML as a tree that can be edited, and that keeps the spelling of everything else."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape, unescape

from nodemt_cli.documents.segments import Piece
from nodemt_cli.formats.xml_stream import stream_units

_TOKEN = re.compile(
    r"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>"
    r"""|<(/?)([^\s/>]++)(?:[^>"']|"[^"]*+"|'[^']*+')*+>|[^<]++""",
    re.S,
)
_ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""")


@dataclass(eq=False)
class Node:
    """An element. Text and comments among its children are strings, as they were written."""

    name: str
    start_tag: str
    children: "list[Node | str]" = field(default_factory=list)
    end_tag: str = ""

    def __str__(self) -> str:
        return self.start_tag + "".join(map(str, self.children)) + self.end_tag

    @property
    def tag(self) -> str:
        return self.name.rpartition(":")[2]

    @property
    def prefix(self) -> str:
        return self.name.removesuffix(self.tag)

    def get(self, name: str) -> str:
        return next(
            (unescape(value[1:-1]) for key, value in _ATTRIBUTE.findall(self.start_tag) if key == name), ""
        )

    def set(self, name: str, value: str) -> None:
        others = _ATTRIBUTE.sub(lambda match: match[0] * (match[1] != name), self.start_tag)
        self.start_tag = re.sub(r"/?>\Z", lambda end: f' {name}="{escape(value)}"{end[0]}', others)

    def fill(self, raw: str) -> None:
        if not self.end_tag:
            self.start_tag, self.end_tag = self.start_tag.removesuffix("/>").rstrip() + ">", f"</{self.name}>"
        self.children = [raw]

    def elements(self, tag: str = "") -> "list[Node]":
        return [child for child in self.children if isinstance(child, Node) and tag in ("", child.tag)]

    def child(self, tag: str) -> "Node | None":
        return next(iter(self.elements(tag)), None)

    def descendants(self) -> "Iterator[Node]":
        """Innermost first."""
        for child in self.elements():
            yield from child.descendants()
            yield child


def parse(text: str, name: str) -> Node:
    """A nameless node around the whole document."""
    list(stream_units([text], (), name))  # refuses what is not well formed, so that a pattern can do the rest
    stack = [Node("", "")]
    for token in _TOKEN.finditer(text):
        if token[1]:
            stack.pop().end_tag = token[0]
        elif token[2]:
            stack[-1].children.append(node := Node(token[2], token[0]))
            stack += [node] * (not token[0].endswith("/>"))
        else:
            stack[-1].children.append(token[0])
    return stack[0]


def string_piece(raw: str) -> Piece:
    if raw.startswith("<![CDATA["):
        return Piece("text", raw, raw[9:-3])
    return Piece("mark", raw) if raw.startswith("<") else Piece("text", raw, unescape(raw))


def escape_text(text: str) -> str:
    return escape(text, quote=False)
