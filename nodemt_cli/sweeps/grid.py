"""The runs of a sweep: one for each combination of the varied options that trains another model."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

from nodemt_cli.core.config import read_config
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import describe, flag
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.sweeps.arguments import Axis, Known, Values, parse_axis, parse_flags, typed
from nodemt_cli.training.options import TrainOptions, unused_options
from nodemt_cli.training.recipe import Recipe, all_model_options, training_schema

MAX_COMBINATIONS = 10_000
_NOT_VARIED = ("save_dir", "user_dir", "force", "job_minutes")
_LONGEST_VALUE, _LONGEST_NAME = 40, 200  # characters, in a folder's name


@dataclass(frozen=True)
class Evaluation:
    """The options of one `generate`, and of each `score` of its results."""

    generate: Values
    scores: list[Values] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    """One run, and its evaluations by the name of their results folder."""

    name: str
    train: Values
    options: TrainOptions  # with the config file's and the defaults
    evaluations: dict[str, Evaluation] = field(default_factory=dict)


class Grid:
    """Gives each option to the first command that has it: train, generate or score."""

    def __init__(self, decoding: Known, scoring: Known, config: Path | None) -> None:
        """`decoding` and `scoring` are the options of generate and score that a sweep may set."""
        classes = [*all_model_options(), TrainOptions]
        self.config, self.training = config, {one.name: one for cls in classes for one in describe(cls)}
        self.decoding = {name: option for name, option in decoding.items() if name not in self.training}
        self.scoring, self._open = scoring, cache(Corpus)

    def trials(self, arguments: Sequence[str], vary: Sequence[str], common: Values) -> list[Trial]:
        """Check every combination's options, and return the runs. `common` goes to each train."""
        known = {**self.scoring, **self.decoding, **self.training}
        fixed, axes = parse_flags(arguments, known), [parse_axis(text, known) for text in vary]
        _check_axes(axes, fixed)
        trials: dict[str, Trial] = {}
        effective, reasons = set[str](), dict[str, str]()
        for varied in _combinations(axes):
            values = fixed | varied
            train, recipe = self._recipe(
                common | {name: values[name] for name in values if name in self.training}
            )
            unused = {
                name: why for names, why in unused_options(recipe.training, recipe.model) for name in names
            }
            unused = {name: why for name, why in unused.items() if name in varied}
            unused |= {
                name: f"is not an option of {recipe.arch}"
                for name in values
                if name in self.training and name not in train
            }
            effective, reasons = effective | (values.keys() - unused), unused | reasons
            # Without them, combinations that would train the same model get the same name.
            train = {name: value for name, value in train.items() if name not in unused}
            name = _name({name: train[name] for name in varied if name in train}) or "run"
            trial = trials.setdefault(name.casefold(), Trial(name, train, recipe.training))
            if trial.train != train:
                raise UsageError(
                    f"Two combinations would share the folder {name}. Rename one of their values."
                )
            self._add_evaluations(trial, values, varied)
        for name in reasons.keys() - effective:
            raise UsageError(f"{flag(name)} {reasons[name]}, so it would change no run. Leave it out.")
        return list(trials.values())

    def _recipe(self, values: Values) -> tuple[Values, Recipe]:
        """Return those of the values that their architecture takes, typed, and the recipe that they give."""
        general = {
            one.name: typed(one, values[one.name]) for one in describe(TrainOptions) if one.name in values
        }
        # With `force`, the schema does not look for a run to resume.
        schema = training_schema(read_config(self.config, "train") | values | general | {"force": True})
        own = {option.name: option for option in schema.options}
        train = {name: typed(own[name], value) for name, value in values.items() if name in own}
        (recipe,) = schema.resolve("train", train, self.config)
        return train, recipe

    def _add_evaluations(self, trial: Trial, values: Values, varied: Values) -> None:
        generate, score = (
            {name: typed(known[name], value) for name, value in values.items() if name in known}
            for known in (self.decoding, self.scoring)
        )
        label = _name({name: generate[name] for name in varied if name in generate})
        subset = generate.get("gen_subset") or read_config(self.config, "generate").get("gen_subset")
        for direction, test_set in self._test_sets(trial.options, subset):
            name = "_".join(filter(None, ["results", direction, label]))
            scores = trial.evaluations.setdefault(name, Evaluation(generate | test_set)).scores
            scores += [score] * (score not in scores)

    def _test_sets(self, options: TrainOptions, subset: str | None) -> list[tuple[str, Values]]:
        """Return a label and generate's options for each direction. Without a test split, valid serves."""
        wanted, found = [subset] if subset else ["test", "valid"], dict[str, Values]()
        for number, folder in enumerate(options.data, 1):
            corpus = self._open(folder)
            codes = corpus.source.code, corpus.target.code
            if split := next((name for name in wanted if name in corpus.splits), None):
                for source, target in [codes, codes[::-1]][: 1 + options.two_way]:
                    label = _safe(f"{source}-{target}")
                    values = {
                        "data": folder,
                        "gen_subset": split,
                        "source_lang": source,
                        "target_lang": target,
                    }
                    found[f"{label}-{number}" if label in found else label] = values
        if not found:
            remedy = f"Run preprocess with --{wanted[0]}pref or --{wanted[0]}-size."
            raise UsageError(f"{options.data[0]} has no {' or '.join(wanted)} split to score. {remedy}")
        return [(label if len(found) > 1 else "", values) for label, values in found.items()]


def _check_axes(axes: Sequence[Axis], fixed: Values) -> None:
    names = [axis.name for axis in axes]
    for axis in axes:
        if axis.name in fixed or names.count(axis.name) > 1:
            raise UsageError(f"{flag(axis.name)} is given twice. List all its values in one --vary.")
        for name in _NOT_VARIED:
            if any(name in variant for variant in axis.variants):
                raise UsageError(f"{flag(name)} holds for the whole sweep, so it cannot be varied.")
    if (count := math.prod(len(axis.variants) for axis in axes)) > MAX_COMBINATIONS:
        raise UsageError(
            f"--vary gives {count:,} combinations, and a sweep takes {MAX_COMBINATIONS:,} at most."
        )


def _combinations(axes: Sequence[Axis]) -> Iterator[Values]:
    for variants in product(*(axis.variants for axis in axes)):
        merged: Values = {}
        for name, value in (item for variant in variants for item in variant.items()):
            if merged.setdefault(name, value) != value:
                raise UsageError(f"Two --vary set {flag(name)}, to {merged[name]} and to {value}. Keep one.")
        yield merged


def _name(varied: Values) -> str:
    """Name a folder like `node-t-concat_adjoint_lr-0.01_seed-2`, whatever the order of the flags."""

    def part(name: str) -> str:
        value, spelled = varied[name], flag(name)[2:]
        if isinstance(value, bool):
            return spelled if value else f"no-{spelled}"
        text = _safe(" ".join(map(str, value)) if isinstance(value, tuple) else str(value))
        return text if name == "arch" else f"{spelled}-{text}"

    name = "_".join(map(part, sorted(varied, key=lambda name: (name != "arch", name == "seed", name))))
    return name if len(name.encode()) <= _LONGEST_NAME else _safe(name)


def _safe(text: str) -> str:
    """Make text fit a file's name on any system. If that changes it, a checksum keeps it distinct."""
    plain = re.sub(r"[^\w.+-]+", "-", text)[-_LONGEST_VALUE:].strip(".")
    return (
        text
        if plain == text
        else f"{plain.strip('-.')}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:6]}"
    )
