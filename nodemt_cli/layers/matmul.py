"""A Transformer's matrix products on a CPU, in float32 or under `bf16_matmuls` in bfloat16.

Autocast is slower than float32 there, because oneDNN compiles and keeps a kernel for each new shape, and
every batch has new shapes. So the shapes are padded to a few sizes as they are converted.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, scaled_dot_product_attention

from nodemt_cli.core.devices import mkl_is_slow
from nodemt_cli.core.products import MIN_ONEDNN_SIZE, in_bf16, product, round_size

ROW_STEP, POSITION_STEP = 64, 8  # the smallest steps between padded sizes


class Linear(nn.Linear):
    """A linear layer without a bias, which multiplies by the fastest kernel for its precision."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return linear(x, self.weight)
        if in_bf16.get():
            return rowwise(lambda rows: linear(rows, self.weight.bfloat16()), x)
        return product(x, self.weight) if self.training else fast_linear(x, self.weight)


def fast_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `linear`. In inference it uses oneDNN on CPUs where that is faster than MKL."""
    rows = x.numel() // weight.size(1)
    is_plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and torch.is_inference_mode_enabled()
    if not (is_plain and rows * weight.numel() >= MIN_ONEDNN_SIZE and mkl_is_slow()):
        return linear(x, weight, bias)
    flat, missing = x.reshape(rows, -1), round_size(rows, 1) - rows
    flat = pad(flat, (0, 0, 0, missing)) if missing else flat
    result = torch.ops.mkldnn._linear_pointwise(flat, weight, bias, "none", [], "")
    return result[:rows].view(*x.shape[:-1], -1)


def rowwise(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a function that treats each row of x [..., dim] on its own.

    Under `bf16_matmuls` it runs in bfloat16, so the linear layers inside it share one conversion each way.
    """
    if not _converts(x):
        return function(x)
    rows = x.flatten(0, -2)
    result = function(_Resize.apply(rows, (round_size(len(rows), ROW_STEP), rows.size(1)), torch.bfloat16))
    return _Resize.apply(result, (len(rows), result.size(1)), x.dtype).unflatten(0, x.shape[:-1])


def attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    """Compute scaled dot-product attention over [sentences, heads, positions, dim].

    `bias` [sentences, 1, 1, keys] masks padding; None makes the attention causal.
    """
    if not _converts(queries):
        return scaled_dot_product_attention(queries, keys, values, bias, is_causal=bias is None)
    sentences, heads, positions, dim = queries.shape
    length = round_size(max(positions, keys.size(2)), POSITION_STEP)
    shape = (round_size(sentences, max(2, 2 ** sentences.bit_length() // 8)), heads, length, dim)
    if bias is None:
        bias = queries.new_full((length, length), -torch.inf).triu(1)
    else:
        bias = pad(bias, (0, length - keys.size(2)), value=-torch.inf)
        bias = pad(bias, (0, 0, 0, 0, 0, 0, 0, shape[0] - sentences))
    q, k, v = (_Resize.apply(x, shape, torch.bfloat16) for x in (queries, keys, values))
    weights = torch.add(bias, q @ k.mT, alpha=dim**-0.5).softmax(dim=3)
    attended = (weights.bfloat16() @ v).transpose(1, 2)  # copied in this order, the heads are joined
    return _Resize.apply(attended, (sentences, positions, heads, dim), queries.dtype).transpose(1, 2)


def _converts(x: Tensor) -> bool:
    return not torch.compiler.is_compiling() and in_bf16.get() and x.dtype != torch.bfloat16


class _Resize(torch.autograd.Function):
    """Converts a tensor, and cuts it or pads it with zeros to a shape, in one pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        ctx.layout = torch.empty_like(x, device="meta")
        return _copy_padded(x, x.new_empty(shape, dtype=dtype))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _copy_padded(gradient, torch.empty_like(ctx.layout, device=gradient.device)), None, None


def _copy_padded(source: Tensor, target: Tensor) -> Tensor:
    """Copy the part that both shapes have, and fill the rest of `target` with zeros."""
    common = tuple(map(slice, map(min, source.shape, target.shape)))
    target[common] = source[common]
    for dim, size in enumerate(source.shape):
        if size < target.size(dim):
            target.narrow(dim, size, target.size(dim) - size).zero_()
    return target
