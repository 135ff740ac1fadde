"""The content of one Markdown block: from markdown-it's tokens to pieces, and back to Markdown."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from markdown_it.token import Token

from nodemt_cli.documents.html import is_kept
from nodemt_cli.documents.segments import Piece, raw_of, text_of
from nodemt_cli.formats import html
from nodemt_cli.formats.markdown import parser

_SPECIAL = re.compile(r"[\\`*\[\]<~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|!\Z")
_EMPHASIS = ("em", "strong", "s")


def inline_pieces(tokens: Sequence[Token]) -> list[Piece]:
    """An autolink, and an element whose content is not translated, each become one object."""
    pieces: list[Piece] = []
    opened = defaultdict[str, list[tuple[int, bool]]](list)  # each open tag's index, and if it is kept
    for token in tokens:
        piece, kept = _html_piece(token.content) if token.type == "html_inline" else (_piece(token), False)
        if piece.raw:
            pieces.append(piece)
        if piece.kind == "open":
            opened[piece.value].append((len(pieces) - 1, kept))
        elif piece.kind == "close" and opened[piece.value]:
            start, kept = opened[piece.value].pop()
            if token.markup == "autolink":
                pieces[start:] = [Piece("object", piece.raw)]
            elif kept and start < len(pieces):
                pieces[start:] = [Piece("object", raw_of(pieces[start:]))]
    return pieces


def _html_piece(raw: str) -> tuple[Piece, bool]:
    tag = next(html.tokens(raw))
    kind = "break" if tag.name == "br" else {"start": "open", "end": "close"}.get(tag.type, "mark")
    return Piece(kind, raw, tag.name), is_kept(tag.name, tag.attributes)  # type: ignore[arg-type]


def _piece(token: Token) -> Piece:
    raw = token.meta.get("raw", token.markup)
    match token.type:
        case "text" | "text_special":
            return Piece("text", token.markup or token.content, token.content)
        case "softbreak":
            return Piece("text", "\n", "\n")
        case "hardbreak":
            return Piece("break", "  \n")
        case "image":
            return Piece("mark", raw)
        case "link_open":
            return Piece("open", "[", token.tag)
    if token.nesting:
        return Piece("open" if token.nesting > 0 else "close", raw, token.tag)
    return Piece(token.meta.get("kind", "object"), raw)


def spelled(pieces: list[Piece], references: dict[str, Any]) -> list[Piece]:
    """Choose the plainest spelling that parses back to these pieces: raw, escaped, or with HTML emphasis."""
    escaped = [
        piece._replace(raw=_SPECIAL.sub(r"\\\g<0>", piece.value)) if piece.kind == "text" else piece
        for piece in pieces
    ]
    for attempt in (pieces, escaped):
        read = inline_pieces(parser().parseInline(raw_of(attempt), references)[0].children or [])
        if _meaning(read) == _meaning(pieces):
            return attempt
    return [
        piece._replace(raw=f"<{'/' * (piece.kind == 'close')}{piece.value}>")
        if piece.kind in ("open", "close") and piece.value in _EMPHASIS and not piece.raw.startswith("<")
        else piece
        for piece in escaped
    ]


def _meaning(pieces: Sequence[Piece]) -> tuple[object, ...]:
    markup = [piece for piece in pieces if piece.kind != "text"]
    tags = [(piece.kind, piece.raw) for piece in markup if piece.kind in ("open", "close")]
    return "".join(text_of(pieces).split()), raw_of(markup), tags
