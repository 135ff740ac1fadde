"""Print reference.md from the commands' own options. `make docs` runs it, and a test holds the two equal."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.commands.app import command_module
from nodemt_cli.commands.flags import schema_of
from nodemt_cli.core.config import COMMANDS
from nodemt_cli.core.options import Option, describe, flag

INTRODUCTION = """# Command reference

<!-- Written by `make docs`. Edit the options' own help instead. -->

Every command also takes [`--config FILE`](training.md#where-options-come-from). `-h` shows its common
options, and `--help-all` shows every one.
A flag that is on or off has a `--no-` form. Results go to standard output, and progress and warnings to
standard error. A mistake in the command or its input exits with status 2."""


def shown(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(shown, value))
    return "" if value is None or value is False or value == "" else f"`{value}`"


def table(options: Iterable[Option], preset: Mapping[str, Any]) -> str:
    rows = ["| option | default | |", "|---|---|---|"]
    for option in options:
        names = (
            [option.name.upper()] if option.positional else filter(None, [option.short, flag(option.name)])
        )
        choices = f" One of: {', '.join(map(shown, option.choices))}." if option.choices else ""
        help = re.sub(r"[|<*_]", r"\\\g<0>", option.help) + choices
        rows.append(
            f"| {', '.join(map(shown, names))} | {shown(preset.get(option.name, option.default))} | {help} |"
        )
    return "\n".join(rows)


def command(name: str) -> Iterator[str]:
    module = command_module(name)
    schema = module.schema(["--help"]) if hasattr(module, "schema") else schema_of(module.run)
    yield from (f"## {name}", inspect.cleandoc(module.run.__doc__))
    groups = defaultdict(list)
    for option in schema.options:
        groups[option.group].append(option)
    for title, options in groups.items():
        yield from (f"**{title}**", table(options, schema.preset))


def architectures() -> Iterator[str]:
    yield "## Architectures' options"
    yield "These are options of `train`. `nodemt archs NAME` gives one architecture's, with its own defaults."
    listed = {option.name for option in command_module("train").schema(["--help"]).options}
    families = defaultdict(list)
    for name, architecture in ARCHITECTURES.all().items():
        families[architecture.options].append(name)
    for options, names in sorted(families.items(), key=lambda family: min(family[1])):
        yield f"**{', '.join(map(shown, names))}**" + ", with the first one's defaults" * (len(names) > 1)
        own = [option for option in describe(options) if option.name not in listed]
        yield table(own, ARCHITECTURES.get(names[0]).preset)


def reference() -> str:
    parts = [INTRODUCTION, *(part for name in COMMANDS for part in command(name)), *architectures()]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(reference())
