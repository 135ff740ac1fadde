"""nodemt archs"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.table import Table

from nodemt_cli.commands import console
from nodemt_cli.core.options import Options, describe, flag, option
from nodemt_cli.core.user_dir import import_user_dir

if TYPE_CHECKING:
    from nodemt_cli.architectures import Architecture


@dataclass(frozen=True)
class ArchsOptions(Options):
    """Listing"""

    name: str | None = option(None, "Show this architecture's options.", positional=True)
    json: bool = option(False, "Print JSON.")
    user_dir: Path | None = option(None, "Your Python file or folder that registers architectures or fields.")


def _record(architecture: "Architecture") -> dict[str, Any]:
    preset = architecture.preset
    options = {
        flag(field.name): {"default": preset.get(field.name, field.default), "help": field.help}
        | ({"choices": field.choices} if field.choices else {})
        for field in describe(architecture.options_class({}))
    }
    training = {flag(name): value for name, value in preset.items() if flag(name) not in options}
    return {
        "name": architecture.name,
        "summary": architecture.summary,
        "options": options,
        "training": training,
    }


def run(options: ArchsOptions) -> None:
    """List the architectures, or one architecture's options."""
    from nodemt_cli.architectures import ARCHITECTURES

    import_user_dir(options.user_dir)
    records = {name: _record(architecture) for name, architecture in ARCHITECTURES.all().items()}
    chosen = records[ARCHITECTURES.get(options.name).name] if options.name else None
    if options.json:
        print(json.dumps(chosen or records, indent=1, default=str))
        return
    if chosen:
        print(f"{chosen['name']}: {chosen['summary']}\n")
        table = Table("option", "default", "", box=None, pad_edge=False)
        for name, about in chosen["options"].items():
            choices = f" One of: {', '.join(map(str, about['choices']))}." if "choices" in about else ""
            table.add_row(name, str(about["default"]), about["help"] + choices)
        for name, value in chosen["training"].items():
            table.add_row(name, str(value), "This architecture's default for an option of train.")
    else:
        table = Table("--arch", "", box=None, pad_edge=False)
        for name, record in records.items():
            table.add_row(name, record["summary"])
    table.columns[0].no_wrap = True
    console.stdout().print(table)
