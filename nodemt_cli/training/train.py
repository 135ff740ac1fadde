"""The entry point of training, which `nodemt train` and `nodemt_cli.train` both call."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup import open_trainer
from nodemt_cli.training.status import Callback, TrainingStatus


class Outcome(NamedTuple):
    finished: bool  # false if the run was stopped early, and can be resumed
    signal: int | None  # the first one that this process received


def train(recipe: Recipe, callback: Callback) -> Outcome:
    """Train or resume. A signal, or an error in the callback, ends the run only once it is saved."""
    errors: list[BaseException] = []

    def guarded_callback(status: TrainingStatus) -> None:
        try:
            callback(status)
        except BaseException as error:
            errors.append(error)
            status.stop()

    with open_trainer(recipe) as trainer, _catching_signals(trainer.request_stop) as signals:
        trainer.run(guarded_callback)
    if errors:
        raise errors[0]
    return Outcome(trainer.is_finished(), signals[0] if signals else None)


@contextmanager
def _catching_signals(stop: Callable[[], None]) -> Iterator[list[int]]:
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
