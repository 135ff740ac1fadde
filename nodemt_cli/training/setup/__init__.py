"""Building a `Trainer` from a recipe. `open_trainer` lists the steps."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch

from nodemt_cli.core.devices import explaining_memory, pick_device
from nodemt_cli.training.checkpointing import RunWriter
from nodemt_cli.training.parallel.replicas import Replicas
from nodemt_cli.training.provenance import check_changes, provenance_of
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup import checks
from nodemt_cli.training.setup.finetuning import with_new_letters
from nodemt_cli.training.setup.folders import open_data
from nodemt_cli.training.setup.model import build_model, load_original
from nodemt_cli.training.setup.old_data import find_old_data, with_old_data
from nodemt_cli.training.setup.resolve import describe_choices, resolve
from nodemt_cli.training.setup.resources import measure_resources
from nodemt_cli.training.setup.transfer import fine_tune_or_transfer
from nodemt_cli.training.setup.vocabulary import in_run_tokens
from nodemt_cli.training.start import Finetune, Fresh, Resume, Start, find_start
from nodemt_cli.training.trainer import Trainer

logger = logging.getLogger(__name__)

LESS_MEMORY = "Lower --max-tokens or --batch-size; raising --update-freq keeps the size of an update."


@contextmanager
def open_trainer(asked: Recipe) -> Iterator[Trainer]:
    """Lock the run's folder, and yield a trainer that is ready to run."""
    data = open_data(asked.training)
    with (
        Replicas(pick_device(asked.training.device)) as replicas,
        RunWriter(asked.training.save_dir) as writer,
        explaining_memory(LESS_MEMORY),
    ):
        if not replicas.is_main:
            logging.getLogger("nodemt_cli").setLevel(logging.ERROR)
        start = _lock_and_find_start(asked, writer, replicas)
        if isinstance(start, Finetune):
            start = fine_tune_or_transfer(start, data, asked.training)
            start = with_new_letters(start, data.corpora) if start.fine_tunes else start
        torch.manual_seed(asked.training.seed)
        corpus = data.joined(in_run_tokens(data, asked.training, start))
        checks.check_same_data(corpus, replicas)
        old_folders = replicas.on_main(partial(find_old_data, corpus, asked.training, start))
        resources = replicas.on_main(partial(measure_resources, asked, start, corpus, replicas))

        recipe, chosen = resolve(asked, start, corpus, resources, mixes=bool(old_folders))
        options = recipe.training  # final from here on
        if chosen:
            logger.info("Chosen for this corpus, machine and run: %s", describe_choices(chosen))

        if old_folders and not isinstance(start, Fresh):
            corpus = with_old_data(corpus, old_folders, start)
            checks.check_same_data(corpus, replicas)
        checks.check_options(options, corpus, replicas)
        model = build_model(recipe, start, corpus, replicas)
        checks.warn_of_long_sources(model, corpus)
        checks.warn_of_unused_options(asked, start, model, data)
        provenance = replicas.on_main(partial(provenance_of, model, recipe, start, corpus))
        model, original = replace(model, provenance=provenance), load_original(start, replicas)
        trainer = Trainer(model, original, corpus, options, resources, writer, replicas)
        if isinstance(start, Resume):
            trainer.resume(start.record)
            replicas.on_main(partial(check_changes, recipe, start, provenance, trainer.is_finished()))
        del start  # its record holds a second copy of the weights
        replicas.attach(model.network)
        with trainer.step.ready():
            yield trainer


def _lock_and_find_start(recipe: Recipe, writer: RunWriter, replicas: Replicas) -> Start:
    options, force = recipe.training, recipe.training.force
    if replicas.were_restarted() and force:
        logger.warning("torchrun has restarted the command, so --force no longer holds.")
        force = False

    def find() -> Start:
        writer.lock(protected=options.finetune_from_model if force else None)
        return find_start(options.save_dir, force, options.finetune_from_model, recipe.checkpoints)

    start = replicas.on_main(find)
    recipe.checkpoints.clear()
    if isinstance(start, Resume):
        checks.check_same_origin(recipe, start)
    return start
