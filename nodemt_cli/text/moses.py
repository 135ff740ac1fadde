"""Reversible Moses tokenisation.

sacremoses finds the token boundaries. A boundary where the text had no space is marked by a joiner on the
side of the punctuation or clitic, so a word is the same token in every context: `¿￭ Dónde está ￭?`.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from nodemt_cli.text.languages import language_of

JOINER = "\uffed"
_LITERAL_JOINER = "\x1a"  # escapes a joiner in the input; `tidy` has removed all control characters
_WORD_AND_STOP = re.compile("[A-Za-zÀ-ÖØ-öø-ſА-я][a-zß-öø-ſа-я]*[.,;:!?]")
_JOINT = re.compile(f" ?{JOINER} ?")


def code_for_rules(label: str) -> str:
    """Return the code under which sacremoses finds a language's rules, such as `fr` for `fra_Latn`.

    The result is stored with the data, so a model keeps the tokenisation that it was trained with.
    """
    language = language_of(label)
    return language if language and language != _first_subtag(label) else label


def split(chunk: str, lang: str) -> list[str]:
    """Tokenise a chunk, which is a run of text without spaces."""
    if chunk.isalpha():
        return [chunk]
    if _WORD_AND_STOP.fullmatch(chunk) and chunk not in _abbreviations(lang):
        return [chunk[:-1], JOINER + chunk[-1]]
    return split_by_rules(chunk, lang)


def split_by_rules(chunk: str, lang: str) -> list[str]:
    """Tokenise a chunk with sacremoses, without the fast paths of `split`."""
    pieces = [piece.replace(JOINER, _LITERAL_JOINER) for piece in _pieces(chunk, lang)]
    first_word = next((i for i, piece in enumerate(pieces) if piece[0].isalnum()), 0)
    tokens = pieces[:1]
    for i, piece in enumerate(pieces[1:], 1):
        if i <= first_word or piece[0].isalnum():
            tokens[-1] += JOINER
            tokens.append(piece)
        else:
            tokens.append(JOINER + piece)
    return tokens


def join(tokens: Sequence[str]) -> str:
    return _JOINT.sub("", " ".join(tokens)).replace(_LITERAL_JOINER, JOINER)


def _pieces(chunk: str, lang: str) -> list[str]:
    # Moses looks at a word's neighbours. Fixed neighbours make the result depend on the chunk alone.
    pieces = _tokenizer(lang).tokenize(f"X {chunk} X", escape=False)[1:-1]
    if "".join(pieces) != chunk:  # sacremoses rewrites text that looks like its own placeholders
        return [chunk]
    cuts = [cut for cut in accumulate(map(len, pieces[:-1])) if not _inside_word(chunk[cut - 1], chunk[cut])]
    return [chunk[start:end] for start, end in pairwise([0, *cuts, len(chunk)])]


def _inside_word(before: str, after: str) -> bool:
    """Return whether a boundary is inside a word: sacremoses takes some marks and letters for punctuation."""
    return _is_mark(after) or ((_is_mark(before) or before.isalpha()) and after.isalpha())


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M") or character in "\u200c\u200d"


def _first_subtag(lang: str) -> str:
    return re.split("[-_]", lang.lower())[0]


@cache
def _abbreviations(lang: str) -> frozenset[str]:
    return frozenset(f"{prefix}." for prefix in _tokenizer(lang).NONBREAKING_PREFIXES)


@cache
def _tokenizer(lang: str) -> Any:
    from sacremoses import MosesTokenizer

    tokenizer = MosesTokenizer(lang=_first_subtag(lang))
    # sacremoses rebuilds these sets at every full stop, which takes most of its time.
    lower, letters = frozenset(tokenizer.IsLower), frozenset(tokenizer.IsAlpha)
    tokenizer.islower = lower.issuperset
    tokenizer.isanyalpha = lambda text: not letters.isdisjoint(text)
    return tokenizer
