"""How far a translation can be trusted, from 0 to 1. It ranks lines for review, and is no probability.

It falls with the expected number of wrong tokens for each character, which depends little on how a model cuts
up its words. `benchmarks/confidence.py` measures it.
"""

import math
from collections.abc import Sequence

import regex

from nodemt_cli.text.words import text_length

COPIED_LETTER = 0.1  # wrong tokens; a model is sure of an unknown word that it leaves untranslated
BASE_ERRORS, MIN_LENGTH = 0.5, 15  # that any line may have, and that matter more in a short one
STEEPNESS = 5
PROBLEM_FACTOR = 0.5

_ORDINARY_WORD = regex.compile(r"(?<![^\s(\"«“¿¡])\p{Ll}{4,}+(?=[.,;:!?)\"»”]*+(?!\S))")


def confidence(source: str, translation: str, token_scores: Sequence[float], problems: int) -> float:
    """`token_scores` are log-probabilities. There are none for text that is copied or from a memory."""
    rate = 0.0
    if token_scores:
        length, words = max(1, text_length(translation)), set(_ORDINARY_WORD.findall(source))
        copied = sum(len(word) for word in _ORDINARY_WORD.findall(translation) if word in words)
        errors = sum(1 - math.exp(min(score, 0)) for score in token_scores) + COPIED_LETTER * copied
        rate = errors / length + BASE_ERRORS / max(length, MIN_LENGTH)
    return math.exp(-STEEPNESS * rate) * PROBLEM_FACTOR**problems
