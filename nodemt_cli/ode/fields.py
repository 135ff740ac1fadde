"""The vector fields that `--ode-field` can name.

A field's `forward(t, x)` takes a scalar time and states [words, dim], and returns dx/dt. The first three
are those of "Neural ODEs for Machine Translation" (De Alba and Stronov).
"""

import dataclasses
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import torch
from torch import Tensor, nn, relu

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import ModelOptions, Options
from nodemt_cli.core.products import FastLinear
from nodemt_cli.core.registry import Registry
from nodemt_cli.ode.options import OdeOptions

Factory = TypeVar("Factory", bound=Callable[..., nn.Module])

FIELDS: Registry[Callable[..., nn.Module]] = Registry("vector field")


def register_field(name: str) -> Callable[[Factory], Factory]:
    """Register a module, built as `cls(dim, options)`, whose `forward(t, x)` returns dx/dt.

    If `options` is annotated with a subclass of ModelOptions, that class's options become flags.
    """

    def register(cls: Factory) -> Factory:
        FIELDS.add(name, cls)
        return cls

    return register


def field_options(name: str) -> type[Options]:
    """Return the options class with which a field's constructor is annotated."""
    factory = FIELDS.get(name)
    parameters = list(inspect.signature(factory).parameters.values())
    annotation = parameters[1].annotation if len(parameters) > 1 else None
    if isinstance(annotation, str):
        with suppress(NameError):  # it may name a class that is imported only for type checking
            function = factory.__init__ if inspect.isclass(factory) else factory
            annotation = eval(annotation, getattr(function, "__globals__", {}))
    if not inspect.isclass(annotation):
        return ModelOptions
    if any(isinstance(value, dataclasses.Field) for value in vars(annotation).values()):
        raise UsageError(f"Put @dataclass(frozen=True) above {annotation.__name__}, or its options are lost.")
    if dataclasses.is_dataclass(annotation) and not issubclass(annotation, Options):
        raise UsageError(f"Derive {annotation.__name__} from ModelOptions, so that its options become flags.")
    return annotation if issubclass(annotation, Options) else ModelOptions


def with_time(t: Tensor, x: Tensor) -> Tensor:
    """Return [t|x]: the states with t as a first column."""
    return torch.cat([t.expand(len(x), 1), x], dim=1)


class TwoLayers(nn.Module):
    uses_autograd = False
    extra_inputs = 0

    def __init__(self, dim: int, options: object) -> None:
        super().__init__()
        self.first = FastLinear(dim + self.extra_inputs, dim)
        self.second = FastLinear(dim + self.extra_inputs, dim)


@register_field("vanilla")
class Vanilla(TwoLayers):
    def forward(self, t: Tensor, x: Tensor) -> Tensor:
        a = relu(self.first(x))
        return x + relu(self.second(a)) + a


@register_field("t-baseline")
class TimeScaled(TwoLayers):
    def forward(self, t: Tensor, x: Tensor) -> Tensor:
        t = t.clamp(-2.5, 2.5)
        a = relu(t * self.first(x))
        return x + relu(t * self.second(a)) + t * a


@register_field("t-concat")
class TimeConcatenated(TwoLayers):
    extra_inputs = 1

    def forward(self, t: Tensor, x: Tensor) -> Tensor:
        a = relu(self.first(with_time(t, relu(x))))
        return x + self.second(with_time(t, a))


@register_field("deep")
class Deep(nn.Module):
    """A stack of t-concat's residual layers. At depth 1 it is t-concat."""

    uses_autograd = False

    def __init__(self, dim: int, options: OdeOptions) -> None:
        super().__init__()
        self.layers = nn.ModuleList(TimeConcatenated(dim, options) for _ in range(options.ode_depth))
        self.schedule = options.ode_depth_schedule

    def forward(self, t: Tensor, x: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            x = layer(t, x) if self.schedule == "fixed" else x.lerp(layer(t, x), self.activity(t, index))
        return x

    def activity(self, t: Tensor, index: int) -> Tensor:
        """Return a layer's weight at time t, from 0 to 1. A jump would stall an adaptive solver."""
        grown = t if self.schedule == "grow" else 1 - t
        ramp = (1 + grown * (len(self.layers) - 1) - index).clamp(0, 1)
        return ramp * ramp * (3 - 2 * ramp)
