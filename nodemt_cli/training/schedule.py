"""How far a run has come, what its learning rate is, and when it ends."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from nodemt_cli.training.options import TrainOptions

DECAY_FRACTION = 0.6
UNFITTED_UPDATES = 50  # of the warm-up ignore the limit, so that a short trial can be extended exactly
# A run with no limit or patience plans for this long, and cools down sooner if validation stalls.
OPEN_EPOCHS, OPEN_UPDATES = 15, 400
STALLS, STALL_GAIN, COOL_DOWN = 2, 0.01, 1.25
HALVING_PATIENCE = 5
# Longer sources would teach a model to write short, so subword dropout fades out over this part of a run.
FADE_FROM, FADE_UNTIL = 0.5, 0.8


@dataclass
class Progress:
    """With the weights and the optimiser's moments, all that resuming needs. Checkpoints hold these names."""

    update: int = 0
    epoch: int = 1
    batch: int = 0  # the next one of the epoch
    tokens: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validated: int = 0  # the update of the last validation
    best: float | None = None  # its best result; lower is better, so BLEU and ROUGE are negated
    misses: int = 0  # validations since then
    judged_epoch: int = 0  # when a run with no limit last looked for a stall,
    judged_best: float = 0.0  # and its best result then
    stalls: int = 0  # such looks in a row that found no clear gain
    halvings: int = 0
    horizon: int | None = None  # where a run with no limit has decided to end


class Stage(NamedTuple):
    """How an update is regularised."""

    dropout_strength: float = 1.0
    subword_dropout: float = 0.0
    consistency: float = 0.0
    both_directions: bool = False


FULL_STRENGTH = Stage()


class Schedule:
    def __init__(self, options: TrainOptions, batches: int, batches_per_update: int) -> None:
        self.options = options
        self.batches = batches
        self.open_updates = max(OPEN_UPDATES, OPEN_EPOCHS * math.ceil(batches / batches_per_update))
        self.halves = options.lr_scheduler == "reload-halve"
        self.open_ended = options.is_open_ended

    def fraction_done(self, progress: Progress) -> float:
        """How much of the schedule is done, by whichever limit is nearest."""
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
        """The learning rate of the next update."""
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
        fade = min(1, max(0, (FADE_UNTIL - done) / (FADE_UNTIL - FADE_FROM)))
        both_directions = done < options.both_directions
        consistency = options.consistency if strength == 1 and not both_directions else 0
        return Stage(strength, strength * fade * options.subword_dropout, consistency, both_directions)

    def reason_to_end(self, progress: Progress) -> str | None:
        if self.fraction_done(progress) >= 1:
            return "the schedule is complete"
        if self.halves and progress.halvings >= self.options.max_halvings:
            return f"the rate was halved {progress.halvings} times"
        if not self.halves and progress.misses >= (self.options.patience or math.inf):
            return f"{progress.misses} validations brought no new best"
        return None

    def note_validation(self, progress: Progress, result: float) -> bool:
        """Count a validation's result, where lower is better, and say whether it is the best so far."""
        is_best = progress.best is None or result < progress.best
        progress.misses = 0 if is_best else progress.misses + 1
        progress.best = result if is_best else progress.best
        if self.open_ended and progress.horizon is None:
            self._watch_for_a_stall(progress, progress.best or 0)
        return is_best

    def _watch_for_a_stall(self, progress: Progress, best: float) -> None:
        """Judge once an epoch, however often validation runs, and not before a score has left zero."""
        if progress.epoch == progress.judged_epoch or progress.update <= self.options.warmup_updates:
            return
        stalled = best and progress.judged_best - best < STALL_GAIN * abs(best) and progress.judged_epoch
        progress.stalls = progress.stalls + 1 if stalled else 0
        progress.judged_epoch, progress.judged_best = progress.epoch, best
        if progress.stalls >= STALLS:
            progress.horizon = min(self.open_updates, round(COOL_DOWN * progress.update))

    def halve_if_due(self, progress: Progress) -> bool:
        due = self.halves and progress.misses >= (self.options.patience or HALVING_PATIENCE)
        if due:
            progress.misses, progress.halvings = 0, progress.halvings + 1
        return due
