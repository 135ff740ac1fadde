"""One-thread processes that share the work of an update. A small model's steps are too short for threads."""

import mmap
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, NoReturn, TypeVar

import torch
from torch import Tensor

from nodemt_cli.core.devices import release_freed_memory
from nodemt_cli.core.errors import TrainingError

Host = TypeVar("Host")
Result = TypeVar("Result")


def can_fork() -> bool:
    """macOS's libraries do not survive a fork, and nor do the threads that torch keeps for a GPU."""
    return sys.platform == "linux" and not torch.accelerator.is_available()


def shared(tensor: Tensor) -> Tensor:
    """A copy that forked processes see too. torch's own needs /dev/shm, which containers keep small."""
    memory = torch.frombuffer(mmap.mmap(-1, max(tensor.nbytes, tensor.itemsize)), dtype=tensor.dtype)
    return memory[: tensor.numel()].view(tensor.shape).copy_(tensor.detach())


class Workers(Generic[Host]):
    """This process, as worker 0, and its forks. Each calls methods of its own copy of `host`."""

    def __init__(self, host: Host, size: int) -> None:
        self.host, self.size, self.rank = host, size, 0
        self._forks: dict[int, Connection] = {}  # by process id
        self._threads = 1  # that this process had before it forked

    @contextmanager
    def running(self) -> Iterator[None]:
        self._threads = torch.get_num_threads()
        torch.set_num_threads(1)
        release_freed_memory()  # or each fork would come to own a copy
        try:
            for rank in range(1, self.size):
                self._fork(rank)
            yield
        finally:
            for process, connection in self._forks.items():
                connection.close()
                os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)
            self._forks.clear()
            torch.set_num_threads(self._threads)

    @contextmanager
    def resting(self) -> Iterator[None]:
        """While the forks have nothing to do, this process may use their cores."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self._threads if self._forks else threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def call(self, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Each worker's `method(host, *arguments)`. An error in any of them is raised here."""
        with _noticing_lost_workers():
            for connection in self._forks.values():
                connection.send((method, arguments))
        results = [method(self.host, *arguments)]
        with _noticing_lost_workers():
            results += [connection.recv() for connection in self._forks.values()]
        for result in results:
            if isinstance(result, Exception):
                raise result
        return results

    def _fork(self, rank: int) -> None:
        ours, theirs = Pipe()
        # Python warns of torch's idle threads. With one thread, a fork never turns to them.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            process = os.fork()
        if not process:
            for connection in (ours, *self._forks.values()):
                connection.close()
            self.rank = rank
            self._serve(theirs)
        theirs.close()
        self._forks[process] = ours

    def _serve(self, connection: Connection) -> NoReturn:
        """A terminal signals all its processes. A fork stays to finish the update, and ends with worker 0."""
        try:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            while True:
                method, arguments = connection.recv()
                try:
                    result = method(self.host, *arguments)
                except Exception as error:
                    result = error
                connection.send(result)
        finally:
            os._exit(0)


@contextmanager
def _noticing_lost_workers() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise TrainingError(
            "A training worker has died, perhaps for lack of memory. Run the same command again, without "
            "any --force, to resume. Fewer --workers need less."
        ) from error
