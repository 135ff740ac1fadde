"""Running a sweep. Each of its runs is the commands train, generate and score, as a user would type them."""

import logging
import os
import shlex
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nodemt_cli.commands import generate, score
from nodemt_cli.commands.app import main
from nodemt_cli.commands.flags import schema_of
from nodemt_cli.commands.generate import splits
from nodemt_cli.commands.train import FinishedDespiteSignal
from nodemt_cli.core.config import read_config
from nodemt_cli.core.devices import tune_process
from nodemt_cli.core.errors import InputError, UsageError, explain
from nodemt_cli.core.files import atomic_write
from nodemt_cli.core.folders import KINDS
from nodemt_cli.core.locks import Lock
from nodemt_cli.core.options import describe
from nodemt_cli.core.replacing import HIDDEN
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.runs.folder import SWEEP_LOG, SWEEP_ORDER, RunFolder
from nodemt_cli.sweeps.arguments import Values, as_arguments
from nodemt_cli.sweeps.grid import Grid, Trial
from nodemt_cli.sweeps.pool import Pool, divide_machine
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup import open_trainer
from nodemt_cli.training.train import UNFINISHED, catching_signals, job_end, time_to_stop
from nodemt_cli.translation.options import TranslationOptions

logger = logging.getLogger(__name__)

FAILED = 1  # the exit status if a run failed
_COMMANDS = {"generate": generate, "score": score}
_IS_DONE: dict[str, Callable[..., bool]] = {"generate": splits.is_done, "score": score.is_done}
_DECODING = (TranslationOptions.names() | {"gen_subset"}) - {"source_lang", "target_lang"}


class Sweep:
    def __init__(
        self,
        arguments: Sequence[str],
        vary: Sequence[str],
        folder: Path,
        user_dir: Path | None,
        config: Path | None,
    ) -> None:
        """Check the options of every command that the sweep will run."""
        if folder.is_file() or any(kind.vouched_for(folder) for kind in KINDS):
            raise UsageError(
                f"--save-dir {folder} is in use, and a sweep needs a folder for its runs. Name another."
            )
        user_dir = user_dir or read_config(config, "train").get("user_dir")
        import_user_dir(user_dir and Path(user_dir))
        decoding = {one.name: one for one in schema_of(generate.run).options if one.name in _DECODING}
        scoring = {
            one.name: one for one in describe(score.MetricOptions) if one.name not in ("json", "confidence")
        }
        with _warning_once():
            trials = Grid(decoding, scoring, config).trials(
                arguments, vary, {"user_dir": user_dir} if user_dir else {}
            )
        self.trials = [replace(one, train=one.train | {"save_dir": folder / one.name}) for one in trials]
        for command, values in (step for trial in self.trials for step in _evaluation_steps(trial, {})):
            _options_of(command, values, config)
            for path in (values.get("glossary"), *values.get("memory", ())):
                if path and not path.exists():
                    raise InputError(f"{path} does not exist. Name another, or leave it out.")
        self.folder, self.config = folder, config
        self.finished: set[str] = set()
        self.failures: dict[str, str] = {}

    def run(self, jobs: int | None) -> int:
        """Run what is not finished, and return the exit status."""
        shares = divide_machine([trial.options for trial in self.trials], jobs)
        pool = Pool(shares, time_to_stop(job_end(self.trials[0].options.job_minutes)), __name__)
        refusal = (
            f"Another 'nodemt sweep' is running in {self.folder}. Wait for it, or give another --save-dir."
        )
        with (
            Lock(self.folder / f"{HIDDEN}sweep.lock", self.folder, refusal),
            catching_signals(pool.stop) as signals,
        ):
            trained = self._set_up_all(pool)
            if not pool.stopped:
                with atomic_write(self.folder / SWEEP_ORDER) as file:
                    file.writelines(f"{trial.name}\n" for trial in self.trials)
                count = len(self.trials)
                logger.info(
                    "Runs: %d, of which %d have trained. At a time: %d.", count, len(trained), len(shares)
                )
            for trial, status in pool.map(partial(_perform, self.config, trained), self.trials):
                self._note(trial, status, pool)
        if len(self.finished) + len(self.failures) < len(self.trials):
            return 128 + signals[0] if signals else UNFINISHED
        return FAILED if self.failures else 0

    def finished_results(self) -> list[Path]:
        finished = (trial for trial in self.trials if trial.name in self.finished)
        return [self.folder / trial.name / name for trial in finished for name in trial.evaluations]

    def conclude(self) -> None:
        for name, cause in self.failures.items():
            logger.error("%s failed: %s (see %s)", name, cause, self.folder / name / SWEEP_LOG)
        if left := len(self.trials) - len(self.finished):
            how = self.trials[0].options.how_to_resume
            logger.info("%d of %d runs are not finished. %s", left, len(self.trials), how)
        else:
            logger.info("For LaTeX: nodemt report %s --table table.tex", shlex.quote(str(self.folder)))

    def _set_up_all(self, pool: Pool) -> set[str]:
        """Set each run up without training it, so that mistakes show first. Return the trained ones."""
        distinct: dict[str, Trial] = {}
        for trial in self.trials:  # of new runs that differ only in seed, one is enough
            is_new = not (self.folder / trial.name).exists()
            distinct.setdefault(
                repr(trial.train | {"seed": 0, "save_dir": ""}) if is_new else trial.name, trial
            )
        logger.info("Checking the grid.")
        trained: set[str] = set()
        for trial, outcome in pool.map(partial(_set_up, self.config), list(distinct.values())):
            if isinstance(outcome, str):
                raise UsageError(f"{trial.name}: {outcome} No run was started.")
            if outcome:
                trained.add(trial.name)
        return trained

    def _note(self, trial: Trial, status: int | None, pool: Pool) -> None:
        if status == UNFINISHED:
            pool.stop()
        if status == 0:
            self.finished.add(trial.name)
            word = "finished"
        elif (status and (status == UNFINISHED or status > 128)) or (status is None and pool.stopped):
            word = "stopped"
        else:
            log, word = self.folder / trial.name / SWEEP_LOG, "failed"
            lines = log.read_text("utf-8", "replace").strip().splitlines() if status and log.is_file() else []
            killed = "its process was killed, perhaps for lack of memory. Try fewer --jobs."
            self.failures[trial.name] = lines[-1].removeprefix("error: ") if lines else killed
        logger.info(
            "[%d/%d] %s: %s", len(self.finished) + len(self.failures), len(self.trials), trial.name, word
        )


def _set_up(config: Path | None, trial: Trial, share: Values) -> bool | str:
    """Return whether a run has finished training, or the user's mistake that would stop it."""
    logging.disable()
    try:
        recipe = Recipe.resolve(trial.train | share, config)
        tune_process(recipe.training.threads)
        with open_trainer(recipe) as trainer:
            return trainer.is_finished()
    except (UsageError, InputError, OSError) as error:
        return explain(error)
    except Exception:  # a crash or a damaged file concerns only this run, which will report it
        return False


def _perform(config: Path | None, trained: set[str], trial: Trial, share: Values) -> int:
    """Run those of a trial's commands whose work is not done, and return an exit status."""
    log = trial.train["save_dir"] / SWEEP_LOG
    training = [("train", trial.train | share)] * (trial.name not in trained)
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    try:
        for command, values in [*training, *_evaluation_steps(trial, share)]:
            if command == "train" or not _IS_DONE[command](*_options_of(command, values, config)):
                arguments = as_arguments(command, values | {"config": config})
                print(f"$ nodemt {shlex.join(arguments)}", file=sys.stderr, flush=True)
                if status := _exit_status(arguments):
                    return status
    except Exception:
        traceback.print_exc()
        return FAILED
    return 0


def _exit_status(arguments: list[str]) -> int:
    try:
        main(arguments)
    except FinishedDespiteSignal as exit:
        return 128 + exit.signal
    except SystemExit as exit:
        return exit.code if isinstance(exit.code, int) else FAILED * bool(exit.code)
    return 0


def _evaluation_steps(trial: Trial, share: Values) -> Iterator[tuple[str, Values]]:
    run = RunFolder(trial.train["save_dir"])
    machine = {
        name: trial.train[name] for name in ("device", "threads", "user_dir", "force") if name in trial.train
    }
    for name, evaluation in trial.evaluations.items():
        results = {"results_path": run.path / name}
        yield "generate", evaluation.generate | machine | share | results | {"path": str(run.best)}
        yield from (("score", values | results) for values in evaluation.scores)


def _options_of(command: str, values: Values, config: Path | None) -> list[Any]:
    return schema_of(_COMMANDS[command].run).resolve(command, values, config)


@contextmanager
def _warning_once() -> Iterator[None]:
    """Give each warning about an option once, and not for every combination."""
    seen, options_logger = set[str](), logging.getLogger(read_config.__module__)

    def is_new(record: logging.LogRecord) -> bool:
        was_seen = record.getMessage() in seen
        seen.add(record.getMessage())
        return not was_seen

    options_logger.addFilter(is_new)
    try:
        yield
    finally:
        options_logger.removeFilter(is_new)
