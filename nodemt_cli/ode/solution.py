"""The result of a solve, and its collection for the loss from anywhere inside a network."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor


class Times:
    """A growing list of times. Those on a GPU stay there until they are read, since a copy waits for it."""

    def __init__(self) -> None:
        self._times: list = []

    def append(self, t: Tensor | float) -> None:
        if isinstance(t, Tensor):
            t = t.item() if t.is_cpu else t.detach()  # kept CPU tensors would fragment the heap
        self._times.append(t)

    def tolist(self) -> list[float]:
        on_device = self._times and isinstance(self._times[0], Tensor)
        return torch.stack(self._times).tolist() if on_device else list(self._times)

    def __len__(self) -> int:
        return len(self._times)


@dataclass(frozen=True)
class Statistics:
    """The times at which one solve evaluated the field and took its steps."""

    forward: Times = field(default_factory=Times)  # at which the field was evaluated
    backward: Times = field(default_factory=Times)  # the same for the adjoint, once backward() has run
    accepted: Times = field(default_factory=Times)  # at which an adaptive solver's accepted steps began
    rejected: Times = field(default_factory=Times)  # and its rejected ones

    def evaluation_times(self) -> list[float]:
        return self.forward.tolist() + self.backward.tolist()


class Solution(NamedTuple):
    end: Tensor  # h(1), shaped as h(0)
    statistics: Statistics
    penalty: Tensor | None  # the weighted kinetic energy, if training asks for it


_collected: ContextVar[list[Solution] | None] = ContextVar("collected", default=None)


@contextmanager
def collect_solutions() -> Iterator[list[Solution]]:
    """Gather the solutions of the ODE blocks that are called inside, wherever they lie in a network."""
    solutions: list[Solution] = []
    token = _collected.set(solutions)
    try:
        yield solutions
    finally:
        _collected.reset(token)


def record_solution(solution: Solution) -> None:
    """Add a solution to the innermost `collect_solutions`, if there is one."""
    if (solutions := _collected.get()) is not None:
        solutions.append(solution)
