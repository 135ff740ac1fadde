"""The ODE block: it maps h(0) to h(1), where dh/dt = field(t, h)."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn
from torchdiffeq import odeint

from nodemt_cli.core.devices import full_precision
from nodemt_cli.core.errors import SolverDiverged
from nodemt_cli.ode.adjoint import with_adjoint
from nodemt_cli.ode.fields import FIELDS
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.ode.runge_kutta import TABLEAUX, Dynamics, solve_in_steps
from nodemt_cli.ode.solution import Solution, Statistics, Times, record_solution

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
        """Map h(0) [..., dim] to h(1). The penalty and the statistics go to `collect_solutions`."""
        solution = self.solve(start)
        record_solution(solution)
        return solution.end

    def solve(self, start: Tensor) -> Solution:
        """Solve from h(0) [..., dim], and return h(1), the statistics and the kinetic penalty."""
        options, statistics = self.options, Statistics()
        penalised = self.training and options.ode_kinetic_penalty > 0
        by_adjoint = options.adjoint and torch.is_grad_enabled()
        state = _at_least_float32(start.flatten(0, -2))
        if penalised:
            state = nn.functional.pad(state, (0, 1))
        with torch.no_grad() if by_adjoint else nullcontext():
            end = self._integrate(self._dynamics(statistics, penalised), state)
        if by_adjoint:
            end = with_adjoint(Dynamics(self.field, statistics.backward, penalised), state, end, options)
        penalty = options.ode_kinetic_penalty * end[:, -1].mean() if penalised else None
        return Solution(end[:, : start.size(-1)].view(start.shape), statistics, penalty)

    def choose_grid(self, sample: Tensor) -> Tensor:
        """Return the times, from 0 to 1, at which the solver steps for `sample` [words, dim]."""
        if not self.options.adaptive:
            return self._even_grid()
        starts = self.solve(sample).statistics.accepted.tolist()
        return torch.tensor([*starts, 1.0], dtype=_time_type(sample.device), device=sample.device)

    def solve_on_grid(self, start: Tensor, grid: Tensor) -> Tensor:
        """Solve with the given steps, so that no word's result depends on the others."""
        return self._integrate(Dynamics(self.field, Times()), _at_least_float32(start), grid)

    def path(self, start: Tensor, times: Sequence[float], grid: Tensor) -> Tensor:
        """Return the states [words, times, dim]. Each is solved on the grid, cut off at its time."""
        states = [
            self.solve_on_grid(start, torch.cat([grid[grid < t], t[None]])) if t > 0 else start
            for t in grid.new_tensor(times)
        ]
        return torch.stack(states, dim=1)

    def fine_path(self, start: Tensor, steps: int) -> Tensor:
        """Return the states [words, steps + 1, dim] at evenly spaced times, solved by rk4."""
        times = torch.linspace(0, 1, steps + 1, device=start.device)
        return odeint(Dynamics(self.field, Times()), start.float(), times, method="rk4").transpose(0, 1)

    def relative_error(self, start: Tensor, end: Tensor) -> float:
        """Return the relative distance of `end` from the h(1) of a much finer solve."""
        fine = self.fine_path(start, max(REFERENCE_STEPS, 4 * self.options.ode_steps))[:, -1]
        return float((end - fine).norm() / fine.norm().clamp(min=1e-12))

    def _dynamics(self, statistics: Statistics, with_energy: bool) -> Dynamics:
        dynamics = Dynamics(self.field, statistics.forward, with_energy)
        if self.options.adaptive:  # torchdiffeq looks for its callbacks on the function
            vars(dynamics).update(
                callback_accept_step=lambda t, state, dt: statistics.accepted.append(t),
                callback_reject_step=lambda t, state, dt: statistics.rejected.append(t),
            )
        return dynamics

    def _even_grid(self) -> Tensor:
        return torch.linspace(0, 1, self.options.ode_steps + 1, dtype=torch.float64)

    def _integrate(self, dynamics: Dynamics, start: Tensor, grid: Tensor | None = None) -> Tensor:
        solver = self.options.ode_solver
        if not self.options.adaptive:
            times = (self._even_grid() if grid is None else grid).tolist()
            return solve_in_steps(dynamics.at, start, times, TABLEAUX[solver])
        span = start.new_tensor([0.0, 1.0]) if grid is None else grid[:: len(grid) - 1]
        max_steps = self.options.ode_max_steps if grid is None else 10 * len(grid)
        vars(dynamics)["callback_step"] = _divergence_check(max_steps)
        with full_precision(start.device):
            return odeint(dynamics, start, span, method=solver, **self._settings(start.device, grid))[-1]

    def _settings(self, device: torch.device, grid: Tensor | None = None) -> dict[str, Any]:
        """Return torchdiffeq's arguments for an adaptive solver, which follows `grid` if given."""
        options = self.options
        control: dict[str, Any] = {"dtype": _time_type(device)}
        if grid is not None:
            # No step is rejected at this tolerance, so each one runs to the next point of the grid.
            control |= {"step_t": grid, "first_step": 2.0}
            return {"rtol": 1e9, "atol": 1e9, "options": control}
        control |= {
            "first_step": 1.0,  # saves the start-up probe, and a trained field often needs no second step
            "step_t": torch.tensor([0.0, 1.0]),  # or it steps past the ends and interpolates back
        }
        return {"rtol": options.ode_rtol, "atol": options.ode_atol, "options": control}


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


def _time_type(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def _divergence_check(max_steps: int) -> Callable[[Tensor, Tensor, Tensor], None]:
    """Return a check for each adaptive step. torchdiffeq's are assertions, which `python -O` drops."""
    steps = itertools.count(1)

    def check(t: Tensor, state: Tensor, dt: Tensor) -> None:
        if next(steps) > max_steps:
            raise SolverDiverged("max_num_steps exceeded")
        if not t + dt > t:
            raise SolverDiverged("underflow in dt")
        if not state.isfinite().all():
            raise SolverDiverged("non-finite values in state")

    return check
