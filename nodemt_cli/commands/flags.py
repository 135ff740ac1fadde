"""Turns a command's options classes into typer flags."""

import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from types import GenericAlias
from typing import Any

import typer

from nodemt_cli.core.config import DEFAULT_CONFIG, Schema, Unused, only_given
from nodemt_cli.core.options import Option, flag
from nodemt_cli.core.replacing import refuse_overwriting

HELP_ALL = "--help-all"


def schema_of(run: Callable[..., None], unused: Callable[..., Unused] | None = None) -> Schema:
    """A command takes one options class for each parameter of its `run`."""
    return Schema(
        [hint for name, hint in typing.get_type_hints(run).items() if name != "return"], unused=unused
    )


def as_typer_command(
    name: str, run: Callable[..., None], schema: Schema, shown: Collection[str] | None
) -> Callable[..., None]:
    """Wrap a command's `run` for typer. Its help lists only the options in `shown`, if that is given."""

    def command(config: Path | None, **flags: Any) -> None:
        groups = schema.resolve(name, only_given(flags), config)
        # The config file is an input too, of which the command itself knows nothing.
        outputs = (getattr(group, "output", None) for group in groups)
        refuse_overwriting((path for path in outputs if isinstance(path, Path)), [config or DEFAULT_CONFIG])
        run(*groups)

    config_help = f"A TOML file of options. Without it, {DEFAULT_CONFIG} is read if it is there."
    parameters = [_parameter(option, schema.preset, shown) for option in schema.options]
    parameters.append(_keyword("config", Path, typer.Option(None, "--config", help=config_help)))
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = run.__doc__
    return command


def _parameter(option: Option, preset: Mapping[str, Any], shown: Collection[str] | None) -> inspect.Parameter:
    """Every flag defaults to None, so that the config file applies unless the flag is given."""
    default = preset.get(option.name, option.default)
    unset = default is None or default is False or default in ((), "")
    default_text = ", ".join(map(str, default)) if isinstance(default, tuple) else str(default)
    settings: dict[str, Any] = {
        "help": option.help if unset else f"{option.help} Default: {default_text}.",
        "show_default": False,
    }
    kind = GenericAlias(list, option.kind) if option.repeated else option.kind
    if option.positional:
        return _keyword(option.name, kind, typer.Argument(None, **settings))
    long = flag(option.name)
    if option.kind is bool:
        long += "/" + flag(f"no_{option.name}")
    names = [long, option.short] if option.short else [long]
    settings |= {"rich_help_panel": option.group} if shown is None else {"hidden": option.name not in shown}
    return _keyword(option.name, kind, typer.Option(None, *names, **settings))


def _keyword(name: str, kind: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind | None)
