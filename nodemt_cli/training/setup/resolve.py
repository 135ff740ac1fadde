"""Choosing the options that the user left open, from the corpus, the machine and the run's start."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.architectures.registry import Architecture, Resources
from nodemt_cli.core.options import describe, flag
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.layers.word_options import WordOptions
from nodemt_cli.training.options import JOINED_SHARE, TrainOptions
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup.finetuning import finetuning_defaults
from nodemt_cli.training.start import Fresh, Resume, Start

Values = dict[str, Any]

MACHINE_OPTIONS = ("workers", "bf16")  # the planned choices that hold for fine-tuning too
LIMITS = {"max_minutes", "max_update", "max_epoch"}
METRIC = "best_checkpoint_metric"
WIDEST_FOR_WORKERS = 256  # a wider model's matrix products are large enough for threads


def resolve(
    recipe: Recipe, start: Start, corpus: Corpus, resources: Resources, mixes: bool
) -> tuple[Recipe, Values]:
    """Return the final recipe, and the values that were chosen for it. This is a pure function.

    An option that the user gave always stands. The others come from the first of these that has them: the
    stored model's shape, the defaults of fine-tuning, the architecture's plan, and its preset. `mixes`
    says whether old data will be mixed into the corpus.
    """
    architecture, options = ARCHITECTURES.get(recipe.arch), recipe.training
    stored = {} if isinstance(start, Fresh) else start.record["options"]
    previous = start.options if isinstance(start, Resume) else {}
    values = vars(options) | vars(recipe.model)

    if architecture.plan:
        shape = {option.name for option in describe(type(recipe.model)) if not option.adjustable}
        shape &= stored.keys()
        values |= {name: stored[name] for name in shape - recipe.given}
        settled = (shape | recipe.given) & values.keys()
        chosen = architecture.plan(resources, {name: values[name] for name in settled})
    else:
        settled = {*recipe.given, *architecture.preset}
        chosen = _default_plan(architecture, values, resources, corpus)
    settled |= _ruled_out(options, corpus, resources)
    chosen = {name: value for name, value in chosen.items() if name not in settled}
    if isinstance(start, Resume) and _has_same_limits(recipe, start):  # the run keeps its plan
        chosen |= {name: previous[name] for name in chosen.keys() - start.given - set(MACHINE_OPTIONS)}
    if previous and METRIC in chosen:  # the run's best checkpoint was picked by it
        chosen[METRIC] = previous[METRIC]

    if options.finetune_from_model:
        defaults = finetuning_defaults(
            options, chosen.get("lr", options.lr), resources.tokens, "valid" in corpus.splits, mixes
        )
        defaults |= {name: previous[name] for name in defaults if previous}
        defaults |= {name: chosen[name] for name in MACHINE_OPTIONS if name in chosen}
        chosen = {name: value for name, value in defaults.items() if name not in recipe.given}

    values |= chosen
    for name, default in {"augment": True, "join_pairs": JOINED_SHARE}.items():
        if values[name] is None:
            values[name] = previous[name] if previous else default
    if isinstance(recipe.model, WordOptions) and recipe.model.copy is None:
        values["copy"] = bool(stored.get("copy") if stored else values["augment"])
    return replace(recipe, training=options.pick(values), model=recipe.model.pick(values)), chosen


def describe_choices(chosen: Mapping[str, Any]) -> str:
    flags = (flag(name) + f" {value}" * (value is not True) for name, value in chosen.items() if value)
    return " ".join(flags) or "nothing"


def _has_same_limits(recipe: Recipe, start: Resume) -> bool:
    named = LIMITS & (recipe.given | start.given)
    return all(getattr(recipe.training, name) == start.options[name] for name in named)


def _default_plan(architecture: Architecture, values: Values, resources: Resources, corpus: Corpus) -> Values:
    """Choose the precision and the workers for an architecture that has no plan of its own."""
    if resources.gpu:
        return {"bf16": True} if resources.bf16 else {}
    # A plug-in may keep state in its modules, which workers would not share.
    built_in = architecture.build.__module__.startswith("nodemt_cli.") and not values["user_dir"]
    if not built_in or max(values.get(name, 0) for name in ("embed_dim", "hidden_size")) > WIDEST_FOR_WORKERS:
        return {}
    pair_tokens = corpus.splits["train"].target.lengths.mean() + 1
    limits = values["max_tokens"] or math.inf, (values["batch_size"] or math.inf) * pair_tokens
    workers = resources.workers_for(min(*limits, resources.tokens))
    return {"workers": workers} if workers > 1 and 2 * workers >= resources.cores else {}


def _ruled_out(options: TrainOptions, corpus: Corpus, resources: Resources) -> set[str]:
    """Return the options that no plan may choose, given the user's options, data and machine."""
    conflicts = {
        "lr": options.optimizer != "muon",
        "max_tokens": options.batch_size,
        "max_minutes": not options.is_open_ended,
        "max_update": not options.is_open_ended,
        METRIC: "valid" not in corpus.splits,
        "validate_interval_updates": "valid" not in corpus.splits or options.counts_validations,
        "workers": options.compile or not resources.can_fork,
    }
    return {name for name, conflict in conflicts.items() if conflict}
