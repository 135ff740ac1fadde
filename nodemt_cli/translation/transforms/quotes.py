"""Apostrophes and quotation marks are written in several ways. The model reads those that it knows."""

import math

import regex

from nodemt_cli.text.words import APOSTROPHES
from nodemt_cli.translation.sentence import Sentence, Transform

RARE_RATIO = 5  # a quotation mark is replaced if its rank is this many times that of the straight one

_QUOTATION_MARK = regex.compile("[«»“”„]")
_INSIDE_WORD = regex.compile(rf"(?<=[\p{{L}}\p{{M}}\d])[{APOSTROPHES}](?=\p{{L}})")
_AFTER_LETTER = regex.compile(rf"(?<=[\p{{L}}\p{{M}}])[{APOSTROPHES}]")
_OPENING_QUOTE = regex.compile(r"[‘‚]|(?<![\p{L}\p{M}\d])'")


class Quotes(Transform):
    """There is nothing to restore: the translation has the target language's own."""

    def apply(self, sentence: Sentence) -> Sentence:
        text = _QUOTATION_MARK.sub(self._known_mark, sentence.text)
        return sentence._replace(
            text=_normalise(text, self.source.profile.apostrophe),
            prefix=_normalise(sentence.prefix, self.target.profile.apostrophe),
        )

    def _known_mark(self, mark: regex.Match) -> str:
        ranks = self.source.character_ranks
        return '"' if ranks.get(mark[0], math.inf) > RARE_RATIO * ranks.get('"', math.inf) else mark[0]


def _normalise(text: str, apostrophe: str) -> str:
    """Replace apostrophes inside words, and those that end a word unless they may close a quotation."""
    if not any(sign in text for sign in APOSTROPHES):
        return text
    if not _OPENING_QUOTE.search(text):
        text = _AFTER_LETTER.sub(apostrophe, text)
    return _INSIDE_WORD.sub(apostrophe, text)
