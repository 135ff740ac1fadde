"""SGD, AdamW and Muon behind one interface.

They use torch's functional kernels: its optimiser classes import the compiler, which takes seconds,
and its Muon works in bfloat16, one matrix at a time, which is slow on most CPUs.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from nodemt_cli.layers.ngrams import NgramTable
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.words import WordTable
from nodemt_cli.ode.block import OdeBlock
from nodemt_cli.training.options import OptimizerOptions

# Halley's step, weighted as by Nakatsukasa et al. (2010), maps a singular value s to s (A + B / (s² + C)).
# It takes every s from 0.02 to 1 to between 0.7 and 1.25.
HALLEY_A, HALLEY_B, HALLEY_C = 1.07, 0.13, 0.0032
# Muon's steps do not shrink with the gradient, so matrices keep growing. A vector field then gets too fast
# for its solver, and training diverges. This is the largest root mean square norm of such a matrix's rows.
MAX_FIELD_GAIN = 1.5


class Slot(NamedTuple):
    """A parameter with its gradient and its optimiser state."""

    weight: Tensor
    gradient: Tensor
    moments: dict[str, Tensor]


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of [count, rows, columns] towards 1, by one step of Halley's iteration.

    It flattens them as far as three of Muon's usual Newton-Schulz steps do, for under half the work. The
    matrices may be in bfloat16, whose rounding HALLEY_C outweighs.
    """
    wide = matrices.size(1) <= matrices.size(2)
    gram = (matrices @ matrices.mT if wide else matrices.mT @ matrices).float()
    bound = gram.norm(dim=(1, 2), keepdim=True) + 1e-20  # no less than the top singular value, squared
    gram.div_(bound).diagonal(dim1=1, dim2=2).add_(HALLEY_C)
    factor = _inverse(gram).mul_(HALLEY_B)
    factor.diagonal(dim1=1, dim2=2).add_(HALLEY_A)
    factor = factor.mul_(bound.rsqrt()).to(matrices.dtype)
    return factor @ matrices if wide else matrices @ factor


def _inverse(matrices: Tensor) -> Tensor:
    """Invert positive definite matrices [count, size, size]."""
    lower = torch.linalg.cholesky_ex(matrices).L
    if matrices.is_cpu:
        return torch.cholesky_inverse(lower)  # on a device, this would wait to check its result
    identity = torch.eye(lower.size(1), dtype=lower.dtype, device=lower.device)
    inverse_lower = torch.linalg.solve_triangular(lower, identity, upper=False)
    return inverse_lower.mT @ inverse_lower


def word_tables(network: Seq2Seq) -> set[Tensor]:
    """Return the weights with a row for each word. Most rows see few examples, and need larger steps."""
    return {
        network.output.weight,
        *(module.table.weight for module in network.modules() if isinstance(module, WordTable)),
        *(module.weight for module in network.modules() if isinstance(module, NgramTable)),
    }


def hidden_matrices(network: nn.Module) -> set[Tensor]:
    """Return the weights that Muon suits: matrices, but not those with a row for each word or character."""
    tables = {module.weight for module in network.modules() if isinstance(module, nn.Embedding | OutputLayer)}
    return {p for p in network.parameters() if p.ndim == 2 and min(p.shape) > 1 and p not in tables}


def field_weights(network: nn.Module) -> set[Tensor]:
    return {p for module in network.modules() if isinstance(module, OdeBlock) for p in module.parameters()}


class Optimizer:
    def __init__(self, network: Seq2Seq, options: OptimizerOptions, bf16: bool = False) -> None:
        self.options, self.product_dtype = options, torch.bfloat16 if bf16 else torch.float32
        self.kept_gradients: dict[Tensor, Tensor] = {}
        self.parameters = dict(network.named_parameters())
        self.matrices = hidden_matrices(network) if options.optimizer == "muon" else set()
        self.tables = word_tables(network) if options.optimizer == "muon" else set()
        self.field_weights = field_weights(network)
        self.moments = {name: self._new_moments(weight) for name, weight in self.parameters.items()}

    def _new_moments(self, weight: Tensor) -> dict[str, Tensor]:
        if self.options.optimizer == "sgd":
            return {"velocity": torch.zeros_like(weight)} if self.options.momentum else {}
        if weight in self.matrices:
            return {"mean": torch.zeros_like(weight)}
        steps = torch.zeros((), device=weight.device)
        return {"mean": torch.zeros_like(weight), "square": torch.zeros_like(weight), "steps": steps}

    def load_moments(self, saved: dict[str, dict[str, Tensor]]) -> None:
        for name, moments in self.moments.items():
            for key in moments.keys() & saved[name].keys():  # SGD's momentum may be new to the run
                moments[key].copy_(saved[name][key])

    def keep_table_gradients(self, network: Seq2Seq) -> None:
        """Make each lookup add its rows to a gradient that is kept between updates.

        Otherwise it allocates and adds a gradient of the whole table, which is slow on a CPU.
        """
        tables = word_tables(network)
        self.kept_gradients = {table: torch.zeros_like(table) for table in tables if table.requires_grad}
        for module in network.modules():
            if isinstance(module, nn.Embedding | OutputLayer) and module.weight in tables:
                module.sparse = True

    def zero_grad(self) -> None:
        for weight in self.parameters.values():
            weight.grad = self.kept_gradients[weight].zero_() if weight in self.kept_gradients else None

    def step(self, lr: float) -> bool:
        """Clip and apply the gradients. If they are not finite, change nothing and return False."""
        if finite := math.isfinite(norm := self.gradient_norm()):
            self.apply_gradients(lr, norm)
        return finite

    def gradient_norm(self) -> float:
        return float(
            nn.utils.get_total_norm([g._values() if g.is_sparse else g for _, g, _ in self._slots()])
        )

    @torch.no_grad()
    def apply_gradients(self, lr: float, norm: float) -> None:
        """Step the weights that have a gradient. `norm`, of all gradients, decides the clipping."""
        slots = self._slots()
        if 0 < self.options.clip_norm < norm:
            torch._foreach_mul_([slot.gradient for slot in slots], self.options.clip_norm / (norm + 1e-6))
        if self.options.optimizer == "sgd":
            for weight, direction, moments in slots:
                if self.options.momentum:
                    direction = moments["velocity"].mul_(self.options.momentum).add_(direction)
                self._descend(weight, direction, lr)
        else:
            special = self.matrices | self.tables
            self._adamw([slot for slot in slots if slot.weight not in special], lr)
            self._adamw(
                [slot for slot in slots if slot.weight in self.tables], lr * self.options.table_lr_scale
            )
            self._muon([slot for slot in slots if slot.weight in self.matrices], lr)

    def _slots(self) -> list[Slot]:
        return [
            Slot(w, w.grad, self.moments[name]) for name, w in self.parameters.items() if w.grad is not None
        ]

    def _descend(self, weight: Tensor, direction: Tensor, lr: float, scale: float = 1.0) -> None:
        if self.options.weight_decay:
            weight.mul_(1 - lr * self.options.weight_decay)
        weight.add_(direction, alpha=-lr * scale)

    def _adamw(self, slots: list[Slot], lr: float) -> None:
        means, squares, steps = ([slot.moments[key] for slot in slots] for key in ("mean", "square", "steps"))
        adamw(
            [slot.weight for slot in slots],
            [slot.gradient for slot in slots],
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.98 if self.options.optimizer == "muon" else 0.999,
            lr=lr,
            weight_decay=self.options.weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _muon(self, slots: list[Slot], lr: float) -> None:
        """Nesterov momentum, orthogonalised (Jordan et al., 2024), and scaled to AdamW's step size."""
        momentum, by_shape = self.options.momentum or 0.0, defaultdict(list)
        for slot in slots:
            by_shape[slot.weight.shape].append(slot)
        for shape, group in by_shape.items():
            directions = group[0].weight.new_empty(len(group), *shape)
            for (_, gradient, moments), direction in zip(group, directions, strict=True):
                torch.lerp(gradient, moments["mean"].lerp_(gradient, 1 - momentum), momentum, out=direction)
            for slot, direction in zip(group, orthogonalise(directions.to(self.product_dtype)), strict=True):
                with _limited_growth(slot.weight) if slot.weight in self.field_weights else nullcontext():
                    self._descend(slot.weight, direction, lr, scale=0.2 * math.sqrt(max(shape)))


@contextmanager
def _limited_growth(matrix: Tensor) -> Iterator[None]:
    """Scale a changed matrix back to MAX_FIELD_GAIN, or to its former norm if that was larger."""
    limit = matrix.norm().clamp(min=MAX_FIELD_GAIN * math.sqrt(len(matrix)))
    yield
    matrix.mul_((limit / matrix.norm()).clamp(max=1))
