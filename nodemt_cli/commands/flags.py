"""Turns a command's options classes into typer flags."""

import glob
import inspect
import os
import typing
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from types import GenericAlias
from typing import Any

import typer

from nodemt_cli.core.config import (
    DEFAULT_CONFIG,
    Schema,
    Unused,
    explaining_relative_paths,
    only_given,
)
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import Option, flag
from nodemt_cli.core.replacing import refuse_overwriting

HELP_ALL = "--help-all"
_METAVARS = {int: "N", float: "X", str: "TEXT", Path: "PATH"}


def schema_of(run: Callable[..., None], unused: Callable[..., Unused] | None = None) -> Schema:
    """A command takes one options class for each parameter of its `run`."""
    return Schema(
        [hint for name, hint in typing.get_type_hints(run).items() if name != "return"], unused=unused
    )


def as_typer_command(
    name: str, run: Callable[..., None], schema: Schema, shown: Collection[str] | None
) -> Callable[..., None]:
    """Wrap a command's `run` for typer. Its help lists only the options in `shown`, if that is given."""

    def command(**flags: Any) -> None:
        config = _only_value("config", flags.pop("config"))
        given = only_given({option.name: _value(option, flags[option.name]) for option in schema.options})
        with explaining_relative_paths(config, name):
            groups = schema.resolve(name, given, config)
            # The config file is an input too, of which the command itself knows nothing.
            outputs = (getattr(group, "output", None) for group in groups)
            refuse_overwriting(map(Path, filter(None, outputs)), [config or DEFAULT_CONFIG])
            run(*groups)

    config_help = f"A TOML file of options. Without it, {DEFAULT_CONFIG} is read if it is there."
    parameters = [_parameter(option, schema.preset, shown) for option in schema.options]
    parameters.append(
        _keyword("config", list[Path], typer.Option(None, "--config", metavar="PATH", help=config_help))
    )
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = run.__doc__
    return command


def refuse_contradictions(arguments: Collection[str]) -> None:
    """Refuse a flag that is given together with its --no- form."""
    for argument in arguments:
        if argument.startswith("--") and (negated := f"--no-{argument[2:]}") in arguments:
            raise UsageError(f"Both {argument} and {negated} are given. Leave one out.")


def _is_collected(option: Option) -> bool:
    """Whether typer gives a list of all the option's values. Otherwise a second one would silently win."""
    return option.repeated or not (option.positional or option.kind is bool)


def _value(option: Option, parsed: Any) -> Any:
    if option.repeated:
        return (
            [path for value in parsed or () for path in _expanded(value)] if option.kind is Path else parsed
        )
    return _only_value(option.name, parsed) if _is_collected(option) else parsed


def _only_value(name: str, values: list[Any] | None) -> Any:
    first, *others = dict.fromkeys(values or [None])
    if others:
        raise UsageError(
            f"{flag(name)} takes one value, but is given {first} and {others[0]}. Leave one out."
        )
    return first


def _expanded(path: Path) -> list[Path]:
    """Expand a pattern such as *.md, which Windows shells leave to the program."""
    matches = [] if os.path.lexists(path) else sorted(glob.glob(str(path)))  # noqa: PTH207
    return list(map(Path, matches)) or [path]


def _parameter(option: Option, preset: Mapping[str, Any], shown: Collection[str] | None) -> inspect.Parameter:
    """Every flag defaults to None, so that the config file applies unless the flag is given."""
    default = preset.get(option.name, option.default)
    unset = default is None or default is False or default in ((), "")
    default_text = ", ".join(map(str, default)) if isinstance(default, tuple) else str(default)
    choices = f" One of: {', '.join(map(str, option.choices))}." if option.choices else ""
    help = option.help + choices + ("" if unset else f" Default: {default_text}.")
    settings: dict[str, Any] = {"help": help, "show_default": False}
    kind = GenericAlias(list, option.kind) if _is_collected(option) else option.kind
    if option.positional:
        return _keyword(option.name, kind, typer.Argument(None, **settings))
    long = flag(option.name)
    if option.kind is bool:
        long += "/" + flag(f"no_{option.name}")
    else:
        settings["metavar"] = _METAVARS.get(option.kind, "NAME")
    names = [long, option.short] if option.short else [long]
    settings |= {"rich_help_panel": option.group} if shown is None else {"hidden": option.name not in shown}
    return _keyword(option.name, kind, typer.Option(None, *names, **settings))


def _keyword(name: str, kind: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind | None)
