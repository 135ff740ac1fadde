"""nodemt train"""

import argparse
import logging
import os
import sys
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.progress import TaskID

from nodemt_cli.commands import console
from nodemt_cli.commands.flags import HELP_ALL
from nodemt_cli.core.config import Schema, read_config
from nodemt_cli.core.options import flag
from nodemt_cli.training.recipe import DECIDING_OPTIONS, Recipe, help_schema, training_schema

if TYPE_CHECKING:
    from nodemt_cli.training.status import TrainingStatus

logger = logging.getLogger(__name__)

COMMON_OPTIONS = (
    "arch",
    "save_dir",
    "force",
    "seed",
    "finetune_from_model",
    "two_way",
    "monolingual",
    "mix_share",
    "max_minutes",
    "max_update",
    "max_epoch",
    "max_tokens",
    "lr",
    "dropout",
    "ode_field",
    "adjoint",
    "ode_solver",
    "device",
    "threads",
    "user_dir",
)


class FinishedDespiteSignal(SystemExit):
    """A successful exit, from a run that ended before a signal could stop it. A sweep must still stop."""

    def __init__(self, signal: int) -> None:
        super().__init__(0)
        self.signal = signal


def schema(arguments: list[str]) -> Schema:
    """Find the flags that decide which others exist, such as --arch, and return the full set of options."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("-a", dest="arch", nargs="?")
    parser.add_argument("--force", action="store_true")
    for name in (*DECIDING_OPTIONS, "config"):
        parser.add_argument(flag(name), nargs="?")
    flags = {name: value for name, value in vars(parser.parse_known_args(arguments)[0]).items() if value}
    if {"-h", "--help", HELP_ALL} & set(arguments):
        return help_schema(flags)
    return training_schema(read_config(Path(flags["config"]) if "config" in flags else None, "train") | flags)


def run(recipe: Recipe) -> None:
    """Train a model, or resume the run in --save-dir."""
    from nodemt_cli.core.devices import tune_process
    from nodemt_cli.training.train import train

    tune_process(recipe.training.threads)
    with _Display(recipe.training.log_interval) as display:
        outcome = train(recipe, display.show)
    if outcome.signal and "TORCHELASTIC_RUN_ID" in os.environ:
        logger.info("torchrun may now report the signal with a traceback of its own. Nothing is lost.")
    if not outcome.finished:
        sys.exit(outcome.exit_status)  # so that make and scripts do not go on
    if outcome.signal:
        raise FinishedDespiteSignal(outcome.signal)


class _Display:
    """Shows a live progress line on a terminal, and elsewhere a plain line for each log interval."""

    def __init__(self, log_interval: int) -> None:
        self.log_interval = log_interval
        self.bar = console.progress(time_left=False)
        self.first: TrainingStatus | None = None

    def __enter__(self) -> "_Display":
        return self

    def __exit__(self, *_: Any) -> None:
        if self.first:
            self.bar.stop()

    def show(self, status: "TrainingStatus") -> None:
        if self.first is None:  # only now, so that of several processes only rank 0 draws
            self.first = status
            self.bar.add_task("", total=1)
            self.bar.start()
        if not self.bar.disable:
            self.bar.update(TaskID(0), description=_line(status, self.first), completed=status.fraction_done)
        elif status.update % self.log_interval == 0:
            logger.info("%s", _line(status, self.first))


def _line(status: "TrainingStatus", first: "TrainingStatus") -> str:
    averages = status.averages
    parts = [f"update {status.update}", f"loss {averages['loss']:.3f}", f"ppl {averages['ppl']:.4g}"]
    if "nfe" in averages:
        parts.append(f"nfe {averages['nfe']:.0f}")
    parts.append(f"{averages['tokens_per_second']:,.0f} tokens/s")
    if (gained := status.fraction_done - first.fraction_done) > 0:
        left = (status.seconds - first.seconds) * (1 - status.fraction_done) / gained
        parts.append(f"{timedelta(seconds=round(left))} left")
    return "  ".join(parts)
