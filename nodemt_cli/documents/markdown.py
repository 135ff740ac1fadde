"""Markdown. markdown-it finds each paragraph, heading and table cell, and only those are rewritten."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from markdown_it.token import Token

from nodemt_cli.documents import html
from nodemt_cli.documents.markdown_dialects import as_commonmark
from nodemt_cli.documents.markdown_inline import PARSER, inline_pieces, spelled
from nodemt_cli.documents.segments import Job, translated
from nodemt_cli.documents.wrapping import UNBREAKABLE, unbreakable, wrapped
from nodemt_cli.text.spans import replace_ranges

NARROWEST = 40  # columns that a paragraph of several lines is wrapped at

# A word that would start another kind of block if it began a line.
_BLOCK_START = r"(?:\d{1,9}[.)]|[-+*=_]+|#{1,6})(?![^ \n])|[>|<:]|```|~~~|\[[^\]\n]*\]:"

Edit = tuple[int, int, str]


def rewrite(text: str, job: Job) -> str:
    return replace_ranges(text, list(_edits(text, job)))


def _edits(text: str, job: Job) -> Iterator[Edit]:
    references: dict[str, Any] = {}
    plain = as_commonmark(text)
    tokens, position = PARSER.parse(plain, references), 0
    starts = [0, *(match.end() for match in re.finditer("\n", text)), len(text) + 1]
    for parent, token in pairwise([Token("", "", 0), *tokens]):
        if not (token.map and token.content.strip()) or token.type not in ("inline", "html_block"):
            continue
        in_cell = parent.tag in ("td", "th")
        # A block's content lacks the markers of its lists and quotes, which begin its lines.
        places = []
        for number, line in enumerate(token.content.removesuffix("\n").split("\n"), token.map[0]):
            written = line.strip().replace("|", "\\|") if in_cell else line.strip()
            start = plain.index(written, max(position, starts[number]))
            places.append((start, position := start + len(written)))
        margins = [text[starts[number] : start] for number, (start, _) in enumerate(places, token.map[0])]
        width = max(end - start + len(margin) for (start, end), margin in zip(places, margins, strict=True))
        if token.type == "html_block":
            yield from _html(token, text, places, margins, job)
        elif (result := _inline(token, parent, references, job)) is not None:
            if margins[1:]:
                result = re.sub(f" (?={_BLOCK_START})", UNBREAKABLE, result)
                result = wrapped(result, max(width, NARROWEST), margins[0], margins[1])
            yield places[0][0], position, result.replace(UNBREAKABLE, " ")


def _html(
    token: Token, text: str, places: list[tuple[int, int]], margins: list[str], job: Job
) -> Iterator[Edit]:
    start, end = places[0][0], places[-1][1]
    if ">" not in "".join(margins):
        yield start, end, html.rewrite(text[start:end], job)
    elif (result := html.rewrite(token.content, job)) != token.content:
        yield start, end, result.strip().replace("\n", f"\n{margins[-1]}")


def _inline(token: Token, parent: Token, references: dict[str, Any], job: Job) -> str | None:
    """The translation as Markdown, or None if nothing changes."""
    pieces = inline_pieces(token.children or [])
    if (result := translated(pieces, job.translate)) == pieces:
        return None
    text = unbreakable(spelled(result, references))
    if parent.tag in ("td", "th"):
        return text.replace("|", "\\|")
    if parent.markup.startswith("#"):
        return re.sub(r"(?<![^ ])(?=#+\Z)", r"\\", text)
    return re.sub(r"(?m)^ *(\d{1,9}(?=[.)](?: |$))|(?=(?:[-+*=]+|#{1,6})(?: |$)|>))", r"\1\\", text)
