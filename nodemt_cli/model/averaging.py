"""The mean of several checkpoints of one model."""

from collections.abc import Sequence
from pathlib import Path

from nodemt_cli.core.devices import explaining_memory
from nodemt_cli.core.errors import UsageError
from nodemt_cli.model.card import card_of
from nodemt_cli.model.checkpoint import (
    MODEL_KEYS,
    MORE_MEMORY,
    Record,
    difference,
    read_checkpoint,
)


@explaining_memory(MORE_MEMORY)
def average_checkpoints(paths: Sequence[Path]) -> Record:
    first = read_checkpoint(paths[0])
    totals = {name: weight.double() for name, weight in first["weights"].items()}
    for path in paths[1:]:
        record = read_checkpoint(path)
        if cause := difference(record, first):
            raise UsageError(f"{path} cannot be averaged with {paths[0]}: it has {cause}.")
        totals = {name: total + record["weights"][name] for name, total in totals.items()}
    weights = {name: (totals[name] / len(paths)).to(old.dtype) for name, old in first["weights"].items()}
    kept = ("format", "version", "shortlist", "seen_pairs", "seen_pairs_limit", *sorted(MODEL_KEYS))
    average = {key: first[key] for key in kept if key in first} | {"weights": weights, "averaged": len(paths)}
    # A stored card describes other weights, so it is left out. But an original model's licence applies.
    if imported := card_of(first)["imported"]:
        average["imported"] = imported
    return average
