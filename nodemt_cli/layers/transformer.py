"""Transformer encoders and the decoder."""

from itertools import islice
from typing import Literal

import torch
from torch import Tensor, nn

from nodemt_cli.layers.dropout import Dropout, WordDropout
from nodemt_cli.layers.interfaces import Decoder, Memory, State, Step, attention_bias
from nodemt_cli.layers.positions import add_positions
from nodemt_cli.layers.sublayers import CrossAttention, FeedForward, SelfAttention, TransformerShape

Integrator = Literal["euler", "rk2", "rk2-gated", "rk4"]


def first_half_step(shape: TransformerShape) -> nn.Module:
    """Return Macaron's extra feed-forward block before the attention, or the identity.

    It makes a layer a Strang splitting of its ODE, as in "Understanding and Improving Transformer From a
    Multi-Particle Dynamic System Point of View" (Lu et al., 2019).
    """
    return FeedForward(shape) if shape.macaron else nn.Identity()


class EncoderLayer(nn.Module):
    """Self-attention and feed-forward, y + F(y), which is one Euler step of dy/dt = F(y).

    The other integrators take a Runge-Kutta step, as in "ODE Transformer: An Ordinary Differential
    Equation-Inspired Model for Sequence Generation" (Li et al., 2022).
    """

    def __init__(self, shape: TransformerShape, integrator: Integrator = "euler") -> None:
        super().__init__()
        self.integrator = integrator
        self.half_step = first_half_step(shape)
        self.attention = SelfAttention(shape)
        self.feed_forward = FeedForward(shape)
        if integrator == "rk2-gated":
            self.gate = nn.Linear(2 * shape.dim, 1)

    def forward(self, y: Tensor, bias: Tensor) -> Tensor:
        def euler(y: Tensor) -> Tensor:
            return self.feed_forward(self.attention(self.half_step(y), bias))

        def residual(y: Tensor) -> Tensor:
            return euler(y) - y

        if self.integrator == "euler":
            return euler(y)
        first = residual(y)
        if self.integrator == "rk4":
            second = residual(y + first / 2)
            third = residual(y + second / 2)
            return y + (first + 2 * second + 2 * third + residual(y + third)) / 6
        second = residual(y + first)
        gate = 0.5 if self.integrator == "rk2" else self.gate(torch.cat([first, second], dim=-1)).sigmoid()
        return y + gate * first + (1 - gate) * second


class TransformerEncoder(nn.Module):
    """The encoder of "Attention Is All You Need" (Vaswani et al., 2017), in its pre-norm form."""

    def __init__(self, shape: TransformerShape, layers: int, integrator: Integrator = "euler") -> None:
        super().__init__()
        self.dropout, self.word_dropout = Dropout(shape.dropout), WordDropout(shape.word_dropout)
        self.layers = nn.ModuleList(EncoderLayer(shape, integrator) for _ in range(layers))
        self.shortcuts = shape.shortcuts
        self.norm = nn.LayerNorm(shape.dim)

    def forward(self, vectors: Tensor, mask: Tensor) -> Memory:
        vectors = self.word_dropout(vectors)
        x, bias = self.dropout(add_positions(vectors)), attention_bias(mask)[:, None]
        for layer in self.layers:
            x = layer(x, bias)
        return Memory(self.norm(x), mask, (vectors,) if self.shortcuts else ())


class DecoderLayer(nn.Module):
    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.half_step = first_half_step(shape)
        self.attention = SelfAttention(shape)
        self.cross = CrossAttention(shape)
        self.feed_forward = FeedForward(shape)


class TransformerDecoder(Decoder):
    """The pre-norm Transformer decoder. `step` caches each layer's keys and values."""

    layers: list[DecoderLayer]

    def __init__(self, shape: TransformerShape, layers: int) -> None:
        super().__init__()
        self.dropout, self.word_dropout = Dropout(shape.dropout), WordDropout(shape.word_dropout)
        self.add_module("layers", nn.ModuleList(DecoderLayer(shape) for _ in range(layers)))
        self.norm = nn.LayerNorm(shape.dim)

    def forward(self, vectors: Tensor, memory: Memory) -> Tensor:
        vectors = self.word_dropout(vectors)
        x, bias = self.dropout(add_positions(vectors)), attention_bias(memory.mask)[:, None]
        for layer in self.layers:
            x = layer.attention(layer.half_step(x), None)
            x = layer.feed_forward(layer.cross(x, *layer.cross.keys_and_values(memory), bias))
        return self.norm(x)

    def start(self, memory: Memory) -> State:
        """Keep the padding bias and the source's keys and values per sentence, and caches per row."""
        attended = [x.contiguous() for layer in self.layers for x in layer.cross.keys_and_values(memory)]
        caches = tuple(x for layer in self.layers for x in layer.attention.start(attended[0]))
        return State((attention_bias(memory.mask)[:, None], *attended), caches)

    def step(self, vectors: Tensor, state: State) -> Step:
        bias, *attended = state.per_sentence
        x, weights = self.dropout(add_positions(vectors[:, None], state.position)), []
        caches: list[Tensor] = []
        earlier, size = iter(state.per_hypothesis), len(state.per_hypothesis) // len(self.layers)
        for index, layer in enumerate(self.layers):
            x, cache = layer.attention.step(layer.half_step(x), tuple(islice(earlier, size)))
            x, layer_weights = layer.cross.step(x, attended[2 * index], attended[2 * index + 1], bias)
            x = layer.feed_forward(x)
            caches.extend(cache)
            weights.append(layer_weights)
        # The layer before the last aligns best (Garg et al., 2019).
        alignment = weights[-2:][0].mean(dim=1).flatten(0, 1)
        return Step(self.norm(x[:, 0]), state.advanced(*caches), alignment)


class TorchLayerEncoder(nn.Module):
    """The encoder of models F to I in "Seq2Seq Model for Machine Translation" (Zhang).

    It is torch's own post-norm layer, with its own dropout, over embeddings and sinusoids.
    """

    def __init__(
        self, shape: TransformerShape, layers: int, layer_dropout: float, attend_padding: bool
    ) -> None:
        super().__init__()
        self.attend_padding = attend_padding
        self.dropout = Dropout(shape.dropout)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(shape.dim, shape.heads, shape.ffn_dim, layer_dropout, batch_first=True)
            for _ in range(layers)
        )

    def forward(self, vectors: Tensor, mask: Tensor) -> Memory:
        x = self.dropout(add_positions(vectors))
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=None if self.attend_padding else ~mask)
        return Memory(x, torch.ones_like(mask) if self.attend_padding else mask)
