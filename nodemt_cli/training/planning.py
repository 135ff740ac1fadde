"""Choosing, for the corpus and the machine, the options that the user left open."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import torch

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.architectures.registry import Architecture, Resources
from nodemt_cli.core.devices import card_memory, has_fast_bf16
from nodemt_cli.core.options import describe, flag
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.training.corpus_weights import given_weights, tokens_by_part
from nodemt_cli.training.finetuning import gentle_recipe
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.replicas import Replicas
from nodemt_cli.training.workers import can_fork

logger = logging.getLogger(__name__)

FOR_THE_MACHINE = ("workers", "bf16")  # the choices that hold for fine-tuning too
METRIC = "best_checkpoint_metric"
WIDEST_FOR_WORKERS = 256  # a wider model's products are large enough for threads


def planned(
    recipe: Recipe,
    corpus: Corpus,
    replicas: Replicas,
    trained: Mapping[str, Any],
    resumed: Mapping[str, Any] | None,
) -> Recipe:
    """`trained` has the options of the model that is resumed or fine-tuned, whose shape cannot change."""
    architecture, options = ARCHITECTURES.get(recipe.arch), recipe.training
    values = vars(options) | vars(recipe.model)
    resources = replicas.ask_leader(lambda: _resources(corpus, options, replicas))
    if architecture.plan:
        shape = {each.name for each in describe(type(recipe.model)) if not each.adjustable} & trained.keys()
        values |= {name: trained[name] for name in shape - recipe.given}
        given = {name: values[name] for name in (shape | recipe.given) & values.keys()}
        chosen, settled = architecture.plan(resources, given), set(given)
    else:
        chosen = _for_the_machine(architecture, values, resources, corpus)
        settled = {*recipe.given, *architecture.preset}
    for name in settled | _ruled_out(options, corpus, replicas):
        chosen.pop(name, None)
    if resumed and METRIC in chosen.keys() & resumed.keys():  # its best checkpoint was picked by that
        chosen[METRIC] = resumed[METRIC]
    if not (chosen or architecture.plan or options.finetune_from_model):
        return recipe
    if options.finetune_from_model:
        gentle = gentle_recipe(options, chosen, "valid" in corpus.splits)
        # A run goes on as it began.
        gentle |= {name: resumed[name] for name in gentle if resumed and name in resumed}
        gentle |= {name: chosen[name] for name in FOR_THE_MACHINE if name in chosen}
        chosen = {name: value for name, value in gentle.items() if name not in recipe.given}
    flags = [
        flag(name) if value is True else f"{flag(name)} {value}" for name, value in chosen.items() if value
    ]
    logger.info("Chosen for this corpus, machine and run: %s", " ".join(flags) or "nothing")
    values |= chosen
    return Recipe(recipe.arch, options.pick(values), recipe.model.pick(values), recipe.given)


def _for_the_machine(
    architecture: Architecture, values: Mapping[str, Any], resources: Resources, corpus: Corpus
) -> dict[str, Any]:
    """For an architecture without a plan of its own."""
    if resources.gpu:
        return {"bf16": True} if resources.bf16 else {}
    # A plug-in may keep state in its modules, which workers would not share.
    is_ours = architecture.build.__module__.startswith("nodemt_cli.") and not values["user_dir"]
    if not is_ours or max(values.get(name, 0) for name in ("embed_dim", "hidden_size")) > WIDEST_FOR_WORKERS:
        return {}
    pair_tokens = corpus.splits["train"].target.lengths.mean() + 1
    limits = values["max_tokens"] or math.inf, (values["batch_size"] or math.inf) * pair_tokens
    workers = resources.workers_for(min(*limits, resources.tokens))
    return {"workers": workers} if workers > 1 and 2 * workers >= resources.cores else {}


def _resources(corpus: Corpus, options: TrainOptions, replicas: Replicas) -> Resources:
    train, on_cpu = corpus.splits["train"], replicas.device.type == "cpu"
    longer = max(train.source, train.target, key=lambda side: len(side.ids))
    return Resources(
        tokens=max(1, round(tokens_by_part(corpus, longer) @ given_weights(corpus, corpus.parts, options))),
        cores=torch.get_num_threads() if on_cpu else 1,
        bf16=has_fast_bf16(replicas.device),
        gpu=not on_cpu,
        memory=card_memory(replicas.device),
    )


def _ruled_out(options: TrainOptions, corpus: Corpus, replicas: Replicas) -> set[str]:
    """The choices that do not go with the user's options, data or machine."""
    obstacles = {
        "lr": options.optimizer != "muon",
        "max_tokens": options.batch_size,
        "max_minutes": not options.is_open_ended,
        "max_update": not options.is_open_ended,
        METRIC: "valid" not in corpus.splits,
        "validate_interval_updates": "valid" not in corpus.splits or options.counts_validations,
        "workers": replicas.size > 1 or options.compile or not can_fork(),
    }
    return {name for name, obstacle in obstacles.items() if obstacle}
