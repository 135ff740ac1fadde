"""Refusing a run that cannot work, and warning of options that will have no effect."""

import logging

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.core.config import Unused, warn_of_unused
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import describe, flag, flag_with
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.model.checkpoint import difference
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.training.compiling import can_compile
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.parallel.replicas import Replicas
from nodemt_cli.training.parallel.workers import can_fork
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup.folders import RunData
from nodemt_cli.training.setup.vocabulary import keeps_subwords, shares_subwords
from nodemt_cli.training.start import Resume, Start, Transfer, cannot_resume

logger = logging.getLogger(__name__)

FIXED_FOR_A_RUN = ("seed", "optimizer", "best_checkpoint_metric", "valid_protocol", "vocab_size")


def check_same_origin(recipe: Recipe, start: Resume) -> None:
    """Refuse to resume a run that began from another model, or with another architecture."""
    for name in ("finetune_from_model", "two_way"):
        _check_unchanged(name, recipe.training, start)
    if start.record["arch"] != recipe.arch:
        raise cannot_resume(recipe.training.save_dir, f"--arch {start.record['arch']}, not {recipe.arch}")


def check_resumable(options: TrainOptions, start: Resume, model: TranslationModel, corpus: Corpus) -> None:
    """Refuse to resume a run with another model, other data, or another value of a fixed option."""
    for name in FIXED_FOR_A_RUN:
        _check_unchanged(name, options, start)
    if cause := difference(start.record, model.to_record()):
        raise cannot_resume(options.save_dir, cause)
    if start.record["training"]["data"] != corpus.fingerprint:
        raise cannot_resume(
            options.save_dir, f"other data than {', '.join(map(str, options.data + options.monolingual))}"
        )


def _check_unchanged(name: str, options: TrainOptions, start: Resume) -> None:
    if (before := start.options[name]) != options.to_dict()[name]:
        had_none = before is None or before is False
        raise cannot_resume(options.save_dir, f"no {flag(name)}" if had_none else flag_with(name, before))


def check_options(options: TrainOptions, corpus: Corpus, replicas: Replicas) -> None:
    if options.workers > 1 and (replicas.size > 1 or not can_fork()):
        raise UsageError("--workers needs Linux, a machine without a GPU, and no torchrun. Give --threads.")
    if options.consistency and options.teacher_forcing < 1:
        raise UsageError(
            "--consistency compares two passes over one reference, so it needs --teacher-forcing 1."
        )


def check_same_data(corpus: Corpus, replicas: Replicas) -> None:
    differs = replicas.on_main(lambda: corpus.fingerprint) != corpus.fingerprint
    if replicas.any(differs):
        raise UsageError(f"{corpus.path} is not the same on every machine. Copy rank 0's to the others.")


def warn_of_long_sources(model: TranslationModel, corpus: Corpus) -> None:
    positions = model.network.source_positions
    if positions and (count := int((corpus.splits["train"].source.lengths >= positions).sum())):
        logger.warning(
            "'%s' reads %d positions, so %d longer sources are cut. preprocess --max-len %d drops them.",
            *(model.arch, positions, count, positions - 1),
        )


def warn_of_unused_options(recipe: Recipe, start: Start, model: TranslationModel, data: RunData) -> None:
    """Add to `options.unused_options` the cases that depend on the data, the model or the run."""
    options, corpus = recipe.training, data.corpora[0]

    def unused() -> Unused:
        if isinstance(start, Transfer):
            yield ["mix_share"], "is for a new domain, and this run is a transfer to other directions"
        if start.fine_tunes or (isinstance(start, Transfer) and keeps_subwords(start, data)):
            yield ["vocab_size"], "is for a new model, and --finetune-from-model brings its own subwords"
        if not any("valid" in one.splits for one in data.corpora):
            yield (
                ["validate_interval_updates", "calibrate_copying"],
                f"needs a validation split, and {corpus.path} has none",
            )
        if shares_subwords(data):
            yield ["own_subwords", "vocab_size"], f"is for a folder of words, and {corpus.path} has subwords"
        if options.may_learn_subwords and not model.source.pipeline.subwords:
            yield ["vocab_size"], "is for subwords, and this model has none"
        if not model.network.pointer:
            yield ["calibrate_copying"], "is for a pointer, and this model has none"
        if not can_compile(model.network):
            yield ["compile"], f"is for nodemt's own Transformers, and '{model.arch}' has other layers"
        if not model.network.speller:
            yield ["char_decoder_sample"], "is for a character decoder, and this model has none"
        if isinstance(start, Resume) and start.options["param_init"] != options.param_init:
            yield ["param_init"], "is for a new run, and this one is resumed"

    preset = ARCHITECTURES.get(model.arch).preset
    changed = [
        option.name
        for group in (options, recipe.model)
        for option in describe(type(group))
        if getattr(group, option.name) != preset.get(option.name, option.default)
    ]
    warn_of_unused(changed, unused())
