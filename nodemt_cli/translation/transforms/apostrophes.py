"""Apostrophes are written in several ways. The model reads the one that its training text uses most."""

import regex

from nodemt_cli.data.profile import APOSTROPHES
from nodemt_cli.translation.sentence import Sentence, Transform

_INSIDE_WORD = regex.compile(rf"(?<=[\p{{L}}\p{{M}}\d])[{APOSTROPHES}](?=\p{{L}})")
_AFTER_LETTER = regex.compile(rf"(?<=[\p{{L}}\p{{M}}])[{APOSTROPHES}]")
_OPENING_QUOTE = regex.compile(r"[‘‚]|(?<![\p{L}\p{M}\d])'")


class Apostrophes(Transform):
    """There is nothing to restore: the translation has the target language's own apostrophes."""

    def apply(self, sentence: Sentence) -> Sentence:
        return sentence._replace(
            text=_normalise(sentence.text, self.source.profile.apostrophe),
            prefix=_normalise(sentence.prefix, self.target.profile.apostrophe),
        )


def _normalise(text: str, apostrophe: str) -> str:
    """Replace apostrophes inside words, and those that end a word unless they may close a quotation."""
    if not any(sign in text for sign in APOSTROPHES):
        return text
    if not _OPENING_QUOTE.search(text):
        text = _AFTER_LETTER.sub(apostrophe, text)
    return _INSIDE_WORD.sub(apostrophe, text)
