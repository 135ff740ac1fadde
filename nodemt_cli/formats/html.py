"""HTML as tokens with their offsets. turbohtml parses it as the standard says, implied end tags included."""

import heapq
import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, chain, pairwise
from typing import Literal, NamedTuple

import turbohtml
from turbohtml import TokenType

from nodemt_cli.formats.html_tags import VOID

# PHP, ERB, Jinja and their kin, whose code may hold any character.
TEMPLATE = re.compile(r"(<\?(?:(?!<\?).)*?\?>|<%(?:(?!<%).)*?%>|\{[{%](?:(?!</|\{[{%]).)*?[%}]\})", re.S)

# The parser would take all that follows one of these for raw text, or drop it without a token.
_SELF_CLOSED_RAW_TEXT = re.compile(r"<(?:script|style|title|textarea)\b[^<>]*/>|</>", re.I)
_FALLBACK_CONTENT = re.compile(r"(</?)(?:n(?=oscript|oframes|oembed)|i(?=frame))", re.I)
_TAG_ENDING = "_'\">"  # completes a tag that the file leaves unfinished, whatever quote is open


class Token(NamedTuple):
    type: Literal["text", "start", "end", "empty", "other", "unfinished"]
    start: int
    end: int
    name: str = ""
    attributes: Mapping[str, str] = {}
    spans: Mapping[str, turbohtml.SourceSpan] = {}  # of each attribute, with its name
    element_end: int = 0  # of a start tag: where its element ends, with the end tag if it has one


def tokens(text: str) -> Iterator[Token]:
    """Yield tokens that cover the text. A template's code is part of the text or the tag that holds it."""
    masked = _masked(text)
    elements = _elements(masked)
    line_starts = list(accumulate((len(line) + 1 for line in masked.split("\n")), initial=0))
    located = (
        (line_starts[token.line - 1] + token.col, token) for token in turbohtml.tokenize(masked + _TAG_ENDING)
    )
    for (start, token), (end, _) in pairwise(chain(located, [(len(masked + _TAG_ENDING), None)])):
        if token is None or start >= len(text):
            break
        name, attributes = token.tag or "", dict(token.attrs or ())
        if token.type == TokenType.TEXT:
            yield Token("text", start, min(end, len(text)))
        elif not name or end > len(text):
            yield Token("unfinished" if end > len(text) else "other", start, min(end, len(text)))
        elif token.type == TokenType.START_TAG:
            element_end, spans = elements.get(start, (end, {}))
            is_empty = name in VOID or token.self_closing
            yield Token("empty" if is_empty else "start", start, end, name, attributes, spans, element_end)
        else:
            yield Token("empty" if name in VOID else "end", start, end, name)


def _masked(text: str) -> str:
    """Hide from the parser what is not plain HTML. Every character keeps its offset."""
    text = TEMPLATE.sub(lambda code: "_" * len(code[0]), text)
    text = _SELF_CLOSED_RAW_TEXT.sub(lambda tag: "<!".ljust(len(tag[0]) - 1) + ">", text)
    return _FALLBACK_CONTENT.sub(r"\1x", text)


def _elements(text: str) -> dict[int, tuple[int, Mapping[str, turbohtml.SourceSpan]]]:
    """Map each element's start to its end and its attributes' spans.

    An element without an end tag ends at the next tag outside it.
    """
    root = (
        turbohtml.parse(text, source_locations=True)
        if re.search(r"<(html|body)\b", text, re.I)
        else turbohtml.parse_fragment(text, "template", source_locations=True)
    )
    ends: dict[int, int] = {}
    spans: dict[int, Mapping[str, turbohtml.SourceSpan]] = {}
    unclosed: list[int] = []

    def close_before(offset: int) -> None:
        while unclosed and unclosed[0] < offset:
            ends[heapq.heappop(unclosed)] = offset

    stack = [(root.source_location, iter(root.children))]
    while stack:
        if (node := next(stack[-1][1], None)) is not None:
            stack.append((location := node.source_location, iter(node.children)))
            if location:
                close_before(location.start_tag.start_offset)
                spans[location.start_tag.start_offset] = location.attrs
        elif (location := stack.pop()[0]) and location.end_tag:
            close_before(location.end_tag.start_offset)
            ends[location.start_tag.start_offset] = location.end_tag.end_offset
        elif location:
            heapq.heappush(unclosed, location.start_tag.start_offset)
    close_before(len(text))
    return {start: (end, spans[start]) for start, end in ends.items()}
