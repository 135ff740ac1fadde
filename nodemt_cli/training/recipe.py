"""A recipe: an architecture's preset and the user's options, resolved into all that a run needs.

Nothing here loads torch until an architecture is named, so that `train --help` starts at once.
"""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodemt_cli.core.config import Schema, read_config
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import ModelOptions, Options, flag
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.runs.folder import RunFolder, find_checkpoint
from nodemt_cli.training.options import DEFAULT_ARCH, DEFAULT_MAX_TOKENS, DEFAULT_RATES, TrainOptions
from nodemt_cli.training.unused import unused_options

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

    @classmethod
    def of(cls, training: TrainOptions, model: ModelOptions, given: Iterable[str] = ()) -> "Recipe":
        assert training.arch, "the schema gives it a default"
        return cls(training.arch, training, model, frozenset(given))

    @classmethod
    def resolve(cls, given: Mapping[str, Any], config: Path | None = None) -> "Recipe":
        """From the options given, then the config file, then the architecture's preset."""
        own = {**read_config(config, "train"), **given}
        training, model = training_schema(own).resolve("train", given, config)
        return cls.of(training, model, own)


def common_schema() -> Schema:
    """What `--help` shows when no architecture is named."""
    return Schema([TrainOptions, OdeOptions], {"max_tokens": DEFAULT_MAX_TOKENS})


def training_schema(given: Mapping[str, Any]) -> Schema:
    """The options of training and their defaults, as the `DECIDING_OPTIONS` among `given` make them."""
    from nodemt_cli.architectures import ARCHITECTURES
    from nodemt_cli.ode.fields import FIELDS, field_options

    import_user_dir(Path(str(given["user_dir"])) if "user_dir" in given else None)
    trained = _trained_model(given)
    architecture = ARCHITECTURES.get(str(given.get("arch") or trained.get("arch", DEFAULT_ARCH)))
    finetunes = given.get("finetune_from_model") and trained.get("arch") == architecture.name
    inherited = trained["options"] if finetunes else {}
    if "ode_field" in given and architecture.preset.get("word_encoder") == "ode":
        FIELDS.get(str(given["ode_field"]))  # or a mistyped field would show as its flags being unknown
    model_options = architecture.options_class({**inherited, **given})
    own = model_options.names()
    if clashes := own & (TrainOptions.names() | {"config", "help"}):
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
    others: list[type[Options]] = [other.options for other in ARCHITECTURES.all().values()]
    for field in FIELDS.all():
        with suppress(UsageError):  # a faulty field matters only once it is chosen
            others.append(field_options(field))
    foreign_keys = {name for each in others for name in each.names()}
    return Schema([TrainOptions, model_options], preset, foreign_keys, unused_options)


def _trained_model(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """The checkpoint of the run which will be resumed, or of the model to fine-tune, if that is needed."""
    from nodemt_cli.model.checkpoint import read_checkpoint

    last = RunFolder(Path(str(given.get("save_dir", TrainOptions.save_dir)))).last
    original = given.get("finetune_from_model")
    path = find_checkpoint(Path(str(original))) if original else None
    if last.is_file() and not given.get("force") and (original or not given.get("arch")):
        run = read_checkpoint(last)
        its_original = run.get("training", {}).get("options", {}).get("finetune_from_model")
        if not (path and path.exists()) or its_original == str(Path(str(original))):
            return run
    return read_checkpoint(path) if path and (path.exists() or not given.get("arch")) else {}
