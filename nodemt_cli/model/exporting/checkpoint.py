"""Exporting to a compressed checkpoint without the training state."""

import io
import zipfile
from dataclasses import replace

from nodemt_cli.core.folders import CHECKPOINT_FORMAT
from nodemt_cli.model.card import Card
from nodemt_cli.model.checkpoint import Record, dump_checkpoint
from nodemt_cli.model.quantisation import Quantisation, quantised
from nodemt_cli.model.translation_model import TranslationModel


def exported(model: TranslationModel, card: Card, quantisation: Quantisation | None) -> bytes:
    model = replace(model, seen_pairs=model.seen_pairs and model.seen_pairs.for_export())
    record: Record = model.to_record() | {"exported": quantisation or "float32", "card": card}
    if quantisation:
        record["weights"], record["scales"] = quantised(record["weights"], quantisation)
    dump_checkpoint(record, stored := io.BytesIO())
    return _compressed(stored)


def _compressed(stored: io.BytesIO) -> bytes:
    """Deflate the zip, which torch can still read. Only its folder's name then shows the format."""
    with zipfile.ZipFile(stored) as plain, zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name in plain.namelist():
            entry = zipfile.ZipInfo(f"{CHECKPOINT_FORMAT}/{name.partition('/')[2]}")
            archive.writestr(entry, plain.read(name), zipfile.ZIP_DEFLATED)
    return result.getvalue()
