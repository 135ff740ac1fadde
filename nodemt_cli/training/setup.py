"""From a recipe to a trainer that is ready to run, fresh or resumed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.core.config import Unused, warn_of_unused
from nodemt_cli.core.devices import explaining_memory, pick_device
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import ModelOptions, describe
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.seen_pairs import SeenPairs
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.layers.word_options import WordOptions
from nodemt_cli.model.checkpoint import (
    Record,
    difference,
    stored_languages,
    stored_seen_pairs,
    stored_shortlist,
)
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.runs.folder import LAST
from nodemt_cli.training.compiling import can_compile
from nodemt_cli.training.finetuning import in_models_tokens, with_old_data
from nodemt_cli.training.initialisation import start_from_counts
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.own_subwords import in_own_subwords
from nodemt_cli.training.planning import planned
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.replicas import Replicas
from nodemt_cli.training.run_writer import RunWriter
from nodemt_cli.training.size_limit import limiting_model_size
from nodemt_cli.training.trainer import Trainer
from nodemt_cli.training.workers import can_fork

logger = logging.getLogger(__name__)


@contextmanager
def open_trainer(recipe: Recipe) -> Iterator[Trainer]:
    options = recipe.training
    corpus = Corpus(options.data)
    _check_splits(corpus, options)
    remedy = "Lower --max-tokens or --batch-size; raising --update-freq keeps the size of an update."
    with (
        Replicas(pick_device(options.device)) as replicas,
        RunWriter(options) as writer,
        explaining_memory(remedy),
    ):
        if not replicas.leads:
            logging.getLogger("nodemt_cli").setLevel(logging.ERROR)
        restarted = replicas.were_restarted()
        replicas.ask_leader(lambda: writer.claim(restarted))
        _check_same_data(corpus, replicas)
        torch.manual_seed(options.seed)
        earlier = replicas.ask_leader(writer.earlier_settings)
        original = replicas.ask_leader(writer.model_to_finetune) if options.finetune_from_model else None
        folder = corpus
        if original:
            corpus = in_models_tokens(folder, *original)
        elif options.own_subwords:
            corpus = in_own_subwords(folder, options.vocab_size, earlier)
        trained = original[1]["options"] if original else earlier or {}
        asked, recipe = recipe, planned(recipe, corpus, replicas, trained, earlier)
        options = writer.options = recipe.training
        if original and options.mix_data:
            corpus = with_old_data(corpus, options.mix_data, *original)
            _check_same_data(corpus, replicas)
        if options.augment is None:
            options = replace(options, augment=earlier.get("augment") if earlier else True)
        _check_fit(options, corpus, replicas)
        model_options = _with_pointer(recipe.model, trained.get("copy") if trained else options.augment)
        if original:
            model = _trained_model(recipe.arch, model_options, *original)
        else:
            model = _new_model(recipe.arch, model_options, corpus, options.param_init)
            if options.corpus_init and not earlier:
                start_from_counts(model.network, corpus)
        model.network.to(replicas.device)
        _check_lengths(model, corpus)
        _warn_of_unused(asked, model, folder, earlier)
        plain_sgd = options.optimizer == "sgd" and not (
            options.clip_norm or options.weight_decay or options.momentum
        )
        if plain_sgd and replicas.size == options.workers == 1 and replicas.device.type == "cpu":
            _use_sparse_tables(model)
        resumed = replicas.ask_leader(lambda: writer.open(model.to_record(), corpus.fingerprint))
        shortlist = replicas.ask_leader(lambda: _shortlist(model, corpus, options, resumed))
        model = replace(model, shortlist=shortlist, seen_pairs=_seen_pairs(model, corpus, resumed))
        before = resumed or (original[1] if original else {})
        learns_copying = bool(options.augment and model.network.pointer)
        model = replace(model, copies_placeholders=learns_copying or before.get("copies_placeholders", False))
        trainer = Trainer(model, corpus, options, writer, replicas)
        if resumed:
            trainer.resume(resumed)
        replicas.attach(model.network)
        with trainer.step.ready():
            yield trainer


def _check_splits(corpus: Corpus, options: TrainOptions) -> None:
    if "train" not in corpus.splits:
        raise UsageError(
            f"{options.data} has no training pairs. Run preprocess with --trainpref or --corpus."
        )
    metric = options.best_checkpoint_metric
    needs = {
        "--patience": options.patience,
        "--lr-scheduler reload-halve": options.lr_scheduler == "reload-halve",
        f"--best-checkpoint-metric {metric}": metric != "loss",
    }
    if "valid" not in corpus.splits and (flags := [flag for flag, given in needs.items() if given]):
        raise UsageError(
            f"{flags[0]} needs a validation split, and {options.data} has none. "
            "Run preprocess with --validpref or --valid-size."
        )


def _check_fit(options: TrainOptions, corpus: Corpus, replicas: Replicas) -> None:
    if options.workers > 1 and (replicas.size > 1 or not can_fork()):
        raise UsageError("--workers needs Linux, a machine without a GPU, and no torchrun. Give --threads.")
    if options.subword_dropout and not corpus.source.pipeline.subwords:
        raise UsageError(
            f"--subword-dropout needs subwords, and {corpus.path} has words. Give --own-subwords."
        )
    if options.both_directions and corpus.source.words != corpus.target.words:
        raise UsageError("--both-directions needs one vocabulary. Run preprocess with --joined-dictionary.")
    if options.consistency and options.teacher_forcing < 1:
        raise UsageError(
            "--consistency compares two passes over one reference, so it needs --teacher-forcing 1."
        )


def _check_same_data(corpus: Corpus, replicas: Replicas) -> None:
    differs = replicas.ask_leader(lambda: corpus.fingerprint) != corpus.fingerprint
    if replicas.any(differs):
        raise UsageError(f"{corpus.path} is not the same on every machine. Copy rank 0's to the others.")


def _check_lengths(model: TranslationModel, corpus: Corpus) -> None:
    positions = model.network.source_positions
    if positions and (count := int((corpus.splits["train"].source.lengths >= positions).sum())):
        logger.warning(
            "'%s' reads %d positions, so %d longer sources are cut. preprocess --max-len %d drops them.",
            *(model.arch, positions, count, positions - 1),
        )


def _warn_of_unused(recipe: Recipe, model: TranslationModel, corpus: Corpus, earlier: Record | None) -> None:
    """What training/unused.py cannot know, since it depends on the data or on the run."""
    options = recipe.training

    def unused() -> Unused:
        if "valid" not in corpus.splits:
            yield (
                ["validate_interval_updates", "calibrate_copying"],
                f"needs a validation split, and {corpus.path} has none",
            )
        if corpus.source.pipeline.subwords:
            yield ["own_subwords", "vocab_size"], f"is for a folder of words, and {corpus.path} has subwords"
        if not model.network.pointer:
            yield ["calibrate_copying"], "is for a pointer, and this model has none"
        if not can_compile(model.network):
            yield ["compile"], f"is for nodemt's own Transformers, and '{model.arch}' has other layers"
        if not model.network.speller:
            yield ["char_decoder_sample"], "is for a character decoder, and this model has none"
        if earlier and earlier.get("param_init") != options.param_init:
            yield ["param_init"], "is for a new run, and this one is resumed"

    preset = ARCHITECTURES.get(model.arch).preset
    changed = [
        each.name
        for group in (options, recipe.model)
        for each in describe(type(group))
        if getattr(group, each.name) != preset.get(each.name, each.default)
    ]
    warn_of_unused(changed, unused())


def _with_pointer(options: ModelOptions, default: bool | None) -> ModelOptions:
    """Settle --copy, where the architecture has that option and the user has left it open."""
    undecided = isinstance(options, WordOptions) and options.copy is None
    return type(options).pick(vars(options) | {"copy": bool(default)}) if undecided else options


def _new_model(arch: str, options: ModelOptions, corpus: Corpus, bound: float | None) -> TranslationModel:
    with limiting_model_size(options):
        model = TranslationModel.build(arch, options, *corpus.profiled_languages())
    if bound is not None:
        for parameter in model.network.parameters():
            nn.init.uniform_(parameter, -bound, bound)
    return model


def _trained_model(arch: str, options: ModelOptions, path: Path, record: Record) -> TranslationModel:
    with limiting_model_size(options):
        model = TranslationModel.build(arch, options, *stored_languages(record))
    model.load_weights(record, path)
    if cause := difference(record, model.to_record()):
        logger.warning("The weights of %s fit, but it was trained with %s.", path, cause)
    return replace(model, shortlist=stored_shortlist(record, path), seen_pairs=stored_seen_pairs(record))


def _shortlist(
    model: TranslationModel, corpus: Corpus, options: TrainOptions, resumed: Record | None
) -> Shortlist | None:
    """A fine-tuned model keeps its old list too. If it had none, the new data alone would give a poor one."""
    if resumed and (stored := stored_shortlist(resumed, options.save_dir / LAST)):
        return stored
    if options.finetune_from_model and not model.shortlist:
        return None
    learned = Shortlist.learn(corpus, model.source, model.target)
    return learned.joined(model.shortlist) if model.shortlist else learned


def _seen_pairs(model: TranslationModel, corpus: Corpus, resumed: Record | None) -> SeenPairs:
    """A fine-tuned model has seen its old pairs too."""
    if resumed and (stored := stored_seen_pairs(resumed)):
        return stored
    seen = SeenPairs.of(corpus)
    return seen.joined(model.seen_pairs) if model.seen_pairs else seen


def _use_sparse_tables(model: TranslationModel) -> None:
    """Plain SGD changes only the rows that a batch reads, so the others need no gradient."""
    for module in model.network.modules():
        if isinstance(module, nn.Embedding) and module.weight is not model.network.output.weight:
            module.sparse = True
