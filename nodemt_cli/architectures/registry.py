"""The architectures that `--arch` can name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import ModelOptions, flag
from nodemt_cli.core.registry import Registry
from nodemt_cli.ode.fields import FIELDS, field_options

Builder = TypeVar("Builder", bound=Callable[..., Any])

WORKER_TOKENS = 375


@dataclass(frozen=True)
class Resources:
    """The corpus size and the machine that a plan fits a run to."""

    tokens: int  # in an epoch, on the longer side
    cores: int
    bf16: bool  # whether bfloat16 is faster than float32 here
    gpu: bool
    speed: float | None = None  # tokens a second of a small Transformer; None unless time limits the run
    memory: int | None = None  # free on the GPU, in bytes
    pair_tokens: float = 25  # in an average target
    can_fork: bool = True  # whether --workers can be used
    valid_tokens: int = 0  # in the validation split's targets, of all directions

    def batch_tokens(self, options: Mapping[str, Any]) -> int | None:
        """Return the size of a batch under --max-tokens and --batch-size, or None if neither is set."""
        limits = options.get("max_tokens"), round((options.get("batch_size") or 0) * self.pair_tokens)
        return min(filter(None, limits), default=None)

    def workers_for(self, batch_tokens: float) -> int:
        """Return how many workers pay off: each needs a core, and enough tokens to cover its overhead."""
        return max(1, min(self.cores, int(batch_tokens // WORKER_TOKENS)))


# A plan takes the resources and the options that are already settled, and returns values for others.
Plan = Callable[[Resources, Mapping[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Architecture:
    name: str
    summary: str
    options: type[ModelOptions]
    build: Callable[..., Any]  # (options, source language, target language) -> Seq2Seq
    preset: Mapping[str, Any]  # its own defaults, for model and training options alike
    plan: Plan | None = None  # its choices come before the preset

    def options_class(self, values: Mapping[str, Any]) -> type[ModelOptions]:
        """Return its options class, joined with that of the ODE field that `values` or its preset names."""
        if "ode_field" not in self.options.names():
            return self.options
        field = str({**self.preset, **values}.get("ode_field", getattr(self.options, "ode_field", None)))
        if field not in FIELDS.all():  # building the model says so
            return self.options
        return _joined(self.options, field_options(field))


ARCHITECTURES: Registry[Architecture] = Registry("architecture")


def register_architecture(name: str, **preset: Any) -> Callable[[Builder], Builder]:
    """Register a function `(options, source, target) -> Seq2Seq`.

    Its first parameter's annotation gives its flags, and its docstring its summary. `preset` changes
    the default of any model or training option.
    """

    def register(build: Builder) -> Builder:
        first, *_ = inspect.signature(build, eval_str=True).parameters.values()
        if not (inspect.isclass(first.annotation) and issubclass(first.annotation, ModelOptions)):
            raise UsageError(f"Annotate the first parameter of '{name}' with ModelOptions or a subclass.")
        summary = (build.__doc__ or "").strip().partition("\n")[0]
        ARCHITECTURES.add(name, Architecture(name, summary, first.annotation, build, preset))
        return build

    return register


def register_preset(name: str, base: str, summary: str = "", **preset: Any) -> None:
    """Register the architecture `base` again, with other defaults."""
    parent = ARCHITECTURES.get(base)
    plan = parent.plan and partial(_plan_with_preset, parent.plan, preset)
    ARCHITECTURES.add(
        name, replace(parent, name=name, summary=summary, preset={**parent.preset, **preset}, plan=plan)
    )


def register_plan(name: str, plan: Plan) -> None:
    ARCHITECTURES.all()[name] = replace(ARCHITECTURES.get(name), plan=plan)


def _plan_with_preset(
    plan: Plan, preset: Mapping[str, Any], resources: Resources, settled: Mapping[str, Any]
) -> dict[str, Any]:
    """Run a plan with the preset's values settled, as if the user had given them."""
    chosen = plan(resources, {**preset, **settled})
    return {name: value for name, value in chosen.items() if name not in preset}


def _joined(architecture: type[ModelOptions], field: type) -> type[ModelOptions]:
    """Return one options class with the fields of both, so that a model has one flat set of options."""
    if issubclass(architecture, field):
        return architecture
    added = [base for base in field.__mro__ if not issubclass(architecture, base)]
    if clashes := architecture.names() & {name for base in added for name in inspect.get_annotations(base)}:
        raise UsageError(
            f"{field.__name__} declares {flag(min(clashes))}, which the architecture has. Rename it, or "
            "change its default with register_preset."
        )
    if issubclass(field, architecture):
        return field
    return dataclass(frozen=True)(type(architecture.__name__, (architecture, field), {}))
