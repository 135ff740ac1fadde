"""The result of a solve, and the collection of solves and loss terms from anywhere inside a network."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor

from nodemt_cli.core.errors import UsageError


@dataclass(frozen=True)
class Statistics:
    """The times at which one solve evaluated the field and took its steps."""

    forward: list[float] = field(default_factory=list)  # at which the field was evaluated
    backward: list[float] = field(default_factory=list)  # the same for the adjoint, once backward() has run
    accepted: list[float] = field(default_factory=list)  # at which an adaptive solver's accepted steps began
    rejected: list[float] = field(default_factory=list)  # and its rejected ones

    def evaluation_times(self) -> list[float]:
        return self.forward + self.backward


class Solution(NamedTuple):
    end: Tensor  # h(1), shaped as h(0)
    statistics: Statistics
    penalty: Tensor | None  # in training, the weighted sum of any loss terms along the paths


class LossTerm(NamedTuple):
    name: str
    value: Tensor  # a scalar
    weight: float


class Collection(NamedTuple):
    terms: list[LossTerm]
    solves: list[Statistics]


_collection: ContextVar[Collection | None] = ContextVar("collection", default=None)


@contextmanager
def collect() -> Iterator[Collection]:
    """Gather the loss terms and the solves of the modules that are called inside."""
    token = _collection.set(collection := Collection([], []))
    try:
        yield collection
    finally:
        _collection.reset(token)


def add_loss(name: str, value: Tensor, weight: float = 1.0) -> None:
    """Add `weight` times the mean of `value` to each target token's loss, and log that mean as `loss_NAME`.

    Call it in any module's `forward`. In a vector field, the term is the integral of that mean over t.
    Outside training it does nothing.
    """
    if not (isinstance(name, str) and name.isidentifier()):
        raise UsageError(f"A loss term's name must be letters, digits and underscores, not {name!r}.")
    if not (isinstance(value, Tensor) and value.is_floating_point()):
        raise UsageError(f"The loss term '{name}' must be a floating-point tensor, or it has no gradient.")
    if isinstance(weight, Tensor):
        raise UsageError(f"The weight of the loss term '{name}' must be a number. Put a tensor in its value.")
    if (collection := _collection.get()) is not None:
        collection.terms.append(LossTerm(name, value.mean() if value.numel() else value.sum(), weight))


def record_solve(statistics: Statistics) -> None:
    if (collection := _collection.get()) is not None:
        collection.solves.append(statistics)
