"""The Transformers of pretrained models: Marian, M2M-100 and T5.

They are kept apart from transformer.py, since they differ from it in biases, norms, positions and the layout
of their weights. Tokens that tell a model its task or languages are stored as a prompt of learned vectors,
which nothing outside these layers sees.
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
from nodemt_cli.layers.matmul import Linear
from nodemt_cli.layers.positions import SINUSOID_BASE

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
    """A model's family and sizes.

    Marian is post-norm. T5 has no biases, and has RMS norms, unscaled attention and relative positions.
    """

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
    """The norm, output projection and residual connection around attention or feed-forward."""

    def __init__(self, shape: ImportedShape, width: int) -> None:
        super().__init__()
        self.norm, self.post_norm = shape.norm(), shape.family == "marian"
        self.out, self.dropout = shape.linear(width, shape.dim), Dropout(shape.dropout)

    def pre_norm(self, x: Tensor) -> Tensor:
        return x if self.post_norm else self.norm(x.to(self.out.weight.dtype))

    def add_residual(self, x: Tensor, result: Tensor) -> Tensor:
        x = x + self.dropout(self.out(result))
        return self.norm(x) if self.post_norm else x


class FeedForward(Residual):
    def __init__(self, shape: ImportedShape) -> None:
        super().__init__(shape, shape.ffn_dim)
        self.into, self.activation = shape.linear(shape.dim, shape.ffn_dim), shape.activation
        self.gated = shape.linear(shape.dim, shape.ffn_dim) if shape.gated else None

    def forward(self, x: Tensor) -> Tensor:
        normed = self.pre_norm(x)
        hidden = ACTIVATIONS[self.activation](self.into(normed))
        return self.add_residual(x, hidden * self.gated(normed) if self.gated else hidden)


class Attention(Residual):
    def __init__(self, shape: ImportedShape) -> None:
        width = shape.heads * shape.head_dim
        super().__init__(shape, width)
        self.heads, self.scale = shape.heads, 1.0 if shape.family == "t5" else shape.head_dim**-0.5
        self.queries, self.values = shape.linear(shape.dim, width), shape.linear(shape.dim, width)
        self.keys = Linear(shape.dim, width)  # a bias would add the same to all of a query's scores

    def keys_and_values(self, x: Tensor) -> KeysAndValues:
        return self._split_heads(self.keys(x)), self._split_heads(self.values(x))

    def self_attend(
        self, x: Tensor, bias: Tensor, past: Sequence[Tensor] = ()
    ) -> tuple[Tensor, KeysAndValues]:
        """Attend within x [rows, positions, dim], and return the cache `past` extended by it too."""
        normed = self.pre_norm(x)
        keys, values = self.keys_and_values(normed)
        if past:
            keys, values = torch.cat([past[0], keys], dim=2), torch.cat([past[1], values], dim=2)
        return self.add_residual(x, self._attend(normed, keys, values, bias)[0]), (keys, values)

    def cross_attend(self, x: Tensor, source: Sequence[Tensor], bias: Tensor) -> tuple[Tensor, Tensor]:
        """Attend to the source's keys and values, which a sentence's hypotheses share."""
        grouped = self.pre_norm(x).reshape(len(bias), -1, x.size(2))
        attended, weights = self._attend(grouped, source[0], source[1], bias)
        return self.add_residual(x, attended.reshape(*x.shape[:2], -1)), weights

    def _attend(self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        weights = torch.add(bias, self._split_heads(self.queries(x)) @ keys.mT, alpha=self.scale).softmax(-1)
        return (weights @ values).transpose(1, 2).flatten(2), weights

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Layer(nn.Module):
    def __init__(self, shape: ImportedShape, is_decoder: bool) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(shape), FeedForward(shape)
        if is_decoder:
            self.cross = Attention(shape)


class Stack(nn.Module):
    """The parts that the encoder and the decoder share: a prompt, positions, layers and a final norm."""

    layers: list[Layer]

    def __init__(self, shape: ImportedShape, layers: int, prompt_length: int) -> None:
        super().__init__()
        self.family, self.causal = shape.family, isinstance(self, Decoder)
        self.prompt = nn.Parameter(torch.randn(prompt_length, shape.dim), requires_grad=prompt_length > 0)
        self.relative = nn.Embedding(BUCKETS, shape.heads) if shape.family == "t5" else None
        self.dropout = Dropout(shape.dropout)
        self.add_module("layers", nn.ModuleList(Layer(shape, self.causal) for _ in range(layers)))
        self.norm = nn.Identity() if shape.family == "marian" else shape.norm()

    def prepend_prompt(self, vectors: Tensor) -> Tensor:
        return torch.cat([self.prompt.expand(len(vectors), -1, -1), vectors], dim=1)

    def with_positions(self, vectors: Tensor, first: int = 0) -> tuple[Tensor, Tensor]:
        """Add positions, counted from `first`. Also return the bias for self-attention."""
        keys = torch.arange(first + vectors.size(1), device=vectors.device)
        offsets = keys - keys[first:, None]
        bias = torch.where((offsets > 0) & self.causal, -torch.inf, 0.0)
        if self.relative:
            by_head = self.relative(_buckets(offsets, self.causal)).permute(2, 0, 1)
            return self.dropout(vectors), bias + by_head
        return self.dropout(vectors + _sinusoids(keys[first:], vectors.size(2), self.family)), bias


class ImportedEncoder(Stack):
    def __init__(self, shape: ImportedShape, layers: int, prompt_length: int, prompt_last: bool) -> None:
        super().__init__(shape, layers, prompt_length)
        self.prompt_last = prompt_last and prompt_length > 0

    def forward(self, vectors: Tensor, mask: Tensor) -> Memory:
        vectors = self._append_prompt(vectors, mask) if self.prompt_last else self.prepend_prompt(vectors)
        mask = functional.pad(mask, (len(self.prompt), 0), value=True)
        x, bias = self.with_positions(vectors)
        bias = bias + attention_bias(mask)[:, None]
        for layer in self.layers:
            x = layer.feed_forward(layer.attention.self_attend(x, bias)[0])
        return Memory(self.norm(x), mask)

    def _append_prompt(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """Put the prompt between each sentence and its padding."""
        vectors = functional.pad(vectors, (0, 0, 0, len(self.prompt)))
        past_end = torch.arange(vectors.size(1), device=mask.device) - mask.sum(dim=1, keepdim=True)
        prompt = functional.embedding(past_end.clamp(0, len(self.prompt) - 1), self.prompt)
        return vectors.where(past_end[:, :, None] < 0, prompt)


class ImportedDecoder(Stack, Decoder):
    def __init__(self, shape: ImportedShape, layers: int, prompt_length: int, source_offset: int) -> None:
        super().__init__(shape, layers, prompt_length)
        self.source_offset = source_offset  # the position of the source's first token in the memory

    def forward(self, vectors: Tensor, memory: Memory) -> Tensor:
        return self._decode(self.prepend_prompt(vectors), self._empty_state(memory))[0][:, len(self.prompt) :]

    def start(self, memory: Memory) -> State:
        """Keep the padding bias and the source's keys and values per sentence, and caches per row."""
        state = self._empty_state(memory)
        return (
            self._decode(self.prepend_prompt(memory.values[:, :0]), state)[2] if len(self.prompt) else state
        )

    def step(self, vectors: Tensor, state: State) -> Step:
        features, weights, state = self._decode(vectors[:, None], state)
        return Step(features[:, 0], state, weights.mean(dim=1).flatten(0, 1)[:, self.source_offset :])

    def _empty_state(self, memory: Memory) -> State:
        source = [x.contiguous() for layer in self.layers for x in layer.cross.keys_and_values(memory.values)]
        return State((attention_bias(memory.mask)[:, None], *source), ())

    def _decode(self, vectors: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """Return the next positions' features, the second-last layer's attention, and the new state."""
        (x, bias), (source_bias, *source) = self.with_positions(vectors, state.position), state.per_sentence
        caches: list[Tensor] = []
        attention = []
        for number, layer in enumerate(self.layers):
            own = slice(2 * number, 2 * number + 2)
            x, cache = layer.attention.self_attend(x, bias, state.per_hypothesis[own])
            x, weights = layer.cross.cross_attend(x, source[own], source_bias)
            x = layer.feed_forward(x)
            caches += cache
            attention.append(weights)
        after = State(state.per_sentence, tuple(caches), state.position + vectors.size(1))
        return self.norm(x), attention[-2:][0], after


def sinusoid_scheme(dim: int, family: Family, device: torch.device | None = None) -> tuple[Tensor, int]:
    """Return the frequencies [dim / 2], and the number of the first position. M2M-100 has fairseq's table."""
    half = dim // 2
    steps, first = (half - 1, 2) if family == "m2m" else (half, 0)
    return (torch.arange(half, device=device) * (-math.log(SINUSOID_BASE) / steps)).exp(), first


def _sinusoids(positions: Tensor, dim: int, family: Family) -> Tensor:
    """Return all sines, then all cosines."""
    frequencies, first = sinusoid_scheme(dim, family, positions.device)
    angles = (positions + first)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def _buckets(offsets: Tensor, causal: bool) -> Tensor:
    """Return T5's position buckets: one for each short distance, and logarithmic for long ones."""
    count = BUCKETS if causal else BUCKETS // 2
    distance, exact = offsets.abs(), count // 2
    far = exact + ((distance / exact).log() / math.log(MAX_DISTANCE / exact) * (count - exact)).long()
    buckets = distance.where(distance < exact, far.clamp(max=count - 1))
    return buckets if causal else buckets + count * (offsets > 0)
