"""What fine-tuning changes: the defaults, the tokenisation of the new data, and mixing in the old data."""

import logging
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.model.checkpoint import stored_languages
from nodemt_cli.preprocessing.retokenising import ChunkedCorpus
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.start import Finetune, Resume

logger = logging.getLogger(__name__)

LR_SHARE, MIXED_LR_SHARE = 0.3, 0.12  # of the learning rate that a new model would get
MIXED_EPOCHS = 3  # the old domain recovers only as the learning rate falls, so the run needs a known end
OLD_TRAIN, OLD_VALID = 200_000, 500  # pairs; larger splits of the old data are sampled evenly


def finetuning_defaults(options: TrainOptions, lr: float, validates: bool) -> dict[str, Any]:
    """Return the values that replace an architecture's plan. `lr` is the learning rate of a new model."""
    share = MIXED_LR_SHARE if options.mix_data else LR_SHARE
    length = {"max_epoch": MIXED_EPOCHS} if options.mix_data and options.is_open_ended else {}
    return length | {
        "lr": float(f"{share * lr:.2g}"),
        "warmup_updates": 20,
        "weight_decay": 0.01,
        "dropout_ramp": 0,
        "calibrate_copying": False,  # so that the model which is saved is the one that was validated
        "best_checkpoint_metric": "chrf" if validates else "loss",
    }


def in_model_tokens(corpus: Corpus, start: Finetune | Resume) -> Corpus:
    """Retokenise a corpus for a stored model. Batches look tokens up by spelling, so ids may differ."""
    path, (source, target) = start.path, stored_languages(start.record)
    if (source.pipeline, target.pipeline) == (corpus.source.pipeline, corpus.target.pipeline):
        return corpus
    own, theirs = Direction(source.code, target.code), Direction(corpus.source.code, corpus.target.code)
    if not own.matches(theirs):
        raise UsageError(f"{path} translates {own}, but {corpus.path} is {theirs}. Name another data folder.")
    if unknown := set(corpus.source.pipeline.symbols) - set(source.pipeline.symbols):
        raise UsageError(
            f"{corpus.path} was made with other --symbols than {path}, which lacks {min(unknown)}. "
            "Leave that tag out of the text."
        )
    if lost := _lossy_flag(corpus.source.pipeline, source.pipeline):
        raise UsageError(
            f"{corpus.path} was made with {lost}, unlike {path}. Run preprocess again with --like {path}."
        )
    return ChunkedCorpus(corpus).in_tokens_of(source, target)


def with_old_data(corpus: Corpus, folder: Path, start: Finetune | Resume) -> Corpus:
    old = Corpus(folder).thinned(OLD_TRAIN, OLD_VALID)
    if "valid" not in old.splits:
        logger.warning("%s has no validation split, so what is lost on its domain is not measured.", folder)
    return corpus.mixed_with(in_model_tokens(old, start))


def _lossy_flag(folder: TextPipeline, model: TextPipeline) -> str:
    """Return the preprocess flag that removed something from the text that the model needs, if any."""
    if folder.lowercase and not model.lowercase:
        return "--lowercase"
    is_lossy = folder.normalization not in ("unicode", "none", model.normalization)
    return f"--normalize {folder.normalization}" if is_lossy else ""
