"""Splitting text into sentences, through sentencex."""

import re
from collections.abc import Iterator

import sentencex

from nodemt_cli.text.languages import language_of

# sentencex ends a sentence at "p.m.", "EE. UU." and "...", even before a lower-case letter.
_MAY_CONTINUE = re.compile(r"(?:\w\.\w\.|[A-Z]{2}\.|\.\.|…)\s*\Z")
# It also ends one inside "3.º", "n.º" and "p. 45".
_INSIDE_A_NUMBER = re.compile(r"[ºª]|(?<=\b[a-z]\.) \d|(?<=\bpp\.) \d")


def sentence_ranges(text: str, lang: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each sentence, without the spaces around it."""
    starts, position = [0], 0
    for sentence in sentencex.segment(language_of(lang) or lang, text):
        if (words := sentence.strip()) and (start := text.find(words, position)) >= 0:
            continues = words[0].islower() and _MAY_CONTINUE.search(text[max(0, position - 4) : start])
            if position and not (continues or _INSIDE_A_NUMBER.match(text, position)):
                starts.append(start)
            position = start + len(words)
    # Only the starts are taken from the library, so no text can be lost between two sentences.
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        if words := text[start:end].strip():
            first = text.index(words[0], start)
            yield first, first + len(words)
