"""Validating during training, and keeping the best model."""

import logging
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace

from nodemt_cli.data.corpus import MIXED, Corpus
from nodemt_cli.data.joining import offered_directions
from nodemt_cli.model.checkpoint import Record
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.runs.logs import read_log
from nodemt_cli.training.calibration import calibrated
from nodemt_cli.training.checkpointing import Checkpointer
from nodemt_cli.training.forgetting.anchor import Anchor
from nodemt_cli.training.schedule import Progress, Schedule
from nodemt_cli.training.validation import (
    Interrupted,
    Stop,
    TaggedBatches,
    metric_to_minimise,
    never_stop,
    scores_in,
    validate_directions,
)

logger = logging.getLogger(__name__)

MIXED_PREFIX = "mixed_"  # of the keys that are measured on the old data
LATE = 0.7  # of a run


class Validator:
    """Scores the model on the validation split, logs the result, and saves the model if it is the best."""

    def __init__(self, corpus: Corpus, schedule: Schedule, checkpointer: Checkpointer) -> None:
        self.schedule, self.checkpointer, self.replicas = schedule, checkpointer, checkpointer.replicas
        self.model, self.options = model, options = checkpointer.model, checkpointer.options
        # Validation scores every word at once, so its batches are no larger than one worker's share.
        limits = options.max_tokens and -(-options.max_tokens // options.workers), options.batch_size
        copying = model.network.pointer is not None
        self.batches = {
            split: [
                TaggedBatches(one, split, model.source, model.target, *limits, copying)
                for one in offered_directions(corpus)
                if split in one.splits
            ]
            for split in ("valid", MIXED)
            if split in corpus.splits
        }
        original = checkpointer.original
        has_old_domain = original and model.provenance and len(model.provenance["data"]) > 1
        self.anchor = Anchor(model, original, corpus, options) if original and has_old_domain else None
        self._held: Record = {}  # what the anchor last reported

    def validate_original(self, progress: Progress) -> Record | None:
        """Validate a model before it is fine-tuned, so that the run cannot end with a worse one."""
        if "valid" not in self.batches:
            logger.warning("Without a validation split, nothing tells if fine-tuning helps on the new data.")
            return None
        original = self.checkpointer.original or self.model
        if result := self.replicas.on_main(lambda: self._measure(original, never_stop)):
            self.schedule.note_validation(progress, metric_to_minimise(result))
            logger.info("Validation before fine-tuning: %s", _format_scores(result))
        return result and progress.stamp(epoch=0) | result

    def validate(self, progress: Progress, epoch: int, stop: Stop) -> Record | None:
        """Validate, and return the logged record. If `stop` says so, give up and leave it due."""
        if self.replicas.any(stop()) and ("valid" in self.batches or self.checkpointer.original):
            return None
        try:
            record, updated = self.replicas.on_main(lambda: self._validate(replace(progress), epoch, stop))
        except Interrupted:
            return None
        vars(progress).update(vars(updated))
        return record

    def report_finetuning(self) -> None:
        """Say what the best checkpoint has gained on the new domain and lost on the old."""
        folder, validations = self.checkpointer.folder, read_log(self.checkpointer.folder.valid_log)
        before = validations[0] if validations and not validations[0]["update"] else {}
        after = min(validations, key=metric_to_minimise) if before else self._held
        if before and after is before:
            logger.warning(
                "Fine-tuning did not improve on the original model, so %s is that model, and nothing is "
                "lost. Try a lower --lr or --mix-share, or more data.",
                folder.best,
            )
            return
        for title, prefix in (("new", ""), ("old", MIXED_PREFIX)):
            first, best = scores_in(before, prefix), scores_in(after, prefix)
            if changes := [f"{key} from {first[key]:.4g} to {best[key]:.4g}" for key in first if key in best]:
                logger.info("On the %s data's validation pairs: %s.", title, ", ".join(changes))
        if "estimated_bleu_lost" in after:
            message = "On the old domain it has lost about %.1f BLEU, as estimated from synthetic sentences."
            logger.info(message, after["estimated_bleu_lost"])
        elif "bleu_lost" in after and MIXED_PREFIX + "bleu" not in before:
            logger.info("On the old data's validation pairs: bleu changed by %+.1f.", -after["bleu_lost"])
        if self.anchor:
            advice = "A lower --mix-share (now %g) gains more on the new domain, and loses more of the old."
            kept = "A higher --mix-share (now %g) keeps more of the old domain, and gains less on the new."
            logger.info(advice if self.options.mix_share else kept, self.options.mix_share)

    def _validate(self, progress: Progress, epoch: int, stop: Stop) -> tuple[Record | None, Progress]:
        """Do the main process's part of `validate`, on a copy of the progress."""
        progress.validated = progress.update
        with ExitStack() as stack:
            self._held = stack.enter_context(self.anchor.holding(stop)) if self.anchor else {}
            if "valid" not in self.batches:
                if self.checkpointer.original:
                    self.checkpointer.save_best(progress)
                return None, progress
            if (result := self._measure(self.model, stop)) is None:
                progress.misses += 1
                logger.warning(
                    "Validation at update %d gave no number: the model has diverged.", progress.update
                )
                return None, progress
            record = progress.stamp(epoch) | result | self._held
            is_best = self.schedule.note_validation(progress, metric_to_minimise(result))
            self.checkpointer.writer.log(self.checkpointer.folder.valid_log, record)
            logger.info(
                "Validation at update %d: %s%s", progress.update, _format_scores(record), " (best)" * is_best
            )
            for name, scores in record.get("directions", {}).items():
                logger.info("  %s: %s", name, _format_scores(scores))
            if is_best:
                with self._calibrated(progress):
                    self.checkpointer.save_best(progress)
        return record, progress

    def _measure(self, model: TranslationModel, stop: Stop) -> Record | None:
        result = validate_directions(model, self.batches["valid"], self.options, stop)
        if result and MIXED in self.batches:
            old = validate_directions(model, self.batches[MIXED], self.options, stop) or {}
            result |= {MIXED_PREFIX + key: value for key, value in scores_in(old).items()}
        return result

    def _calibrated(self, progress: Progress) -> AbstractContextManager[None]:
        """Calibrate the pointer. Translating is slow, so it is left to models that may stay the best."""
        options, schedule = self.options, self.schedule
        if not (options.calibrate_copying and self.model.network.pointer) or options.reloads_best:
            return nullcontext()
        is_late = schedule.fraction_done(progress) >= LATE or schedule.reason_to_end(progress) is not None
        return calibrated(self.model, self.batches["valid"], translating=is_late)


def _format_scores(record: Record) -> str:
    new, old = (
        ", ".join(f"{key} {value:.4g}" for key, value in scores_in(record, prefix).items())
        for prefix in ("", MIXED_PREFIX)
    )
    blend = f"; {record['tuned_share']:.0%} of the change is kept" if record.get("tuned_share", 1) < 1 else ""
    return (f"{new}; on the old data, {old}" if old else new) + blend
