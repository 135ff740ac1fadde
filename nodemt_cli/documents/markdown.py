"""Markdown. The parser finds each paragraph, heading, table cell and title, and only those are rewritten."""

import re
import unicodedata
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

from markdown_it.token import Token

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import html
from nodemt_cli.documents.markdown_inline import escaper, inline_pieces, meaning, spellings
from nodemt_cli.documents.segments import Edit, Output, Part, Piece, Reader, Segment, edited, raw_of
from nodemt_cli.documents.wrapping import UNBREAKABLE, unbreakable, wrapped
from nodemt_cli.formats.html import tokens as html_tokens
from nodemt_cli.formats.markdown import MAX_DEPTH, parser

MIN_WIDTH = 40  # columns that a paragraph of several lines is wrapped at

# A word that would start another kind of block if it began a line.
_BLOCK_START = r"(?:\d{1,9}[.)]|[-+*=_]+|#{1,6})(?![^ \n])|[>|<:{~]|```|\$\$|!!!|\[[^\]\n]{0,200}\]:"
_LINE_START = re.compile(r"(?m)^ *(\d{1,9}(?=[.)](?: |$))|(?=(?:[-+*=:~]+|#{1,6})(?: |$)|>))")
_LINK_TO_HEADING = re.compile(r"""`[^`]*+`|(\][(:] *<?|href=["'])([^\s()<>"'#:]*+)#([^\s)>"']+)""")
_ANCHOR_STYLES = ("mkdocs", "github", "hugo")
_EXPLICIT_ID = re.compile(r"\{[ :]*#|\{/\*")
_HAS_TEXT = re.compile(r"""\b(title|description|summary|caption|alt|label) *[:=] *["']?\w""")


class _Place(NamedTuple):
    """Where a block's content lies. The margins of its lines hold the markers of lists and quotes."""

    start: int
    end: int
    margins: list[str]
    width: int


def parse(text: str, reader: Reader) -> list[Edit]:
    return _File(text, reader).edits()


class _File:
    def __init__(self, text: str, reader: Reader) -> None:
        self._text, self._reader, self._is_mdx = text, reader, reader.name.lower().endswith(".mdx")
        self._environment: dict[str, Any] = {"references": {}}
        self._tokens = parser(self._is_mdx).parse(text, self._environment)
        if not self._is_mdx and any(token.type == "module_code" for token in self._tokens):
            self._is_mdx, self._environment = True, {"references": {}}
            self._tokens = parser(mdx=True).parse(text, self._environment)
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text)), len(text) + 1]
        self._headings: list[Segment] = []
        self._new_anchors = reader.anchors = lru_cache(1)(self._find_new_anchors)

    def edits(self) -> list[Edit]:
        edits, end = list[Edit](), 0
        for parent, token in pairwise([Token("", "", 0), *self._tokens]):
            if not token.map:
                continue
            self._check(token, f"line {token.map[0] + 1}")
            if token.type in ("inline", "html_block") and token.content.strip():
                place = self._locate(token, token.map[0], parent.tag in ("td", "th"), end)
                part = (
                    self._html(token, place)
                    if token.type == "html_block"
                    else self._inline(token, parent, place)
                )
                edits.append((place.start, end := place.end, part))
        for reference in self._environment["references"].values():
            if "#" in reference["href"]:
                start, end = (self._line_starts[line] for line in reference["map"])
                edits.append((start, end - 1, self._text[start : end - 1]))
        return [
            (start, end, partial(self._relinked, part) if "#" in self._text[start:end] else part)
            for start, end, part in sorted(edits, key=lambda edit: edit[0])
        ]

    def _check(self, token: Token, place: str) -> None:
        """Refuse nesting at which the parser drops text, and report text that stays untranslated."""
        if token.level >= MAX_DEPTH - 1:
            raise InputError(
                f"{self._reader.name}, {place}: lists and quotes nest deeper than the limit of "
                f"{MAX_DEPTH // 2 - 1} lists. Flatten them."
            )
        if token.type in ("front_matter", "directive") and (field := _HAS_TEXT.search(token.content)):
            what = (
                "the front matter"
                if token.type == "front_matter" or token.content[0] == "+"
                else "this block"
            )
            self._reader.report(place, f"the {field[1]} in {what} is not translated")

    def _locate(self, token: Token, first_line: int, is_cell: bool, position: int) -> _Place:
        if "start" in token.meta:
            return _Place(token.meta["start"], token.meta["start"] + len(token.content), [""], MIN_WIDTH)
        starts, margins, width = [], [], MIN_WIDTH
        for number, line in enumerate(token.content.removesuffix("\n").split("\n"), first_line):
            line_start, line = self._line_starts[number], line.strip()
            if is_cell:
                start = self._text.index(line := line.replace("|", "\\|"), max(position, line_start))
            else:
                start = self._text.rindex(line, line_start, self._line_starts[number + 1] - 1)
            position = start + len(line)
            starts.append(start)
            margins.append("" if is_cell else self._text[line_start:start])
            width = max(width, position - line_start)
        return _Place(starts[0], position, margins, width)

    def _html(self, token: Token, place: _Place) -> Part:
        original, reader = self._text[place.start : place.end], self._reader
        if ">" not in "".join(place.margins):
            edits = html.parse(original, reader, lambda offset: reader.place(place.start + offset))
            return edited(original, 0, len(original), edits)
        content = token.content  # without the markers of its block quote
        edits = html.parse(content, reader, lambda _: reader.place(place.start))
        part, margin = edited(content, 0, len(content), edits), place.margins[-1]
        return lambda output: (
            original if (new := output.write(part)) == content else new.strip().replace("\n", f"\n{margin}")
        )

    def _inline(self, token: Token, parent: Token, place: _Place) -> Part:
        children, line = token.children or [], self._reader.place(place.start)
        if parent.tag in ("td", "th"):
            frame = "|" * ("|" in self._text[max(0, place.start - 2) : place.start]), "|\n|-|"
        elif parent.type == "heading_open":
            frame = ("# ", "") if parent.markup.startswith("#") else ("", "\n=")
        else:
            frame = token.meta.get("frame", ("", ""))
        segment = Segment(
            inline_pieces(children, partial(self._nested, line)),
            line,
            self._text[place.start : place.end],
            partial(self._write, frame, place, escaper(children, self._is_mdx, everything=True)),
            escaper(children, self._is_mdx),
        )
        if parent.type == "heading_open" and not _EXPLICIT_ID.search(token.content):
            self._headings.append(segment)
        return self._reader.add(segment)

    def _nested(self, line: str, token: Token) -> Part | None:
        """Return the part that writes an image with its description, or a tag with its attributes."""
        raw = token.meta.get("raw", "")
        if token.type == "html_inline" and "=" in raw:
            tag = next(html_tokens(raw))
            page = html.Page(raw, self._reader, lambda _: line)
            return None if html.asks_to_translate(tag) is False else page.with_attributes(tag, len(raw))
        if token.type != "image" or not token.children:
            return None
        rest = raw[len(f"![{token.content}") :]
        rest = f"][{token.content}]" if rest in ("]", "][]") else rest
        escape = escaper(token.children, self._is_mdx, everything=True)
        pieces = inline_pieces(token.children)
        return self._reader.add(Segment(pieces, line, raw, lambda new: f"![{raw_of(new)}{rest}", escape))

    def _write(
        self, frame: tuple[str, str], place: _Place, escape: Callable[[str], str], pieces: list[Piece]
    ) -> str | None:
        """Return the plainest spelling that parses back to the same kind of block, with the same content."""
        for spelling in spellings(pieces, escape):
            text = unbreakable(spelling)
            if frame[1].startswith("|"):
                text = text.replace("|", "\\|")
            if frame[0] == "# ":
                text = re.sub(r"(?<![^ ])(?=#+\Z)", r"\\", text)
            elif not frame[0]:
                text = _LINE_START.sub(r"\1\\", text)
            margin = place.margins[-1]
            if place.margins[1:]:
                margin, text = place.margins[1], re.sub(f" (?={_BLOCK_START})", UNBREAKABLE, text)
                text = wrapped(text, place.width, place.margins[0], margin)
            text = text.replace(UNBREAKABLE, " ")
            if self._parse_block(frame, text.replace(f"\n{margin}", "\n")) == meaning(spelling):
                return text
        return None

    def _parse_block(self, frame: tuple[str, str], text: str) -> tuple[object, ...] | None:
        """Parse a block's content in a frame of its kind. Return None if it makes any other block."""
        references = ChainMap({}, self._environment["references"])
        tokens = parser(self._is_mdx).parse(f"x\n\n{frame[0]}{text}{frame[1]}", {"references": references})
        if [token.type for token in tokens] != _block_types(self._is_mdx, frame) or references.maps[0]:
            return None
        return meaning(inline_pieces([token for token in tokens if token.type == "inline"][1].children or []))

    def _relinked(self, part: Part, output: Output) -> str:
        """Point links to the anchors of the translated headings."""

        def relinked(link: re.Match[str]) -> str:
            if link[2]:
                return link[1] + output.relink(f"{link[2]}#{link[3]}")
            anchor = self._new_anchors(output).get(unquote(link[3])) if link[1] else None
            return f"{link[1]}#{anchor}" if anchor else link[0]

        return _LINK_TO_HEADING.sub(relinked, output.write(part))

    def _find_new_anchors(self, output: Output) -> dict[str, str]:
        old = [heading.pieces for heading in self._headings]
        new = [output.translations.get(heading, heading.pieces) for heading in self._headings]
        anchors: dict[str, str] = {}
        for style in _ANCHOR_STYLES:
            anchors |= zip(_anchors(old, style), _anchors(new, style), strict=True)
        return {old: new for old, new in anchors.items() if old != new}


@lru_cache(64)
def _block_types(is_mdx: bool, frame: tuple[str, str]) -> list[str]:
    return [token.type for token in parser(is_mdx).parse(f"x\n\n{frame[0]}x{frame[1]}")]


def _anchors(headings: Iterable[list[Piece]], style: str) -> Iterator[str]:
    """Yield the ids of headings. Those of MkDocs are ASCII, and GitHub's keep a space beside a picture."""
    counts = Counter[str]()
    for pieces in headings:
        words = (
            piece.value if piece.kind == "text" else piece.raw * (piece.kind == "object") for piece in pieces
        )
        text = "".join(words).strip("" if style == "github" else None).lower()
        if style != "mkdocs":
            text = "".join(sign for sign in text if unicodedata.category(sign)[0] in "LMN" or sign in " -_")
            anchor = text.replace(" ", "-")
        else:
            text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
            anchor = re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", text).strip())
        yield f"{anchor}{'_' if style == 'mkdocs' else '-'}{counts[anchor]}" if counts[anchor] else anchor
        counts[anchor] += 1
