"""SGD, AdamW and Muon behind one interface."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.training.options import OptimizerOptions

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrices: Tensor, steps: int = 3) -> Tensor:
    """Push the singular values of [count, rows, columns] towards 1, by Newton-Schulz steps.

    Each step multiplies X by a polynomial of XXᵀ. Those products are gathered on the shorter side, so
    the longer one is touched only twice.
    """
    if matrices.size(1) > matrices.size(2):
        return orthogonalise(matrices.mT, steps).mT
    a, b, c = NEWTON_SCHULZ
    gram = matrices @ matrices.mT
    bound = gram.norm(dim=(1, 2), keepdim=True) + 1e-20  # no less than the top singular value, squared
    gram /= bound

    def polynomial(gram: Tensor) -> Tensor:
        result = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        result.diagonal(dim1=1, dim2=2).add_(a)
        return result

    product = factor = polynomial(gram)
    for _ in range(steps - 1):
        gram = factor @ gram @ factor
        factor = polynomial(gram)
        product = factor @ product
    return (product * bound.rsqrt()) @ matrices


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised (Jordan et al., 2024), and scaled to AdamW's step size.

    torch's own works in bfloat16, one matrix at a time, which is slow on most CPUs.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                state = self.state[weight]
                if not state:
                    state["momentum"] = torch.zeros_like(weight)
                state["momentum"].lerp_(weight.grad, 1 - group["momentum"])
                by_shape[weight.shape].append(
                    (weight, weight.grad.lerp(state["momentum"], group["momentum"]))
                )
        for shape, pairs in by_shape.items():
            weights, directions = zip(*pairs, strict=True)
            for weight, update in zip(weights, orthogonalise(torch.stack(directions)), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update, alpha=-group["lr"] * 0.2 * math.sqrt(max(shape)))


def hidden_matrices(network: nn.Module) -> list[nn.Parameter]:
    """The weights that Muon suits: matrices, but not those with a row for each word."""
    tables = {module.weight for module in network.modules() if isinstance(module, nn.Embedding | OutputLayer)}
    return [p for p in network.parameters() if p.ndim == 2 and min(p.shape) > 1 and p not in tables]


class Optimizer:
    def __init__(self, network: nn.Module, options: OptimizerOptions) -> None:
        self.parameters = list(network.parameters())
        self.clip_norm = options.clip_norm
        settings: dict[str, Any] = {"lr": options.lr, "weight_decay": options.weight_decay}
        self.parts: list[torch.optim.Optimizer]
        if options.optimizer == "sgd":
            self.parts = [torch.optim.SGD(self.parameters, **settings)]
        elif options.optimizer == "adam":
            self.parts = [torch.optim.AdamW(self.parameters, fused=True, **settings)]
        else:
            matrices = hidden_matrices(network)
            rest = [p for p in self.parameters if p not in set(matrices)]
            self.parts = [torch.optim.AdamW(rest, betas=(0.9, 0.98), fused=True, **settings)]
            self.parts += [Muon(matrices, **settings)] if matrices else []

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def step(self, lr: float) -> bool:
        """Clip and apply the gradients. If they are not finite, change nothing and return False."""
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = nn.utils.get_total_norm([g._values() if g.is_sparse else g for g in gradients])
        if not norm.isfinite():
            return False
        if 0 < self.clip_norm < norm:
            nn.utils.clip_grads_with_norm_(self.parameters, self.clip_norm, norm)
        for part in self.parts:
            part.param_groups[0]["lr"] = lr
            part.step()
        return True

    def state_dict(self) -> list[dict[int, Any]]:
        """The moments alone: settings come from the options."""
        return [part.state_dict()["state"] for part in self.parts]

    def load_state_dict(self, states: list[dict[int, Any]]) -> None:
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict({**part.state_dict(), "state": state})
