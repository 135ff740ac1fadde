"""Apostrophes are written in several ways. A model is given the one that it knows best."""

import regex

from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import APOSTROPHES

_INSIDE_WORD = regex.compile(rf"(?<=[\p{{L}}\p{{M}}\d])[{APOSTROPHES}](?=\p{{L}})")
_AFTER_LETTER = regex.compile(rf"(?<=[\p{{L}}\p{{M}}])[{APOSTROPHES}]")
_OPENING_QUOTE = regex.compile(r"[‘‚]|(?<![\p{L}\p{M}\d])'")


def with_usual_apostrophes(text: str, language: Language) -> str:
    """At the end of a word it is an apostrophe too, unless it may close a quotation."""
    if not _OPENING_QUOTE.search(text):
        text = _AFTER_LETTER.sub(lambda _: language.profile.apostrophe, text)
    return _INSIDE_WORD.sub(lambda _: language.profile.apostrophe, text)
