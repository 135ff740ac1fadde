"""Detecting text that is already tokenised."""

import re
from collections.abc import Sequence

_SUBWORD_MARK = re.compile(r"\w@@ \w|▁\w|\w ##\w")
_MOSES_ESCAPE = re.compile(r" &apos;\w|\w&apos; | &quot; |^&quot; | @-@ ")
# Only the full stop is evidence: French puts a space before ? and !, and some styles space an ellipsis.
_DETACHED_STOP = re.compile(r"[^.\s] \.$")


def sign_of_tokenizing(lines: Sequence[str]) -> tuple[str, list[int]] | None:
    """Return the evidence, such as "holds subword marks", and the indices of the lines that show it."""
    stripped = [line.rstrip() for line in lines]
    with_text = sum(map(bool, stripped))
    with_stop = sum(line.endswith(".") for line in stripped)
    for pattern, threshold, sign in (
        (_SUBWORD_MARK, 0.05 * with_text, "holds subword marks"),
        (_DETACHED_STOP, 0.5 * with_stop, "has a space before its full stop"),
        (_MOSES_ESCAPE, 0.05 * with_text, "holds a tokenizer's escapes"),
    ):
        indices = [index for index, line in enumerate(stripped) if pattern.search(line)]
        if indices and len(indices) >= threshold:
            return sign, indices
    return None
