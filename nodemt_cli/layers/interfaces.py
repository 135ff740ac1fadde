"""The types that encoders, decoders and the search exchange, and plain attention."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Memory(NamedTuple):
    """An encoded batch of sentences."""

    values: Tensor  # [sentences, positions, dim]
    mask: Tensor  # [sentences, positions], false at padding
    # An RNN's last h, and c, each [layers * directions, sentences, dim]; or the embeddings [sentences,
    # positions, dim] of a Transformer with shortcuts.
    final: tuple[Tensor, ...] = ()


@dataclass(frozen=True)
class State:
    """A decoder's state between steps, as a plain value that beam search can reorder.

    Hypotheses are grouped by sentence, and every sentence has the same number of them. They share its
    `per_sentence` tensors, which are not repeated.
    """

    per_sentence: tuple[Tensor, ...]  # each [sentences, ...]
    per_hypothesis: tuple[Tensor, ...]  # each [hypotheses, ...]
    position: int = 0  # the number of steps taken

    def advanced(self, *per_hypothesis: Tensor) -> "State":
        """Return the state one step later, with new `per_hypothesis` tensors."""
        return State(self.per_sentence, per_hypothesis, self.position + 1)

    def select(self, rows: Tensor, sentences: Tensor | None = None) -> "State":
        """Keep the hypotheses at `rows`, which may repeat. Given `sentences`, keep only those too."""
        state = replace(self, per_hypothesis=tuple(x.index_select(0, rows) for x in self.per_hypothesis))
        if sentences is None:
            return state
        return replace(state, per_sentence=tuple(x.index_select(0, sentences) for x in self.per_sentence))


class Step(NamedTuple):
    features: Tensor  # [hypotheses, dim], for the output layer
    state: State
    attention: Tensor | None = None  # [hypotheses, source positions]


class Decoder(nn.Module):
    """The base of every decoder. Implement `start` and `step`, and override `forward` only to be faster."""

    def start(self, memory: Memory) -> State:
        """Return the state before the first token, with one hypothesis for each sentence."""
        raise NotImplementedError

    def step(self, vectors: Tensor, state: State) -> Step:
        """Read one word vector [hypotheses, dim] for each hypothesis."""
        raise NotImplementedError

    def forward(self, vectors: Tensor, memory: Memory) -> Tensor:
        """Decode whole sentences: vectors [sentences, positions, dim] to features of that shape."""
        state, features = self.start(memory), []
        for position in vectors.unbind(1):
            step = self.step(position, state)
            state = step.state
            features.append(step.features)
        return torch.stack(features, dim=1)


def attention_bias(mask: Tensor) -> Tensor:
    """Return a bias [sentences, 1, positions] for attention scores: minus infinity at padding."""
    return torch.where(mask, 0.0, -torch.inf)[:, None]


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Dot-product attention of each hypothesis over its own sentence.

    Queries are [hypotheses, dim], and keys and values [sentences, positions, dim]. It returns the contexts
    [hypotheses, dim] and the weights [hypotheses, positions].
    """
    grouped = queries.reshape(len(keys), -1, queries.size(1))
    weights = (grouped @ keys.mT + bias).softmax(-1)
    return (weights @ values).flatten(0, 1), weights.flatten(0, 1)
