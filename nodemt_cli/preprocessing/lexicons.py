"""`--lexicon`: adding the entries of bilingual word lists to the training pairs."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.bilingual import read_word_list
from nodemt_cli.formats.pairs import Pair
from nodemt_cli.formats.word_lists import entries
from nodemt_cli.preprocessing import filters
from nodemt_cli.preprocessing.sources import Source
from nodemt_cli.preprocessing.spool import Rows, Side, Spool
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.words import WORD_OR_SIGN

logger = logging.getLogger(__name__)

SAMPLE_ENTRIES = 5000
# A list is turned round if this many words then fit, and this many times more than before.
MIN_EVIDENCE, MIN_RATIO = 2, 3


class Usage:
    """The words that one side of the corpus uses, and in which case it writes them."""

    def __init__(self, side: Side, rows: Rows) -> None:
        self.pipeline, self.counts = side.pipeline, Counter[str]()
        for chunk, times in zip(side.chunks, side.chunk_counts(rows).tolist(), strict=True):
            for word in _words(chunk) if times else ():
                self.counts[word] += times
        self.usual = {word.lower(): word for word, _ in reversed(self.counts.most_common())}

    def knows(self, text: str) -> bool:
        words = _words(self.pipeline.normalize(text).lower())
        return bool(words) and all(word in self.usual for word in words)

    def recased(self, text: str) -> str:
        """Give words the corpus's case. Some lists are all in lower case, and some capitalise every entry."""
        return " ".join(
            self.usual[word.lower()] if self._is_always_otherwise(word) else word for word in text.split()
        )

    def _is_always_otherwise(self, word: str) -> bool:
        # A few capitals may only have started sentences.
        return not self.counts[word] and self.counts[self.usual.get(word.lower(), "")] > 2


def read_all(paths: Sequence[Path], direction: Direction, encoding: str | None) -> dict[Path, list[Pair]]:
    """Read word lists, so that a bad one is reported before the corpus is read."""
    return {path: list(read_word_list(path, direction, encoding)) for path in paths}


def add_to(spool: Spool, lists: dict[Path, list[Pair]], direction: Direction) -> None:
    """Add each list's entries as a training corpus of its own."""
    usages = [Usage(side, spool.rows("train")) for side in spool.sides] if lists else []
    for path, lines in lists.items():
        if _is_reversed(lines, *usages):
            logger.warning(f"{path} lists {direction.target} first, so its columns were exchanged.")
            lines = [(number, target, source, problem) for number, source, target, problem in lines]
        spool.read(Source("train", (path,), partial(_entries, lines, direction, *usages), lexicon=True))
        span = spool.spans[-1]
        if spool.reason_ids[span.start : span.stop].all():
            raise InputError(
                f"--lexicon {path} has no entry to use: each is empty, a definition, or the same on both "
                "sides. Write a word, a tab and its translation on each line."
            )


def drop_held_out(spool: Spool, rows: Rows, held_out: Iterable[Rows]) -> Rows:
    """Drop repeated entries, and those that are a held-out source or target but for case and punctuation."""
    rows = filters.drop_duplicates(spool, rows)
    leaks = np.zeros(len(rows), bool)
    for split in held_out if len(rows) else ():
        for side in spool.sides:
            known = set(_keys(side, split))
            leaks |= [key in known for key in _keys(side, rows)]
    return spool.drop(rows, leaks, "overlap")


def _entries(lines: list[Pair], direction: Direction, source: Usage, target: Usage) -> Iterator[Pair]:
    for number, first, second, problem in lines:
        for left, right, reason in [("", "", problem)] if problem else entries(first, second, direction):
            yield number, source.recased(left), target.recased(right), reason


def _is_reversed(lines: list[Pair], source: Usage, target: Usage) -> bool:
    """Return whether far more of a list's words occur on the corpus's other side than on their own."""
    right = wrong = 0
    for _, first, second, _ in lines[:: len(lines) // SAMPLE_ENTRIES + 1]:
        for text, own, other in ((first, source, target), (second, target, source)):
            fits = own.knows(text) - other.knows(text) if first != second else 0
            right, wrong = right + (fits > 0), wrong + (fits < 0)
    return wrong >= max(MIN_EVIDENCE, MIN_RATIO * right)


def _keys(side: Side, rows: Rows) -> Iterator[str]:
    for text in side.text(rows):
        yield re.sub(r"[\W_]", "", without_accents(side.pipeline.normalize(text).casefold()))


def _words(text: str) -> list[str]:
    return [word for word in WORD_OR_SIGN.findall(text) if word[0].isalpha()]
