"""Choosing the options that the user left open, from the corpus, the machine and the run's start."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.architectures.registry import Architecture, Resources
from nodemt_cli.architectures.transformer import TransformerOptions
from nodemt_cli.architectures.word_options import WordOptions
from nodemt_cli.core.options import describe, flag_with
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.training.options import JOINED_SHARE, TrainOptions
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup.finetuning import finetuning_defaults
from nodemt_cli.training.setup.transfer import transfer_defaults
from nodemt_cli.training.start import Fresh, Resume, Start

Values = dict[str, Any]

MACHINE_OPTIONS = ("workers", "bf16")  # the planned choices that hold for fine-tuning too
LIMITS = {"max_minutes", "max_update", "max_epoch"}
METRIC = "best_checkpoint_metric"
WIDEST_FOR_WORKERS = 256  # a wider model's matrix products are large enough for threads
NARROWEST_FOR_BF16 = 128  # on a CPU, smaller products do not repay the conversions


def resolve(
    recipe: Recipe, start: Start, corpus: Corpus, resources: Resources, mixes: bool
) -> tuple[Recipe, Values]:
    """Return the final recipe, and the values that were chosen for it. This is a pure function.

    An option that the user gave always stands. Of the others, a stored model settles its shape, and the
    architecture's plan chooses some; in fine-tuning, the defaults of fine-tuning do. The rest keep the
    preset's values. `mixes` says whether old data will be mixed into the corpus.
    """
    options, validates = recipe.training, "valid" in corpus.splits
    shape = _stored_shape(recipe, start)
    chosen = _plan(recipe, shape, resources, validates)
    if options.finetune_from_model and not start.fine_tunes:
        defaults = transfer_defaults(chosen.get("lr", options.lr))
        chosen |= {name: value for name, value in defaults.items() if name not in recipe.given}
    if isinstance(start, Resume):
        chosen |= _kept_from_run(chosen, recipe, start)
    if start.fine_tunes:
        chosen = _for_finetuning(chosen, recipe, start, resources, validates, mixes)
    values = vars(options) | vars(recipe.model) | shape | chosen | _augmentation(recipe, start)
    return replace(recipe, training=options.pick(values), model=recipe.model.pick(values)), chosen


def describe_choices(chosen: Mapping[str, Any]) -> str:
    return " ".join(flag_with(name, value) for name, value in chosen.items() if value) or "nothing"


def _stored_shape(recipe: Recipe, start: Start) -> Values:
    """Return a stored model's sizes, which a plan must not choose again."""
    if isinstance(start, Fresh) or not ARCHITECTURES.get(recipe.arch).plan:
        return {}
    fixed = {option.name for option in describe(type(recipe.model)) if not option.adjustable} - recipe.given
    return {name: value for name, value in start.record["options"].items() if name in fixed}


def _plan(recipe: Recipe, shape: Values, resources: Resources, validates: bool) -> Values:
    """Return the architecture's choices for the options that are still open."""
    architecture, values = ARCHITECTURES.get(recipe.arch), vars(recipe.training) | vars(recipe.model)
    settled = shape | {name: values[name] for name in recipe.given & values.keys()}
    plan = (
        architecture.plan(resources, settled)
        if architecture.plan
        else _default_plan(architecture, values, resources)
    )
    closed = settled.keys() | _ruled_out(recipe.training, resources, validates)
    return {name: value for name, value in plan.items() if name not in closed}


def _default_plan(architecture: Architecture, values: Values, resources: Resources) -> Values:
    """Choose the precision and the workers for an architecture that has no plan of its own."""
    # A plug-in may keep state in its modules, which workers would not share.
    built_in = architecture.build.__module__.startswith("nodemt_cli.") and not values["user_dir"]
    is_narrow = max(values.get(name, 0) for name in ("embed_dim", "hidden_size")) <= WIDEST_FOR_WORKERS
    workers = resources.workers_for(min(resources.batch_tokens(values) or math.inf, resources.tokens))
    plan: Values = {}
    width = "embed_dim" if issubclass(architecture.options, TransformerOptions) else "decoder_hidden_size"
    if resources.bf16 and (resources.gpu or (built_in and values.get(width, 0) >= NARROWEST_FOR_BF16)):
        plan["bf16"] = True
    if built_in and is_narrow and workers > 1 and 2 * workers >= resources.cores:
        plan["workers"] = workers
    return {name: value for name, value in plan.items() if name not in architecture.preset}


def _kept_from_run(plan: Values, recipe: Recipe, start: Resume) -> Values:
    """A run keeps its plan while its limits stay, and always the metric that picked its best checkpoint."""
    limits = LIMITS & (recipe.given | start.given)
    has_same_limits = all(getattr(recipe.training, name) == start.options[name] for name in limits)
    kept = plan.keys() - start.given - set(MACHINE_OPTIONS) if has_same_limits else set()
    return {name: start.options[name] for name in plan if name in kept or name == METRIC}


def _for_finetuning(
    plan: Values, recipe: Recipe, start: Start, resources: Resources, validates: bool, mixes: bool
) -> Values:
    """Replace a plan with the defaults of fine-tuning. Only its choices for the machine stay."""
    lr = plan.get("lr", recipe.training.lr)
    defaults = finetuning_defaults(recipe.training, lr, resources.tokens, validates, mixes)
    if isinstance(start, Resume):
        defaults = {name: start.options[name] for name in defaults}
    defaults |= {name: plan[name] for name in MACHINE_OPTIONS if name in plan}
    return {name: value for name, value in defaults.items() if name not in recipe.given}


def _augmentation(recipe: Recipe, start: Start) -> Values:
    """A new run augments, and a new model then gets a pointer. Stored ones stay as they were."""
    values = {"augment": True, "join_pairs": JOINED_SHARE}
    for name in values:
        if (given := getattr(recipe.training, name)) is not None:
            values[name] = given
        elif isinstance(start, Resume):
            values[name] = start.options[name]
    if isinstance(recipe.model, WordOptions) and recipe.model.copy is None:
        values["copy"] = (
            values["augment"] if isinstance(start, Fresh) else bool(start.record["options"].get("copy"))
        )
    return values


def _ruled_out(options: TrainOptions, resources: Resources, validates: bool) -> set[str]:
    """Return the options that no plan may choose, given the user's options, data and machine."""
    conflicts = {
        "lr": options.optimizer != "muon",
        "max_tokens": options.batch_size,
        "max_minutes": not options.is_open_ended,
        "max_update": not options.is_open_ended,
        METRIC: not validates,
        "validate_interval_updates": not validates or options.counts_validations,
        "workers": options.compile or not resources.can_fork,
    }
    return {name for name, conflict in conflicts.items() if conflict}
