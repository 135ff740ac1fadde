"""What sets fine-tuning apart: the model's own tokens, a gentle recipe, and some of the old data."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.model.checkpoint import Record
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.retokenising import ChunkedCorpus
from nodemt_cli.training.validation import MIXED_PREFIX, badness, scores_in

logger = logging.getLogger(__name__)

RATE_SHARE, MIXED_RATE_SHARE = 0.3, 0.12  # of the rate that the architecture would start from
MIXED_EPOCHS = 3  # the old domain recovers only as the rate falls, so such a run knows its end
OLD_TRAIN, OLD_VALID = 200_000, 500  # pairs; larger splits of the old data are sampled evenly


def gentle_recipe(options: TrainOptions, planned: Mapping[str, Any], validates: bool) -> dict[str, Any]:
    """In place of what an architecture has `planned` for a new model."""
    share = MIXED_RATE_SHARE if options.mix_data else RATE_SHARE
    length = {"max_epoch": MIXED_EPOCHS} if options.mix_data and options.is_open_ended else {}
    return length | {
        "lr": float(f"{share * planned.get('lr', options.lr):.2g}"),
        "warmup_updates": 20,
        "weight_decay": 0.01,
        "dropout_ramp": 0,  # a trained model needs no easing in
        "calibrate_copying": False,  # so that the model which is saved is the one that was validated
        "best_checkpoint_metric": "chrf" if validates else "loss",
    }


def in_models_tokens(corpus: Corpus, path: Path, record: Record) -> Corpus:
    """Batches are loaded by spelling, so a folder with the model's tokenizers serves as it is."""
    source, target = Language.from_dict(record["source"]), Language.from_dict(record["target"])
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
    if lost := _lost_in(corpus.source.pipeline, source.pipeline):
        raise UsageError(
            f"{corpus.path} was made with {lost}, unlike {path}. Run preprocess again with --like {path}."
        )
    return ChunkedCorpus(corpus).in_tokens_of(source, target)


def with_old_data(corpus: Corpus, folder: Path, path: Path, record: Record) -> Corpus:
    old = Corpus(folder).thinned(OLD_TRAIN, OLD_VALID)
    if "valid" not in old.splits:
        logger.warning("%s has no validation split, so what is lost on its domain is not measured.", folder)
    return corpus.mixed_with(in_models_tokens(old, path, record))


def report_gain(validations: Sequence[Record], best_path: Path) -> None:
    """Set the best validation against the one before the first update."""
    if not validations or validations[0]["update"]:
        return
    before, after = validations[0], min(validations, key=badness)
    if after is before:
        logger.warning(
            "Fine-tuning did not improve on the original model, so %s is that model. Try a lower --lr, or "
            "more data.",
            best_path,
        )
        return
    for title, prefix in (("new", ""), ("old", MIXED_PREFIX)):
        first, best = scores_in(before, prefix), scores_in(after, prefix)
        if changes := [f"{key} from {first[key]:.4g} to {best[key]:.4g}" for key in first if key in best]:
            logger.info("On the %s data's validation pairs: %s.", title, ", ".join(changes))


def _lost_in(folder: TextPipeline, model: TextPipeline) -> str:
    """The flag by which a folder's text differs for good from what the model reads."""
    if folder.lowercase and not model.lowercase:
        return "--lowercase"
    is_lossy = folder.normalization not in ("unicode", "none", model.normalization)
    return f"--normalize {folder.normalization}" if is_lossy else ""
