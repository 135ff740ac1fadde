"""How far a run has come, what its learning rate is, and when it ends."""

import math
from dataclasses import dataclass

from nodemt_cli.training.options import TrainOptions

DECAY_SHARE = 0.6
# A run with no limit plans for this long, and cools down sooner if validation stalls.
OPEN_EPOCHS, OPEN_UPDATES = 15, 400
STALLS, STALL_GAIN, COOL_DOWN = 2, 0.01, 1.25
HALVING_PATIENCE = 5


@dataclass
class Progress:
    """With the weights and the optimiser's moments, all that resuming needs."""

    update: int = 0
    epoch: int = 1
    batch: int = 0  # the next one of the epoch
    tokens: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validated: int = 0  # the update of the last validation
    best: float | None = None  # its best result; lower is better, so BLEU and ROUGE are negated
    misses: int = 0  # validations since then
    stalls: int = 0  # validations in a row without a clear gain
    halvings: int = 0
    horizon: int | None = None  # where a run with no limit has decided to end


class Schedule:
    def __init__(self, options: TrainOptions, batches: int, batches_per_update: int) -> None:
        self.options = options
        self.batches = batches
        self.open_ended = not (options.max_update or options.max_epoch or options.max_minutes)
        self.open_updates = max(OPEN_UPDATES, OPEN_EPOCHS * math.ceil(batches / batches_per_update))
        self.halves = options.lr_scheduler == "reload-halve"

    def share_done(self, progress: Progress) -> float:
        """By whichever limit is nearest."""
        options = self.options
        if self.open_ended:
            return progress.update / (progress.horizon or self.open_updates)
        epochs = progress.epoch - 1 + progress.batch / self.batches
        spent = [
            (progress.update, options.max_update),
            (epochs, options.max_epoch),
            (progress.seconds / 60 if progress.update else 0, options.max_minutes),
        ]
        return max(amount / limit for amount, limit in spent if limit)

    def rate(self, progress: Progress) -> float:
        """For the next update."""
        options, update = self.options, progress.update + 1
        peak = options.lr / 2**progress.halvings
        if update <= options.warmup_updates:
            return peak * update / options.warmup_updates
        if options.lr_scheduler == "inverse-sqrt":
            return peak * math.sqrt(max(options.warmup_updates, 1) / update)
        if options.lr_scheduler == "linear":
            return peak * min(1, (1 - self.share_done(progress)) / DECAY_SHARE)
        return peak

    def dropout_strength(self, progress: Progress) -> float:
        ramp = self.options.dropout_ramp
        return min(1, (progress.epoch - 1) / ramp) if ramp else 1

    def reason_to_end(self, progress: Progress) -> str | None:
        if self.share_done(progress) >= 1:
            return "the schedule is complete"
        if self.halves and progress.halvings >= self.options.max_halvings:
            return f"the rate was halved {progress.halvings} times"
        if not self.halves and progress.misses >= (self.options.patience or math.inf):
            return f"{progress.misses} validations brought no new best"
        return None

    def note_validation(self, progress: Progress, result: float) -> bool:
        """Whether it is the best so far."""
        best = progress.best
        gain = math.inf if best is None else best - result
        progress.misses = 0 if gain > 0 else progress.misses + 1
        progress.best = result if gain > 0 else best
        if self.open_ended and not self.halves and progress.update > self.options.warmup_updates:
            progress.stalls = 0 if gain > STALL_GAIN * abs(result) else progress.stalls + 1
            if progress.stalls >= (self.options.patience or STALLS) and progress.horizon is None:
                progress.horizon = min(self.open_updates, round(COOL_DOWN * progress.update))
        return gain > 0

    def halve_if_due(self, progress: Progress) -> bool:
        due = self.halves and progress.misses >= (self.options.patience or HALVING_PATIENCE)
        if due:
            progress.misses, progress.halvings = 0, progress.halvings + 1
        return due
