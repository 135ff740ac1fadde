"""HTML. A run of text and inline elements is one segment, and every tag stays as it was written."""

import re
from collections.abc import Iterator, Sequence
from html import escape, unescape
from html.parser import HTMLParser
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.segments import Job, Kind, Piece, raw_of, text_of, translated
from nodemt_cli.formats.files.encodings import IN_HTML
from nodemt_cli.text.words import has_letters

_STYLES = "b big del em font i ins mark nobr s small span strike strong sub sup u"
_MEANINGS = "a abbr acronym bdi bdo cite data dfn q ruby time"
INLINE = {*_STYLES.split(), *_MEANINGS.split()}
WORDLIKE = {"code", "kbd", "samp", "var", "tt", "math"}  # they stay, as words of their sentence
_BETWEEN_WORDS = {"img", "svg", "wbr", "input", "rt", "rp"}
_UNTOUCHED = WORDLIKE | {"script", "style", "pre", "textarea", "svg", "rt", "rp"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_END_AT_A_SIBLING = {"p", "li", "dt", "dd", "td", "th", "tr", "option", "rt", "rp"}
# PHP, ERB, Jinja and their kin, whose code may hold any sign.
_TEMPLATE = re.compile(r"(<\?(?:(?!<\?).)*?\?>|<%(?:(?!<%).)*?%>|\{[{%](?:(?!</|\{[{%]).)*?[%}]\})", re.S)
_PRINTS = re.compile(r"\{\{|<[?%]=|<\?php echo")

_Type = Literal["text", "start", "end", "empty", "other"]


class _Token(NamedTuple):
    offset: int
    type: _Type
    value: str = ""  # the element's name
    is_kept: bool = False


def rewrite(text: str, job: Job) -> str:
    # A browser has to guess at the encoding of a page that names none.
    only_ascii = text.isascii() and re.search("(?i)<html", text) and not re.search(IN_HTML, text, re.I)

    def spell(words: str) -> str:
        return (
            escape(words, quote=False)
            .encode("ascii" if only_ascii else "utf-8", "xmlcharrefreplace")
            .decode()
        )

    parts = []
    for in_line, group in groupby(
        _pieces(text, job.name), lambda each: each.kind != "break" or each.value == "br"
    ):
        for run in _links_apart(list(group)):
            parts.append(raw_of(translated(run, job.translate, spell) if in_line else run))
    return "".join(parts)


def _links_apart(run: list[Piece]) -> list[list[Piece]]:
    """Links with no word between them are a menu, not a sentence."""
    cuts = [
        n + (piece.kind == "close")
        for n, piece in enumerate(run)
        if piece.kind != "text" and piece.value == "a"
    ]
    parts = [run[start:end] for start, end in pairwise([0, *cuts, len(run)])]
    return [run] if any(has_letters(text_of(part)) for part in parts[::2]) else parts


def _pieces(text: str, name: str) -> Iterator[Piece]:
    """A block's tag is a break, and so is a template's statement."""
    without_code = _TEMPLATE.sub(lambda code: re.sub(".", "_", code[0]), text)
    tokens, place = [*_Tokenizer(without_code, name).tokens, _Token(len(text), "other")], 0
    yield Piece("mark", text[: tokens[0].offset])
    while place < len(tokens) - 1:
        token = tokens[place]
        place = _end_of_element(tokens, place) if token.is_kept else place + 1
        raw = text[token.offset : tokens[place].offset]
        if token.type != "text":
            yield Piece(_kind(token), raw, "" if token.is_kept else token.value)
            continue
        for n, part in enumerate(_TEMPLATE.split(raw)):
            kind: Kind = "text" if n % 2 == 0 else "object" if _PRINTS.match(part) else "break"
            yield Piece(kind, part, unescape(part) if kind == "text" else "")


def _kind(token: _Token) -> Kind:
    if token.type == "other" or token.value in _BETWEEN_WORDS:
        return "mark"
    if token.value in INLINE and not token.is_kept:
        return "open" if token.type == "start" else "close" if token.type == "end" else "mark"
    return "object" if token.value in INLINE | WORDLIKE else "break"


def _end_of_element(tokens: Sequence[_Token], start: int) -> int:
    """The place after an element, whose end tag may be left out."""
    stack = [tokens[start].value]
    for place in range(start + 1, len(tokens) - 1):
        _, type, name, _ = tokens[place]
        if (type == "end" and name not in stack) or (
            type == "start" and stack == [name] and name in _END_AT_A_SIBLING
        ):
            return place
        if type == "start":
            stack.append(name)
        while type == "end" and stack.pop() != name:
            pass
        if not stack:
            return place + 1
    return len(tokens) - 1


class _Tokenizer(HTMLParser):
    def __init__(self, text: str, name: str) -> None:
        super().__init__()
        self.tokens: list[_Token] = []
        self._line_starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        try:
            self.feed(text)
            self.close()
        except (AssertionError, ValueError) as error:  # html.parser's only ways to give up
            raise InputError(f"{name}, line {self.getpos()[0]}: not valid HTML. Mend its markup.") from error

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").lower().split() for name, value in attrs}
        # On the root, this only asks browsers not to offer a translation.
        asks = tag != "html" and (
            values.get("translate") == ["no"] or "notranslate" in values.get("class", [])
        )
        self._add("empty" if tag in _VOID else "start", tag, tag not in _VOID and (asks or tag in _UNTOUCHED))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("empty", tag)

    def handle_endtag(self, tag: str) -> None:
        self._add("empty" if tag in _VOID else "end", tag)

    def handle_data(self, data: str) -> None:
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    def handle_decl(self, decl: str) -> None:
        self._add("other")

    handle_pi = unknown_decl = handle_comment

    def _add(self, type: _Type, value: str = "", is_kept: bool = False) -> None:
        line, column = self.getpos()
        self.tokens.append(_Token(self._line_starts[line - 1] + column, type, value, is_kept))
