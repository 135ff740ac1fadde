"""Runge-Kutta solvers: their coefficients, which the tests hold equal to torchdiffeq's, and fixed steps."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nodemt_cli.core.devices import full_precision
from nodemt_cli.ode.solution import Times

Weights = tuple[float, ...]


class Tableau(NamedTuple):
    """A Butcher tableau. An adaptive solver's `error` also weighs the slope at the end of the step."""

    stages: tuple[Weights, ...]  # all but the first, which is the step's start
    result: Weights
    error: Weights = ()
    order: int = 0


TABLEAUX = {
    "euler": Tableau((), (1,)),
    "midpoint": Tableau(((1 / 2,),), (0, 1)),
    "heun3": Tableau(((1 / 3,), (0, 2 / 3)), (1 / 4, 0, 3 / 4)),
    "rk4": Tableau(((1 / 3,), (-1 / 3, 1), (1, -1, 1)), (1 / 8, 3 / 8, 3 / 8, 1 / 8)),
    "adaptive_heun": Tableau(((1,),), (1 / 2, 1 / 2), (1 / 2, -1 / 2, 0), order=2),
    "bosh3": Tableau(
        ((1 / 2,), (0, 3 / 4)), (2 / 9, 1 / 3, 4 / 9), (-5 / 72, 1 / 12, 1 / 9, -1 / 8), order=3
    ),
    "dopri5": Tableau(
        (
            (1 / 5,),
            (3 / 40, 9 / 40),
            (44 / 45, -56 / 15, 32 / 9),
            (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
            (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
        ),
        (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
        (71 / 86400, 0, -142 / 50085, 71 / 2880, -5751 / 169600, 44 / 1575, -1 / 60),  # Shampine's
        order=5,
    ),
}


class Dynamics(nn.Module):
    """The function that a solver integrates: a vector field, which logs the times of its evaluations.

    `with_energy` gives the state one more column, which integrates the kinetic energy.
    """

    def __init__(self, field: nn.Module, times: Times, with_energy: bool = False) -> None:
        super().__init__()
        self.field = field
        self.times = times
        self.with_energy = with_energy
        self.uses_autograd = getattr(field, "uses_autograd", True)

    def forward(self, t: Tensor, state: Tensor) -> Tensor:
        self.times.append(t)
        return self._slope(t, state)

    def at(self, t: float, state: Tensor) -> Tensor:
        """Evaluate the field at a time that is a plain number."""
        self.times.append(t)
        return self._slope(state.new_full((), t), state)

    def _slope(self, t: Tensor, state: Tensor) -> Tensor:
        with full_precision(state.device):
            if not self.with_energy:
                return self._velocity(t, state)
            velocity = self._velocity(t, state[:, :-1])
            return torch.cat([velocity, velocity.square().mean(dim=1, keepdim=True)], dim=1)

    def _velocity(self, t: Tensor, x: Tensor) -> Tensor:
        """Call the field. It may differentiate by x, as a Hamiltonian does, even where gradients are off."""
        if not self.uses_autograd:
            return self.field(t, x)
        if torch.is_grad_enabled():
            return self.field(t, x if x.requires_grad else x.detach().requires_grad_())
        with torch.inference_mode(False), torch.enable_grad():
            # Autograd refuses tensors that were made in inference mode, but takes their copies.
            return self.field(t.clone(), x.detach().clone().requires_grad_()).detach()


def advance(start: Tensor, slopes: Sequence[Tensor], weights: Weights, dt: float) -> Tensor:
    """Return start + dt · the weighted sum of the slopes."""
    (first, factor), *others = (term for term in zip(slopes, weights, strict=True) if term[1])
    result = start.add(first, alpha=dt * factor)
    for slope, weight in others:
        result.add_(slope, alpha=dt * weight)
    return result


def solve_in_steps(
    velocity: Callable[[float, Tensor], Tensor], state: Tensor, times: Sequence[float], tableau: Tableau
) -> Tensor:
    """Step through `times`, and return the state at the last. Plain numbers never wait for a device."""
    for t, end in pairwise(times):
        dt, slopes = end - t, [velocity(t, state)]
        for row in tableau.stages:
            slopes.append(velocity(min(end, t + dt * sum(row)), advance(state, slopes, row, dt)))
        state = advance(state, slopes, tableau.result, dt)
    return state
