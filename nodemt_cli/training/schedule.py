"""A run's progress and schedule: its learning rate, and when it validates, logs, saves and ends."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from nodemt_cli.training.options import TrainOptions

DECAY_FRACTION = 0.6
# These first warm-up updates ignore the limit, so a short trial can be extended exactly.
UNFITTED_UPDATES = 50
# A run with no limit or patience plans for this long, and cools down sooner if validation stalls.
OPEN_EPOCHS, OPEN_UPDATES = 15, 400
STALLS, STALL_GAIN, COOL_DOWN = 2, 0.01, 1.25
HALVING_PATIENCE = 5
MIN_VALIDATION_INTERVAL = 25  # updates, when epochs are tiny and no limit counts them
BACK_TRANSLATE_FROM = 0.35  # of a run; before that, the model's own translations are too poor to learn from


@dataclass
class Progress:
    """The state of a run, besides its weights and optimiser. Checkpoints store these field names."""

    update: int = 0
    epoch: int = 1
    batch: int = 0  # the next one of the epoch
    tokens: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validated: int = 0  # the update of the last validation
    best: float | None = None  # its best result; lower is better, so BLEU and ROUGE are negated
    misses: int = 0  # validations since then
    judged_epoch: int = 0  # the epoch in which a run with no limit last checked for a stall
    judged_best: float = 0.0  # its best result at that check
    stalls: int = 0  # consecutive checks that found no clear gain
    halvings: int = 0
    horizon: int | None = None  # the update at which a run with no limit has decided to end

    def stamp(self, epoch: int) -> dict[str, Any]:
        """Return the keys with which every log record starts."""
        return {"update": self.update, "epoch": epoch, "seconds": self.seconds}


class Stage(NamedTuple):
    """The strengths of the regularisers at one point of a run."""

    dropout_strength: float = 1.0
    consistency: float = 0.0
    back_translates: bool = False  # if so, a batch depends on the weights, and cannot be loaded ahead


FULL_STRENGTH = Stage()


class Schedule:
    def __init__(self, options: TrainOptions, batches: int, batches_per_update: int) -> None:
        self.options = options
        self.batches = batches
        self.open_updates = max(OPEN_UPDATES, OPEN_EPOCHS * math.ceil(batches / batches_per_update))
        self.open_ended = options.is_open_ended

    def fraction_done(self, progress: Progress) -> float:
        """Return how much of the schedule is done, by whichever limit is nearest."""
        options = self.options
        if self.open_ended:
            return progress.update / (progress.horizon or self.open_updates)
        epochs = progress.epoch - 1 + progress.batch / self.batches
        spent = [
            (progress.update, options.max_update),
            (epochs, options.max_epoch),
            (progress.seconds / 60 if progress.update else 0, options.max_minutes),
        ]
        return max((amount / limit for amount, limit in spent if limit), default=0)

    def learning_rate(self, progress: Progress) -> float:
        """Return the learning rate of the next update."""
        options, update = self.options, progress.update + 1
        peak = options.lr / 2**progress.halvings
        warmup = update / max(options.warmup_updates, 1)
        if options.lr_scheduler == "inverse-sqrt":
            return peak * min(warmup, 1 / math.sqrt(warmup))
        if options.lr_scheduler == "linear" and update > min(options.warmup_updates, UNFITTED_UPDATES):
            return peak * min(warmup, 1, (1 - self.fraction_done(progress)) / DECAY_FRACTION)
        return peak * min(warmup, 1)

    def stage(self, progress: Progress) -> Stage:
        options, done = self.options, self.fraction_done(progress)
        strength = min(1, (progress.epoch - 1) / options.dropout_ramp) if options.dropout_ramp else 1
        consistency = options.consistency if strength == 1 else 0
        has_end = options.has_limit or self.open_ended
        is_late = (done if has_end else progress.update / self.open_updates) >= BACK_TRANSLATE_FROM
        return Stage(strength, consistency, is_late and bool(options.monolingual))

    def reason_to_end(self, progress: Progress) -> str | None:
        if self.fraction_done(progress) >= 1:
            return "the schedule is complete"
        if self.options.reloads_best and progress.halvings >= self.options.max_halvings:
            return f"the learning rate was halved {progress.halvings} times"
        if not self.options.reloads_best and progress.misses >= (self.options.patience or math.inf):
            return f"{progress.misses} validations brought no new best"
        return None

    def note_validation(self, progress: Progress, result: float) -> bool:
        """Record a validation's result, where lower is better, and return whether it is the best so far."""
        is_best = progress.best is None or result < progress.best
        progress.misses = 0 if is_best else progress.misses + 1
        progress.best = result if is_best else progress.best
        if self.open_ended and progress.horizon is None:
            self._check_for_stall(progress, progress.best or 0)
        return is_best

    def _check_for_stall(self, progress: Progress, best: float) -> None:
        """Check once an epoch, however often validation runs. A score that is still zero is no stall."""
        if progress.epoch == progress.judged_epoch or progress.update <= self.options.warmup_updates:
            return
        stalled = best and progress.judged_best - best < STALL_GAIN * abs(best) and progress.judged_epoch
        progress.stalls = progress.stalls + 1 if stalled else 0
        progress.judged_epoch, progress.judged_best = progress.epoch, best
        if progress.stalls >= STALLS:
            progress.horizon = min(self.open_updates, round(COOL_DOWN * progress.update))

    def halve_if_due(self, progress: Progress) -> bool:
        due = self.options.reloads_best and progress.misses >= (self.options.patience or HALVING_PATIENCE)
        if due:
            progress.misses, progress.halvings = 0, progress.halvings + 1
        return due

    def validation_due(self, progress: Progress) -> bool:
        """Validate every --validate-interval-updates, or else after each epoch, and when the run ends."""
        options, since = self.options, progress.update - progress.validated
        if options.validate_interval_updates:
            due = _at_multiple(progress, options.validate_interval_updates)
        else:
            due = progress.batch == 0 and (bool(options.max_epoch) or since >= MIN_VALIDATION_INTERVAL)
        return since > 0 and (due or self.reason_to_end(progress) is not None)

    def log_due(self, progress: Progress) -> bool:
        """Log every --log-interval updates, and after each epoch that is validated."""
        by_epoch = not self.options.validate_interval_updates and progress.validated == progress.update
        return by_epoch or _at_multiple(progress, self.options.log_interval)

    def numbered_due(self, progress: Progress) -> bool:
        """Keep a numbered checkpoint after each validation, and every --save-interval-updates."""
        interval = self.options.save_interval_updates
        return progress.validated == progress.update or _at_multiple(progress, interval)

    def checkpoint_due(self, progress: Progress, saved: Progress) -> bool:
        """Save with each numbered checkpoint, and --save-interval-minutes after the last save."""
        overdue = progress.seconds - saved.seconds >= 60 * self.options.save_interval_minutes
        return overdue or self.numbered_due(progress)


def _at_multiple(progress: Progress, interval: int | None) -> bool:
    return interval is not None and progress.update % interval == 0
