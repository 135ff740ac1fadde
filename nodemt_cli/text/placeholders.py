"""Placeholder tokens: private-use characters that replace a protected span, a term or a number in a sentence.

A model that was trained with augmentation copies each as one token. A placeholder token can also expand to
the tokens of a term's translation, as in "Training Neural Machine Translation to Apply Terminology
Constraints" (Dinu et al., 2019).
"""

import re
from collections.abc import Mapping, Sequence

from nodemt_cli.text.pipeline import TextPipeline

PLACEHOLDER = re.compile("([\U000f0000-\U0010ffff])")
FIRST_PLACEHOLDER = 0xF0000
MAX_PLACEHOLDERS = 0x110000 - FIRST_PLACEHOLDER
_FILLER = "xx"  # a word that takes a placeholder's place while its neighbours are tokenised


class TermToken(str):
    """A target token that is given in the source."""


def placeholder_token(number: int) -> str:
    return chr(FIRST_PLACEHOLDER + number)


def encode_with_placeholders(
    text: str, pipeline: TextPipeline, expansions: Mapping[str, Sequence[str]] = {}
) -> list[str]:
    """Tokenise text. Each placeholder becomes one token, or the tokens that `expansions` gives for it."""
    *parts, rest = PLACEHOLDER.split(text)
    tokens: list[str] = []
    for before, placeholder in zip(parts[::2], parts[1::2], strict=True):
        tokens += _encode_between(before, pipeline, follows=bool(tokens), precedes=True)
        tokens += expansions.get(placeholder, [placeholder])
    return tokens + _encode_between(rest, pipeline, follows=bool(parts), precedes=False)


def _encode_between(text: str, pipeline: TextPipeline, follows: bool, precedes: bool) -> list[str]:
    """Tokenise text that follows or precedes a placeholder. Punctuation is cut as it is beside a word."""
    left = _FILLER if follows and text[:1].strip() and not text[0].isalnum() else ""
    right = _FILLER if precedes and text[-1:].strip() and not text[-1].isalnum() else ""
    if not (left or right):
        return pipeline.encode(text)
    tokens = pipeline.encode(left + text + right)
    counts = range(min(len(tokens), len(_FILLER) + 1) + 1)
    start = next((n for n in counts if pipeline.decode(tokens[:n]) == left), None)
    end = next((len(tokens) - n for n in counts if pipeline.decode(tokens[len(tokens) - n :]) == right), None)
    return pipeline.encode(text) if start is None or end is None else tokens[start:end]
