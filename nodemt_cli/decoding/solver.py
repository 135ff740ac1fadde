"""Decoding with another ODE solver than a model was trained with."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from nodemt_cli.core.errors import SolverDiverged, UsageError
from nodemt_cli.core.options import flag
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.ode.block import with_solver
from nodemt_cli.ode.options import SolverOverrides

logger = logging.getLogger(__name__)


def override_solver(models: Sequence[TranslationModel], overrides: SolverOverrides) -> list[TranslationModel]:
    """Return the models with these solver settings, sharing the originals' weights."""
    changes = overrides.solver_changes
    if not changes:
        return list(models)
    if not any(model.network.ode_blocks for model in models):
        raise UsageError(
            f"{flag(min(changes))} is for ODE word encoders, and '{models[0].arch}' has none. Leave it out."
        )
    changed = [replace(model, network=with_solver(model.network, **changes)) for model in models]
    solvers = {block.options.ode_solver: block.options for m in changed for block in m.network.ode_blocks}
    for solver, options in solvers.items():
        unused = {"ode_steps"} if options.adaptive else {"ode_rtol", "ode_atol", "ode_max_steps"}
        for name in sorted(unused & changes.keys()):
            kind = "adapts its steps" if options.adaptive else "takes fixed steps"
            logger.warning(
                "%s has no effect, since %s %s. Choose another --ode-solver.", flag(name), solver, kind
            )
    return changed


@contextmanager
def explaining_divergence() -> Iterator[None]:
    try:
        yield
    except SolverDiverged as error:
        remedy = "Raise --ode-max-steps, --ode-rtol or --ode-atol, or choose a fixed-step --ode-solver."
        raise SolverDiverged(error.args[0], remedy) from error
