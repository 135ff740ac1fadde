"""The solvers that `--ode-solver` can name. integration.py runs them; this file needs no torch."""

import inspect
import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, TypeVar

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.registry import Registry

Weights = Sequence[float]
TOLERANCE = 1e-6  # on the sum of a tableau's weights


class RungeKutta:
    """An explicit Runge-Kutta method. A subclass gives its Butcher tableau as class attributes.

    With `error` and `order` it adapts its steps. `error` may have one more weight than `result`, for the
    slope at the end of the step, which the next step needs anyway.
    """

    stages: Sequence[Weights] = ()  # the rows of A below the first; their sums are the stages' times
    result: Weights = ()  # b
    error: Weights = ()  # b minus the weights of the embedded method
    order: int = 0  # of the result


Solver = type[RungeKutta] | Callable[..., Any]
Definition = TypeVar("Definition", bound=Solver)

SOLVERS: Registry[Solver] = Registry("ODE solver")


def register_solver(name: str) -> Callable[[Definition], Definition]:
    """Register a subclass of `RungeKutta`, or a function `(f, x, times)` for any other fixed-step method.

    The function steps the vector x through the list `times`, calling `f(t, x)`, and returns the last x.
    """
    if not isinstance(name, str):
        raise UsageError('Give the solver a name: @register_solver("NAME").')

    def register(solver: Definition) -> Definition:
        tableau = tableau_of(solver)
        if fault := _tableau_fault(tableau) if tableau else _function_fault(solver):
            raise UsageError(f"The solver '{name}' {fault}.")
        SOLVERS.add(name, solver)
        return solver

    return register


def tableau_of(solver: Solver) -> type[RungeKutta] | None:
    return solver if inspect.isclass(solver) and issubclass(solver, RungeKutta) else None


def _tableau_fault(tableau: type[RungeKutta]) -> str | None:
    stages, result, error = tableau.stages, tableau.result, tableau.error
    if not (isinstance(stages, Sequence) and all(map(_are_numbers, (*stages, result, error)))):
        return "needs lists of finite numbers as `result`, as `error` and as each row of `stages`"
    if [len(row) for row in (*stages, result)] != list(range(1, len(stages) + 2)):
        return "needs rows of 1, 2, 3... weights in `stages`, and one more weight than the last in `result`"
    if abs(sum(result) - 1) > TOLERANCE:
        return f"has a `result` that adds up to {sum(result):g}, not to 1"
    if not error:
        return None
    if len(error) - len(result) not in (0, 1) or abs(sum(error)) > TOLERANCE or not any(error):
        return "needs an `error` that is `result` minus the embedded method's weights, and so adds up to 0"
    return None if isinstance(tableau.order, int) and tableau.order > 0 else "adapts, so it needs an `order`"


def _are_numbers(row: object) -> bool:
    return isinstance(row, Sequence) and all(isinstance(x, Real) and math.isfinite(x) for x in row)


def _function_fault(solver: Solver) -> str | None:
    try:
        inspect.signature(solver).bind("f", "x", "times")
    except (TypeError, ValueError):
        return "must be a subclass of parts.RungeKutta, or a function (f, x, times)"
    return None


@register_solver("euler")
class Euler(RungeKutta):
    result = (1,)


@register_solver("midpoint")
class Midpoint(RungeKutta):
    stages = ((1 / 2,),)
    result = (0, 1)


@register_solver("heun3")
class Heun3(RungeKutta):
    stages = ((1 / 3,), (0, 2 / 3))
    result = (1 / 4, 0, 3 / 4)


@register_solver("rk4")
class ThreeEighths(RungeKutta):
    """Kutta's 3/8 rule, which is what torchdiffeq calls rk4."""

    stages = ((1 / 3,), (-1 / 3, 1), (1, -1, 1))
    result = (1 / 8, 3 / 8, 3 / 8, 1 / 8)


@register_solver("adaptive_heun")
class HeunEuler(RungeKutta):
    stages = ((1,),)
    result = (1 / 2, 1 / 2)
    error = (1 / 2, -1 / 2)
    order = 2


@register_solver("bosh3")
class BogackiShampine(RungeKutta):
    stages = ((1 / 2,), (0, 3 / 4))
    result = (2 / 9, 1 / 3, 4 / 9)
    error = (-5 / 72, 1 / 12, 1 / 9, -1 / 8)
    order = 3


@register_solver("dopri5")
class DormandPrince(RungeKutta):
    """Dormand and Prince's 5(4) pair, with Shampine's error weights, as in torchdiffeq."""

    stages = (
        (1 / 5,),
        (3 / 40, 9 / 40),
        (44 / 45, -56 / 15, 32 / 9),
        (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
        (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    )
    result = (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84)
    error = (71 / 86400, 0, -142 / 50085, 71 / 2880, -5751 / 169600, 44 / 1575, -1 / 60)
    order = 5
