"""HTML. A run of text and inline elements is one segment, and every tag stays as it was written."""

import re
from collections.abc import Callable, Iterator, Mapping
from html import escape
from itertools import groupby, pairwise

from turbohtml import unescape

from nodemt_cli.documents.segments import Edit, Kind, Piece, Reader, Segment, raw_of, text_of
from nodemt_cli.formats import html_tags
from nodemt_cli.formats.files.encodings import IN_HTML
from nodemt_cli.formats.html import TEMPLATE, Token, tokens
from nodemt_cli.text.words import has_letters

_PRINTS = re.compile(r"\{\{|<[?%]=|<\?php echo")  # a template's code that writes a value


def parse(text: str, reader: Reader, place: Callable[[int], str] | None = None) -> list[Edit]:
    """`place` describes an offset, for HTML that is part of another file."""
    # A browser has to guess at the encoding of a page that names none.
    only_ascii = text.isascii() and re.search("(?i)<html", text) and not re.search(IN_HTML, text, re.I)

    def spell(words: str) -> str:
        return escape(words, False).encode("ascii" if only_ascii else "utf-8", "xmlcharrefreplace").decode()

    edits, offset, place = list[Edit](), 0, place or reader.place
    for _, group in groupby(_pieces(text), lambda piece: piece.kind != "break" or piece.value == "br"):
        for run in _split_menu(list(group)):
            raw = raw_of(run)
            segment = Segment(run, place(offset + len(raw) - len(raw.lstrip())), raw, escape=spell)
            if callable(part := reader.add(segment)):
                edits.append((offset, offset + len(raw), part))
            offset += len(raw)
    return edits


def is_kept(name: str, attributes: Mapping[str, str]) -> bool:
    """Whether an element's content stays untranslated."""
    if name == "html":  # on the root, this only asks browsers not to offer a translation
        return False
    return (
        name in html_tags.UNTRANSLATED
        or attributes.get("translate", "").lower() == "no"
        or "notranslate" in attributes.get("class", "").lower().split()
    )


def _split_menu(run: list[Piece]) -> list[list[Piece]]:
    """Links with no word between them are a menu, so each is a segment of its own."""
    cuts = [
        n + (piece.kind == "close")
        for n, piece in enumerate(run)
        if piece.kind != "text" and piece.value == "a"
    ]
    parts = [run[start:end] for start, end in pairwise([0, *cuts, len(run)])]
    return [run] if any(has_letters(text_of(part)) for part in parts[::2]) else parts


def _pieces(text: str) -> Iterator[Piece]:
    """Cut the whole text into pieces. A block's tag is a break, and so is a template's statement."""
    position = 0
    for token in tokens(text):
        if token.start < position:
            continue
        kept = token.type == "start" and is_kept(token.name, token.attributes)
        position = token.element_end if kept else token.end
        raw = text[token.start : position]
        if token.type != "text":
            yield Piece(_kind(token, kept), raw, "" if kept else token.name)
            continue
        for n, part in enumerate(TEMPLATE.split(raw)):
            kind: Kind = "text" if n % 2 == 0 else "object" if _PRINTS.match(part) else "break"
            yield Piece(kind, part, unescape(part) if kind == "text" else "")


def _kind(token: Token, kept: bool) -> Kind:
    if token.type == "other" or token.name in html_tags.BETWEEN_WORDS:
        return "mark"
    if token.name in html_tags.INLINE and not kept:
        return "open" if token.type == "start" else "close" if token.type == "end" else "mark"
    return "object" if token.name in html_tags.INLINE or token.name in html_tags.CODE else "break"
