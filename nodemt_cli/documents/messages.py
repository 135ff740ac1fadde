"""A program's messages, whose placeholders, choices and access keys must still work in translation."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise

from nodemt_cli.documents import access_keys
from nodemt_cli.documents.plurals import target_selectors
from nodemt_cli.documents.segments import (
    Output,
    Part,
    Piece,
    Problem,
    Reader,
    Segment,
    joined,
    raw_of,
)
from nodemt_cli.formats.access_keys import Key
from nodemt_cli.formats.messages import CHOICE, Choice, Syntax, Token, parse
from nodemt_cli.text.spans import find_spans

# gettext's flags for the formats that have %s, by whether they also have %1$s.
_NUMBERED_FORMATS = {f"{name}-format" for name in ("c", "objc", "php", "perl", "awk", "java-printf", "tcl")}
_PRINTF_FORMATS = _NUMBERED_FORMATS | {f"{name}-format" for name in ("python", "javascript", "lua")}
_DOUBLED_APOSTROPHE = re.compile(r"''\{\w+\}''|[^\W\d]''[^\W\d]")


def code_token(index: int) -> str:
    """Return the stand-in for a piece of the file's own markup inside a message."""
    return f"\0{index}\0"


class Messages:
    """Parses the messages of one file, which together show what conventions it follows.

    With `has_forms`, a bar separates plural forms.
    """

    def __init__(self, reader: Reader, has_forms: bool = True) -> None:
        self.reader, self._has_forms = reader, has_forms
        self._is_arb = reader.name.lower().endswith(".arb")
        self._doubles_apostrophes = has_forms and bool(
            _DOUBLED_APOSTROPHE.search(reader.text) or (self._is_arb and "'{'" in reader.text)
        )
        self._has_underscore_keys = access_keys.uses_underscores(reader.text)

    def parse(self, text: str, place: str, codes: Sequence[Piece] = (), flags: Collection[str] = ()) -> Part:
        """`codes` is the markup for which `text` has `code_token`s, and `flags` are gettext's."""
        doubles = self._doubles_apostrophes or "java-format" in flags
        syntax = Syntax(
            printf=not _PRINTF_FORMATS.isdisjoint(flags),
            icu=doubles or self._is_arb or bool(re.search(CHOICE, text)),
            bars=self._has_forms,
            codes=bool(codes),
        )
        can_number = not _NUMBERED_FORMATS.isdisjoint(flags)
        signs = "{}|%" if syntax.printf or re.search(r"%[\w(']", text) else "{}|"
        message = _Message(
            self.reader, place, syntax, codes, doubles, can_number, self._has_underscore_keys, signs
        )
        try:
            nodes = parse(text, syntax)
        except ValueError as error:
            self.reader.report(place, f"not translated: {error}")
            return text
        parts: list[Part] = []
        for is_bar, group in groupby(nodes, lambda node: node.type == "bar"):
            form = list(group)
            parts.append("".join(node.raw for node in form) if is_bar else message.part(form))
        return joined(parts)


@dataclass(frozen=True)
class _Message:
    """Turns a message's nodes into segments: one for each plural form and each branch of a choice."""

    reader: Reader
    place: str
    syntax: Syntax
    codes: Sequence[Piece]
    doubles_apostrophes: bool
    can_number: bool  # whether %s may become %2$s
    has_underscore_keys: bool
    signs: str  # that some library may take for syntax
    frame: str = ""  # the start of a choice like the one that holds these nodes

    def part(self, nodes: list[Token | Choice]) -> Part:
        pieces = [self._piece(node, index) for index, node in enumerate(nodes) if node.raw]
        original = raw_of(pieces)
        pieces, key = access_keys.remove(pieces, self.has_underscore_keys)
        write = partial(self._write, pieces, key)
        segment = Segment(pieces, self.place, original, write, self._escape, spacing=str)
        return self.reader.add(segment, numbers=False)

    def _piece(self, node: Token | Choice, index: int) -> Piece:
        """A positional placeholder has its index as its value, so that two alike can be told apart."""
        if isinstance(node, Choice):
            is_plural = node.type != "select" or "plural" in self.frame
            inner = replace(self, frame="{n,plural,other{" if is_plural else "{n,select,other{")
            parts = [inner.part(branch.nodes) for branch in node.branches]
            return Piece("object", node.raw, nested=partial(self._write_choice, node, parts))
        if node.type == "code":
            return self.codes[int(node.raw[1:-1])]._replace(raw=node.raw)
        if node.type == "text":
            is_doubled = (node.raw == "%%" and self.syntax.printf) or (node.raw == "''" and self.syntax.icu)
            return Piece("text", node.raw, node.raw[0] if is_doubled else node.raw)
        return Piece("object", node.raw, f"#{index}" if node.type == "positional" else "")

    def _escape(self, text: str) -> str:
        text = text.replace("%", "%%") if self.syntax.printf else text
        return text.replace("'", "''") if self.doubles_apostrophes else text

    def _write(self, source: list[Piece], key: Key | None, pieces: list[Piece]) -> str | None:
        if _positionals(pieces) != _positionals(source):
            if not self.can_number or any(
                "*" in piece.raw or piece.raw[0] != "%" for piece in _positionals(source)
            ):
                return None
            numbers = {piece: number for number, piece in enumerate(_positionals(source), 1)}
            pieces = [
                piece._replace(raw=f"%{numbers[piece]}${piece.raw[1:]}") if piece in numbers else piece
                for piece in pieces
            ]
        if not self.doubles_apostrophes:
            pieces = self._with_safe_apostrophes(pieces)
        if self._signs(pieces) != self._signs(source) or not self._parses_back(pieces):
            return None
        return access_keys.restore(pieces, key) if key else raw_of(pieces)

    def _with_safe_apostrophes(self, pieces: list[Piece]) -> list[Piece]:
        """In ICU, an apostrophe before a brace hides the placeholder. A curly one is safe in any library."""
        following = pairwise([*pieces, Piece("mark", "}" if self.frame else "")])
        if not any(
            (left.kind == "text" and left.raw.endswith("'") and right.raw.startswith(("{", "}", "#", "'")))
            or (left.raw.endswith("'") and right.kind == "text" and right.raw.startswith("'"))
            for left, right in following
        ):
            return pieces
        return [
            piece._replace(raw=re.sub(r"(?<= )'", "‘", piece.raw).replace("'", "’"))
            if piece.kind == "text"
            else piece
            for piece in pieces
        ]

    def _signs(self, pieces: list[Piece]) -> Counter[str]:
        """Count the tags and the risky signs in the text."""
        text = raw_of(piece for piece in pieces if piece.kind == "text").replace("%%", "")
        tags = [span.text for span in find_spans(text) if span.kind == "tag"] if "<" in text else []
        return Counter([*(sign for sign in text if sign in self.signs), *tags])

    def _parses_back(self, pieces: list[Piece]) -> bool:
        text = raw_of(pieces)
        try:
            nodes = parse(f"{self.frame}{text}}}}}" if self.frame else text, self.syntax)
        except ValueError:
            return False
        if self.frame:
            if not (isinstance(nodes[1], Choice) and nodes[1].branches[0].raw == text):
                return False
            nodes = nodes[1].branches[0].nodes
        markup = [piece for piece in pieces if piece.kind != "text"]
        return "".join(node.raw for node in nodes if node.type != "text") == raw_of(markup)

    def _write_choice(self, choice: Choice, parts: list[Part], output: Output) -> str:
        selectors = [(branch.selector, index) for index, branch in enumerate(choice.branches)]
        if choice.type != "select" and output.translations:
            selectors, copied = target_selectors(choice, output.direction)
            if copied:
                message = f"its plural forms for {', '.join(copied)} repeat 'other', so check their grammar"
                output.problems.append(Problem(self.place, message))
        texts, written = list(map(output.write, parts)), [choice.start]
        for position, (selector, index) in enumerate(selectors):
            before = choice.branches[min(position, len(choice.branches) - 1)].before
            written.append(f"{before}{selector}{choice.branches[index].after}{{{texts[index]}}}")
        return "".join([*written, choice.end])


def _positionals(pieces: list[Piece]) -> list[Piece]:
    return [piece for piece in pieces if piece.kind == "object" and piece.value.startswith("#")]
