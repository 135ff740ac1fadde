"""Segments: stretches of text that are translated whole, with the document's markup inside them.

A format's parser cuts a segment into `Piece`s. The translator gets one line, with a numbered tag or
placeholder for each piece of markup, and the markup is put back wherever those come out.

A parser returns `Edit`s: ranges of the file, each with the `Part` that is written in its place.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from turbohtml import unescape

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS
from nodemt_cli.formats.inline_codes import TOKEN_PATTERN
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.spans import Span, pair_tags
from nodemt_cli.text.words import has_letters, is_unspaced

# An object is a word that is copied, and a mark lies between words. A sentence may continue over a newline,
# but never over a break.
Kind = Literal["text", "open", "close", "object", "mark", "newline", "break"]
Part = str | Callable[["Output"], str]  # fixed text, or a function of the translations
Edit = tuple[int, int, Part]

TOKEN = re.compile(f"({TOKEN_PATTERN})")  # markup, as the translator sees it

_SPACES = re.compile(r"[ \t\r\n]+")
_SEPARATED_NUMBER = re.compile(r"\d[.,]\d")
_ROLES: dict[Kind, Literal["open", "close"]] = {"open": "open", "close": "close"}
_CUT_TOKEN = re.compile(r"(?:</?|<[bh]r |\{)x+\d*/?(?=…)")  # at the end of a shortened quotation
_TOKEN_FORMS = {
    "open": "<{}>",
    "close": "</{}>",
    "object": "{{{}}}",
    "mark": "<{}/>",
    "newline": "<br {}/>",
    "break": "<hr {}/>",
}


class Piece(NamedTuple):
    kind: Kind
    raw: str  # as the document spells it
    value: str = ""  # the text itself, or the name that pairs an "open" with its "close"
    nested: Part | None = None  # replaces `raw` in markup that holds segments of its own


class Problem(NamedTuple):
    """Something that stayed untranslated or is uncertain."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class Result(NamedTuple):
    """A segment's translation, as a line with the tokens of `Segment.text`."""

    text: str
    origin: str  # "model", "memory", "correction", or "source" if the segment stays untranslated
    problems: list[str]
    confidence: float = 0.0
    state: str = ""  # for a bilingual file: an XLIFF state such as "translated", or "" if it needs review


@dataclass(eq=False)
class Output:
    """What a document is written from. `translations` has only the segments whose text changed."""

    direction: Direction
    relink: Callable[[str], str] = str  # rewrites a link to a heading of another file
    translations: "dict[Segment, list[Piece]]" = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    results: "dict[Segment, Result]" = field(default_factory=dict)

    def write(self, part: Part) -> str:
        return part if isinstance(part, str) else part(self)

    def weakest(self, segments: "Iterable[Segment]") -> Result:
        """Return the result that decides the state of an entry with these segments."""
        results = (self.results[segment] for segment in segments)
        default = Result("", "model", [])
        return min(results, key=lambda result: (bool(result.state), result.confidence), default=default)


def raw_of(pieces: Iterable[Piece]) -> str:
    return "".join(piece.raw for piece in pieces)


def text_of(pieces: Iterable[Piece]) -> str:
    return "".join(piece.value for piece in pieces if piece.kind == "text")


def on_one_line(text: str) -> str:
    """Collapse line breaks that are only layout. In scripts without spaces they leave no space."""

    def joint(match: re.Match[str]) -> str:
        before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
        return "" if "\n" in match[0] and is_unspaced(before) and is_unspaced(after) else " "

    return _SPACES.sub(joint, text)


def joined(parts: Sequence[Part]) -> Part:
    if all(isinstance(part, str) for part in parts):
        return "".join(map(str, parts))
    return lambda output: "".join(map(output.write, parts))


def edited(text: str, start: int, end: int, edits: Iterable[Edit]) -> Part:
    """Return a range of the text with these edits, which lie inside it in order."""
    parts: list[Part] = []
    for edit_start, edit_end, part in edits:
        parts += [text[start:edit_start], part]
        start = edit_end
    return joined([*parts, text[start:end]])


@dataclass(eq=False, slots=True)
class Segment:
    """A paragraph, a cell or a message. Called as a `Part`, it writes its translation.

    `write` is the format's writer and its check: it spells the pieces, parses the result again, and returns
    None if that does not give the same structure.
    """

    pieces: list[Piece]
    place: str  # for people, such as "line 12"
    original: str  # what is written if nothing changes
    write: Callable[[list[Piece]], str | None] = raw_of
    escape: Callable[[str], str] = str  # spells translated text for a piece's `raw`
    spacing: Callable[[str], str] = on_one_line
    text: str = ""  # the line for the translator
    key: str = ""  # names its entry in a message file, and is the same in the file's translation
    state: str = ""  # as in `Result`, for a segment that was read from a bilingual file's targets

    @property
    def markup(self) -> dict[str, Piece]:
        """The piece that each token of `text` stands for."""
        line = _TaggedText(self.pieces)
        return {token: line.pieces[index] for index, token in line.tokens.items()}

    @property
    def objects(self) -> dict[str, str]:
        """The text of the code and placeholders that have tokens in `text`."""
        pieces = self.markup if "{" in self.text else {}
        return {token: _visible_text(piece) for token, piece in pieces.items() if piece.kind == "object"}

    @property
    def plain(self) -> str:
        """The words without markup, code and placeholders included."""
        return on_one_line("".join(map(_visible_text, self.pieces))).strip()

    def restore(self, translation: str) -> list[Piece] | None:
        """Return the pieces of a translation of `text`, or None if it would break the format's syntax."""
        if "".join(translation.split()) == "".join(self.text.split()):  # spaces may have moved across tags
            return self.pieces
        pieces = _TaggedText(self.pieces).restore(translation, self.escape)
        return pieces if pieces and self.write(pieces) is not None else None

    def without_tokens(self, text: str) -> str:
        """Rewrite text that quotes `self.text` for people: with its short objects, and no other markup."""
        line = _TaggedText(self.pieces)
        shown = {
            token: (line.pieces[n].raw if len(line.pieces[n].raw) < 40 else "…") * token.startswith("{")
            for n, token in line.tokens.items()
        }
        return TOKEN.sub(
            lambda token: shown.get(token[0], token[0]).replace("\0", ""), _CUT_TOKEN.sub("", text)
        )

    def __call__(self, output: Output) -> str:
        pieces = output.translations.get(self, self.pieces)
        complete = [
            piece if piece.nested is None else piece._replace(raw=output.write(piece.nested))
            for piece in pieces
        ]
        if complete == self.pieces:
            return self.original
        if (written := self.write(complete)) is not None:
            return written
        output.problems.append(Problem(self.place, "the text inside its markup stays untranslated"))
        return self.original if pieces is self.pieces else self.write(pieces) or self.original


class Reader:
    """Collects what a parser finds in a file. With `targets`, that is a bilingual file's translations."""

    def __init__(self, name: str, targets: bool = False) -> None:
        self.name, self.targets, self.text = name, targets, ""
        self.ranges: list[tuple[int, int]] = []  # of the text's paragraphs or entries
        self.anchors: Callable[[Output], dict[str, str]] = lambda _: {}  # the headings' ids that change
        self.key = self.state = ""  # for the segments that are added next
        self.segments: list[Segment] = []
        self.problems: list[Problem] = []  # text that the format's parser leaves untranslated
        self.languages: list[tuple[Literal["source", "target"], str]] = []

    def add(self, segment: Segment, numbers: bool = True) -> Part:
        """List a segment for translation if it has words, and return the part that writes it.

        With `numbers`, so is a number alone, whose separators depend on the language.
        """
        text = text_of(segment.pieces)
        if len(text) + len(segment.pieces) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{self.name}, {segment.place}: a paragraph is longer than the limit of "
                f"{MAX_LINE_CHARACTERS:,} characters. Split it."
            )
        if has_letters(text) or (numbers and _SEPARATED_NUMBER.search(text)):
            segment.text = segment.spacing(_TaggedText(segment.pieces).text)
            segment.key, segment.state = self.key, self.state
            self.segments.append(segment)
        elif not any(callable(piece.nested) for piece in segment.pieces):
            return segment.original
        return segment

    def report(self, place: str, message: str) -> None:
        self.problems.append(Problem(place, message))

    def place(self, offset: int) -> str:
        return f"line {bisect_left(self._line_ends, offset) + 1}"

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]


class _Outline(NamedTuple):
    """The structure of a line, by the indices of its pieces. The whole line is -1."""

    parents: dict[int, int]  # the pair of tags around each piece of markup
    fixed: list[int]  # the order of the breaks, and of the tags whose partners lie outside the line
    filled: set[int]  # the pairs of tags that hold words


class _TaggedText:
    """A segment as the translator sees it. Markup and spaces before and after the words are left out."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces = _merged(pieces)
        self.partners = partners = _partners(pieces)
        self.start, self.end = start, end = _word_range(pieces, partners)
        # Tokens are named x0, x1 and so on, with more x's if the text has such a name itself.
        self.label = "x" * (1 + max(map(len, re.findall(r"[<{/ ](x+)\d", text_of(pieces))), default=0))
        self.tokens = {n: self._token(n) for n in range(start, end) if pieces[n].kind != "text"}
        whole = "".join(self.tokens.get(n, pieces[n].value) for n in range(start, end))
        text = whole.strip(" \t\r\n")
        self.before, _, self.after = whole.partition(text)
        # A bookmark inside a word would cut it in two.
        self.text = re.sub(
            rf"(?<=[^\W_])((?:<{self.label}\d+/>)++)([^\W_]{{1,30}}+)(?![^\W_])", r"\2\1", text
        )

    def restore(self, translation: str, escape: Callable[[str], str]) -> list[Piece] | None:
        indices = {token: n for n, token in self.tokens.items()}
        parts = re.split(TOKEN.pattern.replace("x+", self.label), self.before + translation + self.after)
        if sorted(parts[1::2]) != sorted(indices):
            return None
        middle = [
            (indices[part], self.pieces[indices[part]]) if n % 2 else (-1, Piece("text", escape(part), part))
            for n, part in enumerate(parts)
            if part
        ]
        old = self._outline((n, self.pieces[n]) for n in range(self.start, self.end))
        new = self._outline(middle)
        if (
            not (old and new)
            or (old.parents, old.fixed) != (new.parents, new.fixed)
            or old.filled - new.filled
        ):
            return None
        return [*self.pieces[: self.start], *(piece for _, piece in middle), *self.pieces[self.end :]]

    def _token(self, index: int) -> str:
        kind = self.pieces[index].kind
        form = _TOKEN_FORMS["mark" if kind in ("open", "close") and index not in self.partners else kind]
        return form.format(f"{self.label}{min(index, self.partners.get(index, index)) - self.start}")

    def _outline(self, pieces: Iterable[tuple[int, Piece]]) -> _Outline | None:
        """Describe what a translation must keep. Return None if its pairs of tags are not well nested."""
        outline, stack = _Outline({}, [], set()), [-1]
        for index, piece in pieces:
            if piece.kind == "close" and index in self.partners:
                if stack.pop() != self.partners[index]:
                    return None
                if self.partners[index] in outline.filled:
                    outline.filled.add(stack[-1])
                continue
            if piece.kind == "object" or text_of([piece]).strip():
                outline.filled.add(stack[-1])
            if piece.kind not in ("text", "newline"):
                outline.parents[index] = stack[-1]
            if piece.kind in ("open", "close", "break"):
                (stack if index in self.partners else outline.fixed).append(index)
        return outline


def _visible_text(piece: Piece) -> str:
    if piece.kind != "object":
        return piece.value if piece.kind == "text" else " " * (piece.kind in ("newline", "break"))
    if piece.raw.startswith("<"):
        return unescape(re.sub(r"</?[\w:-]+(?:\s[^<>]*)?/?>", "", piece.raw))
    return "" if piece.raw.startswith("\0") else piece.raw.strip("`")


def _merged(pieces: Sequence[Piece]) -> list[Piece]:
    """Join neighbouring texts, and neighbouring marks."""
    merged: list[Piece] = []
    for kind, group in groupby(pieces, lambda piece: piece.kind):
        run = list(group)
        if kind in ("text", "mark") and len(run) > 1:
            is_nested = any(piece.nested for piece in run)
            nested = joined([piece.nested or piece.raw for piece in run]) if is_nested else None
            run = [Piece(kind, raw_of(run), text_of(run), nested)]
        merged += run
    return merged


def _partners(pieces: Sequence[Piece]) -> dict[int, int]:
    """Map the index of each opening piece to its closing piece's, and back. The pairs are well nested."""
    return pair_tags([Span(0, 0, "tag", raw, name, _ROLES.get(kind, "")) for kind, raw, name, _ in pieces])


def _word_range(pieces: Sequence[Piece], partners: dict[int, int]) -> tuple[int, int]:
    """Return the range from the first word to the last, widened to the partners of the tags in it."""
    words = [n for n, piece in enumerate(pieces) if piece.kind == "object" or text_of([piece]).strip()]
    reach = [partners.get(n, n) for n in range(words[0], words[-1] + 1)]
    return min(words[0], *reach), max(words[-1], *reach) + 1
