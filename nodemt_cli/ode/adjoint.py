"""The adjoint method of "Neural Ordinary Differential Equations" (Chen et al., 2018).

Instead of backpropagating through the solver's steps, it solves a second ODE from t = 1 back to 0. That one
holds the state, the gradient of the loss with respect to the state (the adjoint), and the weights' gradients.

The result equals that of torchdiffeq's `odeint_adjoint`, which copies all of these into one vector at each
evaluation. Here they stay separate tensors.
"""

from typing import Any

import torch
from torch import Tensor

from nodemt_cli.ode.dynamics import Dynamics
from nodemt_cli.ode.integration import Parts, integrate

FIRST_STEP = 0.5  # states shrink on the way back, and their tolerance too, so a step of 1 would be rejected


def with_adjoint(dynamics: Dynamics, start: Tensor, ends: Parts, times: list[float]) -> Parts:
    """Connect h(1) and the loss terms, solved from `start` without gradients, to it and to the weights.

    The backward pass appends the times of its evaluations to `times`.
    """
    return _Adjoint.apply(dynamics, ends, times, start, *dynamics.weights)


class _Adjoint(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dynamics: Dynamics, ends: Parts, times: list[float], *inputs: Tensor) -> Parts:
        ctx.dynamics, ctx.times = dynamics, times
        outputs = tuple(end.detach() for end in ends)
        ctx.save_for_backward(outputs[0])
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *term_gradients: Tensor) -> tuple[Tensor | None, ...]:
        def backwards(elapsed: float, states: Parts, with_weights: bool) -> Parts:
            (state, adjoint), t = states, 1 - elapsed
            ctx.times.append(t)
            velocity, *gradients = ctx.dynamics.pull_back(t, state, [adjoint, *term_gradients], with_weights)
            return [-velocity, *gradients]

        states = [*ctx.saved_tensors, gradient]
        return (
            None,
            None,
            None,
            *integrate(backwards, states, ctx.dynamics.options, first_step=FIRST_STEP)[1:],
        )
