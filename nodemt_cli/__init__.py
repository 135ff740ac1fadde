"""Neural machine translation, with Neural ODE word encoders.

The names in `__all__` are the public Python API. Most are imported on first use, so that the commands
which need no torch start without it.
"""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nodemt_cli.core import __version__ as __version__
from nodemt_cli.core.errors import FormatError, InputError, NodemtError, TrainingError, UsageError
from nodemt_cli.core.options import ModelOptions, option
from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.translation.request import Request, Translation

if TYPE_CHECKING:
    from nodemt_cli import parts
    from nodemt_cli.api.checks import check_architecture
    from nodemt_cli.api.model import Model, load
    from nodemt_cli.api.preprocessing import preprocess
    from nodemt_cli.api.training import Run, train
    from nodemt_cli.architectures import register_architecture, register_preset
    from nodemt_cli.metrics import score
    from nodemt_cli.ode.fields import register_field
    from nodemt_cli.ode.solvers import register_solver
    from nodemt_cli.training.status import TrainingStatus

__all__ = [
    "FormatError",
    "Hypothesis",
    "InputError",
    "Model",
    "ModelOptions",
    "NodemtError",
    "Request",
    "Run",
    "TrainingError",
    "TrainingStatus",
    "Translation",
    "UsageError",
    "check_architecture",
    "load",
    "option",
    "parts",
    "preprocess",
    "register_architecture",
    "register_field",
    "register_preset",
    "register_solver",
    "score",
    "train",
]

_MODULES = {
    "Model": "api.model",
    "Run": "api.training",
    "TrainingStatus": "training.status",
    "check_architecture": "api.checks",
    "load": "api.model",
    "preprocess": "api.preprocessing",
    "register_architecture": "architectures",
    "register_field": "ode.fields",
    "register_preset": "architectures",
    "register_solver": "ode.solvers",
    "score": "metrics",
    "train": "api.training",
}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name == "parts":
        return import_module(f"{__name__}.parts")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
