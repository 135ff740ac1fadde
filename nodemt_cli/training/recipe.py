"""A recipe: the user's options on top of an architecture's preset.

`setup/resolve.py` later fills in those that depend on the corpus or the machine. Nothing here loads torch
until an architecture is named, so that `train --help` starts at once.
"""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nodemt_cli.core.config import Schema, read_config
from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.core.options import ModelOptions, Options, flag
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.data.migrations import Record
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.training.options import (
    DEFAULT_ARCH,
    DEFAULT_MAX_TOKENS,
    DEFAULT_RATES,
    TrainOptions,
    unused_options,
)
from nodemt_cli.training.start import CheckpointCache, Fresh, find_start

# These decide which other options there are, and what their defaults are.
DECIDING_OPTIONS = (
    "arch",
    "user_dir",
    "ode_field",
    "optimizer",
    "batch_size",
    "save_dir",
    "finetune_from_model",
)


@dataclass(frozen=True)
class Recipe:
    arch: str
    training: TrainOptions
    model: ModelOptions
    given: frozenset[str] = frozenset()  # the options that the user set, which no plan may change
    checkpoints: CheckpointCache = field(default_factory=CheckpointCache, repr=False, compare=False)

    @classmethod
    def resolve(cls, given: Mapping[str, Any], config: Path | None = None) -> "Recipe":
        """Take each option from `given`, else from the config file, else from the architecture's preset."""
        (recipe,) = training_schema({**read_config(config, "train"), **given}).resolve("train", given, config)
        return recipe


@dataclass(frozen=True)
class TrainingSchema(Schema):
    """The options of `train` for one architecture. They resolve to a single `Recipe`."""

    checkpoints: CheckpointCache = field(default_factory=CheckpointCache)

    def resolve(self, command: str, given: Mapping[str, Any], config: Path | None) -> list[Recipe]:
        training, model = super().resolve(command, given, config)
        names = frozenset({*read_config(config, command), *given})
        return [Recipe(training.arch, training, model, names, self.checkpoints)]


def help_schema(given: Mapping[str, Any]) -> Schema:
    """Return the options that help shows. A default that is not fixed is described in words."""
    if "arch" not in given:
        varying = dict.fromkeys(("max_tokens", "lr", "dropout", "ode_solver"), "depends on --arch")
        return Schema([TrainOptions, OdeOptions], varying)
    from nodemt_cli.architectures.registry import ARCHITECTURES, Resources

    schema, plan = training_schema(given), ARCHITECTURES.get(str(given["arch"])).plan
    planned = plan(Resources(tokens=1, cores=1, bf16=False, gpu=False), {}) if plan else {}
    return replace(schema, preset={**schema.preset, **dict.fromkeys(planned, "chosen for the run")})


def training_schema(given: Mapping[str, Any]) -> TrainingSchema:
    """Return the options of training and their defaults, which depend on the `DECIDING_OPTIONS` given."""
    from nodemt_cli.architectures import ARCHITECTURES
    from nodemt_cli.ode.fields import FIELDS

    import_user_dir(Path(str(given["user_dir"])) if "user_dir" in given else None)
    checkpoints = CheckpointCache()
    stored = _stored_model(given, checkpoints)
    architecture = ARCHITECTURES.get(str(given.get("arch") or (stored["arch"] if stored else DEFAULT_ARCH)))
    finetunes = stored and given.get("finetune_from_model") and stored["arch"] == architecture.name
    inherited = stored["options"] if finetunes else {}
    if "ode_field" in given and architecture.preset.get("word_encoder") == "ode":
        FIELDS.get(str(given["ode_field"]))  # or a mistyped field would show as its flags being unknown
    model_options = architecture.options_class({**inherited, **given})
    if clashes := model_options.names() & (TrainOptions.names() | {"config", "help"}):
        name = min(clashes)
        owner = next(base for base in model_options.__mro__ if name in inspect.get_annotations(base))
        raise UsageError(f"{owner.__name__} declares {flag(name)}, which train has. Rename it.")
    # A preset may set options of its own field, even when another field is chosen.
    if unknown := architecture.preset.keys() - architecture.options_class({}).names() - TrainOptions.names():
        raise UsageError(
            f"The preset of '{architecture.name}' sets '{min(unknown)}', which is not an option."
        )

    preset = {"arch": architecture.name, "max_tokens": DEFAULT_MAX_TOKENS, **architecture.preset, **inherited}
    if "batch_size" in given:
        del preset["max_tokens"]
    optimizer = str(given.get("optimizer"))
    if optimizer in DEFAULT_RATES and optimizer != preset.get("optimizer"):
        preset["lr"] = DEFAULT_RATES[optimizer]
        preset.pop("momentum", None)  # it was chosen for another optimiser
    foreign_keys = {name for other in all_model_options() for name in other.names()}
    return TrainingSchema([TrainOptions, model_options], preset, foreign_keys, unused_options, checkpoints)


def all_model_options() -> list[type[Options]]:
    """Return the options class of each registered architecture and field."""
    from nodemt_cli.architectures import ARCHITECTURES
    from nodemt_cli.ode.fields import FIELDS, field_options

    classes: list[type[Options]] = [architecture.options for architecture in ARCHITECTURES.all().values()]
    for name in FIELDS.all():
        with suppress(UsageError):  # a faulty field matters only once it is chosen
            classes.append(field_options(name))
    return classes


def _stored_model(given: Mapping[str, Any], checkpoints: CheckpointCache) -> Record:
    """Return the checkpoint that supplies the architecture or its options. Empty if none does."""
    original = Path(str(given["finetune_from_model"])) if given.get("finetune_from_model") else None
    if given.get("arch") and not original:
        return {}
    save_dir = Path(str(given.get("save_dir", TrainOptions.save_dir)))
    try:
        start = find_start(save_dir, bool(given.get("force")), original, checkpoints)
    except InputError:
        if not given.get("arch"):
            raise
        return {}  # the options can be parsed without it, and training reports the missing file
    return {} if isinstance(start, Fresh) else start.record
