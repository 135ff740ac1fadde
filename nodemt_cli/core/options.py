"""Options, declared once: flags, config keys, help, validation and stored records all come from here."""

import dataclasses
import functools
import inspect
import math
import numbers
import os
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from nodemt_cli.core.errors import UsageError

# For each type of option: the values that it takes, and what a message calls them.
_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str | os.PathLike, "text"),
    Path: (str | os.PathLike, "a path"),
}


def option(
    default: Any,
    help: str,
    *,
    short: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    positional: bool = False,
    adjustable: bool = False,
) -> Any:
    """Declare a field of an options class. `max_update` becomes the flag `--max-update`.

    An `adjustable` model option, such as dropout or the solver, does not shape the weights, so it may change
    when a run is resumed.
    """
    metadata = {
        "help": help,
        "short": short,
        "minimum": minimum,
        "maximum": maximum,
        "positional": positional,
        "adjustable": adjustable,
    }
    return dataclasses.field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def flag_with(name: str, value: Any) -> str:
    """Show an option as it is typed: `--beam 5`, `--adjoint` or `--no-adjoint`."""
    return flag(name if value else f"no_{name}") if isinstance(value, bool) else f"{flag(name)} {value}"


@dataclass(frozen=True)
class Option:
    """One field of an options class, with its type annotation parsed."""

    name: str
    group: str
    default: Any
    kind: Any  # bool, int, float, str, Path or a Literal
    optional: bool
    repeated: bool
    help: str = ""
    short: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    positional: bool = False
    adjustable: bool = False

    @property
    def choices(self) -> tuple[Any, ...]:
        return typing.get_args(self.kind) if typing.get_origin(self.kind) is Literal else ()

    def check(self, value: Any) -> Any:
        """Validate a value, and convert it to the declared type."""
        if value is None and self.optional:
            return None
        if self.repeated:
            return tuple(map(self._check_one, value if isinstance(value, list | tuple) else [value]))
        return self._check_one(value)

    def _check_one(self, value: Any) -> Any:
        if self.choices:
            if value not in self.choices:
                raise self._invalid("one of " + ", ".join(map(str, self.choices)), value)
            return self.choices[self.choices.index(value)]
        accepted, description = _KINDS[self.kind]
        if not isinstance(value, accepted) or (isinstance(value, bool) and self.kind is not bool):
            raise self._invalid(description, value)
        # A plain value, since a checkpoint cannot hold NumPy's.
        try:
            value = self.kind(os.fspath(value) if isinstance(value, os.PathLike) else value)
        except OverflowError as error:
            raise self._invalid("a finite number", value) from error
        if isinstance(value, float) and not math.isfinite(value):
            raise self._invalid("a finite number", value)
        if self.minimum is not None and value < self.minimum:
            raise self._invalid(f"at least {self.minimum}", value)
        if self.maximum is not None and value > self.maximum:
            raise self._invalid(f"at most {self.maximum}", value)
        return value

    def _invalid(self, expected: str, value: Any) -> UsageError:
        return UsageError(f"{flag(self.name)} must be {expected}, not {value!r}.")


def describe(cls: type["Options"]) -> tuple[Option, ...]:
    """List a class's options. An option's help group is the docstring of the class that declares it."""
    return _described(typing.cast(typing.Hashable, cls))


@functools.cache
def _described(cls: type["Options"]) -> tuple[Option, ...]:
    hints = typing.get_type_hints(cls)
    described = []
    for field in dataclasses.fields(cls):
        kind = hints[field.name]
        optional = typing.get_origin(kind) in (typing.Union, types.UnionType)
        if optional:
            kind = next(member for member in typing.get_args(kind) if member is not types.NoneType)
        repeated = typing.get_origin(kind) is tuple
        if repeated:
            kind = typing.get_args(kind)[0]
        owner = next(base for base in cls.__mro__ if field.name in inspect.get_annotations(base))
        if kind not in _KINDS and typing.get_origin(kind) is not Literal:
            raise UsageError(
                f"{owner.__name__}.{field.name} must be a bool, int, float, str, Path or Literal."
            )
        title = (owner.__doc__ or "").partition("\n")[0].rstrip(".")
        group = "Model" if title.startswith(f"{owner.__name__}(") else title  # dataclass's own docstring
        described.append(Option(field.name, group, field.default, kind, optional, repeated, **field.metadata))
    return tuple(described)


@dataclass(frozen=True)
class Options:
    """The base of every options class. Values are checked on construction."""

    def __post_init__(self) -> None:
        for described in describe(type(self)):
            object.__setattr__(self, described.name, described.check(getattr(self, described.name)))

    @classmethod
    def names(cls) -> set[str]:
        return {field.name for field in dataclasses.fields(cls)}

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Build from those of `values` that belong to this class."""
        return cls(**{name: values[name] for name in cls.names() & values.keys()})

    def to_dict(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, tuple):
                return [plain(item) for item in value]
            return str(value) if isinstance(value, Path) else value

        return {name: plain(value) for name, value in vars(self).items()}


@dataclass(frozen=True)
class MachineOptions(Options):
    """Machine and extensions"""

    device: str = option("auto", "cuda, cuda:N, mps or cpu; auto picks the first that is available.")
    threads: int | None = option(
        None, "CPU threads. Default: one for each usable core.", minimum=1, maximum=1024
    )
    user_dir: Path | None = option(
        None, "Your Python file or folder that registers architectures, fields or solvers."
    )


@dataclass(frozen=True)
class ModelOptions(Options):
    """Model"""

    dropout: float = option(0.1, "Dropout probability.", minimum=0, maximum=0.99, adjustable=True)
