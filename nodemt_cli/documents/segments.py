"""A stretch of text with a document's own markup in it, translated as a whole.

The translator gets a numbered tag or placeholder for each piece of that markup, and keeps those.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.text.languages import Direction, language_of
from nodemt_cli.text.words import has_letters, is_unspaced

# An object stands in a sentence as a word does, a mark lies between words, and no sentence crosses a break.
Kind = Literal["text", "open", "close", "object", "mark", "break"]

_SPACES = re.compile(r"[ \t\r\n]+")
_SHOWN_AS = {"open": "<{}>", "close": "</{}>", "object": "{{{}}}", "mark": "<{}/>", "break": "<br {}/>"}


@dataclass(frozen=True)
class Job:
    name: str  # of the document, for messages
    direction: Direction
    translate: Callable[[str], str]

    def check_language(self, side: Literal["source", "target"], stated: str) -> None:
        """A bilingual file must not be filled with another language. Any region will do."""
        ours = language_of(getattr(self.direction, side))
        if ours and language_of(stated) not in (None, ours):
            raise InputError(
                f"{self.name} has the {side} language {stated}, but the model translates {self.direction}. "
                "Use another model."
            )


class Piece(NamedTuple):
    kind: Kind
    raw: str  # as the document spells it
    value: str = ""  # what a text says, or the name by which "open" and "close" find each other


def raw_of(pieces: Iterable[Piece]) -> str:
    return "".join(piece.raw for piece in pieces)


def text_of(pieces: Iterable[Piece]) -> str:
    return "".join(piece.value for piece in pieces if piece.kind == "text")


def on_one_line(text: str) -> str:
    """Where line breaks are only layout. Scripts without spaces get none for them."""

    def joint(match: re.Match[str]) -> str:
        before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
        return "" if "\n" in match[0] and is_unspaced(before) and is_unspaced(after) else " "

    return _SPACES.sub(joint, text)


def translated(
    pieces: Sequence[Piece],
    translate: Callable[[str], str],
    escape: Callable[[str], str] = str,
    spacing: Callable[[str], str] = on_one_line,
) -> list[Piece]:
    """The same markup around the translation, which `escape` spells. Unchanged text keeps its spelling."""
    if not has_letters(text_of(pieces)):
        return list(pieces)
    merged = _merged(pieces)
    partners = _partners(merged)
    start, end = _core(merged, partners)
    label = "x" * (1 + max(map(len, re.findall(r"[<{/ ](x+)\d", text_of(merged))), default=0))
    tokens = {
        n: _shown_as(merged[n], n in partners).format(f"{label}{min(n, partners.get(n, n)) - start}")
        for n in range(start, end)
        if merged[n].kind != "text"
    }
    whole = "".join(tokens.get(n, merged[n].value) for n in range(start, end))
    line = whole.strip(" \t\r\n")
    before, _, after = whole.partition(line)
    # A bookmark inside a word would cut it in two.
    line = re.sub(rf"(?<=[^\W_])((?:<{label}\d+/>)++)([^\W_]{{1,30}}+)(?![^\W_])", r"\2\1", spacing(line))
    translation = translate(line)
    if "".join(translation.split()) == "".join(line.split()):  # spaces may have moved across tags
        return list(pieces)

    places = {token: n for n, token in tokens.items()}
    parts = re.split(rf"(</?{label}\d+/?>|<br {label}\d+/>|\{{{label}\d+\}})", before + translation + after)
    if not _keeps_markup([places.get(token, -1) for token in parts[1::2]], tokens, partners):
        parts = ["".join(parts[::2]), *(part for token in places for part in (token, ""))]
    result = [
        merged[places[part]] if n % 2 else Piece("text", escape(part), part)
        for n, part in enumerate(parts)
        if part
    ]
    return [*merged[:start], *result, *merged[end:]]


def _merged(pieces: Sequence[Piece]) -> list[Piece]:
    merged: list[Piece] = []
    for kind, group in groupby(pieces, lambda piece: piece.kind):
        run = list(group)
        merged += [Piece(kind, raw_of(run), text_of(run))] if kind in ("text", "mark") else run
    return merged


def _partners(pieces: Sequence[Piece]) -> dict[int, int]:
    """Each opening piece's place with its closing one's, and the reverse. The pairs are well nested."""
    partners: dict[int, int] = {}
    stack, open_count = list[int](), Counter[str]()
    for place, (kind, _, name) in enumerate(pieces):
        if kind == "open":
            stack.append(place)
            open_count[name] += 1
        while kind == "close" and open_count[name] and place not in partners:
            opened = stack.pop()
            open_count[pieces[opened].value] -= 1
            if pieces[opened].value == name:
                partners |= {place: opened, opened: place}
    return partners


def _core(pieces: Sequence[Piece], partners: dict[int, int]) -> tuple[int, int]:
    """The range from the first word to the last, with the partners of the tags in it."""
    words = [
        n for n, (kind, _, value) in enumerate(pieces) if kind == "object" or kind == "text" and value.strip()
    ]
    reach = [partners.get(n, n) for n in range(words[0], words[-1] + 1)]
    return min(words[0], *reach), max(words[-1], *reach) + 1


def _shown_as(piece: Piece, is_paired: bool) -> str:
    return _SHOWN_AS["mark" if piece.kind in ("open", "close") and not is_paired else piece.kind]


def _keeps_markup(order: list[int], expected: Iterable[int], partners: dict[int, int]) -> bool:
    """Whether each piece is there once, and well nested. Under --as-is, nothing else sees to that."""
    stack: list[int] = []
    for place in filter(partners.__contains__, order):
        if place < partners[place]:
            stack.append(place)
        elif not stack or stack.pop() != partners[place]:
            return False
    return sorted(order) == list(expected)
