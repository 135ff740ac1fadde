"""The evidence that a bead is a translation: lengths, joins, words, and optionally embeddings.

Each kind gives log-odds against unrelated sentences. Its `scores` takes a window of each side's sentences,
and returns an array of shape (bead shapes, source starts, target starts). A bead's score must not depend on
the window. `Lengths` and `Lexicon` learn from the beads found so far.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from nodemt_cli.alignment.lattice import MAX_SIZE, SHAPES, SOURCE_SIZES, TARGET_SIZES, Bead, Scores
from nodemt_cli.data.cooccurrence import cooccurrences, tally
from nodemt_cli.data.sequences import Sequences, Split
from nodemt_cli.text.normalize import normalize_unicode, without_accents
from nodemt_cli.text.words import WORD_OR_SIGN

Rows = NDArray[np.int64]

# The weights and thresholds were chosen on the dev article of Text+Berg.
LENGTH_VARIANCE, DEGREES_OF_FREEDOM, MIN_SPREAD = 2.5, 4, 0.35
HAN_LETTERS = 3  # the letters that a Chinese character stands for
RATIO_PRIOR = 500  # characters at a length ratio of 1, so that a short document does not set its own
CLAUSE_JOIN, PARAGRAPH_JOIN = 1.0, -1.5
STEM_LETTERS, MAX_STEMS, CANDIDATES = 4, 200, 3
MIN_COOCCURRENCES, MIN_DICE, MIN_SURPRISE, MAX_CELLS = 2, 0.15, 8.0, 2_000_000
SHARED_RATE, PRIOR_COUNT, MIN_RATE, MAX_RATE = 0.6, 3.0, 0.02, 0.9
LEXICON_WEIGHT = 0.4  # below 1, as the words of a sentence and the two directions are not independent
ENCODER_WEIGHT, NEUTRAL_COSINE = 12.0, 0.3

_HAN = regex.compile(r"\p{Han}")
_CLAUSE_END = regex.compile(r"[:;,：；，]\W{0,3}$")


class Sentence(NamedTuple):
    text: str
    ends_paragraph: bool = False


@dataclass(frozen=True, eq=False)
class Side:
    """The sentences of one language, from all the documents in order."""

    lengths: NDArray[np.floating]
    joins: Scores  # the log-odds that a bead continues after each sentence, against an ordinary one
    stems: Sequences  # each sentence's distinct stems, in one numbering for both languages


def describe(sources: Sequence[Sentence], targets: Sequence[Sentence]) -> tuple[Side, Side]:
    numbers: dict[str, int] = defaultdict(count().__next__)
    source, target = (
        Side(
            np.array([_length(text) for text, _ in sentences]),
            np.array(
                [
                    CLAUSE_JOIN * bool(_CLAUSE_END.search(text[-4:])) + PARAGRAPH_JOIN * ends
                    for text, ends in sentences
                ]
            ),
            Sequences.of(map(numbers.__getitem__, _stems(sentence)) for sentence in sentences),
        )
        for sentences in (sources, targets)
    )
    return source, target


def _length(text: str) -> float:
    text = normalize_unicode(text)
    return max(1, len(text) - text.count(" ") + (HAN_LETTERS - 1) * len(_HAN.findall(text)))


def _stems(sentence: Sentence) -> list[str]:
    """Return the starts of the words, the numbers, the punctuation, and a mark for the end of a paragraph."""
    words = WORD_OR_SIGN.findall(without_accents(sentence.text.casefold()))
    stems = dict.fromkeys(word if word.isdigit() else word[:STEM_LETTERS] for word in words)
    return list(stems)[:MAX_STEMS] + ["\n"] * sentence.ends_paragraph


def span_sums(values: np.ndarray) -> np.ndarray:
    """Sum runs of rows into `result[size - 1, start]`. The sum of booleans is their logical or."""
    starts = len(values) - MAX_SIZE + 1
    sums = np.empty((MAX_SIZE, starts, *values.shape[1:]), bool if values.dtype == bool else np.float32)
    sums[0] = values[:starts]
    for offset in range(1, MAX_SIZE):
        np.add(sums[offset - 1], values[offset : offset + starts], out=sums[offset])
    return sums


def _bead_sums(values: np.ndarray, spans: Sequence[range]) -> np.ndarray:
    totals = np.concatenate([[0], np.cumsum(values)])
    return totals[[span.stop for span in spans]] - totals[[span.start for span in spans]]


class Lengths:
    """A translation's length is nearly proportional to its source's, with heavy-tailed errors."""

    def __init__(self, source: Side, target: Side, beads: Sequence[Bead]) -> None:
        self._lengths = source.lengths, target.lengths
        # Missing text distorts the ratio of the totals, and other sentence breaks that of the means.
        totals = (target.lengths.sum() + RATIO_PRIOR) / (source.lengths.sum() + RATIO_PRIOR)
        ratio = np.median([totals, target.lengths.mean() / source.lengths.mean(), 1])
        if len(beads) >= 10:
            ratio = _bead_sums(target.lengths, [bead.target for bead in beads]).sum()
            ratio /= _bead_sums(source.lengths, [bead.source for bead in beads]).sum()
        self._scales = max(1, ratio), max(1, 1 / ratio)  # the denser script is stretched
        # The mean and the spread of the log length of any run of sentences, by its size.
        self._background = []
        for lengths, scale in zip(self._lengths, self._scales, strict=True):
            logs = np.log(scale * span_sums(np.resize(lengths, len(lengths) + MAX_SIZE - 1)))
            self._background.append(
                (logs.mean(1, keepdims=True), np.maximum(logs.std(1, keepdims=True), MIN_SPREAD))
            )

    def scores(self, rows: Rows, columns: Rows) -> Scores:
        sums = [
            span_sums(scale * lengths[indices])
            for lengths, scale, indices in zip(self._lengths, self._scales, (rows, columns), strict=True)
        ]
        chance = [
            _log_student((np.log(lengths) - mean) / spread) - np.log(spread)
            for lengths, (mean, spread) in zip(sums, self._background, strict=True)
        ]
        source, target = sums[0][SOURCE_SIZES - 1, :, None], sums[1][TARGET_SIZES - 1, None]
        spread = np.sqrt(2 * LENGTH_VARIANCE / (source + target))
        related = _log_student(np.log(target / source) / spread) - np.log(spread)
        return related - (chance[0][SOURCE_SIZES - 1, :, None] + chance[1][TARGET_SIZES - 1, None]) / 2


def _log_student(deviations: np.ndarray) -> np.ndarray:
    """The log density of Student's t, up to a constant."""
    return -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(deviations**2 / DEGREES_OF_FREEDOM)


class Joins:
    """A bead is more likely to continue after a semicolon, and less likely after a paragraph."""

    def __init__(self, source: Side, target: Side) -> None:
        self._source, self._target = source.joins, target.joins

    def scores(self, rows: Rows, columns: Rows) -> Scores:
        # A run of n sentences has n - 1 joins, and a run of one has none.
        source, target = (
            np.roll(span_sums(joins), 1, axis=0) * (np.arange(MAX_SIZE) > 0)[:, None]
            for joins in (self._source[rows], self._target[columns])
        )
        return source[SOURCE_SIZES - 1, :, None] + target[TARGET_SIZES - 1, None]


class Lexicon:
    """A stem should find one of its translations on the other side of its bead.

    A stem translates as itself, which covers names, numbers and cognates, or as the stems that it occurs with
    far more often than chance. A match counts for more the rarer it is, and a miss the more usual a match is.
    """

    def __init__(self, source: Side, target: Side, beads: Sequence[Bead]) -> None:
        size = 1 + max(source.stems.ids.max(initial=0), target.stems.ids.max(initial=0))
        pairs = Split(
            _merged(source.stems, [bead.source for bead in beads], size),
            _merged(target.stems, [bead.target for bead in beads], size),
        )
        sample = pairs.sample(MAX_CELLS)
        sources, targets, together = cooccurrences(sample, size)
        source_counts = np.bincount(sample.source.ids, minlength=size)[sources]
        target_counts = np.bincount(sample.target.ids, minlength=size)[targets]
        expected = source_counts * target_counts / max(1, len(sample))
        surprise = together * np.log(together / expected) - together + expected  # of a Poisson count
        dice = 2 * together / (source_counts + target_counts)
        kept = np.flatnonzero(
            (together >= MIN_COOCCURRENCES) & (dice >= MIN_DICE) & (surprise >= MIN_SURPRISE)
        )
        kept = kept[np.argsort(-dice[kept], kind="stable")]
        sources, targets = sources[kept], targets[kept]
        self._forward = _Matcher(source.stems, target.stems, sources, targets, pairs, size)
        self._backward = _Matcher(
            target.stems, source.stems, targets, sources, Split(pairs.target, pairs.source), size
        )

    def scores(self, rows: Rows, columns: Rows) -> Scores:
        forward = self._forward.scores(rows, columns)[SOURCE_SIZES - 1, :, TARGET_SIZES - 1]
        backward = self._backward.scores(columns, rows)[TARGET_SIZES - 1, :, SOURCE_SIZES - 1]
        return LEXICON_WEIGHT * (forward + backward.transpose(0, 2, 1))


def _merged(stems: Sequences, spans: Sequence[range], size: int) -> Sequences:
    """Return the distinct stems of each run of sentences, sorted."""
    sentences = stems.take(np.array([index for span in spans for index in span], int))
    owners = np.repeat(np.arange(len(spans)), np.array(list(map(len, spans)), int))
    rows, ids, _ = tally(owners[sentences.rows], sentences.ids, size)
    return Sequences(ids.astype(np.int32), np.searchsorted(rows, np.arange(len(spans) + 1)))


class _Matcher:
    """One direction of the lexicon. `words[n]` may translate as `translations[n]`, best first."""

    def __init__(
        self, stems: Sequences, other: Sequences, words: Rows, translations: Rows, pairs: Split, size: int
    ) -> None:
        self._stems, self._other = stems, other
        self._candidates = np.repeat(np.arange(size)[:, None], CANDIDATES + 1, axis=1)  # at first, itself
        order = np.argsort(words, kind="stable")
        words, translations = words[order], translations[order]
        ranks = np.arange(len(words)) - np.searchsorted(words, words)
        best = ranks < CANDIDATES
        self._candidates[words[best], ranks[best]] = translations[best]
        is_learned = self._candidates != self._candidates[:, -1:]

        own_counts, counts = (np.bincount(side.ids, minlength=size) for side in (stems, other))
        # The chance that any one stem of the other side is a candidate.
        self._chance = (counts + (counts[self._candidates] * is_learned).sum(1)) / max(1, len(other.ids))
        present = np.append(pairs.target.rows * size + pairs.target.ids, np.iinfo(np.int64).max)
        ids, rows = pairs.source.ids, pairs.source.rows
        wanted = rows[:, None] * size + self._candidates[ids]
        matched = (present[np.searchsorted(present, wanted)] == wanted).any(axis=1)
        by_chance = -np.expm1(-self._chance[ids] * pairs.target.lengths[rows])
        # Learned candidates were chosen because they match, so one of their matches is not counted.
        excess = np.bincount(ids, matched - by_chance, size) - is_learned.any(1)
        prior = SHARED_RATE * np.minimum(counts, own_counts) / np.maximum(1, np.maximum(counts, own_counts))
        rate = (excess + PRIOR_COUNT * prior) / (np.bincount(ids, 1 - by_chance, size) + PRIOR_COUNT)
        self._rate = np.clip(rate, 0, MAX_RATE)  # of matches that are due to translation

    def scores(self, rows: Rows, columns: Rows) -> Scores:
        """Return `[own size - 1, own start, other size - 1, other start]`."""
        stems, other = self._stems.take(rows), self._other.take(columns)
        useful = self._rate[stems.ids] > MIN_RATE
        ids, owners = stems.ids[useful], stems.rows[useful]
        known, local = np.unique(np.append(other.ids, np.iinfo(np.int32).max), return_inverse=True)
        present = np.zeros((len(known), len(columns)), bool)
        present[local[:-1], other.rows] = True
        found = np.searchsorted(known, self._candidates[ids])
        matches = present[np.where(known[found] == self._candidates[ids], found, -1)].any(axis=1)

        size, start, token = np.nonzero(span_sums(np.ascontiguousarray(matches.T)))
        rate = self._rate[ids]
        by_chance = -np.expm1(-self._chance[ids][token] * span_sums(other.lengths)[size, start])
        gains = np.log1p((rate / (1 - rate))[token] / by_chance)
        shape = len(rows), MAX_SIZE, len(columns) - MAX_SIZE + 1
        cells = np.ravel_multi_index((owners[token], size, start), shape)
        by_sentence = np.bincount(cells, gains, np.prod(shape)).reshape(shape)
        return span_sums(by_sentence + np.bincount(owners, np.log1p(-rate), len(rows))[:, None, None])


class Embeddings:
    """The two sides of a bead should have similar vectors under a multilingual sentence encoder.

    A run of sentences is represented by the sum of their vectors, so each sentence is encoded only once.
    """

    def __init__(self, source: np.ndarray, target: np.ndarray) -> None:
        # Without its language's mean, a vector has a cosine near zero with unrelated sentences. The mean is
        # shrunk, so that a document of one sentence keeps its vector.
        self._source, self._target = (side - side.sum(0) / (len(side) + 2) for side in (source, target))

    def scores(self, rows: Rows, columns: Rows) -> Scores:
        sums = span_sums(self._source[rows]), span_sums(self._target[columns])
        source, target = (spans / (np.linalg.norm(spans, axis=2, keepdims=True) + 1e-9) for spans in sums)
        cosines = np.stack([source[a - 1] @ target[b - 1].T for a, b in SHAPES])
        return ENCODER_WEIGHT * (cosines - NEUTRAL_COSINE) * (SOURCE_SIZES + TARGET_SIZES)[:, None, None] / 2
