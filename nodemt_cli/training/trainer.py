"""The training loop."""

import logging
import time

from nodemt_cli.architectures.registry import Resources
from nodemt_cli.core.errors import TrainingError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.model.checkpoint import Record
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.training.batches.source import BatchSource
from nodemt_cli.training.checkpointing import Checkpointer, RunWriter
from nodemt_cli.training.forgetting.distillation import Distillation
from nodemt_cli.training.forgetting.synthetic import lacks_old_data
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.parallel.replicas import Replicas
from nodemt_cli.training.schedule import Progress, Schedule
from nodemt_cli.training.status import Callback, Meter, TrainingStatus
from nodemt_cli.training.step import NOT_FINITE, StepResult, TrainStep
from nodemt_cli.training.validator import Validator

logger = logging.getLogger(__name__)

MAX_SKIPPED_UPDATES = 10  # in a row


class Trainer:
    """Updates the weights, and validates, logs and saves when the schedule says so.

    Every process holds the same `progress`, so all take the same branches. Only the main one writes files.
    `original` is the model that fine-tuning began from.
    """

    def __init__(
        self,
        model: TranslationModel,
        original: TranslationModel | None,
        corpus: Corpus,
        options: TrainOptions,
        resources: Resources,
        writer: RunWriter,
        replicas: Replicas,
    ) -> None:
        self.model, self.options, self.writer, self.replicas = model, options, writer, replicas
        self.source = BatchSource.for_training(corpus, model, options)
        distils = original and options.mix_share and lacks_old_data(model, corpus, options)
        distillation = Distillation(original, corpus, options) if original and distils else None
        self.step = TrainStep(model.network, self.source, options, replicas, distillation)
        self.batches_per_update = options.update_freq * replicas.size
        self.schedule = Schedule(options, len(self.source), self.batches_per_update)
        self.checkpointer = Checkpointer(model, original, self.step, writer, corpus, resources)
        self.validator = Validator(corpus, self.schedule, self.checkpointer)
        self.progress = Progress()
        self.meter = Meter()
        self.stop_requested = False

    def resume(self, record: Record) -> None:
        self.progress = progress = Progress(**record["training"]["progress"])
        if progress.batch >= len(self.source):  # the batches have been made larger
            progress.epoch, progress.batch = progress.epoch + 1, 0
        self.checkpointer.resume(record, progress)
        self.meter = Meter(epoch=max(1, progress.epoch - (progress.batch == 0)))
        if not self.is_finished():
            logger.info("Resuming %s at update %d.", self.writer.folder.path, progress.update)

    def request_stop(self) -> None:
        """Make `run` finish the current update, save and return, in every process.

        A job scheduler may allow only seconds for that, so a due validation is left for the resumed run.
        """
        self.stop_requested = True

    def is_finished(self) -> bool:
        return self._reason_to_end() is not None and not self.schedule.validation_due(self.progress)

    def run(self, callback: Callback) -> None:
        """Train until the schedule ends or a stop is requested."""
        if self.is_finished():
            reason = self._reason_to_end()
            logger.info("This run has already ended: %s. Raise its limit to go on, or give --force.", reason)
            return
        self._begin()
        progress, skipped, result = self.progress, 0, StepResult(0, 0, 0, [])
        if self.schedule.validation_due(progress):  # the run was stopped just before it
            self._after_update(result, callback)
        while not (self._reason_to_end() or (progress.update and self.replicas.any(self.stop_requested))):
            result = self._update()
            skipped = skipped + 1 if result.failure else 0
            if skipped >= MAX_SKIPPED_UPDATES:
                raise self._divergence_error(result)
            if progress.update == 1 and not result.failure:  # the new run works, so it may replace an old one
                self.replicas.on_main(self.writer.commit)
            if not result.failure or self.schedule.validation_due(progress):
                self._after_update(result, callback)
        self._finish(result)

    def _begin(self) -> None:
        model, progress = self.model, self.progress
        self._started = time.monotonic() - progress.seconds
        self._cpu_started = self.step.cpu_seconds() - progress.cpu_seconds
        starts_finetuning = self.checkpointer.original and not self.checkpointer.resumed
        validation = self.validator.validate_original(progress) if starts_finetuning else None
        count = f"{model.parameter_count:,}"
        logger.info("Training %s: %s parameters, on %s.", model.arch, count, model.network.device)
        self.replicas.on_main(lambda: self.checkpointer.begin(progress, validation))

    def _update(self) -> StepResult:
        """Train on the next batches, and advance `progress` past them."""
        progress, began = self.progress, time.monotonic()
        numbers = range(progress.batch, min(progress.batch + self.batches_per_update, len(self.source)))
        lr = self.schedule.learning_rate(progress)
        result = self.step(progress.epoch, numbers, lr, self.schedule.stage(progress))

        now = time.monotonic()
        (progress.seconds,) = self.replicas.sum([now - self._started if self.replicas.is_main else 0])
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
        progress, schedule, validation = self.progress, self.schedule, None
        if schedule.validation_due(progress):
            with self.step.paused():
                validation = self.validator.validate(progress, self.meter.epoch, lambda: self.stop_requested)
        if self.replicas.is_main and result.tokens and not result.failure:
            callback(self._status(result, validation))
        if validation and schedule.halve_if_due(progress):
            logger.info("Going back to the best checkpoint, at half the learning rate.")
            self.checkpointer.restore_best()
        if schedule.log_due(progress) or self._reason_to_end():
            self._log()
        if schedule.checkpoint_due(progress, self.checkpointer.saved):
            self.checkpointer.save_last(progress, self.meter.epoch, schedule.numbered_due(progress))

    def _finish(self, last: StepResult) -> None:
        progress, checkpointer = self.progress, self.checkpointer
        self._log()
        if progress.update and checkpointer.saved != progress:
            checkpointer.save_last(progress, self.meter.epoch)
        if not self.is_finished():
            message = "Stopped at update %d. It is saved in %s. %s"
            logger.info(
                message, checkpointer.saved.update, checkpointer.folder.last, self.options.how_to_resume
            )
        elif checkpointer.saved != progress:  # no update succeeded, or the weights were too broken to save
            raise self._divergence_error(last)
        else:
            message = "Done after %d updates and %d target tokens: %s."
            logger.info(message, progress.update, progress.tokens, self._reason_to_end())
            if self.replicas.is_main and self.checkpointer.original:
                self.validator.report_finetuning()

    def _reason_to_end(self) -> str | None:
        return self.schedule.reason_to_end(self.progress)

    def _status(self, result: StepResult, validation: Record | None) -> TrainingStatus:
        return TrainingStatus(
            **self.progress.stamp(self.meter.epoch),
            loss=result.loss / result.tokens,
            lr=self.meter.lr,
            fraction_done=min(1, self.schedule.fraction_done(self.progress)),
            averages=self.meter.averages(),
            validation=validation and dict(validation),
            network=self.model.network,
            stop=self.request_stop,
        )

    def _log(self) -> None:
        progress, meter = self.progress, self.meter
        if meter.tokens and self.replicas.is_main:
            averages = meter.averages()
            totals = {"cpu_seconds": progress.cpu_seconds, "tokens": progress.tokens, "lr": meter.lr}
            self.writer.log(self.writer.folder.train_log, progress.stamp(meter.epoch) | averages | totals)
            if averages["ppl"] > len(self.model.target.words) ** 3:
                logger.warning("The model predicts far worse than a guess: it has diverged. Lower --lr.")
        self.meter = Meter(epoch=meter.epoch)

    def _divergence_error(self, last: StepResult) -> TrainingError:
        has_ode, last_path = self.model.network.ode_blocks, self.writer.folder.last
        if not self.progress.update:
            remedies = {
                "Lower --param-init.": self.options.param_init,
                "Check the ODE's options, or choose a fixed-step --ode-solver.": has_ode,
                "Check the model's options, and any --user-dir code.": True,
            }
            remedy = next(remedy for remedy, applies in remedies.items() if applies)
            return TrainingError(f"Training diverged before its first update: {last.failure}. {remedy}")
        return TrainingError(
            f"Training diverged: {last.failure or NOT_FINITE}. The likely cause is too high a learning rate: "
            f"lower --lr (now {self.options.lr:g}){', or add --ode-kinetic-penalty' if has_ode else ''}. The "
            f"last good checkpoint is {last_path}, from update {self.checkpointer.saved.update}."
        )
