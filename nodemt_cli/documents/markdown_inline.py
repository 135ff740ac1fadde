"""The content of one Markdown block: from markdown-it's tokens to pieces, and back to Markdown."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from markdown_it.token import Token

from nodemt_cli.documents.html import is_kept
from nodemt_cli.documents.segments import Kind, Part, Piece, raw_of, text_of
from nodemt_cli.formats import html, html_tags

_SPECIAL = r"[\\`*\[\]<~${]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|!\Z"
_RESPELLED = set("{}<>&*_[]$#~^\\\u00a0")
_EMPHASIS = ("em", "strong", "s")
_TITLED_ROLE = re.compile(r"(\{[\w:-]+\}`)([^`<]+?)(\s<[^`]*>`)")  # MyST's {ref}`a title <its-target>`
_TAG = re.compile(r"(?:<|\{\{[<%]) *(/?) *([\w.-]*)")


def inline_pieces(
    tokens: Sequence[Token], nested: Callable[[Token], Part | None] = lambda _: None
) -> list[Piece]:
    """An autolink, and an element whose content is not translated, each become one object.

    `nested` returns the part that writes a token which has text of its own, such as an image.
    """
    pieces: list[Piece] = []
    opened = defaultdict[str, list[tuple[int, bool]]](list)  # each open tag's index, and if it is kept
    for token in tokens:
        if not (piece := _piece(token)._replace(nested=nested(token))).raw:
            continue
        if _is_attribute_list(piece) and pieces and pieces[-1].kind in ("close", "object"):
            pieces[-1] = pieces[-1]._replace(raw=pieces[-1].raw + piece.raw, nested=None)
            continue
        if piece.kind == "object" and (role := _TITLED_ROLE.fullmatch(piece.raw)):
            pieces += (
                Piece("open", role[1], "`"),
                Piece("text", role[2], role[2]),
                Piece("close", role[3], "`"),
            )
            continue
        pieces.append(piece)
        if piece.kind == "open" or (piece.kind == "object" and piece.value):
            kept = token.type == "html_inline" and is_kept(next(html.tokens(piece.raw)))
            opened[piece.value].append((len(pieces) - 1, kept))
        elif piece.kind == "close" and opened[piece.value]:
            start, kept = opened[piece.value].pop()
            if token.markup == "autolink":
                pieces[start:] = [Piece("object", piece.raw)]
            elif kept and start < len(pieces):
                pieces[start:] = [Piece("object", raw_of(pieces[start:]))]
            elif start < len(pieces) and pieces[start].value == piece.value:
                pieces[start] = pieces[start]._replace(
                    kind="open"
                )  # a shortcode shows only now that it is one
    for edge in (0, -1) if pieces else ():  # written out, a tab there would be lost or make a code block
        if pieces[edge].raw.startswith("&") and pieces[edge].value in (" ", "\t", "\n"):
            pieces[edge] = Piece("mark", pieces[edge].raw)
    return pieces


def _is_attribute_list(piece: Piece) -> bool:
    return piece.kind == "mark" and piece.raw.startswith("{")


def _piece(token: Token) -> Piece:
    raw, kind = token.meta.get("raw", token.markup), token.meta.get("kind", "object")
    if token.type == "html_inline" or kind in ("tag", "shortcode"):
        return _tag_piece(raw, "object" if kind == "shortcode" else "open")
    match token.type:
        case "text" | "text_special":
            return Piece("text", token.markup or token.content, token.content)
        case "softbreak":
            return Piece("text", "\n", "\n")
        case "hardbreak":
            return Piece("newline", "\\\n" if raw else "  \n")
        case "image":
            return Piece("mark", raw)
        case "link_open":
            return Piece("open", "[", token.tag)
    if token.nesting:
        return Piece("open" if token.nesting > 0 else "close", raw, token.tag)
    return Piece(kind, raw)


def _tag_piece(raw: str, opening: Kind) -> Piece:
    slash, name = _TAG.findall(raw.lower())[0]
    if name in html_tags.BLOCKS:
        return Piece("newline" if name == "br" else "break", raw)
    if not name or name in html_tags.VOID:
        return Piece("mark", raw)
    return Piece("object", raw) if raw.endswith("/>") else Piece("close" if slash else opening, raw, name)


def escaper(tokens: Sequence[Token], is_mdx: bool, everything: bool = False) -> Callable[[str], str]:
    """Return a function that spells the signs that the source escaped, such as \\{ or &lt;, as it did.

    With `everything`, it also escapes all that could be Markdown.
    """
    bare = set("".join(token.content for token in tokens if token.type == "text"))
    spellings = {sign: f"\\{sign}" for sign in "{<" * is_mdx} | {
        token.content: token.markup
        for token in tokens
        if token.type == "text_special" and token.content in _RESPELLED
    }
    spellings = {sign: spelling for sign, spelling in spellings.items() if sign not in bare}
    pattern = "|".join([*map(re.escape, spellings), *[_SPECIAL] * everything]) or "(?!)"
    return lambda text: re.sub(pattern, lambda sign: spellings.get(sign[0], f"\\{sign[0]}"), text)


def spellings(pieces: list[Piece], escape: Callable[[str], str]) -> Iterator[list[Piece]]:
    """Yield the ways to spell a translation, plainest first: as it is, escaped, and with HTML emphasis."""
    yield pieces
    yield (
        escaped := [
            piece._replace(raw=escape(piece.value)) if piece.kind == "text" else piece for piece in pieces
        ]
    )
    yield [
        piece._replace(raw=f"<{'/' * (piece.kind == 'close')}{piece.value}>{piece.raw.lstrip('*_~')}")
        if piece.kind in ("open", "close") and piece.value in _EMPHASIS and not piece.raw.startswith("<")
        else piece
        for piece in escaped
    ]


def meaning(pieces: Sequence[Piece]) -> tuple[object, ...]:
    """Reduce pieces to what must be the same after writing them and parsing that again."""
    markup = [piece for piece in pieces if piece.kind != "text"]
    tags = [(piece.kind, piece.value) for piece in markup if piece.kind in ("open", "close")]
    return "".join(text_of(pieces).split()), "".join(raw_of(markup).split()), tags
