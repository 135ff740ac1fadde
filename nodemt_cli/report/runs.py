"""Reads runs and results folders, and names their results."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from nodemt_cli.core.errors import FormatError, InputError
from nodemt_cli.core.files import real_path
from nodemt_cli.core.folders import RUN
from nodemt_cli.metrics import Scores, score
from nodemt_cli.metrics.protocols import scale_name
from nodemt_cli.metrics.tokenizers import tokenizer_for
from nodemt_cli.runs.folder import SWEEP_LOG, SWEEP_ORDER, RunFolder
from nodemt_cli.runs.logs import Record, is_number, read_log
from nodemt_cli.runs.results import HYPOTHESES, Translations, load_results, load_translations

logger = logging.getLogger(__name__)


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
    """Read runs, results folders and folders of them. The shortest unique end of its path names each.

    A results folder that lies inside its run stands for that run, with only this result.
    """
    distinct: dict[Path, Path] = {}
    for path in (path for folder in folders for path in _expanded(folder)):
        distinct.setdefault(real_path(path), path)
    if not distinct:
        raise InputError(f"No run in {folders[0]} has trained yet. Run the sweep again.")
    # Each run's folder, if it has one, and its results, by the folder that names it.
    found: dict[Path, tuple[Path | None, list[Translations]]] = {}
    for real, path in distinct.items():
        if not _is_results(path):
            found[path] = path, _results_of(path)
            continue
        result, run = load_results(path)
        if run not in distinct:  # or the run itself has this result
            found.setdefault(run if run and run in real.parents else path, (run, []))[1].append(result)
    names = _short_names(list(found))
    return [
        _load_run(name, position, *parts)
        for position, (name, parts) in enumerate(zip(names, found.values(), strict=True))
    ]


def with_scores(run: Run, metrics: Sequence[str]) -> Run:
    """Add these standard scores to each result, where `score` has not recorded them."""
    return replace(run, results=[_with_scores(result, metrics, run.name) for result in run.results])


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


def decoding_settings(result: Translations) -> list[str]:
    decoding = result.decoding
    checkpoint = " ".join(PurePath(path).name for path in decoding.provenance.checkpoints)
    return [
        checkpoint or "checkpoint unknown",
        decoding.provenance.direction,
        decoding.subset,
        f"--beam {decoding.beam}",
        decoding.flags,
    ]


def _labels(results: Sequence[Translations]) -> list[str]:
    """Name a run's results by what differs between them. Those that would share a name are numbered."""
    facts = [[*decoding_settings(result), f"update {result.updates:,}"] for result in results]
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


def _is_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in RUN.needed if not name.endswith(".pt"))


def _is_results(folder: Path) -> bool:
    return not _is_run(folder) and (folder / HYPOTHESES).exists()


def _expanded(folder: Path) -> Iterator[Path]:
    """Yield a run or a results folder itself, or else those inside it. A sweep's come in its grid's order."""
    inside = [path for path in sorted(folder.glob("[!.]*")) if path.is_dir()]
    if _is_run(folder) or _is_results(folder):
        yield folder
    elif (folder / SWEEP_LOG).exists():
        logger.warning(f"{folder} has not trained, and is left out. See {folder / SWEEP_LOG}.")
    elif inside := [p for p in inside if _is_run(p) or _is_results(p) or (p / SWEEP_LOG).exists()]:
        order = (folder / SWEEP_ORDER).read_text("utf-8").split() if (folder / SWEEP_ORDER).is_file() else []
        for path in sorted(inside, key=lambda path: [*order, path.name].index(path.name)):
            yield from _expanded(path)
    else:
        problem = f"holds no run.json or {HYPOTHESES}" if folder.is_dir() else "is not a folder"
        raise InputError(
            f"{folder} {problem}. Name the --save-dir of train or sweep, or the --results-path of generate."
        )


def _results_of(run: Path) -> list[Translations]:
    try:
        return load_translations(run)
    except FormatError as error:
        logger.warning(f"The report leaves out the translations of {run}: {error}")
        return []


def _load_run(name: str, position: int, folder: Path | None, results: list[Translations]) -> Run:
    results = [result for result in results if result.hypotheses]
    if folder is None:
        return Run(name, position, {}, [], [], results)
    files = RunFolder(folder)
    logs = read_log(files.train_log), read_log(files.valid_log)
    return Run(name, position, files.read_description(), *logs, results)


def _with_scores(result: Translations, metrics: Sequence[str], name: str) -> Translations:
    own = tokenizer_for(result.references)
    scales: dict[str, Scores] = {scale_name("standard", own): {}, "standard": {}, **result.scores}
    for metric in metrics:
        tokenize = own if metric == "bleu" else None
        scale = scale_name("standard", tokenize)
        if ("rouge1" if metric == "rouge" else metric) not in (known := scales[scale]):
            try:
                scales[scale] = known | score(
                    result.hypotheses, result.references, [metric], tokenize=tokenize
                )
            except InputError as error:
                logger.warning(f"The report leaves out {metric} for {name}: {error}")
    return replace(result, scores=scales)
