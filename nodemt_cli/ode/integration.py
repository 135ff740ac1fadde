"""Solving a system of ODEs from t = 0 to 1, with any registered solver, for the forward and backward passes.

A system has states, on which its slopes depend, and integrals, which are only added up: loss terms on the way
forward, and the weights' gradients on the way back. Integrals start at 0 and take no part in step control.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from nodemt_cli.core.errors import SolverDiverged, UsageError
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.ode.solution import Statistics
from nodemt_cli.ode.solvers import RungeKutta, Weights, tableau_of

SAFETY, MIN_FACTOR, MAX_FACTOR = 0.9, 0.2, 10.0  # on an adaptive solver's next step, as in torchdiffeq

Parts = Sequence[Tensor]  # the states, and then the integrals
# Maps t and the states to the slopes of all parts. If the flag is false, it may leave out the integrals'.
System = Callable[[float, Parts, bool], Parts]


def even_grid(steps: int) -> list[float]:
    return [step / steps for step in range(steps + 1)]


def integrate(
    system: System,
    states: Parts,
    options: OdeOptions,
    grid: Sequence[float] | None = None,
    first_step: float = 1.0,
    statistics: Statistics | None = None,
) -> Parts:
    """Return the parts at the end. With a `grid` of times, even an adaptive solver takes those steps."""
    times, tableau = grid or even_grid(options.ode_steps), tableau_of(options.solver)
    if not tableau:
        return _solve_with_function(system, states, times, options)
    stepper = _Stepper(system, tableau, len(states))
    if options.adaptive and not grid:
        return stepper.solve_adaptively(states, options, first_step, statistics or Statistics())
    parts = states
    for t, end in pairwise(times):
        parts, _ = stepper.step(t, end, parts, system(t, parts[: len(states)], tableau.result[0] != 0))
    return parts


class _Stepper:
    def __init__(self, system: System, tableau: type[RungeKutta], state_count: int) -> None:
        self.system, self.tableau, self.state_count = system, tableau, state_count

    def step(self, t: float, end: float, parts: Parts, first: Parts) -> tuple[Parts, list[Parts]]:
        """Return the parts at `end` and the stages' slopes, given the parts and their slopes at t."""
        dt, slopes = end - t, [first]
        for row, weight in zip(self.tableau.stages, self.tableau.result[1:], strict=True):
            time = end if math.isclose(sum(row), 1) else t + dt * sum(row)
            slopes.append(self.system(time, _advance(parts, slopes, row, dt, self.state_count), weight != 0))
        return _advance(parts, slopes, self.tableau.result, dt, max(map(len, slopes))), slopes

    def solve_adaptively(self, parts: Parts, options: OdeOptions, dt: float, statistics: Statistics) -> Parts:
        t, first = 0.0, self.system(0.0, parts, True)
        for _ in range(options.ode_max_steps):
            if (end := min(1.0, t + dt)) == t:
                raise SolverDiverged("underflow in dt")
            dt, (ends, slopes) = end - t, self.step(t, end, parts, first)
            slopes.append(self.system(end, ends[: self.state_count], end < 1))
            error = self._error(parts, ends, slopes, dt, options)
            if not math.isfinite(error) and not all(slope.isfinite().all() for slope in first):
                raise SolverDiverged("non-finite values in state")  # otherwise the step was too long
            (statistics.accepted if error <= 1 else statistics.rejected).append(t)
            if error <= 1:
                t, parts, first = end, ends, slopes[-1]
            if t == 1:
                return parts
            wanted = SAFETY / error ** (1 / self.tableau.order) if error else MAX_FACTOR
            dt *= min(MAX_FACTOR, max(1 if error < 1 else MIN_FACTOR, wanted))
        raise SolverDiverged("max_num_steps exceeded")

    @torch.no_grad()
    def _error(
        self, starts: Parts, ends: Parts, slopes: list[Parts], dt: float, options: OdeOptions
    ) -> float:
        """Return the step's error over the tolerance, in the seminorm of Kidger et al. (2021)."""
        errors = _advance((), slopes, self.tableau.error, dt, self.state_count)
        for error, start, end in zip(errors, starts, ends, strict=False):
            error /= start.abs().maximum(end.abs()).mul_(options.ode_rtol).add_(options.ode_atol)
        return float(torch.stack([error.square_().mean() for error in errors]).max().sqrt())


def _advance(parts: Parts, slopes: list[Parts], weights: Weights, dt: float, count: int) -> list[Tensor]:
    """Return the first `count` parts plus dt times the weighted slopes. A missing part is 0."""
    terms = [(slope, dt * weight) for slope, weight in zip(slopes, weights, strict=False) if weight]
    if not terms:
        return list(parts[:count])
    (first, factor), *others = terms
    sums = [
        parts[index].add(first[index], alpha=factor) if index < len(parts) else first[index] * factor
        for index in range(count)
    ]
    for slope, factor in others:
        for total, part in zip(sums, slope, strict=False):
            total.add_(part, alpha=factor)
    return sums


def _solve_with_function(system: System, states: Parts, times: Sequence[float], options: OdeOptions) -> Parts:
    """Give a solver's function all parts as one vector."""
    first = system(times[0], states, True)  # it shows which integrals there are

    def join(parts: Parts) -> Tensor:
        return torch.cat([part.flatten() for part in parts])

    def split(x: Any) -> Parts:
        if not (isinstance(x, Tensor) and x.shape == start.shape):
            raise UsageError(f"The solver '{options.ode_solver}' must keep x a tensor of the same shape.")
        pieces = x.split([part.numel() for part in first])
        return [piece.view(part.shape) for piece, part in zip(pieces, first, strict=True)]

    def slope(t: float, x: Tensor) -> Tensor:
        if x is start and t == times[0] and unused:
            return join(unused.pop())
        return join(system(float(t), split(x)[: len(states)], True))

    start, unused = join([*states, *map(torch.zeros_like, first[len(states) :])]), [first]
    solve: Callable[..., Any] = options.solver
    return split(solve(slope, start, list(times)))
