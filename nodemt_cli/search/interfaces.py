"""The protocol that a model offers to beam search and sampling, and their result."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from nodemt_cli.search.options import length_normalised


class Continuations(NamedTuple):
    """A few next tokens for each hypothesis. Each field is [hypotheses, tokens], and may be overwritten."""

    tokens: np.ndarray
    log_probs: np.ndarray


class Stepper(Protocol):
    """A model that is decoding a batch. It starts with one hypothesis for each sentence.

    Only a few tokens of each hypothesis leave it, so the search is the same for every runtime and device.
    """

    def step(self, tokens: np.ndarray, count: int, wanted: np.ndarray | None = None) -> Continuations:
        """Read `tokens` [hypotheses], and return up to `count` of the likeliest next ones, best first.

        PAD and BOS score minus infinity. The `wanted` tokens [hypotheses] come as a first, extra column.
        """

    def select(self, rows: np.ndarray, sentences: np.ndarray | None = None) -> None:
        """Keep the hypotheses at `rows`, which may repeat. Given `sentences`, keep only those too."""


class FinishedHypothesis(NamedTuple):
    ids: list[int]  # without EOS
    token_scores: list[float]  # log-probabilities, that of EOS too
    score: float

    @classmethod
    def of(cls, ids: list[int], token_scores: list[float], lenpen: float) -> Self:
        return cls(ids, token_scores, length_normalised(token_scores, lenpen))


def best_first(hypotheses: list[FinishedHypothesis]) -> list[FinishedHypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
