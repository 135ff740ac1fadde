"""The ODE block: it maps h(0) to h(1), where dh/dt = field(t, h)."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn

from nodemt_cli.ode.adjoint import with_adjoint
from nodemt_cli.ode.dynamics import Dynamics, training_dynamics
from nodemt_cli.ode.fields import FIELDS
from nodemt_cli.ode.integration import Parts, even_grid, integrate
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.ode.solution import LossTerm, Solution, Statistics, add_loss, record_solve

Network = TypeVar("Network", bound=nn.Module)

REFERENCE_STEPS = 32


class OdeBlock(nn.Module):
    """A layer that solves an ODE from t = 0 to 1, in float32 or better. It keeps nothing between calls."""

    def __init__(self, field: nn.Module, options: OdeOptions) -> None:
        super().__init__()
        self.field = field
        self.options = options

    @classmethod
    def from_options(cls, dim: int, options: OdeOptions) -> Self:
        """Build the block with the field that `--ode-field` names."""
        return cls(FIELDS.get(options.ode_field)(dim, options), options)

    def forward(self, start: Tensor) -> Tensor:
        """Map h(0) [..., dim] to h(1). The loss terms and the statistics go to the criterion."""
        end, statistics, terms = self._solve(start)
        record_solve(statistics)
        for term in terms:
            add_loss(*term)
        return end

    def solve(self, start: Tensor) -> Solution:
        """Solve from h(0) [..., dim], and return h(1), the statistics and the sum of the loss terms."""
        end, statistics, terms = self._solve(start)
        penalties = [term.weight * term.value for term in terms]
        return Solution(end, statistics, torch.stack(penalties).sum() if penalties else None)

    def choose_grid(self, sample: Tensor) -> list[float]:
        """Return the times, from 0 to 1, at which the solver steps for `sample` [words, dim]."""
        if self.options.adaptive:
            return [*self.solve(sample).statistics.accepted, 1.0]
        return even_grid(self.options.ode_steps)

    def solve_on_grid(self, start: Tensor, grid: Sequence[float]) -> Tensor:
        """Solve with the given steps, so that no word's result depends on the others."""
        return self._integrate(Dynamics(self.field, self.options), start, Statistics(), grid)[0]

    def path(self, start: Tensor, times: Sequence[float], grid: Sequence[float]) -> Tensor:
        """Return the states [words, times, dim]. Each is solved on the grid, cut off at its time."""
        states = [
            self.solve_on_grid(start, [*(step for step in grid if step < t), t]) if t > 0 else start
            for t in map(float, times)
        ]
        return torch.stack(states, dim=1)

    def fine_path(self, start: Tensor, steps: int) -> Tensor:
        """Return the states [words, steps + 1, dim] at evenly spaced times.

        They are solved by torchdiffeq's rk4, so this reference shares no solver with what it checks.
        """
        from torchdiffeq import odeint  # it takes long to import, and decoding does not need it

        dynamics = Dynamics(self.field, self.options)
        times = torch.linspace(0, 1, steps + 1, device=start.device)
        states = odeint(lambda t, x: dynamics.slopes_at(t, x)[0], start.float(), times, method="rk4")
        return states.transpose(0, 1)

    def relative_error(self, start: Tensor, end: Tensor) -> float:
        """Return the relative distance of `end` from the h(1) of a much finer solve."""
        fine = self.fine_path(start, max(REFERENCE_STEPS, 4 * self.options.ode_steps))[:, -1]
        return float((end - fine).norm() / fine.norm().clamp(min=1e-12))

    def _solve(self, start: Tensor) -> tuple[Tensor, Statistics, list[LossTerm]]:
        dynamics = (training_dynamics if self.training else Dynamics)(self.field, self.options)
        state, statistics = _at_least_float32(start.flatten(0, -2)), Statistics()
        by_adjoint = self.options.adjoint and torch.is_grad_enabled()
        with torch.no_grad() if by_adjoint else nullcontext():
            ends = self._integrate(dynamics, state, statistics)
        end, *values = with_adjoint(dynamics, state, ends, statistics.backward) if by_adjoint else ends
        terms = zip(dynamics.terms or (), values, strict=True)
        return (
            end.view(start.shape),
            statistics,
            [LossTerm(name, value, weight) for (name, weight), value in terms],
        )

    def _integrate(
        self, dynamics: Dynamics, start: Tensor, statistics: Statistics, grid: Sequence[float] | None = None
    ) -> Parts:
        def forwards(t: float, states: Parts, _: bool) -> Parts:
            statistics.forward.append(t)
            return dynamics.slopes(t, states[0])

        # An adaptive solver tries the whole interval first, since a trained field often needs no second step.
        return integrate(forwards, [_at_least_float32(start)], self.options, grid, 1.0, statistics)


def with_solver(network: Network, **changes: Any) -> Network:
    """Return a copy of the network that shares its weights, with other options in its ODE blocks."""
    clone = copy(network)
    clone._modules = {
        name: None if child is None else with_solver(child, **changes)
        for name, child in network._modules.items()
    }
    if isinstance(clone, OdeBlock):
        clone.options = replace(clone.options, **changes)
    return clone


def _at_least_float32(states: Tensor) -> Tensor:
    return states.to(torch.promote_types(states.dtype, torch.float32))
