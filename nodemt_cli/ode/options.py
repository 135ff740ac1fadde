"""The ODE block's options. They need no torch, so that `train --help` can show them."""

from dataclasses import dataclass
from typing import Any, Literal

from nodemt_cli.core.options import ModelOptions, Options, option
from nodemt_cli.ode.solvers import SOLVERS, Solver, tableau_of

SOLVER_HELP = "euler, midpoint, heun3 or rk4 (fixed steps); adaptive_heun, bosh3 or dopri5; or your own."
MAX_STEPS = 2**31 - 1


@dataclass(frozen=True)
class OdeOptions(ModelOptions):
    """Neural ODE word encoders"""

    ode_field: str = option("t-concat", "The field: vanilla, t-baseline, t-concat, deep or your own.")
    adjoint: bool = option(
        False, "Take gradients by the adjoint method, in constant memory.", adjustable=True
    )
    ode_solver: str = option("rk4", SOLVER_HELP, adjustable=True)
    ode_steps: int = option(2, "Steps of a fixed-step solver.", minimum=1, maximum=1024, adjustable=True)
    ode_rtol: float = option(1e-3, "Relative tolerance of an adaptive solver.", minimum=1e-7, adjustable=True)
    ode_atol: float = option(1e-3, "Absolute tolerance of an adaptive solver.", minimum=1e-9, adjustable=True)
    ode_max_steps: int = option(
        50, "Give up an adaptive solve after this many steps.", minimum=1, maximum=MAX_STEPS, adjustable=True
    )
    ode_kinetic_penalty: float = option(
        0.0, "Weight of the paths' kinetic energy in the loss.", minimum=0, adjustable=True
    )
    ode_depth: int = option(2, "Residual layers of the deep field.", minimum=1)
    ode_depth_schedule: Literal["fixed", "grow", "shrink"] = option(
        "fixed", "Whether the deep field's layers fade in, or out, as t goes from 0 to 1."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        SOLVERS.get(self.ode_solver)

    @property
    def solver(self) -> Solver:
        return SOLVERS.get(self.ode_solver)

    @property
    def adaptive(self) -> bool:
        tableau = tableau_of(self.solver)
        return bool(tableau and tableau.error)


@dataclass(frozen=True)
class SolverOverrides(Options):
    """ODE solver (default: the one that the model was trained with)"""

    ode_solver: str | None = option(None, SOLVER_HELP)
    ode_steps: int | None = option(None, "Steps of a fixed-step solver.", minimum=1, maximum=1024)
    ode_rtol: float | None = option(None, "Relative tolerance of an adaptive solver.", minimum=1e-7)
    ode_atol: float | None = option(None, "Absolute tolerance of an adaptive solver.", minimum=1e-9)
    ode_max_steps: int | None = option(
        None, "Give up an adaptive solve after this many steps.", minimum=1, maximum=MAX_STEPS
    )

    @property
    def solver_changes(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in sorted(SolverOverrides.names())}
        return {name: value for name, value in given.items() if value is not None}
