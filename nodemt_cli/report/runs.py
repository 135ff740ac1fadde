"""Reads runs from their folders, names their results, and groups them for comparison."""

import json
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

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
    position: int  # among the report's runs; it decides the colour
    description: Record
    train: list[Record]
    valid: list[Record]
    results: list[Translations]

    @property
    def options(self) -> Record:
        return self.description.get("model", {}) | self.description.get("training", {})

    def latest(self, key: str, until: float = float("inf")) -> float | None:
        """Return the last value of a key in the training log, up to this update."""
        records = (record for record in reversed(self.train) if record["update"] <= until)
        return next((record[key] for record in records if is_number(record.get(key))), None)


@dataclass(frozen=True)
class System:
    """A row of the report: one result of a run, or a run that has no result yet."""

    name: str
    run: Run
    result: Translations | None

    @property
    def scores(self) -> dict[str, Scores]:
        return self.result.scores if self.result else {}

    @property
    def is_outdated(self) -> bool:
        """Whether the run has trained further since it made this result."""
        return bool(self.result and self.result.updates < (self.run.latest("update") or 0))

    def trained(self, key: str) -> float | None:
        """Return a value of the training log as it stood when this result was made."""
        return self.run.latest(key, self.result.updates) if self.result else self.run.latest(key)


def load_runs(folders: Sequence[Path]) -> list[Run]:
    """Read each folder once, and name it by the shortest unique end of its path."""
    distinct: dict[str, Path] = {}
    for folder in folders:
        distinct.setdefault(os.path.realpath(folder), folder)
    paths = list(distinct.values())
    return list(map(_load_run, paths, _short_names(paths), range(len(paths))))


def systems_of(runs: Sequence[Run]) -> list[System]:
    systems = []
    for run in runs:
        names = [f"{run.name} ({label})" if label else run.name for label in _labels(run.results)]
        systems += list(map(System, names, [run] * len(names), run.results)) or [System(run.name, run, None)]
    return systems


def by_test_set(systems: Sequence[System]) -> list[list[tuple[System, Translations]]]:
    """Group the results by the text that they translated. Scores are comparable only within a group."""
    groups: dict[tuple[str, ...], list[tuple[System, Translations]]] = {}
    for system in systems:
        if result := system.result:
            groups.setdefault((*result.sources, *result.references), []).append((system, result))
    return list(groups.values())


def seed_groups(systems: Sequence[System]) -> list[list[System]]:
    """Group the current results of runs that differ only in seed, and decoded one test set in one way."""
    groups: dict[str, dict[object, System]] = {}
    for test_set, results in enumerate(by_test_set([system for system in systems if not system.is_outdated])):
        for system, result in results:
            run, made = system.run, result.decoding.provenance
            options = {name: value for name, value in run.options.items() if name not in _IGNORED_OPTIONS}
            training = [run.description.get(key) for key in ("arch", "fingerprint", "changes", "code")]
            decoding = [_settings(result), list(made.files.values()), made.nodemt]
            key = json.dumps([test_set, options, training, decoding], sort_keys=True)
            # A seed counts once: a second run of it would only narrow the spread.
            groups.setdefault(key, {}).setdefault(run.options.get("seed"), system)
    return [list(group.values()) for group in groups.values() if len(group) > 1]


def _settings(result: Translations) -> list[str]:
    decoding = result.decoding
    checkpoint = " ".join(PurePath(path).name for path in decoding.provenance.checkpoints)
    return [checkpoint or "checkpoint unknown", decoding.subset, f"--beam {decoding.beam}", decoding.flags]


def _labels(results: Sequence[Translations]) -> list[str]:
    """Name a run's results by what differs between them. Those that would share a name are numbered."""
    facts = [[*_settings(result), f"update {result.updates:,}"] for result in results]
    differing = [values for values in zip(*facts, strict=True) if len(set(values)) > 1]
    parts = [tuple(values[row] for values in differing if values[row]) for row in range(len(results))]
    counts = Counter(parts)
    return [", ".join([*own, f"no. {row}"] if counts[own] > 1 else own) for row, own in enumerate(parts, 1)]


def _short_names(folders: Sequence[Path]) -> list[str]:
    paths = [Path(os.path.normpath(folder.absolute())).parts for folder in folders]
    names = []
    for parts in paths:
        length = 1
        while length < len(parts) and sum(other[-length:] == parts[-length:] for other in paths) > 1:
            length += 1
        names.append(Path(*parts[-length:]).as_posix())
    return names


def _load_run(folder: Path, name: str, position: int) -> Run:
    files = RunFolder(folder)
    try:
        results = [_with_scores(result, folder) for result in load_translations(folder) if result.hypotheses]
    except FormatError as error:
        logger.warning(f"The report leaves out the translations of {folder}: {error}")
        results = []
    logs = read_log(files.train_log), read_log(files.valid_log)
    run = Run(name, position, files.read_description(), *logs, results)
    if not (run.description or run.train or run.valid or run.results):
        problem = "holds no run.json or training log" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {problem}. Name the --save-dir of `nodemt train`, such as checkpoints.")
    return run


def _with_scores(result: Translations, folder: Path) -> Translations:
    """Add the standard scores that `score` has not recorded."""
    own = tokenizer_for(result.references)
    scales: dict[str, Scores] = {scale_name("standard", own): {}, "standard": {}, **result.scores}
    for metric, key in _STANDARD_METRICS.items():
        tokenize = own if metric == "bleu" else None
        scale = scale_name("standard", tokenize)
        if key not in (known := scales[scale]):
            try:
                scales[scale] = known | score(
                    result.hypotheses, result.references, [metric], tokenize=tokenize
                )
            except InputError as error:
                logger.warning(f"The report leaves out {metric} for {folder}: {error}")
    return replace(result, scores=scales)
