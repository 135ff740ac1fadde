"""The adjoint method of "Neural Ordinary Differential Equations" (Chen et al., 2018).

Instead of backpropagating through the solver's steps, it solves a second ODE from t = 1 back to 0. That one
holds the state, the gradient of the loss with respect to the state (the adjoint), and the weights' gradients.

The result equals that of torchdiffeq's `odeint_adjoint`, which copies all of these into one vector at each
evaluation. Here they stay separate tensors, and sums are made in place.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from nodemt_cli.core.errors import SolverDiverged
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.ode.runge_kutta import TABLEAUX, Dynamics, Weights, advance

FIRST_STEP = 0.5  # states shrink on the way back, and their tolerance too, so a step of 1 would be rejected
SAFETY, MIN_FACTOR, MAX_FACTOR = 0.9, 0.2, 10.0

Augmented = Sequence[Tensor]  # the augmented state: the state, its adjoint, and each weight's gradient


def _step_back(parts: Augmented, slopes: list[Augmented], weights: Weights, dt: float) -> list[Tensor]:
    """Return the augmented state at time t - dt, from a weighted sum of the slopes."""
    # Slopes with a coefficient of 0 lack the weights' gradients. Gradients already point back in time.
    used, factors = zip(*(term for term in zip(slopes, weights, strict=True) if term[1]), strict=True)
    return [
        advance(part, [slope[index] for slope in used], factors, dt if index else -dt)
        for index, part in enumerate(parts)
    ]


class _BackwardSolver:
    def __init__(self, dynamics: Dynamics, weights: Augmented, options: OdeOptions) -> None:
        self.dynamics, self.weights, self.options = dynamics, weights, options
        self.tableau = TABLEAUX[options.ode_solver]

    def solve(self, end: Tensor, gradient: Tensor) -> Augmented:
        parts: Augmented = [end, gradient, *map(torch.zeros_like, self.weights)]
        if self.tableau.error:
            return self._solve_adaptively(parts)
        steps = self.options.ode_steps
        for t in (number / steps for number in range(steps, 0, -1)):
            parts, _ = self._step(t, 1 / steps, parts, self._slope(t, parts, self.tableau.result[0] != 0))
        return parts

    def _solve_adaptively(self, parts: Augmented) -> Augmented:
        t, dt, first = 1.0, FIRST_STEP, self._slope(1.0, parts, True)
        for _ in range(self.options.ode_max_steps):
            dt = min(dt, t)
            ends, slopes = self._step(t, dt, parts, first)
            slopes.append(self._slope(t - dt, ends, dt < t))
            error = self._error(parts, ends, slopes, dt)
            if not math.isfinite(error):
                raise SolverDiverged("non-finite values in state")
            if error <= 1:
                t, parts, first = t - dt, ends, slopes[-1]
            if t == 0:
                return parts
            wanted = SAFETY / error ** (1 / self.tableau.order) if error else MAX_FACTOR
            dt *= min(MAX_FACTOR, max(wanted, 1 if error < 1 else MIN_FACTOR))
        raise SolverDiverged("max_num_steps exceeded")

    def _step(
        self, t: float, dt: float, parts: Augmented, first: Augmented
    ) -> tuple[Augmented, list[Augmented]]:
        slopes = [first]
        for row, weight in zip(self.tableau.stages, self.tableau.result[1:], strict=True):
            stage = _step_back(parts[:2], slopes, row, dt)
            slopes.append(self._slope(max(0.0, t - dt * sum(row)), stage, weight != 0))
        return _step_back(parts, slopes, self.tableau.result, dt), slopes

    def _slope(self, t: float, parts: Augmented, with_weights: bool) -> Augmented:
        state = parts[0].detach().requires_grad_()
        with torch.enable_grad():
            velocity = self.dynamics.at(t, state)
        inputs = [state, *self.weights] if with_weights else [state]
        return [velocity.detach(), *torch.autograd.grad(velocity, inputs, parts[1], materialize_grads=True)]

    def _error(self, starts: Augmented, ends: Augmented, slopes: list[Augmented], dt: float) -> float:
        """Return the step's error over the tolerance, in the seminorm of Kidger et al. (2021)."""
        errors = _step_back([starts[0].new_zeros(())] * 2, slopes, self.tableau.error, dt)
        for error, start, end in zip(errors, starts, ends, strict=False):
            error /= start.abs().maximum(end.abs()).mul_(self.options.ode_rtol).add_(self.options.ode_atol)
        return float(torch.stack([error.square_().mean() for error in errors]).max().sqrt())


class _Adjoint(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, end: Tensor, solver: _BackwardSolver, *start_and_weights: Tensor) -> Tensor:
        ctx.solver = solver
        ctx.save_for_backward(end)
        return end.view_as(end)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.solver.solve(*ctx.saved_tensors, gradient)[1:]


def with_adjoint(dynamics: Dynamics, start: Tensor, end: Tensor, options: OdeOptions) -> Tensor:
    """Connect `end`, which was solved from `start` without gradients, to it and to the weights."""
    weights = [weight for weight in dynamics.parameters() if weight.requires_grad]
    return _Adjoint.apply(end, _BackwardSolver(dynamics, weights, options), start, *weights)
