"""The errors that users can fix. Each message names the cause and the remedy."""

import difflib
import errno
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class NodemtError(Exception):
    """The base of all of nodemt's errors."""


class UsageError(NodemtError):
    """Options that are unknown, out of range or in conflict."""


class InputError(NodemtError):
    """Text that is missing or cannot be read safely."""


class FormatError(NodemtError):
    """A stored file that is truncated, foreign or of a newer format."""


class TrainingError(NodemtError):
    """Training that cannot go on."""


class SolverDiverged(TrainingError):
    """An adaptive solver met values that are not finite, or a field too stiff for its step limit."""

    def __str__(self) -> str:
        cause, *remedy = self.args
        return ". ".join([f"the ODE solver diverged or stiffened ({cause})", *remedy])


def explain(error: NodemtError | OSError) -> str:
    if not isinstance(error, OSError):
        return str(error)
    remedy = " Free some space and run the command again." if error.errno == errno.ENOSPC else ""
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}.{remedy}"


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the closest known word, or nothing if none is close."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise UsageError(
            f"This needs {error.name or module}, which is not installed. "
            f"In nodemt's own folder, run: pip install '.[{extra}]'"
        ) from error
