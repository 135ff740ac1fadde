"""Scoring whether the two sides of a pair translate each other, with a lexicon learned from the corpus.

Each stem has a few candidate translations: the other language's stems that co-occur with it most. Finding a
candidate is evidence for the pair, and finding none is evidence against it, weighted by how often that stem
normally matches. A poor lexicon gives little evidence either way, so it drops few pairs.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.data.cooccurrence import cooccurrences
from nodemt_cli.data.sequences import Sequences, Split
from nodemt_cli.preprocessing.spool import Mask, Rows, Spool, offsets_from_lengths
from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.words import WORD_OR_SIGN

STEM_LETTERS = 5
BLOCK_CHARACTERS = 4_000_000

MIN_LOG_ODDS = -2.0  # nats
SAMPLE_PAIRS, SAMPLE_CELLS = 100_000, 10_000_000
CANDIDATES, MIN_DICE, MIN_COOCCURRENCES = 4, 0.1, 3
MAX_MATCH_RATE, MAX_STEM_LOG_ODDS = 0.95, 3.0
MIN_RATIO, MIN_DEVIATIONS = 1.8, 4  # by which a pair's lengths must be off the corpus's usual ratio


def evenly_spaced(rows: Rows, limit: int) -> Rows:
    return rows[:: len(rows) // (limit + 1) + 1]


class Stems:
    """Sentences as sets of stems, with one numbering for both languages.

    A stem is the start of a word, in lower case and without accents, so "Moscú" matches "Moscow".
    """

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        numbers: dict[str, int] = defaultdict(count().__next__)
        self._of_chunks = [
            Sequences.of(map(numbers.__getitem__, _stems(chunk)) for chunk in side.chunks)
            for side in spool.sides
        ]
        self.size = len(numbers)

    def of(self, rows: Rows) -> Split:
        """Return each sentence's distinct stems, sorted by id."""
        sides = []
        for side, of_chunks in zip(self.spool.sides, self._of_chunks, strict=True):
            chunks = Sequences.joined(list(side.blocks(rows)))
            stems = of_chunks.take(chunks.ids)
            keys = np.unique(np.repeat(chunks.rows, stems.lengths) * self.size + stems.ids)
            lengths = np.bincount(keys // self.size, minlength=len(rows))
            sides.append(Sequences((keys % self.size).astype(np.int32), offsets_from_lengths(lengths)))
        return Split(*sides)

    def blocks(self, rows: Rows) -> Iterator[Split]:
        """Yield the result of `of` in blocks of bounded size."""
        characters = np.cumsum(self.spool.source.characters[rows] + self.spool.target.characters[rows])
        return map(self.of, np.split(rows, np.flatnonzero(np.diff(characters // BLOCK_CHARACTERS)) + 1))

    def counts(self, sentences: Sequences) -> NDArray[np.int64]:
        return np.bincount(sentences.ids, minlength=self.size)


def sum_by_sentence(sentences: Sequences, values: NDArray[np.floating]) -> NDArray[np.floating]:
    """Sum `values`, which has an entry for each stem of each sentence."""
    return np.bincount(sentences.rows, values, len(sentences)).astype(float)


def _stems(chunk: str) -> list[str]:
    plain = chunk.lower() if chunk.isascii() else without_accents(chunk.casefold())
    if plain.isascii() and plain.isalnum():
        return [plain[:STEM_LETTERS]]
    return [word[:STEM_LETTERS] for word in WORD_OR_SIGN.findall(plain) if word[0].isalnum()]


def has_odd_lengths(source: np.ndarray, target: np.ndarray) -> Mask:
    """Find outliers in the ratio of character counts. Short sentences vary more (Gale and Church, 1993)."""
    if not len(source):
        return np.zeros(0, bool)
    ratios = np.log(source / target)
    offsets = np.abs(ratios - np.median(ratios))
    scaled = offsets * np.sqrt(source + target)
    deviation = np.median(scaled) / 0.6745  # a robust estimate of the standard deviation
    return (offsets > np.log(MIN_RATIO)) & (scaled > MIN_DEVIATIONS * deviation)


def log_odds(stems: Stems, rows: Rows) -> NDArray[np.floating]:
    """Return each pair's log-odds of being a translation rather than two unrelated sentences."""
    if not len(rows):
        return np.zeros(0)
    sample = stems.of(evenly_spaced(rows, SAMPLE_PAIRS)).sample(SAMPLE_CELLS)
    sources, targets, together = cooccurrences(sample, stems.size, MIN_COOCCURRENCES)
    dice = 2 * together / (stems.counts(sample.source)[sources] + stems.counts(sample.target)[targets])
    likely = np.flatnonzero(dice >= MIN_DICE)
    likely = likely[np.argsort(-dice[likely], kind="stable")]
    forward = _Lexicon(stems, sources[likely], targets[likely], sample.source, sample.target)
    backward = _Lexicon(stems, targets[likely], sources[likely], sample.target, sample.source)
    return np.concatenate(
        [
            (forward.log_odds(block.source, block.target) + backward.log_odds(block.target, block.source)) / 2
            for block in stems.blocks(rows)
        ]
    )


class _Lexicon:
    """A lexicon for one direction. `words[i]` may translate as `candidates[i]`, and the best come first."""

    def __init__(
        self, stems: Stems, words: np.ndarray, candidates: np.ndarray, side: Sequences, other_side: Sequences
    ) -> None:
        self.size = stems.size
        # A name or a number translates as itself, so the stem itself fills the unused slots.
        self.candidates = np.repeat(np.arange(self.size, dtype=np.int32)[:, None], CANDIDATES + 1, axis=1)
        order = np.argsort(words, kind="stable")
        words, candidates = words[order], candidates[order]
        ranks = np.arange(len(words)) - np.searchsorted(words, words)
        self.candidates[words[ranks < CANDIDATES], ranks[ranks < CANDIDATES]] = candidates[ranks < CANDIDATES]

        # Candidates were chosen because they match, so one match is discounted.
        matched = np.bincount(side.ids[self._matches(side, other_side)], minlength=self.size)
        if_aligned = np.minimum((np.maximum(matched - 1, 0) + 0.2) / (stems.counts(side) + 2), MAX_MATCH_RATE)
        shares = (stems.counts(other_side) + 0.5) / (len(other_side) + 1)
        others = np.where(self.candidates == self.candidates[:, -1:], 0, shares[self.candidates])
        by_chance = np.minimum(1 - (1 - shares) * (1 - others).prod(axis=1), if_aligned)
        self.if_matched = np.minimum(np.log(if_aligned / by_chance), MAX_STEM_LOG_ODDS)
        self.if_unmatched = np.log((1 - if_aligned) / (1 - by_chance))

    def log_odds(self, side: Sequences, other_side: Sequences) -> NDArray[np.floating]:
        by_stem = np.where(
            self._matches(side, other_side), self.if_matched[side.ids], self.if_unmatched[side.ids]
        )
        return sum_by_sentence(side, by_stem)

    def _matches(self, side: Sequences, other_side: Sequences) -> Mask:
        """Return, for each stem, whether the other side of its pair has one of its candidates."""
        present = np.append(other_side.rows * self.size + other_side.ids, np.iinfo(np.int64).max)  # sorted
        wanted = side.rows[:, None] * self.size + self.candidates[side.ids]
        return np.asarray((present[np.searchsorted(present, wanted)] == wanted).any(axis=1))
