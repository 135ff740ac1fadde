"""The search's view of torch models: only each hypothesis's best tokens leave the device."""

from typing import Generic, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.core.transfer import to_device
from nodemt_cli.data.vocabulary import BOS, PAD
from nodemt_cli.search.interfaces import Continuations

BLOCK = 64  # words, in `top_words`


class Selectable(Protocol):
    def select(self, rows: Tensor, sentences: Tensor | None = None) -> Self: ...


S = TypeVar("S", bound=Selectable)


class Scorer(Protocol[S]):
    device: torch.device

    def step(self, tokens: Tensor, state: S) -> tuple[Tensor, S]:
        """Read one token [hypotheses], and give the next one's log-probabilities [hypotheses, words]."""


class TorchStepper(Generic[S]):
    """Holds a scorer's state. If the scorer has a shortlist, its tokens index the sorted ids `words`."""

    def __init__(self, scorer: Scorer[S], state: S, words: np.ndarray | None = None) -> None:
        self._scorer, self._state, self._words = scorer, state, words

    def step(self, tokens: np.ndarray, count: int, wanted: np.ndarray | None = None) -> Continuations:
        log_probs, self._state = self._scorer.step(self._columns(tokens), self._state)
        log_probs[:, PAD] = log_probs[:, BOS] = -torch.inf
        best, columns = top_words(log_probs, count)
        if wanted is not None:
            first = self._columns(wanted)[:, None]
            best, columns = torch.cat([log_probs.gather(1, first), best], 1), torch.cat([first, columns], 1)
        # One copy, so one wait for the device. float32 holds a word's id exactly.
        scores, places = torch.stack([best, columns]).cpu().numpy()
        places = places.astype(np.int64)
        return Continuations(places if self._words is None else self._words[places], scores)

    def select(self, rows: np.ndarray, sentences: np.ndarray | None = None) -> None:
        kept = None if sentences is None else self._on_device(sentences)
        self._state = self._state.select(self._on_device(rows), kept)

    def _columns(self, tokens: np.ndarray) -> Tensor:
        return self._on_device(tokens if self._words is None else self._words.searchsorted(tokens))

    def _on_device(self, array: np.ndarray) -> Tensor:
        return to_device(torch.from_numpy(array.flatten()), self._scorer.device)


def top_words(log_probs: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Compute `topk(count)` of [hypotheses, words] without sorting all words.

    The best must lie in the `count` blocks of words with the highest maxima, or after the last whole block,
    and a maximum is much cheaper than a top-k.
    """
    hypotheses, words = log_probs.shape
    if words < 3 * count * BLOCK:
        return log_probs.topk(min(count, words))
    whole, device = words - words % BLOCK, log_probs.device
    blocks = log_probs[:, :whole].unflatten(1, (-1, BLOCK)).amax(2).topk(count, sorted=False).indices
    in_blocks = torch.add(torch.arange(BLOCK, device=device), blocks[:, :, None], alpha=BLOCK).flatten(1)
    columns = torch.cat([in_blocks, torch.arange(whole, words, device=device).expand(hypotheses, -1)], dim=1)
    values, best = log_probs.gather(1, columns).topk(count)
    return values, columns.gather(1, best)
