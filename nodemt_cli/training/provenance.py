"""What made a model: its settings, code and data, and each change to them on resuming."""

import logging
from pathlib import Path
from typing import Any

import torch

from nodemt_cli.core import __version__
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import checksum
from nodemt_cli.core.options import describe, flag
from nodemt_cli.core.user_dir import edited_code
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import folder_fingerprints
from nodemt_cli.model.card import card_of, library_versions, without_paths
from nodemt_cli.model.checkpoint import Record
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.runs.folder import find_checkpoint
from nodemt_cli.training.options import INCIDENTAL_OPTIONS, TrainOptions, unused_options
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.start import Finetune, Fresh, Resume, Start, Transfer

logger = logging.getLogger(__name__)

Changes = dict[str, list[Any]]  # each setting's value before and after

# Paths are private, and a checkpoint may be handed on.
NOT_RECORDED = {
    "force",
    "job_minutes",
    *(option.name for option in describe(TrainOptions) if option.kind is Path),
}


def provenance_of(model: TranslationModel, recipe: Recipe, start: Start, corpus: Corpus) -> Record:
    """Return the record that a run's checkpoints carry."""
    options = recipe.training
    learned = start.data if options.finetune_from_model and not isinstance(start, Fresh) else []
    record: Record = {
        "nodemt": __version__,
        "torch": str(torch.__version__),
        "versions": library_versions(),
        "parameters": model.parameter_count,
        "plugins": model.plugin_code,
        "options": {name: value for name, value in options.to_dict().items() if name not in NOT_RECORDED},
        "given": sorted(recipe.given - NOT_RECORDED),
        "unused": sorted({name for names, _ in unused_options(options, model.options) for name in names}),
        "data": list(dict.fromkeys([*folder_fingerprints(corpus.fingerprint), *learned])),
        "corpora": _corpora(corpus, options),
        "parent": checksum(start.path) if isinstance(start, Finetune) else None,
        "parent_card": card_of(start.record, start.path) if isinstance(start, Finetune) else None,
        "transfer": isinstance(start, Transfer),
        "changes": [],
    }
    if not isinstance(start, Resume):
        return record
    changed = _changes(start, record | {"options": record["options"] | model.options.to_dict()})
    if before := start.record["provenance"]:
        record |= {key: before.get(key) for key in ("data", "parent", "parent_card", "transfer", "changes")}
    if changed:
        update = start.record["training"]["progress"]["update"]
        record["changes"] = [*record["changes"], {"update": update, "changed": changed}]
    return record


def _corpora(corpus: Corpus, options: TrainOptions) -> list[Record]:
    """List the training text for the model card, by the names of its files alone."""
    entries: list[Record] = [
        {"name": part.name, "pairs": part.pairs, "checksums": list(part.checksums)} for part in corpus.parts
    ]
    for path in filter(Path.is_file, options.monolingual):
        name = f"{path.name} (monolingual, {path.stat().st_size:,} bytes)"
        entries.append({"name": name, "pairs": 0, "checksums": [checksum(path)]})
    return without_paths(entries)


def check_changes(recipe: Recipe, start: Resume, provenance: Record, is_finished: bool) -> None:
    """Announce what has changed since a run was saved. If it will train no further, refuse instead."""
    known = len(start.record["provenance"]["changes"]) if start.record["provenance"] else 0
    changed = {name: both for new in provenance["changes"][known:] for name, both in new["changed"].items()}
    options, save_dir = recipe.training, recipe.training.save_dir
    if is_finished:
        ignored = INCIDENTAL_OPTIONS | {"nodemt", "torch"} | ({"bf16"} - recipe.given)
        changed = {name: both for name, both in changed.items() if name not in ignored}
    notes = [_describe(name, *both) for name, both in changed.items()]
    parent = options.finetune_from_model and find_checkpoint(options.finetune_from_model)
    if parent and parent.is_file() and provenance["parent"] not in (None, checksum(parent)):
        notes.append(f"the run began from another model than the one now at {parent}")
    if notes and is_finished:
        raise UsageError(
            f"{save_dir} holds a finished run with other settings ({'; '.join(notes)}). Give another "
            "--save-dir, or --force to delete it. To train it further with these, raise its limit."
        )
    if notes:
        update = start.record["training"]["progress"]["update"]
        logger.warning("The run changes from update %d on: %s.", update, "; ".join(notes))


def _changes(start: Resume, now: Record) -> Changes:
    options = start.options
    changed = {name: [options[name], value] for name, value in now["options"].items() if name in options}
    if before := start.record["provenance"]:
        changed |= {name: [before[name], now[name]] for name in ("nodemt", "torch")}
        for name in edited_code(before["plugins"], now["plugins"]):
            changed[f"code of {name}"] = [before["plugins"][name], now["plugins"].get(name)]
    return {name: both for name, both in changed.items() if both[0] != both[1]}


def _describe(name: str, before: Any, after: Any) -> str:
    if name.startswith("code of "):
        return f"the {name} has been edited"
    before, after = ("none" if value is None else value for value in (before, after))
    return f"{name if name in ('nodemt', 'torch') else flag(name)} was {before}, and is now {after}"
