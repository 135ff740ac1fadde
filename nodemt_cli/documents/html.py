"""HTML. A run of text and inline elements is one segment, and every tag stays as it was written."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from itertools import groupby, pairwise

from turbohtml import unescape

from nodemt_cli.documents.segments import (
    Edit,
    Kind,
    Output,
    Part,
    Piece,
    Reader,
    Segment,
    edited,
    raw_of,
    text_of,
)
from nodemt_cli.formats import html_tags
from nodemt_cli.formats.files.encodings import IN_HTML
from nodemt_cli.formats.html import TEMPLATE, Token, tokens
from nodemt_cli.text.languages import bcp47, same_language
from nodemt_cli.text.words import has_letters

_PRINTS = re.compile(r"\{\{|<[?%]=|<\?php echo")  # a template's code that writes a value
_ICON_CLASS = re.compile(r"\b(material-(icons|symbols)|google-symbols)\b")
_ATTRIBUTE_VALUE = re.compile(r"""[^=]+=\s*(["']?)((?!\{[^{%]).*)\1""", re.S)  # not JSX's name={code}
_TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label", "aria-description", "aria-placeholder"}
_DESCRIPTIONS = re.compile(r"((og|twitter):)?(description|title|image:alt)|keywords")  # of <meta>
_LANGUAGE_METAS = {"content-language", "dc.language", "language", "og:locale"}


def parse(text: str, reader: Reader, place: Callable[[int], str] | None = None) -> list[Edit]:
    """`place` describes an offset, for HTML that is part of another file."""
    page, edits, offset = Page(text, reader, place or reader.place), list[Edit](), 0
    for is_break, group in groupby(_pieces(text, page), lambda piece: piece.kind == "break"):
        for run in [[piece] for piece in group] if is_break else _split_menu(list(group)):
            raw, part = raw_of(run), run[0].nested
            if not is_break and raw.strip():
                start = offset + len(raw) - len(raw.lstrip())
                part = reader.add(Segment(run, page.place(start), raw, partial(_write, run), page.escape))
            if callable(part):
                edits.append((offset, offset + len(raw), part))
            offset += len(raw)
    return edits


class Page:
    """Finds the segments in the attributes of a page's tags."""

    def __init__(self, text: str, reader: Reader, place: Callable[[int], str]) -> None:
        self.text, self.reader, self.place = text, reader, place
        # A browser has to guess at the encoding of a page that names none.
        only_ascii = text.isascii() and re.search("(?i)<html", text) and not re.search(IN_HTML, text, re.I)
        self._encoding = "ascii" if only_ascii else "utf-8"

    def escape(self, words: str, quote: str = "") -> str:
        escaped = escape(words, False).translate({ord(sign): f"&#{ord(sign)};" for sign in f"\r{quote}"})
        return escaped.encode(self._encoding, "xmlcharrefreplace").decode()

    def with_attributes(self, tag: Token, end: int) -> Part | None:
        """Return the part that writes the text from this tag to `end`, if any attribute may change."""
        edits: list[Edit] = []
        for name, span in sorted(tag.spans.items(), key=lambda item: item[1].start_offset):
            if not (value := _ATTRIBUTE_VALUE.fullmatch(self.text, span.start_offset, span.end_offset)):
                continue
            if name in ("lang", "xml:lang") or (name == "content" and _meta_name(tag) in _LANGUAGE_METAS):
                edits.append((*value.span(2), partial(new_language, value[2], tag.name == "html")))
            elif _is_text(tag, name):
                edits.append((value.start(1), value.end(), self._value(value)))
        return edited(self.text, tag.start, end, edits) if edits else None

    def _value(self, value: re.Match[str]) -> Part:
        quote = value[1] or '"'

        def write(pieces: list[Piece]) -> str | None:
            is_same = _markup(_text_pieces(raw_of(pieces))) == _markup(pieces)
            return quote + raw_of(pieces) + quote if is_same else None

        pieces, original = list(_text_pieces(value[2])), self.text[value.start(1) : value.end()]
        spell = partial(self.escape, quote=quote)
        return self.reader.add(Segment(pieces, self.place(value.start()), original, write, spell))


def asks_to_translate(tag: Token) -> bool | None:
    """Return what a tag's attributes ask for, or None if they leave it to its parent."""
    value, classes = tag.attributes.get("translate"), tag.attributes.get("class", "").lower().split()
    if tag.name == "html":  # on the root, this only asks browsers not to offer a translation
        return None
    if (value or "").lower() == "no" or "notranslate" in classes:
        return False
    return True if value is not None and value.lower() in ("", "yes") or "translate" in classes else None


def is_kept(tag: Token) -> bool:
    """Whether an element's content stays untranslated."""
    asked = asks_to_translate(tag)
    if asked is None or tag.name in ("script", "style"):
        return tag.name in html_tags.UNTRANSLATED or _is_icon(tag)
    return not asked


def _is_icon(tag: Token) -> bool:
    return tag.name in html_tags.ICONS or bool(_ICON_CLASS.search(tag.attributes.get("class", "")))


def _is_text(tag: Token, attribute: str) -> bool:
    """Whether an attribute's value is shown to readers, and is not also data."""
    values = tag.attributes
    match tag.name, attribute:
        case ("option" | "optgroup" | "track", "label") | ("th", "abbr"):
            return True
        case "input", "value":
            return values.get("type", "").lower() in ("button", "reset", "submit") and "name" not in values
        case "meta", "content":
            return bool(_DESCRIPTIONS.fullmatch(_meta_name(tag)))
    return attribute in _TEXT_ATTRIBUTES and tag.name not in ("link", "style")


def _meta_name(tag: Token) -> str:
    return next(filter(None, map(tag.attributes.get, ("name", "property", "http-equiv"))), "").lower()


def new_language(stated: str, is_root: bool, output: Output) -> str:
    """Return the target language in place of the whole file's, or of a part's that is the source's."""
    changes = (is_root and not TEMPLATE.search(stated)) or same_language(output.direction.source, stated)
    target = bcp47(output.direction.target).replace("-", "_" if "_" in stated else "-")
    return escape(target) if changes and output.translations else stated


def _write(source: list[Piece], pieces: list[Piece]) -> str | None:
    def parses_back(run: list[Piece]) -> bool:
        return _markup(_pieces(raw_of(run))) == _markup(run)

    # A run that needs the rest of its page to parse, such as a title with tags in it, cannot be checked.
    return raw_of(pieces) if parses_back(pieces) or not parses_back(source) else None


def _markup(pieces: Iterator[Piece] | list[Piece]) -> str:
    return raw_of(piece for piece in pieces if piece.kind != "text")


def _split_menu(run: list[Piece]) -> list[list[Piece]]:
    """Links and buttons with no word between them are each a segment of their own."""
    cuts, depth = [0], 0
    for index, piece in enumerate(run):
        if piece.kind in ("open", "close") and piece.value in html_tags.CONTROLS:
            was_inside, depth = depth > 0, max(0, depth + (1 if piece.kind == "open" else -1))
            if was_inside != (depth > 0):
                cuts.append(index + was_inside)
    parts = [run[start:end] for start, end in pairwise([*cuts, len(run)])]
    return [run] if any(has_letters(text_of(part)) for part in parts[::2]) else list(filter(None, parts))


def _pieces(text: str, page: Page | None = None) -> Iterator[Piece]:
    """Cut the whole text into pieces. A block's tag is a break, and an untranslated element is one piece."""
    for token, end, kept in _with_kept_joined(text):
        raw = text[token.start : end]
        if token.type == "text" and not kept:
            yield from _text_pieces(raw)
            continue
        nested = page.with_attributes(token, end) if page and asks_to_translate(token) is not False else None
        if page and (what := _untranslated_text(token, raw, kept)):
            page.reader.report(page.place(token.start), f"{what} is not translated")
        yield Piece(_kind(token, end, kept), raw, "" if kept else token.name, nested)


def _with_kept_joined(text: str) -> Iterator[tuple[Token, int, bool]]:
    """Yield each token with its end. A stretch that stays untranslated comes as its first token alone."""
    scopes = [(len(text), False)]  # the end of each open element that changes this, and whether it is kept
    first = None
    for token in tokens(text):
        while token.start >= scopes[-1][0]:
            scopes.pop()
        was_kept = scopes[-1][1]
        if token.type == "start" and (is_kept(token) or asks_to_translate(token)):
            scopes.append((min(token.element_end, scopes[-1][0]), is_kept(token)))
        if first and not (was_kept and scopes[-1][1]):
            yield first, token.start, True
            first = None
        if not scopes[-1][1]:
            yield token, token.end, False
        elif not first:
            first = token._replace(spans={}) if was_kept else token
    if first:
        yield first, len(text), True


def _text_pieces(raw: str) -> Iterator[Piece]:
    for n, part in enumerate(TEMPLATE.split(raw)):
        if n % 2:
            yield Piece("object" if _PRINTS.match(part) else "break", part)
        elif part:
            yield Piece("text", part, unescape(part))


def _untranslated_text(token: Token, raw: str, kept: bool) -> str:
    if token.type == "unfinished" and has_letters(raw):
        return "what follows an unfinished tag or comment"
    if kept and re.search(r"(?i)\A<textarea[^<>]*>\s*\w|<text\b", raw) and token.name in ("textarea", "svg"):
        return f"the text in <{token.name}>"
    return ""


def _kind(token: Token, end: int, kept: bool) -> Kind:
    if kept and end != token.element_end:  # a part of it asks to be translated
        return "break"
    if token.type == "other" or token.name in html_tags.BETWEEN_WORDS or (kept and _is_icon(token)):
        return "mark"
    if token.name in html_tags.INLINE and not kept:
        return "open" if token.type == "start" else "close" if token.type == "end" else "mark"
    if token.name in html_tags.INLINE or (token.name in html_tags.CODE and kept):
        return "object"
    return "newline" if token.name == "br" else "break"
