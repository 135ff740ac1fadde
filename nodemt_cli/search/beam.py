"""Batched beam search. A sentence's result does not depend on the others in its batch.

Each step extends every live hypothesis by its best tokens, and ranks a sentence's candidates by their summed
log-probability. Candidates that end in EOS and rank within the beam are finished, and the best `beam` of the
others stay live. A sentence leaves the batch as soon as it is done, so later steps are cheaper.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nodemt_cli.data.vocabulary import EOS
from nodemt_cli.search.constraints import EARLY_EOS_SCORE, Bounds, allowed_continuations
from nodemt_cli.search.interfaces import Continuations, FinishedHypothesis, Stepper, best_first
from nodemt_cli.search.options import SearchOptions

FAST_LOOKAHEAD = 2  # tokens


class Beam(NamedTuple):
    """Hypotheses, grouped by sentence as in the stepper. Each field is [hypotheses, ...]."""

    scores: np.ndarray  # summed log-probabilities
    tokens: np.ndarray  # without BOS
    token_scores: np.ndarray


class Candidates:
    """All continuations of a beam, in flat arrays, and ranked for each sentence."""

    def __init__(self, beam: Beam, continuations: Continuations, sentences: int, size: int) -> None:
        self._beam, self._size, self._each = beam, size, continuations.tokens.shape[1]
        self._tokens, self._token_scores = continuations.tokens.ravel(), continuations.log_probs.ravel()
        scores = (beam.scores[:, None] + continuations.log_probs).reshape(sentences, -1)
        self._scores, first = scores.ravel(), np.arange(0, scores.size, scores.shape[1])[:, None]
        # Twice the beam, since up to half of the candidates may end in EOS.
        self._ranked = first + (-scores).argsort(axis=1, kind="stable")[:, : 2 * size]
        self._ends = self._tokens[self._ranked] == EOS
        self._end_places = self._ends[:, :size].nonzero()

    def finished(self, lenpen: float) -> Iterator[tuple[int, FinishedHypothesis]]:
        """Yield those that end in EOS and rank within the beam, with their sentences' rows."""
        for row, rank in zip(*(axis.tolist() for axis in self._end_places), strict=True):
            index, best = self._ranked.item(row, rank), self._ranked.item(row, 0)
            score, parent = self._scores.item(index), index // self._each
            is_last_resort = self._scores.item(best) < EARLY_EOS_SCORE / 2 and math.isfinite(score)
            if score > EARLY_EOS_SCORE / 2 or is_last_resort:
                token_scores = [*self._beam.token_scores[parent].tolist(), self._token_scores.item(index)]
                yield row, FinishedHypothesis.of(self._beam.tokens[parent].tolist(), token_scores, lenpen)

    def live(self) -> tuple[np.ndarray, list[float]]:
        """Return the best unfinished ones [sentences, beam], and the best score of each sentence's."""
        ranked = self._ranked
        if len(self._end_places[0]):
            self._scores[ranked[self._ends]] = -np.inf
            ranked = ranked[np.arange(len(ranked))[:, None], self._ends.argsort(axis=1, kind="stable")]
        return ranked[:, : self._size], self._scores[ranked[:, 0]].tolist()

    def as_beam(self, chosen: np.ndarray) -> tuple[Beam, np.ndarray]:
        """Return the candidates `chosen` [hypotheses] as a beam, and their parents' rows in the last one."""
        parents = chosen // self._each
        tokens, token_scores = (
            np.concatenate([past.take(parents, axis=0), latest[chosen][:, None]], axis=1)
            for past, latest in zip(self._beam[1:], (self._tokens, self._token_scores), strict=True)
        )
        return Beam(self._scores[chosen], tokens, token_scores), parents


def beam_search(
    stepper: Stepper, bounds: Sequence[Bounds], options: SearchOptions
) -> list[list[FinishedHypothesis]]:
    """Return each sentence's `nbest` best translations, best first."""
    count = len(bounds)
    results: list[list[FinishedHypothesis]] = [[] for _ in bounds]
    finished = results  # like `bounds`, it keeps to the sentences that are still in the batch
    beam = Beam(np.zeros(count, np.float32), np.zeros((count, 0), np.int64), np.zeros((count, 0), np.float32))

    while True:
        # One more than the beam, since one of a hypothesis's tokens may be EOS.
        continuations = allowed_continuations(stepper, beam.tokens, bounds, options.beam + 1, options)
        candidates = Candidates(beam, continuations, len(bounds), options.beam)
        for row, hypothesis in candidates.finished(options.lenpen):
            finished[row].append(hypothesis)
        (live, best_scores), length = candidates.live(), beam.tokens.shape[1] + 1
        rows = [
            row
            for row, score in enumerate(best_scores)
            if not _is_done(finished[row], score, length, bounds[row].max_length, options)
        ]
        if not rows:
            return [best_first(hypotheses)[: options.nbest] for hypotheses in results]
        remaining = None
        if len(rows) < len(bounds):
            remaining = np.array(rows)
            live, finished, bounds = live[remaining], [finished[n] for n in rows], [bounds[n] for n in rows]
        beam, parents = candidates.as_beam(live.ravel())
        stepper.select(parents, remaining)


def _is_done(
    finished: list[FinishedHypothesis],
    live_score: float,
    length: int,
    max_length: int,
    options: SearchOptions,
) -> bool:
    """Return whether a sentence's search is over, given its best live hypothesis's score and length.

    The search ends when `beam` hypotheses have finished. It ends sooner, with the same result, if the live
    hypothesis could not reach the n-best list even if all its further tokens had probability 1. `fast`
    assumes only a few such tokens.
    """
    if len(finished) >= options.beam or not math.isfinite(live_score):
        return True
    if len(finished) < options.nbest:
        return False
    shortest, longest = length + 1, max_length + 1  # with EOS
    if options.fast:
        longest = min(longest, length + FAST_LOOKAHEAD)
    upper_bound = live_score / max(shortest**options.lenpen, longest**options.lenpen)
    return upper_bound <= sorted([hypothesis.score for hypothesis in finished])[-options.nbest]
