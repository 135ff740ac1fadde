"""Sentences as sets of crude stems, with one numbering for both languages."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.data.corpus import Sequences, Split
from nodemt_cli.preprocessing.spool import Rows, Spool, totals
from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.words import WORD_OR_SIGN

STEM_LETTERS = 5
BLOCK_CHARACTERS = 4_000_000


def evenly_spaced(rows: Rows, most: int) -> Rows:
    return rows[:: len(rows) // (most + 1) + 1]


class Stems:
    """A stem is the start of a word, in small letters and without accents, so "Moscú" meets "Moscow"."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        numbers: dict[str, int] = defaultdict(count().__next__)
        self._of_chunks = [
            Sequences.of(map(numbers.__getitem__, _stems(chunk)) for chunk in side.chunks)
            for side in spool.sides
        ]
        self.size = len(numbers)

    def of(self, rows: Rows) -> Split:
        """Each sentence's distinct stems, in order of their numbers."""
        sides = []
        for side, of_chunks in zip(self.spool.sides, self._of_chunks, strict=True):
            chunks = Sequences.joined(list(side.blocks(rows)))
            stems = of_chunks.take(chunks.ids)
            keys = np.unique(np.repeat(chunks.rows, stems.lengths) * self.size + stems.ids)
            lengths = np.bincount(keys // self.size, minlength=len(rows))
            sides.append(Sequences((keys % self.size).astype(np.int32), totals(lengths)))
        return Split(*sides)

    def blocks(self, rows: Rows) -> Iterator[Split]:
        """The same, a bounded block at a time."""
        characters = np.cumsum(self.spool.source.characters[rows] + self.spool.target.characters[rows])
        return map(self.of, np.split(rows, np.flatnonzero(np.diff(characters // BLOCK_CHARACTERS)) + 1))

    def counts(self, sentences: Sequences) -> NDArray[np.int64]:
        return np.bincount(sentences.ids, minlength=self.size)


def sum_by_sentence(sentences: Sequences, values: NDArray[np.floating]) -> NDArray[np.floating]:
    """`values` has one for each id."""
    return np.bincount(sentences.rows, values, len(sentences)).astype(float)


def _stems(chunk: str) -> list[str]:
    plain = chunk.lower() if chunk.isascii() else without_accents(chunk.casefold())
    if plain.isascii() and plain.isalnum():
        return [plain[:STEM_LETTERS]]
    return [word[:STEM_LETTERS] for word in WORD_OR_SIGN.findall(plain) if word[0].isalnum()]
