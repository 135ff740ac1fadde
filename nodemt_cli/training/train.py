"""The entry point of training, which `nodemt train` and `nodemt_cli.train` both call."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup import open_trainer
from nodemt_cli.training.status import Callback, TrainingStatus

UNFINISHED = 75  # the exit status of a job that ran out of time: EX_TEMPFAIL, "try again"
# A job keeps this share of its time, within these bounds in seconds, for starting Python and for saving.
RESERVED_SHARE, LEAST_RESERVED, MOST_RESERVED = 0.1, 15, 300


class Outcome(NamedTuple):
    finished: bool  # false if the run was stopped early, and can be resumed
    signal: int | None  # the first one that this process received
    out_of_time: bool

    @property
    def exit_status(self) -> int:
        if self.finished:
            return 0
        # Under torchrun, another process may have had the signal.
        return UNFINISHED if self.out_of_time and not self.signal else 128 + (self.signal or signal.SIGTERM)


def job_end(job_minutes: float | None) -> float:
    """Return the time by which this job must exit: after `job_minutes`, or else when Slurm will end it."""
    now, slurm = time.time(), os.environ.get("SLURM_JOB_END_TIME", "")
    if job_minutes is not None:
        return now + 60 * job_minutes
    return int(slurm) if slurm.isdecimal() and int(slurm) > now else math.inf


def time_to_stop(end: float) -> float:
    """Return when to stop working, so as to have saved by `end`."""
    return end - min(max(RESERVED_SHARE * (end - time.time()), LEAST_RESERVED), MOST_RESERVED)


def train(recipe: Recipe, callback: Callback) -> Outcome:
    """Train or resume. A signal, the time limit or a callback's error ends the run only once it is saved."""
    errors: list[BaseException] = []
    deadline = _Deadline(time_to_stop(job_end(recipe.training.job_minutes)))

    def guarded_callback(status: TrainingStatus) -> None:
        deadline.enforce(status.stop)
        try:
            callback(status)
        except BaseException as error:
            errors.append(error)
            status.stop()

    with open_trainer(recipe) as trainer, catching_signals(trainer.request_stop) as signals, deadline:
        trainer.run(guarded_callback)
        out_of_time = trainer.replicas.any(deadline.has_passed)
    if errors:
        raise errors[0]
    return Outcome(trainer.is_finished(), signals[0] if signals else None, out_of_time)


class _Deadline(ExitStack):
    """Stops a run at a time. It is enforced only after an update, so that even a short job makes progress."""

    def __init__(self, at: float) -> None:
        super().__init__()
        self.at, self._has_timer = at, False

    @property
    def has_passed(self) -> bool:
        return time.time() >= self.at

    def enforce(self, stop: Callable[[], None]) -> None:
        if self.has_passed:
            stop()
        elif self.at < math.inf and not self._has_timer:  # a timer can also interrupt a validation
            timer = threading.Timer(min(self.at - time.time(), threading.TIMEOUT_MAX), stop)
            timer.start()
            self.callback(timer.cancel)
            self._has_timer = True


@contextmanager
def catching_signals(stop: Callable[[], None]) -> Iterator[list[int]]:
    """Turn Ctrl-C, SIGTERM, SIGUSR1 and a closed terminal into calls of `stop`, and list them."""
    received: list[int] = []

    def handle(number: int, _: Any) -> None:
        received.append(number)
        stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Windows lacks these two. They are left alone if they are ignored, as under nohup, or already handled.
    optional = [getattr(signal, name) for name in ("SIGHUP", "SIGUSR1") if hasattr(signal, name)]
    numbers += [number for number in optional if signal.getsignal(number) == signal.SIG_DFL]
    in_main_thread = threading.current_thread() is threading.main_thread()  # no other may set handlers
    previous = {number: signal.signal(number, handle) for number in numbers if in_main_thread}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
