"""One file for each family of models. Importing this package registers them all."""

from nodemt_cli.architectures import imported, lstm, quick, small, transformer
from nodemt_cli.architectures.registry import (
    ARCHITECTURES,
    Architecture,
    register_architecture,
    register_preset,
)

__all__ = [
    "ARCHITECTURES",
    "Architecture",
    "imported",
    "lstm",
    "quick",
    "register_architecture",
    "register_preset",
    "small",
    "transformer",
]
