"""How likely it is that a pair's sides translate each other, going by a lexicon that the corpus gives.

Each stem has a few partners, the other language's stems that it most often stands beside. Meeting one is
evidence for the pair, and meeting none is evidence against it, as far as that stem usually meets one. Where
the lexicon is poor, there is little evidence either way, so such a language loses few pairs.
"""

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.data.corpus import Sequences, tally
from nodemt_cli.preprocessing.cleaning.stems import Stems, evenly_spaced, sum_by_sentence
from nodemt_cli.preprocessing.spool import Mask, Rows

LEAST_EVIDENCE = -2.0  # nats
SAMPLE_PAIRS, SAMPLE_CELLS = 100_000, 10_000_000
PARTNERS, LEAST_DICE, LEAST_TOGETHER = 4, 0.1, 3
MOST_RELIABLE, MOST_EVIDENCE = 0.95, 3.0  # of one stem
LEAST_RATIO, LEAST_DEVIATIONS = 1.8, 4  # by which a pair's lengths must be off the corpus's usual ratio


def has_odd_lengths(source: np.ndarray, target: np.ndarray) -> Mask:
    """Given the sides' characters. Short sentences stray further, as in Gale and Church (1993)."""
    if not len(source):
        return np.zeros(0, bool)
    ratios = np.log(source / target)
    offsets = np.abs(ratios - np.median(ratios))
    scaled = offsets * np.sqrt(source + target)
    deviation = np.median(scaled) / 0.6745  # a normal distribution's, told without the outliers
    return (offsets > np.log(LEAST_RATIO)) & (scaled > LEAST_DEVIATIONS * deviation)


def evidence(stems: Stems, rows: Rows) -> NDArray[np.floating]:
    """For each pair, the log-odds of a translation against two unrelated sentences."""
    if not len(rows):
        return np.zeros(0)
    sample = stems.of(evenly_spaced(rows, SAMPLE_PAIRS)).sample(SAMPLE_CELLS)
    sources, targets, together = tally(*sample.cells(), stems.size)
    dice = 2 * together / (stems.counts(sample.source)[sources] + stems.counts(sample.target)[targets])
    likely = np.flatnonzero((dice >= LEAST_DICE) & (together >= LEAST_TOGETHER))
    likely = likely[np.argsort(-dice[likely], kind="stable")]
    forward = _Lexicon(stems, sources[likely], targets[likely], sample.source, sample.target)
    backward = _Lexicon(stems, targets[likely], sources[likely], sample.target, sample.source)
    return np.concatenate(
        [
            (forward.evidence(block.source, block.target) + backward.evidence(block.target, block.source)) / 2
            for block in stems.blocks(rows)
        ]
    )


class _Lexicon:
    """In one direction. `words` and `partners` are the likely translations, best first."""

    def __init__(
        self, stems: Stems, words: np.ndarray, partners: np.ndarray, ours: Sequences, theirs: Sequences
    ) -> None:
        self.size = stems.size
        # A name or a number is its own partner, and that fills the places which no other takes.
        self.partners = np.repeat(np.arange(self.size, dtype=np.int32)[:, None], PARTNERS + 1, axis=1)
        order = np.argsort(words, kind="stable")
        words, partners = words[order], partners[order]
        ranks = np.arange(len(words)) - np.searchsorted(words, words)
        self.partners[words[ranks < PARTNERS], ranks[ranks < PARTNERS]] = partners[ranks < PARTNERS]

        # Partners were chosen for meeting, so one meeting is not counted.
        met = np.bincount(ours.ids[self._meets(ours, theirs)], minlength=self.size)
        if_aligned = np.minimum((np.maximum(met - 1, 0) + 0.2) / (stems.counts(ours) + 2), MOST_RELIABLE)
        shares = (stems.counts(theirs) + 0.5) / (len(theirs) + 1)
        others = np.where(self.partners == self.partners[:, -1:], 0, shares[self.partners])
        by_chance = np.minimum(1 - (1 - shares) * (1 - others).prod(axis=1), if_aligned)
        self.if_met = np.minimum(np.log(if_aligned / by_chance), MOST_EVIDENCE)
        self.if_not = np.log((1 - if_aligned) / (1 - by_chance))

    def evidence(self, ours: Sequences, theirs: Sequences) -> NDArray[np.floating]:
        each = np.where(self._meets(ours, theirs), self.if_met[ours.ids], self.if_not[ours.ids])
        return sum_by_sentence(ours, each)

    def _meets(self, ours: Sequences, theirs: Sequences) -> Mask:
        """For each of our stems, whether the other side of its pair has one of its partners."""
        present = np.append(theirs.rows * self.size + theirs.ids, np.iinfo(np.int64).max)  # in order
        wanted = ours.rows[:, None] * self.size + self.partners[ours.ids]
        return np.asarray((present[np.searchsorted(present, wanted)] == wanted).any(axis=1))
