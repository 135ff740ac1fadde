"""A program's messages, whose placeholders and ICU choices must still work in translation."""

import re
from collections.abc import Iterator, Sequence

from nodemt_cli.documents.segments import Part, Piece, Reader, Segment, joined, raw_of

MAX_DEPTH = 20  # of choices within choices; deeper ones stay as they are

# Placeholders that are filled in their order.
_UNNUMBERED = re.compile(
    r"%%|(?<!\d)(%[-+#0]*(?:\d+|\*)?(?:\.(?:\d+|\*))?[hlLzjt]{0,2}[cdeEfFgGioprsuxX@])|(?<!\{)(\{(?::[^{}]*)?\})"
)
_CHOICE = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
# Those of browser extensions, i18next and Vue I18n, which the translator does not know.
_PLACEHOLDER = r"\$\w+\$|\$\d|\$t\([^()]*\)|@(?:\.\w+)?:[\w.]*\w"


def parse_message(
    message: str, place: str, reader: Reader, codes: Sequence[Piece] = (), depth: int = 0
) -> Part:
    """Each branch of an ICU choice is a message of its own, in which # is the number.

    `codes` is markup of the file's own format, for which the message has the stand-ins of `code_token`.
    """
    pieces, position = list[Piece](), 0
    while depth < MAX_DEPTH and (choice := _CHOICE.search(message, position)):
        if not (branches := list(_branches(message, choice.end()))):
            break
        pieces += _pieces(message[position : choice.start()], codes, depth)
        position, parts = choice.start(), list[Part]()
        for start, end in branches:
            branch = parse_message(message[start:end], place, reader, codes, depth + 1)
            parts, position = [*parts, message[position:start], branch], end
        closing = message.find("}", position + 1) + 1 or len(message)
        nested = joined([*parts, message[position:closing]])
        pieces.append(Piece("object", message[choice.start() : closing], nested=nested))
        position = closing
    pieces += _pieces(message[position:], codes, depth)
    segment = Segment(pieces, place, message, lambda new: _in_order(message, raw_of(new)), spacing=str)
    return reader.add(segment)


def code_token(index: int) -> str:
    return f"\0{index}\0"


def _pieces(text: str, codes: Sequence[Piece], depth: int) -> Iterator[Piece]:
    pattern = _PLACEHOLDER + "|#" * bool(depth) + r"|\0\d+\0" * bool(codes)
    for n, part in enumerate(re.split(f"({pattern})", text)):
        if n % 2 == 0:
            yield Piece("text", part, part)
        else:
            yield codes[int(part[1:-1])]._replace(raw=part) if part[0] == "\0" else Piece("object", part)


def _branches(message: str, position: int) -> Iterator[tuple[int, int]]:
    """Yield the ranges inside each pair of braces, up to the choice's own closing one."""
    depth = start = 0
    for brace in re.compile("[{}]").finditer(message, position):
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            return
        if (depth, brace[0]) == (1, "{"):
            start = brace.end()
        elif not depth:
            yield start, brace.start()


def _in_order(source: str, translation: str) -> str:
    """Put unnumbered placeholders in their source order, since a swap of %s and %d would crash."""
    expected = (match[0] for match in _UNNUMBERED.finditer(source) if match.lastindex)
    return _UNNUMBERED.sub(
        lambda match: next(expected, match[0]) if match.lastindex else match[0], translation
    )
