"""Our own and the imported Transformers as ONNX operators.

States are flat, [rows, dim], so that a linear layer and its residual connection are one operator. Both
families share the code for attention, and differ in norms, positions and the optional parts.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nodemt_cli.layers import imported
from nodemt_cli.layers.positions import ROTARY_BASE, SINUSOID_BASE, pair_frequencies
from nodemt_cli.layers.sublayers import CrossAttention
from nodemt_cli.layers.transformer import TransformerDecoder, TransformerEncoder
from nodemt_cli.model.exporting.onnx.graph import FLOAT, INT64, State, Value

Affine = tuple[Tensor, Tensor | None]  # a weight and a bias

SWAP_HEADS = [0, 2, 1, 3]  # between [groups, positions, heads, dim] and [groups, heads, positions, dim]
ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "relu": lambda x: x.Relu(),
    "silu": lambda x: x * x.Sigmoid(),
    "gelu": lambda x: x.Gelu(),
    "gelu-tanh": lambda x: x.Gelu(approximate="tanh"),
}


class Memory(NamedTuple):
    """An encoded source, in the graph `start`."""

    values: Value  # [sentences * positions, dim]
    bias: Value  # [sentences, positions]: minus infinity at padding
    final: tuple[Value, ...] = ()  # an LSTM's last h and c; a Transformer's embeddings


class Projections(NamedTuple):
    """An attention layer's three maps. The queries' includes the scale of the scores."""

    queries: Affine
    keys: Affine
    values: Affine
    heads: int
    size: int  # of a head

    @classmethod
    def of(cls, layer: Any) -> "Projections":
        maps: list[Affine]
        if isinstance(layer, imported.Attention):
            maps = [(part.weight, part.bias) for part in (layer.queries, layer.keys, layer.values)]
        elif isinstance(layer, CrossAttention):
            maps = [(weight, None) for weight in (layer.into.weight, *layer.memory.weight.chunk(2))]
        else:
            maps = [(weight, None) for weight in layer.into.weight.chunk(3)]
        size = len(maps[0][0]) // layer.heads
        if getattr(layer, "rotary", False):  # each head gets its pairs' first channels, then their second
            order = torch.arange(layer.heads * size).view(layer.heads, -1, 2).mT.flatten()
            maps[:2] = [(weight[order], None) for weight, _ in maps[:2]]
        (weight, bias), keys, values = maps
        scale = getattr(layer, "scale", size**-0.5)
        return cls((weight * scale, None if bias is None else bias * scale), keys, values, layer.heads, size)

    def by_head(self, x: Value, groups: Value, order: list[int] = SWAP_HEADS) -> Value:
        """Turn [groups * positions, dim] into [groups, heads, positions, size]."""
        return x.grouped(groups, self.heads, self.size).Transpose(perm=order)

    def keys_by_head(self, x: Value, groups: Value) -> Value:
        return self.by_head(x, groups, [0, 2, 3, 1])

    def attend(
        self, queries: Value, keys: Value, values: Value, bias: Value, groups: Value
    ) -> tuple[Value, Value]:
        """Attend from flat queries to their groups' keys. Return flat results, and the weights."""
        weights = (self.by_head(queries, groups) @ keys + bias).Softmax()
        return (weights @ values).Transpose(perm=SWAP_HEADS).Reshape([-1, self.heads * self.size]), weights


def encode(encoder: TransformerEncoder | imported.ImportedEncoder, vectors: Value, bias: Value) -> Memory:
    """Encode vectors [sentences, positions, dim], which include any prompt."""
    positions = vectors.graph.apply("Range", 0, vectors.size(1).Squeeze(), 1).Unsqueeze([1])
    x, relative = _with_positions(encoder, vectors, positions, positions.Squeeze([1]))
    x, mask = x.Flatten(axis=2), bias.Exp().Unsqueeze([2])
    score_bias = bias.Unsqueeze([1, 2]) + relative if relative else bias.Unsqueeze([1, 2])

    def attention(layer: Any, x: Value) -> Value:
        maps, sentences = Projections.of(layer), bias.size(0)
        if convolution := getattr(layer, "neighbours", None):
            rows = x.grouped(sentences, layer.out.out_features)
            padded = (rows * mask).Pad([0, 1, 0, 0, 1, 0])
            previous, following = padded.Slice([0], [-2], [1]), padded.Slice([2], [1 << 30], [1])
            x = (rows + previous * convolution.previous + following * convolution.other).Flatten(axis=2)
        queries, keys, values = (x.linear(*own) for own in maps[:3])
        if getattr(layer, "rotary", False):
            queries, keys = (_rotated(y, positions, sentences, maps) for y in (queries, keys))
        keys, values = maps.keys_by_head(keys, sentences), maps.by_head(values, sentences)
        return maps.attend(queries, keys, values, score_bias, sentences)[0]

    def euler(layer: Any, x: Value) -> Value:
        return _feed_forward(layer.feed_forward, _residual(layer.attention, _half_step(layer, x), attention))

    for layer in encoder.layers:
        x = _integrated(layer, x, euler)
    return Memory(_normalised(encoder.norm, x), bias, (vectors.Flatten(axis=2),))


def _integrated(layer: Any, y: Value, euler: Callable[[Any, Value], Value]) -> Value:
    """Take an encoder layer's Runge-Kutta step."""

    def slope(y: Value) -> Value:
        return euler(layer, y) - y

    if (integrator := getattr(layer, "integrator", "euler")) == "euler":
        return euler(layer, y)
    first = slope(y)
    if integrator == "rk4":
        second = slope(y + first / 2.0)
        third = slope(y + second / 2.0)
        return y + (first + (second + third) * 2.0 + slope(y + third)) / 6.0
    second = slope(y + first)
    gate = 0.5 if integrator == "rk2" else first.Concat(second, axis=1).through(layer.gate).Sigmoid()
    return y + second + (first - second) * gate


def decode(
    decoder: TransformerDecoder | imported.ImportedDecoder, memory: Memory, vectors: Value, state: State
) -> tuple[Value, Value]:
    """Take one step from vectors [hypotheses, dim]. Return the features and the attention."""
    sentences, position = memory.bias.size(0), state.step.input("position", 2, INT64)
    source_bias, weights = state.per_sentence(memory.bias.Unsqueeze([1, 2]), 4), []
    so_far = state.step.apply("Range", 0, position.Squeeze() + 1, 1) if _relative(decoder) else position
    x, relative = _with_positions(decoder, vectors, position, so_far)

    def cached(latest: Value, maps: Projections) -> Value:
        past, renew = state.zeros(sentences, maps.heads, 0, maps.size)
        return renew(past.Concat(latest.Reshape([-1, maps.heads, 1, maps.size]), axis=2))

    def self_attention(layer: Any, x: Value) -> Value:
        maps = Projections.of(layer)
        if convolution := getattr(layer, "neighbours", None):
            (last, renew_last), (before, renew_before) = (
                state.zeros(sentences, layer.out.out_features) for _ in range(2)
            )
            x = renew_last(x) + renew_before(last) * convolution.previous + before * convolution.other
        queries, keys, values = (x.linear(*own) for own in maps[:3])
        if getattr(layer, "rotary", False):
            queries, keys = (_rotated(y, position, None, maps) for y in (queries, keys))
        queries = queries.Reshape([-1, maps.heads, 1, maps.size])
        scores = queries @ cached(keys, maps).Transpose(perm=[0, 1, 3, 2])
        return ((scores + relative if relative else scores).Softmax() @ cached(values, maps)).Flatten()

    def cross_attention(layer: Any, x: Value) -> Value:
        maps = Projections.of(layer)
        keys, values = (memory.values.linear(*own) for own in maps[1:3])
        if getattr(layer, "shortcut", None) is not None:
            values = values + memory.final[0] * layer.shortcut
        keys = state.per_sentence(maps.keys_by_head(keys, sentences), 4)
        values = state.per_sentence(maps.by_head(values, sentences), 4)
        result, own_weights = maps.attend(
            x.linear(*maps.queries), keys, values, source_bias, source_bias.size(0)
        )
        weights.append(own_weights)
        return result

    for layer in decoder.layers:
        x = _residual(layer.attention, _half_step(layer, x), self_attention)
        x = _feed_forward(layer.feed_forward, _residual(layer.cross, x, cross_attention))
    return _normalised(decoder.norm, x), weights[-2:][0].ReduceMean([1], keepdims=0).Flatten(axis=2)


def _residual(layer: Any, x: Value, branch: Callable[[Any, Value], Value]) -> Value:
    if getattr(layer, "post_norm", False):
        return _normalised(layer.norm, branch(layer, x).through(layer.out, plus=x))
    return branch(layer, _normalised(layer.norm, x)).through(layer.out, plus=x)


def _normalised(norm: nn.Module, x: Value) -> Value:
    if isinstance(norm, nn.LayerNorm):
        return x.LayerNormalization(norm.weight, norm.bias, epsilon=norm.eps)
    if isinstance(norm, nn.RMSNorm):
        return x / ((x * x).ReduceMean([1]) + norm.eps).Sqrt() * norm.weight
    return x


def _half_step(layer: Any, x: Value) -> Value:
    block = getattr(layer, "half_step", nn.Identity())
    return x if isinstance(block, nn.Identity) else _feed_forward(block, x)


def _feed_forward(block: Any, x: Value) -> Value:
    def hidden(block: Any, x: Value) -> Value:
        if isinstance(block, imported.FeedForward):
            activated = ACTIVATIONS[block.activation](x.through(block.into))
            return activated * x.through(block.gated) if block.gated else activated
        if not block.gated:
            return x.through(block.into).Relu()
        gate, value = x.through(block.into).split(2)
        return ACTIVATIONS["silu"](gate) * value

    return _residual(block, x, hidden)


def _relative(stack: nn.Module) -> bool:
    return getattr(stack, "relative", None) is not None


def _with_positions(stack: Any, x: Value, positions: Value, keys: Value) -> tuple[Value, Value | None]:
    """Add the sinusoids of `positions` [n, 1]. For T5, return its bias [heads, n, keys] instead."""
    dim = stack.layers[0].attention.out.out_features
    if _relative(stack):
        reach = imported.MAX_DISTANCE
        by_offset = stack.with_positions(torch.zeros(1, 2 * reach + 1, dim))[1][:, reach]
        offsets = (keys - positions).Clip(-reach, reach) + reach
        return x, x.graph.apply("Gather", by_offset, offsets, axis=1)
    if isinstance(stack, imported.Stack):  # all sines, then all cosines
        frequencies, first = imported.sinusoid_scheme(dim, stack.family)
        return x + _waves(positions + first, frequencies.repeat(2), torch.arange(dim) >= dim // 2), None
    frequencies = pair_frequencies(dim, SINUSOID_BASE).repeat_interleave(2)[:dim]
    return x + _waves(positions, frequencies, torch.arange(dim) % 2 == 1), None


def _rotated(x: Value, positions: Value, sentences: Value | None, maps: Projections) -> Value:
    """Apply rotary positions [n, 1] to flat rows, which share one position if `sentences` is None."""
    frequencies, half = pair_frequencies(maps.size, ROTARY_BASE), maps.size // 2
    cosines, sines = (
        _waves(
            positions, torch.cat([sign * frequencies, frequencies]).repeat(maps.heads), torch.tensor(sign > 0)
        )
        for sign in (1, -1)
    )
    swapped = x.Reshape([-1, 2, half]).Gather([1, 0], axis=1)
    if sentences is None:
        return x * cosines + swapped.Reshape([-1, maps.heads * maps.size]) * sines
    x, swapped = (y.grouped(sentences, maps.heads * maps.size) for y in (x, swapped))
    return (x * cosines + swapped * sines).Flatten(axis=2)


def _waves(positions: Value, frequencies: Tensor, is_cosine: Tensor) -> Value:
    return (positions.Cast(to=FLOAT) * frequencies + is_cosine * (math.pi / 2)).Sin()
