"""The Transformers that pretrained models are made of, so that an imported one needs no other library.

Such a model may be told its languages by tokens that come before the sentence. Their vectors are kept here,
as a prompt, and nothing outside these layers sees them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from nodemt_cli.layers.dropout import Dropout
from nodemt_cli.layers.interfaces import Decoder, Memory, State, Step, attention_bias
from nodemt_cli.layers.products import Linear

Family = Literal["marian", "m2m", "t5"]
Activation = Literal["relu", "silu", "gelu", "gelu-tanh"]
KeysAndValues = tuple[Tensor, Tensor]  # each [rows, heads, positions, head_dim]

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu-tanh": partial(functional.gelu, approximate="tanh"),
}
BUCKETS, MAX_DISTANCE = 32, 128  # of T5's relative positions


@dataclass(frozen=True)
class ImportedShape:
    """Marian is post-norm. T5 has no biases, RMS norms, unscaled attention and relative positions."""

    family: Family
    dim: int
    ffn_dim: int
    heads: int
    head_dim: int
    activation: Activation
    gated: bool
    dropout: float

    def linear(self, inputs: int, outputs: int) -> nn.Linear:
        return Linear(inputs, outputs) if self.family == "t5" else nn.Linear(inputs, outputs)

    def norm(self) -> nn.Module:
        return nn.RMSNorm(self.dim, eps=1e-6) if self.family == "t5" else nn.LayerNorm(self.dim)


class Residual(nn.Module):
    def __init__(self, shape: ImportedShape, width: int) -> None:
        super().__init__()
        self.norm, self.post_norm = shape.norm(), shape.family == "marian"
        self.out, self.dropout = shape.linear(width, shape.dim), Dropout(shape.dropout)

    def enter(self, x: Tensor) -> Tensor:
        return x if self.post_norm else self.norm(x.to(self.out.weight.dtype))

    def leave(self, x: Tensor, result: Tensor) -> Tensor:
        x = x + self.dropout(self.out(result))
        return self.norm(x) if self.post_norm else x


class FeedForward(Residual):
    def __init__(self, shape: ImportedShape) -> None:
        super().__init__(shape, shape.ffn_dim)
        self.into, self.activation = shape.linear(shape.dim, shape.ffn_dim), shape.activation
        self.gated = shape.linear(shape.dim, shape.ffn_dim) if shape.gated else None

    def forward(self, x: Tensor) -> Tensor:
        entered = self.enter(x)
        hidden = ACTIVATIONS[self.activation](self.into(entered))
        return self.leave(x, hidden * self.gated(entered) if self.gated else hidden)


class Attention(Residual):
    def __init__(self, shape: ImportedShape) -> None:
        width = shape.heads * shape.head_dim
        super().__init__(shape, width)
        self.heads, self.scale = shape.heads, 1.0 if shape.family == "t5" else shape.head_dim**-0.5
        self.queries, self.values = shape.linear(shape.dim, width), shape.linear(shape.dim, width)
        self.keys = Linear(shape.dim, width)  # a bias would add the same to all of a query's scores

    def keys_and_values(self, x: Tensor) -> KeysAndValues:
        return self._split_heads(self.keys(x)), self._split_heads(self.values(x))

    def to_itself(self, x: Tensor, bias: Tensor, past: Sequence[Tensor] = ()) -> tuple[Tensor, KeysAndValues]:
        """It also returns the keys and values of the `past` positions and these."""
        entered = self.enter(x)
        keys, values = self.keys_and_values(entered)
        if past:
            keys, values = torch.cat([past[0], keys], dim=2), torch.cat([past[1], values], dim=2)
        return self.leave(x, self._attend(entered, keys, values, bias)[0]), (keys, values)

    def to_source(self, x: Tensor, source: Sequence[Tensor], bias: Tensor) -> tuple[Tensor, Tensor]:
        """A sentence's hypotheses attend together. It also returns the weights."""
        grouped = self.enter(x).reshape(len(bias), -1, x.size(2))
        attended, weights = self._attend(grouped, source[0], source[1], bias)
        return self.leave(x, attended.reshape(*x.shape[:2], -1)), weights

    def _attend(self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        weights = torch.add(bias, self._split_heads(self.queries(x)) @ keys.mT, alpha=self.scale).softmax(-1)
        return (weights @ values).transpose(1, 2).flatten(2), weights

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Layer(nn.Module):
    def __init__(self, shape: ImportedShape, decodes: bool) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(shape), FeedForward(shape)
        if decodes:
            self.cross = Attention(shape)


class Stack(nn.Module):
    """What the encoder and the decoder share: a prompt, positions, layers and a last norm."""

    layers: list[Layer]

    def __init__(self, shape: ImportedShape, layers: int, prompt_length: int) -> None:
        super().__init__()
        self.family, self.causal = shape.family, isinstance(self, Decoder)
        self.prompt = nn.Parameter(torch.randn(prompt_length, shape.dim), requires_grad=prompt_length > 0)
        self.relative = nn.Embedding(BUCKETS, shape.heads) if shape.family == "t5" else None
        self.dropout = Dropout(shape.dropout)
        self.add_module("layers", nn.ModuleList(Layer(shape, self.causal) for _ in range(layers)))
        self.norm = nn.Identity() if shape.family == "marian" else shape.norm()

    def after_prompt(self, vectors: Tensor) -> Tensor:
        return torch.cat([self.prompt.expand(len(vectors), -1, -1), vectors], dim=1)

    def with_positions(self, vectors: Tensor, first: int = 0) -> tuple[Tensor, Tensor]:
        """Vectors that stand from position `first` on, and the bias of their attention to all so far."""
        keys = torch.arange(first + vectors.size(1), device=vectors.device)
        ahead = keys - keys[first:, None]
        bias = torch.where((ahead > 0) & self.causal, -torch.inf, 0.0)
        if self.relative:
            return self.dropout(vectors), bias + self.relative(_buckets(ahead, self.causal)).permute(2, 0, 1)
        return self.dropout(vectors + _sinusoids(keys[first:], vectors.size(2), self.family)), bias


class ImportedEncoder(Stack):
    def forward(self, vectors: Tensor, mask: Tensor) -> Memory:
        mask = functional.pad(mask, (len(self.prompt), 0), value=True)
        x, bias = self.with_positions(self.after_prompt(vectors))
        bias = bias + attention_bias(mask)[:, None]
        for layer in self.layers:
            x = layer.feed_forward(layer.attention.to_itself(x, bias)[0])
        return Memory(self.norm(x), mask)


class ImportedDecoder(Stack, Decoder):
    def __init__(self, shape: ImportedShape, layers: int, prompt_length: int, source_prompt: int) -> None:
        super().__init__(shape, layers, prompt_length)
        self.source_prompt = source_prompt  # its length

    def forward(self, vectors: Tensor, memory: Memory) -> Tensor:
        return self._read(self.after_prompt(vectors), self._before_prompt(memory))[0][:, len(self.prompt) :]

    def start(self, memory: Memory) -> State:
        """Per sentence: the padding bias, then each layer's keys and values. Per hypothesis: the caches."""
        state = self._before_prompt(memory)
        return self._read(self.after_prompt(memory.values[:, :0]), state)[2] if len(self.prompt) else state

    def step(self, vectors: Tensor, state: State) -> Step:
        features, weights, state = self._read(vectors[:, None], state)
        return Step(features[:, 0], state, weights.mean(dim=1).flatten(0, 1)[:, self.source_prompt :])

    def _before_prompt(self, memory: Memory) -> State:
        source = [x.contiguous() for layer in self.layers for x in layer.cross.keys_and_values(memory.values)]
        return State((attention_bias(memory.mask)[:, None], *source), ())

    def _read(self, vectors: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """Features for further positions, the second-last layer's attention, and the state after them."""
        (x, bias), (source_bias, *source) = self.with_positions(vectors, state.position), state.per_sentence
        caches: list[Tensor] = []
        attention = []
        for number, layer in enumerate(self.layers):
            own = slice(2 * number, 2 * number + 2)
            x, cache = layer.attention.to_itself(x, bias, state.per_hypothesis[own])
            x, weights = layer.cross.to_source(x, source[own], source_bias)
            x = layer.feed_forward(x)
            caches += cache
            attention.append(weights)
        after = State(state.per_sentence, tuple(caches), state.position + vectors.size(1))
        return self.norm(x), attention[-2:][0], after


def _sinusoids(positions: Tensor, dim: int, family: Family) -> Tensor:
    """All sines, then all cosines. M2M-100 has fairseq's, which count from 2 and end at a lower frequency."""
    half, shift = dim // 2, int(family == "m2m")
    frequencies = (torch.arange(half, device=positions.device) * (-math.log(10_000) / (half - shift))).exp()
    angles = (positions + 2 * shift)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def _buckets(ahead: Tensor, causal: bool) -> Tensor:
    """Near distances have a bucket each, and far ones share them, on a logarithmic scale."""
    count = BUCKETS if causal else BUCKETS // 2
    distance, exact = ahead.abs(), count // 2
    far = exact + ((distance / exact).log() / math.log(MAX_DISTANCE / exact) * (count - exact)).long()
    return distance.where(distance < exact, far.clamp(max=count - 1)) + (0 if causal else count * (ahead > 0))
