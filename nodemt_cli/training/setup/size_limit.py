"""Refusing a model that is too large to train, before it has filled the memory."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from nodemt_cli.core.devices import explaining_memory
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import ModelOptions, describe, flag

COPIES = 4  # the weights, their gradients, and the optimiser's two moments
MAX_TENSORS = 10_000


def physical_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf


def _likeliest_cause(options: ModelOptions) -> str:
    """Name the size option that is furthest above its default."""
    growth = {
        option.name: getattr(options, option.name) // option.default
        for option in describe(type(options))
        if option.kind is int
        and not (option.adjustable or option.repeated or option.optional)
        and option.default
    }
    name = max(growth, key=growth.__getitem__, default=None)
    return f"{flag(name)} (now {getattr(options, name)})" if name else "its sizes"


@contextmanager
def limiting_model_size(options: ModelOptions) -> Iterator[None]:
    """Refuse a model as soon as the parameters created inside, still unfilled, would not fit in memory."""
    remedy = f"The model is too large: lower {_likeliest_cause(options)}."
    memory, thread, tensors, needed = physical_memory(), threading.get_ident(), 0, 0

    def count(module: nn.Module, name: str, weight: Tensor) -> None:
        nonlocal tensors, needed
        if threading.get_ident() != thread or nn.parameter.is_lazy(weight):
            return
        tensors, needed = tensors + 1, needed + COPIES * weight.nbytes
        if needed > memory:
            raise UsageError(f"Training would need over this machine's {memory / 2**30:.0f} GiB. {remedy}")
        if tensors > MAX_TENSORS:
            raise UsageError(f"A model may have at most {MAX_TENSORS:,} parameter tensors. {remedy}")

    with register_module_parameter_registration_hook(count), explaining_memory(remedy):
        try:
            yield
        except (OverflowError, TypeError, RuntimeError) as error:
            if not isinstance(error, OverflowError) and "overflow" not in str(error).lower():
                raise
            raise UsageError(remedy) from error
