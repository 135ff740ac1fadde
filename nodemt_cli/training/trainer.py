"""The training loop."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from typing import Any

from nodemt_cli.core.errors import TrainingError
from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import MIXED, Corpus
from nodemt_cli.model.checkpoint import Record, read_checkpoint
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.runs.logs import read_log
from nodemt_cli.training import intervals
from nodemt_cli.training.augmentation import Augmenter
from nodemt_cli.training.batch_source import BatchSource
from nodemt_cli.training.calibration import calibrated
from nodemt_cli.training.corpus_weights import weighted
from nodemt_cli.training.finetuning import report_gain
from nodemt_cli.training.meter import Meter
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.replicas import Replicas
from nodemt_cli.training.run_writer import RunWriter
from nodemt_cli.training.schedule import Progress, Schedule
from nodemt_cli.training.status import Callback, TrainingStatus
from nodemt_cli.training.step import NOT_FINITE, StepResult, TrainStep
from nodemt_cli.training.validation import MIXED_PREFIX, Interrupted, badness, mean_nll, scores_in, validate

logger = logging.getLogger(__name__)

MAX_SKIPPED_UPDATES = 10  # in a row


class Trainer:
    """Updates the weights, and validates, logs and saves as each is due.

    Every process holds the same `progress`, so all take the same branches. Only rank 0 touches the folder.
    """

    def __init__(
        self,
        model: TranslationModel,
        corpus: Corpus,
        options: TrainOptions,
        writer: RunWriter,
        replicas: Replicas,
    ) -> None:
        self.model, self.network = model, model.network
        self.corpus, self.options, self.replicas = corpus, options, replicas
        self.writer, self.folder = writer, writer.folder
        limits, copying = (options.max_tokens, options.batch_size), self.network.pointer is not None
        # Validation scores every word at once, so under workers it takes no more than one's share.
        smaller = options.max_tokens and -(-options.max_tokens // options.workers), options.batch_size
        self.batches = {
            split: Batches(
                corpus, split, model.source, model.target, *(limits if split == "train" else smaller), copying
            )
            for split in ("train", "valid", MIXED)
            if split in corpus.splits
        }
        augmenter = Augmenter(corpus, swaps=copying) if options.augment else None
        self.source = BatchSource(weighted(self.batches["train"], options), options.seed, augmenter)
        self.batches_per_update = options.update_freq * replicas.size
        self.step = TrainStep(self.network, self.source, options, replicas)
        self.schedule = Schedule(options, len(self.source), self.batches_per_update)
        self.progress = Progress()
        self.saved = Progress()  # as checkpoint_last.pt has it
        self.meter = Meter()
        self.stop_requested = False

    def resume(self, record: Record) -> None:
        self._restore(record)
        self.progress = progress = Progress(**record["training"]["progress"])
        if progress.batch >= len(self.source):  # the batches have been made larger
            progress.epoch, progress.batch = progress.epoch + 1, 0
        self.saved = replace(progress)
        self.meter = Meter(epoch=max(1, progress.epoch - (progress.batch == 0)))
        logger.info("Resuming %s at update %d.", self.folder.path, progress.update)

    def request_stop(self) -> None:
        """Finish the update in hand, save, and return from `run`. One process's request stops them all.

        A scheduler may allow only seconds for that, so a validation is left for the resumed run.
        """
        self.stop_requested = True

    def reason_to_end(self) -> str | None:
        return self.schedule.reason_to_end(self.progress)

    def is_finished(self) -> bool:
        return self.reason_to_end() is not None and not self._validation_due()

    def run(self, callback: Callback) -> None:
        """Train until the schedule ends or a stop is requested."""
        if self.is_finished():
            reason = self.reason_to_end()
            logger.info("This run has already ended: %s. Raise its limit to go on, or give --force.", reason)
            return
        self._started = time.monotonic() - self.progress.seconds
        self._cpu_started = self.step.cpu_seconds() - self.progress.cpu_seconds
        original = self._validate_original()
        self.replicas.ask_leader(lambda: self._begin(original))
        skipped, result = 0, StepResult(0, 0, 0, [])
        if self._validation_due():  # the stop came first
            self._after_update(result, callback)
        while not (self.reason_to_end() or (self.progress.update and self.replicas.any(self.stop_requested))):
            result = self._update()
            skipped = skipped + 1 if result.failure else 0
            if skipped >= MAX_SKIPPED_UPDATES:
                raise self._diverged(result)
            if self.progress.update == 1 and not result.failure:  # the new run has shown that it works
                self.replicas.ask_leader(self.writer.replace_earlier_run)
            if not result.failure or self._validation_due():
                self._after_update(result, callback)
        self._finish(result)

    def _validate_original(self) -> dict[str, Any] | None:
        """A model to fine-tune is the first best, so the run cannot end with a worse one."""
        if not self.options.finetune_from_model or self.replicas.ask_leader(self.writer.resumes):
            return None
        if "valid" not in self.batches:
            logger.warning("Without a validation split, nothing tells if fine-tuning makes the model worse.")
            return None
        if result := self.replicas.ask_leader(lambda: self._measure(lambda: False)):
            self.schedule.note_validation(self.progress, badness(result))
            logger.info("Validation before fine-tuning: %s", _shown(result))
        return result and self._stamp() | {"epoch": 0} | result

    def _begin(self, original: dict[str, Any] | None) -> None:
        model = self.model
        count = model.parameter_count
        logger.info("Training %s: %s parameters, on %s.", model.arch, f"{count:,}", self.network.device)
        description = {
            "arch": model.arch,
            "parameters": count,
            "source_lang": model.source.code,
            "target_lang": model.target.code,
            "fingerprint": self.corpus.fingerprint,
            "model": model.options.to_dict(),
            "training": self.options.to_dict(),
        }
        record = model.to_record()
        first = self._with_training_state(record)
        best = first if self.schedule.halves else record
        self.writer.begin(description, first, (original, best) if original else None)

    def _update(self) -> StepResult:
        """Train on the next batches, and move `progress` past them."""
        progress, began = self.progress, time.monotonic()
        numbers = range(progress.batch, min(progress.batch + self.batches_per_update, len(self.source)))
        lr = self.schedule.learning_rate(progress)
        result = self.step(progress.epoch, numbers, lr, self.schedule.stage(progress))

        now = time.monotonic()
        (progress.seconds,) = self.replicas.add_up([now - self._started if self.replicas.leads else 0])
        progress.cpu_seconds = self.step.cpu_seconds() - self._cpu_started
        if result.failure:
            logger.warning("Skipped update %d: %s.", progress.update + 1, result.failure)
        else:
            progress.update += 1
            progress.tokens += result.tokens
            self.meter.add(result, now - began, progress.epoch, lr)
        progress.batch = numbers.stop % len(self.source)
        progress.epoch += progress.batch == 0
        return result

    def _after_update(self, result: StepResult, callback: Callback) -> None:
        progress, options = self.progress, self.options
        validation = None
        if self._validation_due():
            with self.step.paused():
                validation = self._validate()
        if self.replicas.leads and result.tokens and not result.failure:
            callback(self._status(result, validation))
        if validation and self.schedule.halve_if_due(progress):
            logger.info("Going back to the best checkpoint, at half the learning rate.")
            self._restore(self.replicas.ask_leader(lambda: read_checkpoint(self.folder.best)))
        if intervals.log_due(progress, options) or self.reason_to_end():
            self._log()
        if intervals.checkpoint_due(progress, self.saved, options):
            self._save(numbered=intervals.numbered_checkpoint_due(progress, options))

    def _finish(self, last: StepResult) -> None:
        progress, reason = self.progress, self.reason_to_end()
        self._log()
        if progress.update and self.saved != progress:
            self._save(numbered=False)
        if not self.is_finished():
            message = "Stopped at update %d. It is saved in %s. %s"
            logger.info(message, self.saved.update, self.folder.last, self.options.how_to_resume)
        elif self.saved != progress:  # no update succeeded, or the weights were too broken to save
            raise self._diverged(last)
        else:
            logger.info(
                "Done after %d updates and %d target tokens: %s.", progress.update, progress.tokens, reason
            )
            if self.replicas.leads:
                report_gain(read_log(self.folder.valid_log), self.folder.best)

    def _status(self, result: StepResult, validation: dict[str, Any] | None) -> TrainingStatus:
        return TrainingStatus(
            **self._stamp(),
            loss=result.loss / result.tokens,
            lr=self.meter.lr,
            fraction_done=min(1, self.schedule.fraction_done(self.progress)),
            averages=self.meter.averages(),
            validation=validation and dict(validation),
            network=self.network,
            stop=self.request_stop,
        )

    def _stamp(self) -> dict[str, Any]:
        return {"update": self.progress.update, "epoch": self.meter.epoch, "seconds": self.progress.seconds}

    def _log(self) -> None:
        if self.meter.tokens and self.replicas.leads:
            progress, averages = self.progress, self.meter.averages()
            totals = {"cpu_seconds": progress.cpu_seconds, "tokens": progress.tokens, "lr": self.meter.lr}
            self.writer.log(self.folder.train_log, self._stamp() | averages | totals)
            if averages["ppl"] > len(self.model.target.words) ** 3:
                logger.warning("The model predicts far worse than a guess: it has diverged. Lower --lr.")
        self.meter = Meter(epoch=self.meter.epoch)

    def _validation_due(self) -> bool:
        due = intervals.validation_due(self.progress, self.options) or self.reason_to_end() is not None
        return due and self.progress.update > self.progress.validated

    def _validate(self) -> dict[str, Any] | None:
        """Validate, keep the model if it is the best, and return the logged record, if there is one."""
        update = self.progress.update
        if "valid" not in self.batches:
            self.progress.validated = update
            return None
        if self.replicas.any(self.stop_requested):
            return None
        try:
            result = self.replicas.ask_leader(lambda: self._measure(lambda: self.stop_requested))
        except Interrupted:
            return None
        self.progress.validated = update
        if result is None:
            self.progress.misses += 1
            logger.warning("Validation at update %d gave no number: the model has diverged.", update)
            return None
        validation, is_best = (
            self._stamp() | result,
            self.schedule.note_validation(self.progress, badness(result)),
        )
        self.replicas.ask_leader(lambda: self._record_validation(validation, is_best))
        return validation

    def _measure(self, stop_requested: Callable[[], bool]) -> dict[str, Any] | None:
        result = validate(self.model, self.batches["valid"], self.options, stop_requested)
        if result and MIXED in self.batches:
            old = validate(self.model, self.batches[MIXED], self.options, stop_requested) or {}
            result |= {MIXED_PREFIX + key: value for key, value in scores_in(old).items()}
        return result

    def _record_validation(self, validation: dict[str, Any], is_best: bool) -> None:
        self.writer.log(self.folder.valid_log, validation)
        logger.info(
            "Validation at update %d: %s%s", self.progress.update, _shown(validation), " (best)" * is_best
        )
        if is_best and self.schedule.halves:  # training may go back to it
            self.writer.save(self.folder.best, self._with_training_state(self.model.to_record()))
        elif is_best:
            with self._calibrated():
                self.writer.save(self.folder.best, self.model.to_record())

    def _calibrated(self) -> AbstractContextManager[None]:
        """Scoring translations is slow, so only the run's last model gets that."""
        options, batches = self.options, self.batches["valid"]
        if not (options.calibrate_copying and self.network.pointer):
            return nullcontext()

        def measure() -> float:
            return badness(result) if (result := validate(self.model, batches, options)) else math.inf

        scored = options.best_checkpoint_metric != "loss" and self.reason_to_end()
        return calibrated(self.network, batches, measure if scored else None)

    def _save(self, numbered: bool) -> None:
        if self.replicas.ask_leader(lambda: self._write_checkpoints(numbered)):
            self.saved = replace(self.progress)

    def _write_checkpoints(self, numbered: bool) -> bool:
        """False if the weights no longer give a finite loss. The earlier checkpoints then stay."""
        if not math.isfinite(mean_nll(self.network, [self.source.load(self.meter.epoch, 0)])):
            return False
        record = self.model.to_record()
        if self.progress.best is None:  # nothing is validated, so the latest is the best known
            self.writer.save(self.folder.best, record)
        if numbered:
            self.writer.keep_numbered(record, self.progress.update)
        # Last of all: a kill before this line only makes the resumed run write the others again.
        self.writer.save(self.folder.last, self._with_training_state(record))
        return True

    def _with_training_state(self, record: Record) -> Record:
        state = {
            "progress": asdict(self.progress),
            "optimizer": self.step.optimizer.moments,
            "options": self.options.to_dict(),
            "data": self.corpus.fingerprint,
        }
        return record | {"training": state}

    def _restore(self, record: Record) -> None:
        self.model.load_weights(record, self.folder.path)
        if "training" in record:
            self.step.optimizer.load_moments(record["training"]["optimizer"])

    def _diverged(self, last: StepResult) -> TrainingError:
        if not self.progress.update:
            remedies = {
                "Lower --param-init.": self.options.param_init,
                "Check the ODE's options, or choose a fixed-step --ode-solver.": self.network.ode_blocks,
                "Check the model's options, and any --user-dir code.": True,
            }
            remedy = next(remedy for remedy, applies in remedies.items() if applies)
            return TrainingError(f"Training diverged before its first update: {last.failure}. {remedy}")
        solver = ", or add --ode-kinetic-penalty" if self.network.ode_blocks else ""
        return TrainingError(
            f"Training diverged: {last.failure or NOT_FINITE}. The likely cause is too high a learning rate: "
            f"lower --lr (now {self.options.lr:g}){solver}. The last good checkpoint is {self.folder.last}, "
            f"from update {self.saved.update}."
        )


def _shown(validation: dict[str, Any]) -> str:
    new, old = (
        ", ".join(f"{key} {value:.4g}" for key, value in scores_in(validation, prefix).items())
        for prefix in ("", MIXED_PREFIX)
    )
    return f"{new}; on the old data, {old}" if old else new
