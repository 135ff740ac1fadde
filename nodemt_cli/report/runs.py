"""Reads runs from their folders, and groups them for comparison."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nodemt_cli.core.errors import FormatError, InputError
from nodemt_cli.metrics import Scores, score
from nodemt_cli.metrics.protocols import scale_name
from nodemt_cli.metrics.tokenizers import tokenizer_for
from nodemt_cli.runs.folder import RunFolder
from nodemt_cli.runs.logs import Record, is_number, read_log
from nodemt_cli.runs.results import Translations, load_translations

logger = logging.getLogger(__name__)

_STANDARD_METRICS = {"bleu": "bleu", "chrf": "chrf", "rouge": "rouge1"}  # metric -> a key in its scores
# Options in which two runs may differ and still repeat one experiment.
_IGNORED_OPTIONS = {"seed", "save_dir", "force", "device", "threads", "log_interval", "tensorboard_logdir"}


@dataclass(frozen=True)
class Run:
    """A training run. Any part is empty if the run is unfinished, unvalidated or has translated nothing."""

    name: str
    description: Record
    train: list[Record]
    valid: list[Record]
    translations: Translations | None

    @property
    def scores(self) -> dict[str, Scores]:
        return self.translations.scores if self.translations else {}

    def latest(self, key: str) -> float | None:
        values = [record[key] for record in self.train if is_number(record.get(key))]
        return values[-1] if values else None


def load_runs(folders: Sequence[Path]) -> list[Run]:
    """Read each folder once, and name it by the shortest unique end of its path."""
    distinct: dict[str, Path] = {}
    for folder in folders:
        distinct.setdefault(os.path.realpath(folder), folder)
    paths = list(distinct.values())
    return [_load_run(folder, name) for folder, name in zip(paths, _short_names(paths), strict=True)]


def by_test_set(runs: Sequence[Run]) -> list[list[tuple[Run, Translations]]]:
    """Group the runs by the text that they translated. Scores are comparable only within a group."""
    groups: dict[tuple[str, ...], list[tuple[Run, Translations]]] = {}
    for run in runs:
        if texts := run.translations:
            groups.setdefault((*texts.sources, *texts.references), []).append((run, texts))
    return list(groups.values())


def seed_groups(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs that differ only in seed, and decoded the same test set with the same options."""
    groups: dict[str, dict[object, Run]] = {}
    for number, same_text in enumerate(by_test_set(runs)):
        for run, texts in same_text:
            training = run.description.get("training", {})
            options = {name: value for name, value in training.items() if name not in _IGNORED_OPTIONS}
            recipe = [
                number,
                run.description | {"training": options},
                texts.decoding.beam,
                texts.decoding.flags,
            ]
            # A seed counts once: a second run of it would only narrow the spread.
            groups.setdefault(json.dumps(recipe, sort_keys=True), {}).setdefault(training.get("seed"), run)
    return [list(group.values()) for group in groups.values() if len(group) > 1]


def _short_names(folders: Sequence[Path]) -> list[str]:
    paths = [Path(os.path.normpath(folder.absolute())).parts for folder in folders]
    names = []
    for parts in paths:
        length = 1
        while length < len(parts) and sum(other[-length:] == parts[-length:] for other in paths) > 1:
            length += 1
        names.append(Path(*parts[-length:]).as_posix())
    return names


def _load_run(folder: Path, name: str) -> Run:
    files = RunFolder(folder)
    logs = read_log(files.train_log), read_log(files.valid_log)
    run = Run(name, files.read_description(), *logs, _scored_translations(folder))
    if not (run.description or run.train or run.valid or run.translations):
        problem = "holds no run.json or training log" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {problem}. Name the --save-dir of `nodemt train`, such as checkpoints.")
    return run


def _scored_translations(folder: Path) -> Translations | None:
    """Load a run's translations, and compute the standard scores that `score` has not recorded."""
    try:
        texts = load_translations(folder)
    except FormatError as error:
        logger.warning(f"The report leaves out the translations of {folder}: {error}")
        return None
    if texts is None or not texts.hypotheses:
        return None
    own = tokenizer_for(texts.references)
    scales: dict[str, Scores] = {scale_name("standard", own): {}, "standard": {}, **texts.scores}
    for metric, key in _STANDARD_METRICS.items():
        tokenize = own if metric == "bleu" else None
        scale = scale_name("standard", tokenize)
        if key not in (known := scales[scale]):
            try:
                scales[scale] = known | score(texts.hypotheses, texts.references, [metric], tokenize=tokenize)
            except InputError as error:
                logger.warning(f"The report leaves out {metric} for {folder}: {error}")
    return replace(texts, scores=scales)
