"""What beam search and sampling share: what they ask of a model, and which words may come next."""

from typing import NamedTuple, Protocol, Self, TypeVar

import torch
from torch import Tensor

from nodemt_cli.data.vocabulary import BOS, EOS, PAD
from nodemt_cli.search.options import SearchOptions

TOO_EARLY = -1e9


class Selectable(Protocol):
    def select(self, rows: Tensor, sentences: Tensor | None = None) -> Self: ...


S = TypeVar("S", bound=Selectable)


class Stepper(Protocol[S]):
    def step(self, tokens: Tensor, state: S) -> tuple[Tensor, S]:
        """Read one token for each hypothesis; give the next one's log probabilities [hypotheses, words]."""


class Found(NamedTuple):
    ids: list[int]  # without the end mark
    token_scores: list[float]  # log probabilities, the end mark's too
    score: float

    @classmethod
    def of(cls, ids: list[int], token_scores: list[float], lenpen: float) -> "Found":
        return cls(ids, token_scores, sum(token_scores) / len(token_scores) ** lenpen)


def forbid(log_probs: Tensor, written: Tensor, max_lengths: Tensor, options: SearchOptions) -> None:
    """Set to minus infinity the words that may not follow `written` [hypotheses, length]."""
    length, size = written.size(1), options.no_repeat_ngram_size
    ending = log_probs[:, EOS].clone()
    log_probs[:, PAD] = log_probs[:, BOS] = -torch.inf
    if 0 < size <= length:
        ngrams = written.unfold(1, size, 1)
        repeats = (ngrams[:, :, :-1] == written[:, None, length - size + 1 :]).all(dim=2)
        log_probs.scatter_(1, ngrams[:, :, -1].where(repeats, PAD), -torch.inf)
    log_probs[(max_lengths <= length).nonzero()[:, 0]] = -torch.inf
    # Far down but finite, so that a hypothesis with no other word left can still end.
    log_probs[:, EOS] = ending if length >= options.min_len else TOO_EARLY
