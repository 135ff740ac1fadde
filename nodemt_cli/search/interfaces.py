"""The protocol that a model offers to beam search and sampling, and their result."""

from typing import NamedTuple, Protocol, Self, TypeVar

import torch
from torch import Tensor

from nodemt_cli.search.options import length_normalised


class Selectable(Protocol):
    def select(self, rows: Tensor, sentences: Tensor | None = None) -> Self:
        """Keep the hypotheses at `rows`, which may repeat. Given `sentences`, keep only those too."""


S = TypeVar("S", bound=Selectable)


class Stepper(Protocol[S]):
    device: torch.device

    def step(self, tokens: Tensor, state: S) -> tuple[Tensor, S]:
        """Read one token [hypotheses], and give the next one's log-probabilities [hypotheses, words]."""


class FinishedHypothesis(NamedTuple):
    ids: list[int]  # without EOS
    token_scores: list[float]  # log-probabilities, that of EOS too
    score: float

    @classmethod
    def of(cls, ids: list[int], token_scores: list[float], lenpen: float) -> Self:
        return cls(ids, token_scores, length_normalised(token_scores, lenpen))


def best_first(hypotheses: list[FinishedHypothesis]) -> list[FinishedHypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
