"""Validating during training, and keeping the best model."""

import logging
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import MIXED, Corpus
from nodemt_cli.model.checkpoint import Record
from nodemt_cli.runs.logs import read_log
from nodemt_cli.training.calibration import calibrated
from nodemt_cli.training.checkpointing import Checkpointer
from nodemt_cli.training.schedule import Progress, Schedule
from nodemt_cli.training.validation import Interrupted, metric_to_minimise, validate

logger = logging.getLogger(__name__)

MIXED_PREFIX = "mixed_"  # of the keys that are measured on --mix-data


class Validator:
    """Scores the model on the validation split, logs the result, and saves the model if it is the best."""

    def __init__(self, corpus: Corpus, schedule: Schedule, checkpointer: Checkpointer) -> None:
        self.schedule, self.checkpointer, self.replicas = schedule, checkpointer, checkpointer.replicas
        self.model, self.options = model, options = checkpointer.model, checkpointer.options
        # Validation scores every word at once, so its batches are no larger than one worker's share.
        limits = options.max_tokens and -(-options.max_tokens // options.workers), options.batch_size
        copying = model.network.pointer is not None
        self.batches = {
            split: Batches(corpus, split, model.source, model.target, *limits, copying)
            for split in ("valid", MIXED)
            if split in corpus.splits
        }

    def validate_original(self, progress: Progress) -> Record | None:
        """Validate a model before it is fine-tuned, so that the run cannot end with a worse one."""
        if "valid" not in self.batches:
            logger.warning("Without a validation split, nothing tells if fine-tuning makes the model worse.")
            return None
        if result := self.replicas.on_main(lambda: self._measure(lambda: False)):
            self.schedule.note_validation(progress, metric_to_minimise(result))
            logger.info("Validation before fine-tuning: %s", _format_scores(result))
        return result and progress.stamp(epoch=0) | result

    def validate(self, progress: Progress, epoch: int, stop_requested: Callable[[], bool]) -> Record | None:
        """Validate, and return the logged record. After a stop request, the validation stays due."""
        if "valid" not in self.batches:
            progress.validated = progress.update
            return None
        if self.replicas.any(stop_requested()):
            return None
        try:
            result = self.replicas.on_main(lambda: self._measure(stop_requested))
        except Interrupted:
            return None
        progress.validated = progress.update
        if result is None:
            progress.misses += 1
            logger.warning("Validation at update %d gave no number: the model has diverged.", progress.update)
            return None
        record = progress.stamp(epoch) | result
        is_best = self.schedule.note_validation(progress, metric_to_minimise(result))
        self.replicas.on_main(lambda: self._store(record, progress, is_best))
        return record

    def report_finetuning(self) -> None:
        """Compare the best validation with the one before the first update."""
        folder = self.checkpointer.folder
        validations = read_log(folder.valid_log)
        if not validations or validations[0]["update"]:
            return
        before, after = validations[0], min(validations, key=metric_to_minimise)
        if after is before:
            logger.warning(
                "Fine-tuning did not improve on the original model, so %s is that model. Try a lower --lr, "
                "or more data.",
                folder.best,
            )
            return
        for title, prefix in (("new", ""), ("old", MIXED_PREFIX)):
            first, best = _scores(before, prefix), _scores(after, prefix)
            if changes := [f"{key} from {first[key]:.4g} to {best[key]:.4g}" for key in first if key in best]:
                logger.info("On the %s data's validation pairs: %s.", title, ", ".join(changes))

    def _measure(self, stop_requested: Callable[[], bool]) -> Record | None:
        result = validate(self.model, self.batches["valid"], self.options, stop_requested)
        if result and MIXED in self.batches:
            old = validate(self.model, self.batches[MIXED], self.options, stop_requested) or {}
            result |= {MIXED_PREFIX + key: value for key, value in _scores(old).items()}
        return result

    def _store(self, record: Record, progress: Progress, is_best: bool) -> None:
        self.checkpointer.writer.log(self.checkpointer.folder.valid_log, record)
        scores = _format_scores(record)
        logger.info("Validation at update %d: %s%s", progress.update, scores, " (best)" * is_best)
        if is_best:
            with self._calibrated(is_final=self.schedule.reason_to_end(progress) is not None):
                self.checkpointer.save_best(progress)

    def _calibrated(self, is_final: bool) -> AbstractContextManager[None]:
        """Calibrate the pointer on the loss, and for the final model on the slower scored metric too."""
        options, network, batches = self.options, self.model.network, self.batches["valid"]
        if not (options.calibrate_copying and network.pointer) or options.reloads_best:
            return nullcontext()

        def measure() -> float:
            result = validate(self.model, batches, options)
            return metric_to_minimise(result) if result else math.inf

        is_scored = is_final and options.best_checkpoint_metric != "loss"
        return calibrated(network, batches, measure if is_scored else None)


def _scores(record: Record, prefix: str = "") -> dict[str, float]:
    keys = ("loss", "ppl", "bleu", "chrf", "rouge1", "rouge2")
    return {key: record[prefix + key] for key in keys if prefix + key in record}


def _format_scores(record: Record) -> str:
    new, old = (
        ", ".join(f"{key} {value:.4g}" for key, value in _scores(record, prefix).items())
        for prefix in ("", MIXED_PREFIX)
    )
    return f"{new}; on the old data, {old}" if old else new
