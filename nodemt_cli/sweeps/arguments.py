"""Command lines as values, and back. A sweep mixes the flags of several commands and architectures."""

import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from nodemt_cli.core.errors import UsageError, suggest
from nodemt_cli.core.options import Option, flag

Values = dict[str, Any]  # by the option's name
Known = Mapping[str, Option]

_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


@dataclass(frozen=True)
class Axis:
    """One --vary. Each variant has a value of the option `name`, and any flags that go with that value."""

    name: str
    variants: list[Values]


def parse_flags(arguments: Iterable[str], known: Known) -> Values:
    """Return the values as they were typed. An argument that is no flag is a data folder."""
    short = {option.short: name for name, option in known.items() if option.short}
    values: Values = {}
    for argument in (rest := iter(arguments)):
        spelled, has_value, text = argument.partition("=")
        name = short.get(spelled) or spelled.removeprefix("--").replace("-", "_")
        value: Any
        if not argument.startswith("-"):
            name, value = "data", argument
        elif name not in known and (plain := known.get(name.removeprefix("no_"))) and plain.kind is bool:
            name, value = plain.name, False
        elif has_value or _option(name, known).kind is bool:
            value = text if has_value else True
        elif (value := next(rest, None)) is None:
            raise UsageError(f"{argument} needs a value.")
        if _option(name, known).repeated:
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value:
            raise UsageError(
                f"{flag(name)} takes one value, but is given {values[name]} and {value}. Use --vary for both."
            )
    return values


def parse_axis(text: str, known: Known) -> Axis:
    """Parse `arch=baseline,node-t-concat --adjoint`. A value with a comma or a space in it needs quotes."""
    spelled, _, listed = text.partition("=")
    name = spelled.strip().removeprefix("--").replace("-", "_")
    lexer = shlex.shlex(listed, posix=True, punctuation_chars=",")
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        items = [
            list(words) for is_comma, words in groupby(lexer, lambda word: set(word) == {","}) if not is_comma
        ]
    except ValueError as error:
        raise UsageError(f"--vary {text} has a quotation mark that is not closed.") from error
    if not items:
        raise UsageError(f"--vary {text} lists no values. Write it like --vary seed=1,2,3.")
    for value, *flags in items:
        if flags and not flags[0].startswith("-"):
            raise UsageError(
                f"--vary {text}: put a comma between {value} and {flags[0]}, or quotes around them."
            )
    return Axis(name, [parse_flags([f"{flag(name)}={value}", *flags], known) for value, *flags in items])


def typed(option: Option, value: Any) -> Any:
    """Convert a value as it was typed to the option's type, and check it."""

    def convert(text: Any) -> Any:
        if option.kind is bool:
            return _TRUTH.get(str(text).lower(), text)
        if option.kind in (int, float):
            with suppress(ValueError):
                return option.kind(text)
        return next((choice for choice in option.choices if str(choice) == text), text)

    return option.check(list(map(convert, value)) if isinstance(value, list) else convert(value))


def as_arguments(command: str, values: Values) -> list[str]:
    """Return the arguments of `nodemt` that give a command these values."""
    flags, folders = [], []
    for name, value in values.items():
        for item in value if isinstance(value, tuple) else [value]:
            if name == "data":
                folders.append("./" * str(item).startswith("-") + str(item))
            elif isinstance(item, bool):
                flags.append(flag(name if item else f"no_{name}"))
            elif item is not None:
                flags.append(f"{flag(name)}={item}")
    return [command, *folders, *flags]


def _option(name: str, known: Known) -> Option:
    if name not in known:
        raise UsageError(f"A sweep has no option {flag(name)}.{suggest(flag(name), map(flag, known))}")
    return known[name]
