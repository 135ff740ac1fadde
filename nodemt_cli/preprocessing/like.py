"""`--like`: a trained model's tokenizers and vocabularies, read without torch."""

import pickle
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import FormatError, InputError, UsageError
from nodemt_cli.core.folders import BEST, CHECKPOINT_FORMAT
from nodemt_cli.core.options import flag
from nodemt_cli.data.language import Language
from nodemt_cli.data.migrations import check_header
from nodemt_cli.preprocessing.dictionaries import Dictionary
from nodemt_cli.preprocessing.options import Recipe, TextOptions
from nodemt_cli.text.languages import Direction


def as_for_model(recipe: Recipe) -> tuple[Recipe, list[Dictionary | None]]:
    """The recipe with the model's direction and text settings, and the model's two dictionaries."""
    inputs, text = recipe.inputs, recipe.text
    assert text.like
    if recipe.vocabulary.srcdict or recipe.vocabulary.tgtdict:
        raise UsageError("--like brings both dictionaries. Leave out --srcdict and --tgtdict.")
    path = text.like / BEST if text.like.is_dir() else text.like
    source, target = _read_languages(path)
    own = Direction(source.code, target.code)
    asked = Direction(inputs.source_lang or own.source, inputs.target_lang or own.target)
    if not own.matches(asked):
        raise UsageError(f"{path} translates {own}, not {asked}. Name another model, or leave out -s and -t.")

    pipeline = source.pipeline
    settings: dict[str, Any] = {
        "tokenizer": pipeline.tokenizer,
        "normalize": pipeline.normalization,
        "lowercase": pipeline.lowercase,
        "symbols": ",".join(pipeline.symbols) or None,
    }
    for name, value in settings.items():
        if getattr(text, name) not in (value, getattr(TextOptions, name)):
            raise UsageError(f"{path} was trained with another {flag(name)}. Leave that out, or --like.")
    inputs = replace(inputs, source_lang=asked.source, target_lang=asked.target)
    recipe = replace(recipe, inputs=inputs, text=replace(text, like=path, **settings))
    return recipe, [Dictionary(path, each.words, each) for each in (source, target)]


def _read_languages(path: Path) -> tuple[Language, Language]:
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}. Give --like one, or the folder of a run.")
    try:
        with zipfile.ZipFile(path) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as file:
                record = _PlainValues(file).load()
        check_header(record, CHECKPOINT_FORMAT, path)  # no migration changes the two languages
        return Language.from_dict(record["source"]), Language.from_dict(record["target"])
    except (FormatError, OSError):
        raise
    except Exception as error:  # unpickling raises a dozen kinds on foreign bytes
        raise FormatError(
            f"{path} is truncated, damaged or not a nodemt checkpoint. Copy it again, or use another."
        ) from error


class _PlainValues(pickle.Unpickler):
    """It imports nothing and calls nothing that the file names. Tensors come out as None."""

    def find_class(self, module: str, name: str) -> Any:
        return lambda *arguments: None

    def persistent_load(self, storage: Any) -> None:
        return None
