"""Converting an encoder's or a decoder's layers to CTranslate2's specifications."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.layers import imported
from nodemt_cli.layers.interfaces import Decoder
from nodemt_cli.layers.positions import add_positions

MAX_POSITIONS = 1024
_ACTIVATIONS = {"relu": "RELU", "silu": "SWISH", "gelu": "GELU", "gelu-tanh": "GELUTanh"}


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def linear(spec: Any, weight: Tensor, bias: Tensor | None = None) -> None:
    spec.weight = array(weight)
    if bias is not None:
        spec.bias = array(bias)


def stack_spec(stack: Any) -> Any:
    spec = _imported(stack) if isinstance(stack, imported.Stack) else _native(stack)
    if spec.pre_norm:
        _norm(spec.layer_norm, stack.norm)
    return spec


def _empty(stack: Any, activation: str, **settings: Any) -> Any:
    from ctranslate2 import specs

    kind = specs.TransformerDecoderSpec if isinstance(stack, Decoder) else specs.TransformerEncoderSpec
    heads = stack.layers[0].attention.heads
    return kind(len(stack.layers), heads, activation=specs.Activation[_ACTIVATIONS[activation]], **settings)


def _native(stack: Any) -> Any:
    first = stack.layers[0]
    dim, gated = first.attention.out.out_features, first.feed_forward.gated
    spec = _empty(stack, "silu" if gated else "relu", ffn_glu=gated)
    spec.position_encodings.encodings = array(add_positions(torch.zeros(1, MAX_POSITIONS, dim))[0])
    for layer, theirs in zip(stack.layers, spec.layer, strict=True):
        _attention(theirs.self_attention, layer.attention, [layer.attention.into])
        if isinstance(stack, Decoder):
            _attention(theirs.attention, layer.cross, [layer.cross.into], [layer.cross.memory])
        weights = layer.feed_forward.into.weight.chunk(1 + gated)
        _feed_forward(theirs.ffn, layer.feed_forward, [(weight, None) for weight in weights])
    return spec


def _imported(stack: Any) -> Any:
    first, is_t5 = stack.layers[0].feed_forward, stack.family == "t5"
    settings = {"pre_norm": stack.family != "marian", "relative_attention_bias": is_t5, "rms_norm": is_t5}
    spec = _empty(stack, first.activation, ffn_glu=bool(first.gated), **settings)
    if not is_t5:
        positions = stack.with_positions(torch.zeros(1, MAX_POSITIONS, stack.prompt.size(1)))[0]
        spec.position_encodings.encodings = array(positions[0])
    for layer, theirs in zip(stack.layers, spec.layer, strict=True):
        own = layer.attention
        _attention(theirs.self_attention, own, [own.queries, own.keys, own.values], scale=own.scale)
        if is_t5:
            theirs.self_attention.relative_attention_bias = array(stack.relative.weight)
            theirs.self_attention.relative_attention_max_distance = np.int32(imported.MAX_DISTANCE)
        if stack.causal:
            cross = layer.cross
            _attention(
                theirs.attention, cross, [cross.queries], [cross.keys, cross.values], scale=cross.scale
            )
        inputs = filter(None, (layer.feed_forward.into, layer.feed_forward.gated))
        _feed_forward(theirs.ffn, layer.feed_forward, [(part.weight, part.bias) for part in inputs])
    return spec


def _attention(spec: Any, sublayer: Any, *groups: list[Any], scale: float | None = None) -> None:
    """Fill an attention block's specification. Each group of projections is fused into one."""
    _norm(spec.layer_norm, sublayer.norm)
    for theirs, group in zip(spec.linear, [*groups, [sublayer.out]], strict=True):
        biases = [torch.zeros(len(part.weight)) if part.bias is None else part.bias for part in group]
        has_bias = any(part.bias is not None for part in group)
        linear(theirs, torch.cat([part.weight for part in group]), torch.cat(biases) if has_bias else None)
    if scale:
        spec.queries_scale = scale


def _feed_forward(spec: Any, sublayer: Any, inputs: list[tuple[Tensor, Tensor | None]]) -> None:
    _norm(spec.layer_norm, sublayer.norm)
    for name, projection in zip(("linear_0", "linear_0_noact"), inputs, strict=False):
        linear(getattr(spec, name), *projection)
    linear(spec.linear_1, sublayer.out.weight, sublayer.out.bias)


def _norm(spec: Any, norm: Any) -> None:
    spec.gamma = array(norm.weight)
    if hasattr(spec, "beta"):
        spec.beta = array(norm.bias)
