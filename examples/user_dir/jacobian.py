from dataclasses import dataclass

import torch
from torch import Tensor

from nodemt_cli import ModelOptions, option, parts, register_field


@dataclass(frozen=True)
class JacobianOptions(ModelOptions):
    jacobian_penalty: float = option(0.1, "Weight of the Jacobian's norm.", minimum=0, adjustable=True)


@register_field("smooth")
class Smooth(parts.TimeConcatenated):
    """t-concat with a penalty on its Jacobian's squared Frobenius norm, by Hutchinson's estimate."""

    uses_autograd = True

    def __init__(self, dim: int, options: JacobianOptions) -> None:
        super().__init__(dim, options)
        self.penalty = options.jacobian_penalty

    def forward(self, t: Tensor, x: Tensor) -> Tensor:
        velocity = super().forward(t, x)
        if self.training:
            same_in_a_solve = torch.Generator(x.device).manual_seed(len(x))
            probe = torch.empty_like(x).normal_(generator=same_in_a_solve)
            (product,) = torch.autograd.grad(velocity, x, probe, create_graph=True)
            parts.add_loss("jacobian", product.square(), self.penalty)
        return velocity
