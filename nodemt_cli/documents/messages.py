"""A program's messages, whose placeholders and ICU choices must still work in translation."""

import re
from collections.abc import Callable, Iterator

from nodemt_cli.documents.segments import Piece, raw_of, translated

MAX_DEPTH = 20  # of choices within choices; deeper ones stay as they are

# Placeholders that are filled in their order.
_UNNUMBERED = re.compile(
    r"%%|(?<!\d)(%[-+#0]*(?:\d+|\*)?(?:\.(?:\d+|\*))?[hlLzjt]{0,2}[cdeEfFgGioprsuxX@])|(?<!\{)(\{(?::[^{}]*)?\})"
)
_CHOICE = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
# Those of browser extensions, i18next and Vue I18n, which the translator does not know.
_PLACEHOLDER = r"\$\w+\$|\$\d|\$t\([^()]*\)|@(?:\.\w+)?:[\w.]*\w"


def translate_message(message: str, translate: Callable[[str], str], depth: int = 0) -> str:
    """Each branch of a choice is a message of its own, in which # is the number."""
    pieces, position = [], 0
    while depth < MAX_DEPTH and (choice := _CHOICE.search(message, position)):
        if not (branches := list(_branches(message, choice.end()))):
            break
        pieces += _pieces(message[position : choice.start()], depth)
        position, written = choice.start(), ""
        for start, end in branches:
            written += message[position:start] + translate_message(message[start:end], translate, depth + 1)
            position = end
        closing = message.find("}", position + 1) + 1 or len(message)
        pieces.append(Piece("object", written + message[position:closing]))
        position = closing
    pieces += _pieces(message[position:], depth)
    return raw_of(translated(pieces, lambda line: _in_order(line, translate(line)), spacing=str))


def _pieces(text: str, depth: int) -> list[Piece]:
    parts = re.split(rf"({_PLACEHOLDER}|#)" if depth else f"({_PLACEHOLDER})", text)
    return [Piece("object", part) if n % 2 else Piece("text", part, part) for n, part in enumerate(parts)]


def _branches(message: str, position: int) -> Iterator[tuple[int, int]]:
    """The ranges inside each pair of braces, up to the choice's own closing one."""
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
    """A program that gets its %s and %d the other way round would crash."""
    expected = (match[0] for match in _UNNUMBERED.finditer(source) if match.lastindex)
    return _UNNUMBERED.sub(
        lambda match: next(expected, match[0]) if match.lastindex else match[0], translation
    )
