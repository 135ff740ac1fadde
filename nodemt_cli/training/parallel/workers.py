"""Single-threaded processes that share each update. A small model's operations are too short for threads."""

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
from nodemt_cli.training.optimizers import Optimizer

MUON_COST = 6  # the cost of updating a weight with Muon, relative to AdamW

Host = TypeVar("Host")
Result = TypeVar("Result")


def can_fork() -> bool:
    """Return whether forking is safe. It breaks macOS's libraries, and torch's threads for a GPU."""
    return sys.platform == "linux" and not torch.accelerator.is_available()


def shared(tensor: Tensor) -> Tensor:
    """Copy a tensor to memory shared with forks. torch's way needs /dev/shm, which containers keep small."""
    memory = torch.frombuffer(mmap.mmap(-1, max(tensor.nbytes, tensor.itemsize)), dtype=tensor.dtype)
    return memory[: tensor.numel()].view(tensor.shape).copy_(tensor.detach())


class Workers(Generic[Host]):
    """This process, as worker 0, and its forks. Each calls methods of its own copy of `host`."""

    def __init__(self, host: Host, size: int) -> None:
        self.host, self.size, self.rank = host, size, 0
        self._forks: dict[int, Connection] = {}  # by process id
        self._threads = 1  # that this process had before it forked

    @property
    def share(self) -> slice:
        """This worker's part of a batch's pairs."""
        return slice(self.rank, None, self.size)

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
    def idle(self) -> Iterator[None]:
        """Let this process use the cores of the forks while they have nothing to do."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self._threads if self._forks else threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def call(self, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Call `method(host, *arguments)` in every worker and return the results, or raise an error."""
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
        # Python warns of torch's idle threads. A single-threaded fork never uses them.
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
        """Answer calls until worker 0 ends. Signals are ignored, so that the current update can finish."""
        try:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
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


class Shards:
    """The weights in shared memory, each owned by one worker, which sums its gradients and updates it.

    Create this before the workers are forked.
    """

    def __init__(self, optimizer: Optimizer, workers: int) -> None:
        for name, weight in optimizer.parameters.items():
            weight.data = shared(weight)
            optimizer.moments[name] = {key: shared(value) for key, value in optimizer.moments[name].items()}
        self.owners = _assign_owners(optimizer, workers)
        self.sent = {
            weight: {rank: shared(weight) for rank in range(workers) if rank != owner}
            for weight, owner in self.owners.items()
        }

    def send_gradients(self, rank: int) -> None:
        """Copy this worker's gradients of other workers' weights to shared memory."""
        for weight, sent in self.sent.items():
            if rank in sent:
                if weight.grad is None:
                    sent[rank].zero_()
                else:
                    sent[rank].copy_(weight.grad)
                weight.grad = None

    def collect_gradients(self, rank: int) -> None:
        """Once every worker has sent its gradients, add theirs to this one's."""
        for weight, sent in self.sent.items():
            if rank not in sent:
                for gradient in sent.values():
                    weight.grad = gradient.clone() if weight.grad is None else weight.grad.add_(gradient)


def _assign_owners(optimizer: Optimizer, workers: int) -> dict[Tensor, int]:
    """Give each weight, the costliest first, to the worker with the least load."""

    def cost(weight: Tensor) -> int:
        return weight.numel() * (MUON_COST if weight in optimizer.matrices else 1)

    owners, loads = dict[Tensor, int](), [0] * workers
    for weight in sorted(optimizer.parameters.values(), key=cost, reverse=True):
        if weight.requires_grad:
            owners[weight] = loads.index(min(loads))
            loads[owners[weight]] += cost(weight)
    return owners
