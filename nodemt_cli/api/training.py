"""`nodemt train`, for Python."""

import os
import signal
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from nodemt_cli.core.config import only_given
from nodemt_cli.core.devices import tuned_for_a_while
from nodemt_cli.runs.folder import RunFolder
from nodemt_cli.runs.logs import read_log
from nodemt_cli.training import train as loop
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.status import Callback

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """The result of `train`. Its logs cover all its restarts."""

    path: Path  # its folder
    checkpoint: Path  # the best one
    last_checkpoint: Path
    finished: bool  # false if it was stopped early; the same call then resumes it
    options: dict[str, Any] = field(repr=False)  # every option, as it was resolved
    train_log: list[dict[str, Any]] = field(repr=False)
    valid_log: list[dict[str, Any]] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)


def train(
    data: PathLike | Sequence[PathLike] | None = None,
    *more: PathLike,
    callback: Callback | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> Run:
    """Train a model on one or more data folders, or resume the run in `save_dir`.

    `options` are the command's flags, with underscores. They come before those of `config`, which is
    nodemt.toml if that exists, and those before the architecture's preset. `callback` is given a
    `TrainingStatus` after each update.
    """
    folders = [*(data if isinstance(data, list | tuple) else [data]), *more] if more else data
    recipe = Recipe.resolve(only_given({"data": folders, **options}), Path(config) if config else None)
    if callback:  # it may look at the gradients or change the network, which workers would keep from it
        recipe = replace(recipe, given=recipe.given | {"workers"})
    with (
        tuned_for_a_while(recipe.training.threads),
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(False),
    ):
        outcome = loop.train(recipe, callback or (lambda status: None))
    if outcome.signal:  # the run is saved, so the signal may now do what it would have done
        signal.raise_signal(outcome.signal)
    folder = RunFolder(recipe.training.save_dir)
    described = folder.read_description()
    resolved = described.get("training", {}) | described.get("model", {})
    logs = read_log(folder.train_log), read_log(folder.valid_log)
    return Run(folder.path, folder.best, folder.last, outcome.finished, resolved, *logs)
