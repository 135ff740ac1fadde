"""Markdown. The parser finds each paragraph, heading and table cell, and only those are rewritten."""

import re
from functools import partial
from itertools import pairwise
from typing import Any

from markdown_it.token import Token

from nodemt_cli.documents import html
from nodemt_cli.documents.markdown_inline import inline_pieces, spelled
from nodemt_cli.documents.segments import Edit, Part, Piece, Reader, Segment, edited
from nodemt_cli.documents.wrapping import UNBREAKABLE, unbreakable, wrapped
from nodemt_cli.formats.markdown import parser

MIN_WIDTH = 40  # columns that a paragraph of several lines is wrapped at

# A word that would start another kind of block if it began a line.
_BLOCK_START = r"(?:\d{1,9}[.)]|[-+*=_]+|#{1,6})(?![^ \n])|[>|<:]|```|~~~|\[[^\]\n]*\]:"


def parse(text: str, reader: Reader) -> list[Edit]:
    references: dict[str, Any] = {}
    line_starts = [0, *(match.end() for match in re.finditer("\n", text)), len(text) + 1]
    edits, end = list[Edit](), 0
    for parent, token in pairwise([Token("", "", 0), *parser().parse(text, references)]):
        if not (token.map and token.content.strip()) or token.type not in ("inline", "html_block"):
            continue
        # A block's content lacks the margins of its lines, which hold the markers of lists and quotes.
        margins, starts, width = [], [], MIN_WIDTH
        for number, line in enumerate(token.content.removesuffix("\n").split("\n"), token.map[0]):
            line_start, line = line_starts[number], line.strip()
            if parent.tag in ("td", "th"):
                start = text.index(line := line.replace("|", "\\|"), max(end, line_start))
            else:
                start = text.rindex(line, line_start, line_starts[number + 1] - 1)
            end = start + len(line)
            starts.append(start)
            margins.append(text[line_start:start])
            width = max(width, end - line_start)
        if token.type == "html_block":
            part = _html_block(token, text[starts[0] : end], starts[0], margins, reader)
        else:
            write = partial(_write, parent, references, margins, width)
            pieces = inline_pieces(token.children or [])
            part = reader.add(Segment(pieces, reader.place(starts[0]), text[starts[0] : end], write))
        edits.append((starts[0], end, part))
    return edits


def _html_block(token: Token, original: str, start: int, margins: list[str], reader: Reader) -> Part:
    if ">" not in "".join(margins):
        edits = html.parse(original, reader, lambda offset: reader.place(start + offset))
        return edited(original, 0, len(original), edits)
    content = token.content  # without the markers of its block quote
    part = edited(content, 0, len(content), html.parse(content, reader, lambda _: reader.place(start)))
    return lambda output: (
        original if (new := output.write(part)) == content else new.strip().replace("\n", f"\n{margins[-1]}")
    )


def _write(
    parent: Token, references: dict[str, Any], margins: list[str], width: int, pieces: list[Piece]
) -> str:
    """Spell a block's translation so that the block keeps its type."""
    text = unbreakable(spelled(pieces, references))
    if parent.tag in ("td", "th"):
        text = text.replace("|", "\\|")
    elif parent.markup.startswith("#"):
        text = re.sub(r"(?<![^ ])(?=#+\Z)", r"\\", text)
    else:
        text = re.sub(r"(?m)^ *(\d{1,9}(?=[.)](?: |$))|(?=(?:[-+*=]+|#{1,6})(?: |$)|>))", r"\1\\", text)
    if margins[1:]:
        text = wrapped(re.sub(f" (?={_BLOCK_START})", UNBREAKABLE, text), width, margins[0], margins[1])
    return text.replace(UNBREAKABLE, " ")
