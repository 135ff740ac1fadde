"""Runs tasks side by side. Each has a process of its own, so that no crash can end another."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, TypeVar

import torch

from nodemt_cli.core.devices import usable_threads
from nodemt_cli.sweeps.arguments import Values
from nodemt_cli.training.options import TrainOptions

Task = TypeVar("Task")
Result = TypeVar("Result")

_POLL_SECONDS = 0.2


def divide_machine(runs: Sequence[TrainOptions], jobs: int | None) -> list[Values]:
    """Return the --threads and --device of each job. By default there is a job for each GPU, or each core.

    The shares depend on the whole grid, so a run that is resumed alone gets no more than the others had.
    """
    cores, devices = usable_threads(), {run.device for run in runs}
    gpus = torch.cuda.device_count() if devices <= {"auto", "cuda"} else 0
    on_cpu = devices == {"cpu"} or (
        devices <= {"auto", "cpu"} and not gpus and not torch.backends.mps.is_available()
    )
    widest = max(max(run.threads or 1, run.workers) for run in runs)
    jobs = min(len(runs), jobs or (cores // widest if on_cpu else gpus) or 1)
    threads = {"threads": max(1, cores // jobs)} if all(run.threads is None for run in runs) else {}
    return [threads | ({"device": f"cuda:{job % gpus}"} if gpus else {}) for job in range(jobs)]


class Pool:
    """Gives each task one of the `shares` of the machine, until `stop` is called or the `deadline` passes."""

    def __init__(self, shares: Sequence[Values], deadline: float, module: str) -> None:
        """`module` holds the tasks' functions."""
        self.shares, self.deadline, self.stopped = shares, deadline, False
        # The server imports it, and so torch, once for all tasks. Windows has no such server.
        has_server = "forkserver" in multiprocessing.get_all_start_methods()
        self._context: Any = multiprocessing.get_context("forkserver" if has_server else "spawn")
        multiprocessing.set_forkserver_preload([module])

    def stop(self) -> None:
        """Start no more tasks, and send SIGTERM to those that are running, on which a run saves itself."""
        self.stopped = True

    def map(
        self, function: Callable[[Task, Values], Result], tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result | None]]:
        """Yield each task as it ends, with `function(task, share)`, or None if its process died."""
        waiting, free = list(reversed(tasks)), list(reversed(self.shares))
        running: dict[Any, tuple[Any, Task, Values]] = {}  # by the pipe that brings the result
        signalled = False
        try:
            while running or (waiting and not self.stopped):
                while waiting and free and not self.stopped:
                    task, share = waiting.pop(), free.pop()
                    reader, writer = self._context.Pipe(duplex=False)
                    process = self._context.Process(target=_work, args=(function, task, share, writer))
                    process.start()
                    writer.close()
                    running[reader] = process, task, share
                for reader in wait(list(running), _POLL_SECONDS):
                    process, task, share = running.pop(reader)
                    free.append(share)
                    yield task, _result(reader, process)
                self.stopped |= time.time() >= self.deadline
                if self.stopped and not signalled:
                    signalled = True
                    for process, _, _ in running.values():
                        process.terminate()
        finally:
            for process, _, _ in running.values():
                process.terminate()
                process.join()


def _result(reader: Any, process: Any) -> Any:
    try:
        with reader:
            return reader.recv()
    except EOFError:
        return None
    finally:
        process.join()


def _work(function: Callable[[Any, Values], object], task: object, share: Values, writer: Any) -> None:
    def stop_with_parent() -> None:  # even after `kill -9`, so that the next sweep finds the run unlocked
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then sends SIGTERM
    threading.Thread(target=stop_with_parent, daemon=True).start()
    result = function(task, share)
    with suppress(BrokenPipeError):  # the parent has gone
        writer.send(result)
