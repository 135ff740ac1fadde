"""Matrix products for training, by the fastest kernel that the CPU has for the chosen precision.

oneDNN multiplies bfloat16 up to four times as fast as MKL multiplies float32, and on AMD's processors float32
twice as fast. It compiles and keeps a kernel for each new shape, so rows are padded to a few counts.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from nodemt_cli.core.devices import has_fast_bf16, mkl_is_slow

MIN_ONEDNN_SIZE = 1 << 21  # multiplications; a smaller float32 product does not repay oneDNN's overhead
UNPADDED_ROWS = 48  # so few counts of rows can each have a kernel

in_bf16 = ContextVar("in_bf16", default=False)


@contextmanager
def bf16_matmuls(enabled: bool) -> Iterator[None]:
    """Temporarily make the large products of training use bfloat16 on a CPU. All else stays in float32."""
    token = in_bf16.set(enabled)
    try:
        yield
    finally:
        in_bf16.reset(token)


class Multiplier:
    """The three products of a linear layer, outside autograd. The weight [out, in] is converted only once.

    `bf16_matmuls` decides `dtype` at construction, so it holds in the backward pass too. Results have that
    type, whatever the inputs have.
    """

    def __init__(self, weight: Tensor) -> None:
        tunable = weight.is_cpu and weight.dtype == torch.float32
        self.dtype = torch.bfloat16 if tunable and in_bf16.get() else weight.dtype
        self.weight = weight.detach().to(self.dtype).contiguous()
        self._transposed = self.weight.T
        self._min_onednn_rows = _min_onednn_rows(weight)

    def forward(self, x: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
        """Return x Wᵀ + b, or its ReLU, for x [rows, in]."""
        return self._by_rows(x, self.weight, None if bias is None else bias.to(self.dtype), relu)

    def backward(self, gradient: Tensor) -> Tensor:
        """Return the input's gradient [rows, in], given the output's [rows, out]."""
        return self._by_rows(gradient, self._transposed, None, False)

    def weight_gradient(self, gradient: Tensor, x: Tensor) -> Tensor:
        """Return the weight's gradient [out, in], given the output's [rows, out] and the input [rows, in]."""
        gradient, x = self.operand(gradient), self.operand(x)
        if self.dtype == torch.bfloat16 or x.size(0) < self._min_onednn_rows:
            return gradient.T @ x
        # oneDNN copies its first operand, and x is often the smaller.
        return _onednn_linear(x.T, gradient.T, None, False).T

    def operand(self, x: Tensor) -> Tensor:
        """Convert x [rows, columns], and pad it with zero rows. Do it once for a matrix used twice."""
        rows, columns = x.shape
        if rows <= UNPADDED_ROWS or rows < self._min_onednn_rows or (size := round_size(rows, 1)) == rows:
            return x.to(dtype=self.dtype)
        padded = x.new_empty((size, columns), dtype=self.dtype)
        filled, padding = padded.split_with_sizes((rows, size - rows))
        filled.copy_(x)
        padding.zero_()
        return padded

    def _by_rows(self, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        rows, x = x.size(0), self.operand(x)
        if rows < self._min_onednn_rows:
            result = linear(x, weight, bias)
            return result.relu_() if relu else result
        result = _onednn_linear(x, weight, bias, relu)
        return result if result.size(0) == rows else result[:rows]


class FastLinear(nn.Linear):
    """A linear layer that trains through a `Multiplier` wherever that is faster."""

    def forward(self, x: Tensor) -> Tensor:
        return product(x, self.weight, self.bias) if self.training else super().forward(x)


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `linear`, with gradients, through a `Multiplier` wherever that is faster."""
    if torch.is_autocast_enabled("cpu") or x.numel() < weight.size(1) * _min_onednn_rows(weight):
        return linear(x, weight, bias)
    return _Product.apply(x.reshape(-1, x.size(-1)), weight, bias).view(*x.shape[:-1], -1)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.multiplier = multiplier = Multiplier(weight)
        operand = multiplier.operand(x)
        ctx.save_for_backward(x, weight, operand)
        return multiplier.forward(operand, bias)[: len(x)].to(weight.dtype, copy=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        multiplier, (x, weight, x_operand) = ctx.multiplier, ctx.saved_tensors
        bias_gradient = gradient.sum(dim=0) if ctx.needs_input_grad[2] else None
        if torch.is_grad_enabled():  # the gradient will be differentiated, as a Jacobian penalty's is
            return gradient @ weight, gradient.T @ x, bias_gradient
        operand = multiplier.operand(gradient)
        return (
            multiplier.backward(operand)[: len(x)],
            multiplier.weight_gradient(operand, x_operand),
            bias_gradient,
        )


def round_size(size: int, min_step: int) -> int:
    """Round up to one of eight sizes between two powers of two."""
    return size + -size % max(min_step, 2 ** size.bit_length() // 16)


def _min_onednn_rows(weight: Tensor) -> float:
    """Return the number of rows from which oneDNN is the fastest way to multiply by this weight."""
    if not (weight.is_cpu and weight.dtype == torch.float32):
        return math.inf
    if in_bf16.get():
        return 1 if has_fast_bf16(weight.device) else math.inf
    return MIN_ONEDNN_SIZE / weight.numel() if mkl_is_slow() else math.inf


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "relu" if relu else "none", [], "")
