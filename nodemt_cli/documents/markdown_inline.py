"""The text and markup inside one Markdown block, out of markdown-it's tokens and back into Markdown."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from nodemt_cli.documents.html import WORDLIKE
from nodemt_cli.documents.segments import Piece, raw_of, text_of

Rule = Callable[[StateInline, bool], bool]

# Footnotes, headings' ids and mathematics. CommonMark would take them for text.
_EXTENSION = re.compile(
    r"(?P<mark>\[\^[^\]\s]++\]|\{#[\w-]++\})"
    r"|(?P<object>\$\$[^$]++\$\$|\$(?!\s)[^$\n]++(?<!\s)\$(?!\d)|\\[(\[](?=[^\\]{0,80}[_^=]|\\\w).{1,300}?\\[)\]])"
)
_ASKS_TO_STAY = re.compile(r"translate=[\"']?no\b|\bnotranslate\b")
_TAG = re.compile(r"<(/?)([\w-]*)")
_SPECIAL = re.compile(r"[\\`*\[\]<~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|!\Z")
_EMPHASIS = ("em", "strong", "s")


def _with_source(rule: Rule) -> Rule:
    """The same rule, whose last token also tells how the whole was written."""

    def recording(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if matched and len(state.tokens) > count:
            if rule is rules_inline.link:
                label_end = state.md.helpers.parseLinkLabel(state, start, True)
                end = state.src[label_end : state.pos]
                # A link that is named by its own text needs that name once the text has changed.
                raw = f"][{state.src[start + 1 : label_end]}]" if end in ("]", "][]") else end
            else:
                raw = state.src[start : state.pos]
            state.tokens[-1].meta["raw"] = raw
        return matched

    return recording


def _extension(state: StateInline, silent: bool) -> bool:
    if not (match := _EXTENSION.match(state.src, state.pos, state.posMax)) or (silent and match[0][0] == "["):
        return False
    if not silent:
        state.push("extension", "", 0).meta = {"kind": match.lastgroup, "raw": match[0]}
    state.pos = match.end()
    return True


PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
PARSER.inline.ruler.before("escape", "extension", _extension)
for _name, _rule in {
    "backticks": "backtick",
    "link": "link",
    "image": "image",
    "autolink": "autolink",
}.items():
    PARSER.inline.ruler.at(_name, _with_source(getattr(rules_inline, _rule)))


def inline_pieces(tokens: Sequence[Token]) -> list[Piece]:
    pieces: list[Piece] = []
    opened = defaultdict[str, list[int]](list)  # the places of the tags that are open, by their names
    for token in tokens:
        if token.type == "link_close" and token.markup == "autolink":
            pieces[opened["a"].pop() :] = [Piece("object", token.meta["raw"])]
        elif piece := _piece(token):
            pieces.append(piece)
            if piece.kind == "open":
                opened[piece.value].append(len(pieces) - 1)
            elif piece.kind == "close" and opened[piece.value]:
                start = min(opened[piece.value].pop(), len(pieces) - 1)
                if piece.value in WORDLIKE or _ASKS_TO_STAY.search(pieces[start].raw):
                    pieces[start:] = [Piece("object", raw_of(pieces[start:]))]
    return pieces


def _piece(token: Token) -> Piece | None:
    match token.type:
        case "text" | "text_special":
            return Piece("text", token.markup or token.content, token.content) if token.content else None
        case "softbreak":
            return Piece("text", "\n", "\n")
        case "hardbreak":
            return Piece("break", "  \n")
        case "code_inline":
            return Piece("object", token.meta["raw"])
        case "image" | "extension":
            return Piece(token.meta.get("kind", "mark"), token.meta["raw"])
        case "html_inline":
            slash, name = _TAG.findall(token.content.lower())[0]
            return Piece("break" if name == "br" else "close" if slash else "open", token.content, name)
        case "link_open":
            return Piece("open", "[", token.tag)
    return Piece("open" if token.nesting > 0 else "close", token.meta.get("raw", token.markup), token.tag)


def spelled(pieces: list[Piece], references: dict[str, Any]) -> list[Piece]:
    """The plainest spelling that reads back as these pieces: raw, escaped, or with HTML for emphasis."""
    escaped = [
        piece._replace(raw=_SPECIAL.sub(r"\\\g<0>", piece.value)) if piece.kind == "text" else piece
        for piece in pieces
    ]
    for attempt in (pieces, escaped):
        read = inline_pieces(PARSER.parseInline(raw_of(attempt), references)[0].children or [])
        if _meaning(read) == _meaning(pieces):
            return attempt
    return [
        piece._replace(raw=f"<{'/' * (piece.kind == 'close')}{piece.value}>")
        if piece.kind in ("open", "close") and piece.value in _EMPHASIS and not piece.raw.startswith("<")
        else piece
        for piece in escaped
    ]


def _meaning(pieces: Sequence[Piece]) -> tuple[str, list[Piece]]:
    return "".join(text_of(pieces).split()), [piece for piece in pieces if piece.kind != "text"]
