"""nodemt sweep"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodemt_cli.commands.console import stdout
from nodemt_cli.core.config import Schema
from nodemt_cli.core.options import Options, option

TAKES_OTHER_FLAGS = True


@dataclass(frozen=True)
class SweepOptions(Options):
    """Sweep"""

    arguments: tuple[str, ...] = option(
        (),
        "The data folder (default: data-bin), and any options of train, of decoding and of score's metrics.",
        positional=True,
    )
    vary: tuple[str, ...] = option(
        (),
        "An option and its values, as in seed=1,2,3. A value may bring flags: "
        "'arch=baseline,node-t-concat --adjoint'. May be repeated.",
    )
    save_dir: Path = option(Path("sweep"), "The folder for the runs. Those that are there are resumed.")
    jobs: int | None = option(
        None, "Runs at a time. Default: one for each GPU, or else each core.", minimum=1
    )
    user_dir: Path | None = option(None, "Your Python file or folder that registers models or solvers.")


class _Schema(Schema):
    def resolve(self, command: str, given: Mapping[str, Any], config: Path | None) -> list[Any]:
        """Pass the config file on, since its other tables hold for each run."""
        return [*super().resolve(command, given, config), config]


def schema(arguments: list[str]) -> Schema:
    return _Schema([SweepOptions])


def run(options: SweepOptions, config: Path | None) -> None:
    """Train, translate and score every combination of the varied options, and print their table."""
    from nodemt_cli.commands.trials import Sweep
    from nodemt_cli.report.comparison import Comparison
    from nodemt_cli.report.runs import load_runs

    sweep = Sweep(options.arguments, options.vary, options.save_dir, options.user_dir, config)
    status = sweep.run(options.jobs)
    if folders := sweep.finished_results():
        stdout().out(Comparison(load_runs(folders)).render(".md"), end="", highlight=False)
    sweep.conclude()
    if status:
        sys.exit(status)
