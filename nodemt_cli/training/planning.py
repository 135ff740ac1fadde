"""Letting an architecture choose, for the corpus and the machine, the options that the user left open."""

import logging
from collections.abc import Mapping
from typing import Any

import torch

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.architectures.registry import Resources
from nodemt_cli.core.devices import has_fast_bf16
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


def planned(
    recipe: Recipe,
    corpus: Corpus,
    replicas: Replicas,
    trained: Mapping[str, Any],
    resumed: Mapping[str, Any] | None,
) -> Recipe:
    """`trained` has the options of the model that is resumed or fine-tuned, whose shape cannot change."""
    plan, options = ARCHITECTURES.get(recipe.arch).plan, recipe.training
    if not (plan or options.finetune_from_model):
        return recipe
    values, chosen = vars(options) | vars(recipe.model), {}
    if plan:
        shape = {each.name for each in describe(type(recipe.model)) if not each.adjustable} & trained.keys()
        values |= {name: trained[name] for name in shape - recipe.given}
        given = {name: values[name] for name in (shape | recipe.given) & values.keys()}
        chosen = plan(replicas.ask_leader(lambda: _resources(corpus, options, replicas)), given)
        for name in given.keys() | _ruled_out(options, corpus, replicas):
            chosen.pop(name, None)
    if options.finetune_from_model:
        gentle = gentle_recipe(options, chosen, "valid" in corpus.splits)
        # A run goes on as it began, even if that was under an earlier release.
        gentle |= {name: resumed[name] for name in gentle if resumed and name in resumed}
        gentle |= {name: chosen[name] for name in FOR_THE_MACHINE if name in chosen}
        chosen = {name: value for name, value in gentle.items() if name not in recipe.given}
    flags = [
        flag(name) if value is True else f"{flag(name)} {value}" for name, value in chosen.items() if value
    ]
    logger.info("Chosen for this corpus, machine and run: %s", " ".join(flags) or "nothing")
    values |= chosen
    return Recipe(recipe.arch, options.pick(values), recipe.model.pick(values), recipe.given)


def _resources(corpus: Corpus, options: TrainOptions, replicas: Replicas) -> Resources:
    train, on_cpu = corpus.splits["train"], replicas.device.type == "cpu"
    longer = max(train.source, train.target, key=lambda side: len(side.ids))
    return Resources(
        tokens=max(1, round(tokens_by_part(corpus, longer) @ given_weights(corpus, corpus.parts, options))),
        cores=torch.get_num_threads() if on_cpu else 1,
        bf16=has_fast_bf16(replicas.device),
        gpu=not on_cpu,
    )


def _ruled_out(options: TrainOptions, corpus: Corpus, replicas: Replicas) -> set[str]:
    """The choices that do not go with the user's options, data or machine."""
    obstacles = {
        "lr": options.optimizer != "muon",
        "max_tokens": options.batch_size,
        "max_minutes": not options.is_open_ended,
        "max_update": not options.is_open_ended,
        "best_checkpoint_metric": "valid" not in corpus.splits,
        "validate_interval_updates": "valid" not in corpus.splits or options.counts_validations,
        "workers": replicas.size > 1 or not can_fork(),
    }
    return {name for name, obstacle in obstacles.items() if obstacle}
