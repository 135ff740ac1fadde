"""Fitting a translation to the lines that its source had."""

import re
import textwrap
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, pairwise

from nodemt_cli.documents.segments import Piece
from nodemt_cli.text.words import UNSPACED_GAP

UNBREAKABLE = "\0"  # a space at which no line may end. No document holds this character


def unbreakable(pieces: Sequence[Piece]) -> str:
    """Join the pieces, with the spaces inside markup made unbreakable."""
    return "".join(raw if kind == "text" else raw.replace(" ", UNBREAKABLE) for kind, raw, _, _ in pieces)


def wrapped(text: str, width: int, first_prefix: str, prefix: str) -> str:
    """Wrap text at `width`, with a prefix on each line. The first prefix is counted, but not written."""
    lines: list[str] = []
    for part in text.split("\n"):
        indent = prefix if lines else first_prefix
        wrapper = textwrap.TextWrapper(width, indent, prefix, expand_tabs=False, replace_whitespace=False)
        wrapper.break_long_words = wrapper.break_on_hyphens = False
        lines += wrapper.wrap(part.lstrip(" ")) or [indent]
    return "\n".join(lines).removeprefix(first_prefix).replace(UNBREAKABLE, " ")


def split_like(text: str, lengths: Sequence[int], hidden: re.Pattern[str]) -> list[str]:
    """Split text between words, in about these proportions. With too few words, the last parts are empty.

    What matches `hidden`, such as a tag, takes no room.
    """
    masked = hidden.sub(lambda match: "\n" * len(match[0]), text)
    columns = list(accumulate((character != "\n" for character in masked), initial=0))
    gaps = [match.start() for match in re.finditer(" ", masked)]
    if len(gaps) < len(lengths) - 1:
        gaps = sorted({*gaps, *(match.start() for match in UNSPACED_GAP.finditer(masked))})
    cuts, scale = [0], columns[-1] / max(1, sum(lengths))
    for done, reached in enumerate(accumulate(lengths[:-1]), 2):
        first = bisect(gaps, cuts[-1])
        last = max(first + 1, len(gaps) - len(lengths) + done)  # each further part needs a gap too
        near = bisect(gaps, reached * scale, first, min(last, len(gaps)), key=columns.__getitem__)
        choices = gaps[max(first, near - 1) : min(last, near + 1)] or [len(text)]
        cuts.append(min(choices, key=lambda gap: abs(columns[gap] - reached * scale)))
    return [text[start:end].strip().replace(UNBREAKABLE, " ") for start, end in pairwise([*cuts, len(text)])]
