"""Matrix multiplication on a CPU, in float32 or in bfloat16, which recent CPUs multiply twice as fast.

Autocast is slower than float32 there, because oneDNN compiles and keeps a kernel for each new shape, and
every batch has new shapes. So shapes are padded to a few sizes, and only the multiplications use bfloat16.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from nodemt_cli.core.devices import mkl_is_slow

MIN_ONEDNN_SIZE = 1 << 21  # multiplications

_in_bf16 = ContextVar("in_bf16", default=False)


@contextmanager
def bf16_matmuls(enabled: bool) -> Iterator[None]:
    """Temporarily make `Linear` and the fused loss multiply in bfloat16."""
    token = _in_bf16.set(enabled)
    try:
        yield
    finally:
        _in_bf16.reset(token)


class Matmul:
    """Computes x Wᵀ + b for chunks of rows x [rows, in], and accumulates W's gradient over them."""

    def __init__(self, weight: Tensor) -> None:
        self.weight, self.weight_gradient = weight, torch.zeros_like(weight)

    def forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        self.x = x
        return linear(x, self.weight, bias)

    def backward(self, gradient: Tensor) -> Tensor:
        """Return the gradient of the last chunk's input."""
        self.weight_gradient.addmm_(gradient.T, self.x)
        return gradient @ self.weight


class Bf16Matmul(Matmul):
    def __init__(self, weight: Tensor) -> None:
        self.weight, self.weight_gradient = _padded_bf16(weight), torch.zeros_like(weight)

    def forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        self.x = _padded_bf16(x)
        result = _unpadded(self.x @ self.weight.T, len(x), len(self.weight_gradient))
        return result if bias is None else result.add_(bias)

    def backward(self, gradient: Tensor) -> Tensor:
        padded, (outputs, inputs) = _padded_bf16(gradient), self.weight_gradient.shape
        self.weight_gradient += _unpadded(padded.T @ self.x, outputs, inputs)
        return _unpadded(padded @ self.weight, len(gradient), inputs)


def matmul_with(weight: Tensor) -> Matmul:
    return Bf16Matmul(weight) if _in_bf16.get() else Matmul(weight)


def fast_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `linear`. In inference it uses oneDNN on CPUs where that is faster than MKL."""
    rows = x.numel() // weight.size(1)
    is_plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and torch.is_inference_mode_enabled()
    if not (is_plain and rows * weight.numel() >= MIN_ONEDNN_SIZE and mkl_is_slow()):
        return linear(x, weight, bias)
    flat, missing = x.reshape(rows, -1), _round_size(rows, 1) - rows
    flat = pad(flat, (0, 0, 0, missing)) if missing else flat
    result = torch.ops.mkldnn._linear_pointwise(flat, weight, bias, "none", [], "")
    return result[:rows].view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    """A linear layer without a bias, which can multiply in bfloat16."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return linear(x, self.weight)
        return _Bf16Linear.apply(x, self.weight) if _in_bf16.get() else fast_linear(x, self.weight)


class _Bf16Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.matmul = Bf16Matmul(weight)
        return ctx.matmul.forward(x.flatten(0, -2), None).unflatten(0, x.shape[:-1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        matmul, ctx.matmul = ctx.matmul, None
        x_gradient = matmul.backward(gradient.flatten(0, -2))
        return x_gradient.unflatten(0, gradient.shape[:-1]), matmul.weight_gradient


def _padded_bf16(matrix: Tensor) -> Tensor:
    """Convert to bfloat16, and pad with zeros to a round shape."""
    rows, columns = matrix.shape
    result = matrix.new_empty(_round_size(rows), _round_size(columns), dtype=torch.bfloat16)
    result[:rows, :columns] = matrix
    if result.size(0) > rows:
        result[rows:].zero_()
    if result.size(1) > columns:
        result[:, columns:].zero_()
    return result


def _round_size(size: int, min_step: int = 128) -> int:
    """Round up to one of eight sizes between two powers of two."""
    return size + -size % max(min_step, 2 ** size.bit_length() // 16)


def _unpadded(matrix: Tensor, rows: int, columns: int) -> Tensor:
    return matrix[:rows, :columns].float()
