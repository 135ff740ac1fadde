"""The checkpoint: a self-contained file of plain values and tensors that can translate raw text."""

import warnings
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.core.devices import explaining_memory, is_out_of_memory
from nodemt_cli.core.errors import FormatError, InputError
from nodemt_cli.core.files import atomic_write, check_path
from nodemt_cli.core.folders import CHECKPOINT_FORMAT
from nodemt_cli.core.options import describe, flag
from nodemt_cli.data.language import Language
from nodemt_cli.data.migrations import upgrade
from nodemt_cli.data.routes import Route
from nodemt_cli.data.seen_pairs import SeenPairs
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.data.vocabulary import SPECIALS
from nodemt_cli.model.onnx_file import is_onnx_file
from nodemt_cli.model.quantisation import restored
from nodemt_cli.ode.options import OdeOptions

MODEL_KEYS = {
    "arch",
    "options",
    "source",
    "target",
    "profiles",
    "routes",
    "copies_placeholders",
    "provenance",
    "weights",
}
MORE_MEMORY = "Close other programs, or use a machine with more."

Record = dict[str, Any]


def stored_languages(record: Record) -> tuple[Language, Language]:
    source, target = (
        Language.from_dict(record[side], record["profiles"][side]) for side in ("source", "target")
    )
    return source, target


def stored_routes(record: Record) -> tuple[Route, ...]:
    return tuple(map(Route.from_dict, record["routes"]))


def stored_shortlist(record: Record, path: Path) -> Shortlist | None:
    if "shortlist" not in record:
        return None
    with suppress(KeyError, TypeError, AttributeError):
        shortlist = Shortlist(**record["shortlist"])
        if shortlist.fits(*(len(SPECIALS) + len(record[side]["words"]) for side in ("source", "target"))):
            return shortlist
    raise FormatError(f"{path} is damaged: its shortlist does not fit its words. Use another checkpoint.")


def stored_seen_pairs(record: Record) -> SeenPairs | None:
    if "seen_pairs" not in record:
        return None
    return SeenPairs(record["seen_pairs"].numpy().view(np.uint64), record["seen_pairs_limit"])


def _on_cpu(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _on_cpu(item) for key, item in value.items()}
    return value.cpu() if isinstance(value, torch.Tensor) else value


class _ErrorTrap:
    """Wraps a file and saves its write error, which torch.save would mask or abort the process on."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.error: BaseException | None = None

    def write(self, data: memoryview) -> int:
        try:
            if not self.error:
                self.file.write(data)
        except BaseException as error:
            self.error = error
        return len(data)

    def flush(self) -> None:
        """Do nothing: the caller flushes the file."""


def dump_checkpoint(record: Record, file: IO[bytes]) -> None:
    trap: Any = _ErrorTrap(file)
    wrote_crcs = torch.serialization.get_crc32_options()  # a host program may have turned them off
    torch.serialization.set_crc32_options(True)
    try:
        torch.save(_on_cpu(record), trap)
    finally:
        torch.serialization.set_crc32_options(wrote_crcs)
    if trap.error:
        raise trap.error


def write_checkpoint(path: Path, record: Record) -> None:
    with atomic_write(path, "wb") as file:
        dump_checkpoint(record, file)


def read_checkpoint(path: Path) -> Record:
    """Read a checkpoint, and check its bytes and its format. No code in the file is run."""
    check_path(path)
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}. Run 'nodemt train' first, or name another.")
    if is_onnx_file(path):
        raise InputError(f"{path} is an ONNX file, which only translates. Name the model's checkpoint.")
    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
        explaining_memory(f"{path} does not fit. {MORE_MEMORY}"),
    ):
        try:
            record = _load_checked(file)
        except Exception as error:  # torch's unpickler raises a dozen kinds on foreign bytes
            if is_out_of_memory(error):
                raise
            raise FormatError(
                f"{path} is truncated, damaged or not a nodemt checkpoint. Copy it again, or use another."
            ) from error
    record = upgrade(record, CHECKPOINT_FORMAT, path)
    if missing := MODEL_KEYS - record.keys():
        raise FormatError(f"{path} is damaged: it lacks '{min(missing)}'. Use another checkpoint.")
    if "scales" in record:
        record["weights"] = restored(record["weights"], record.pop("scales"))
    return record


def _load_checked(file: IO[bytes]) -> Record:
    """Verify the zip's CRCs, which torch writes but never checks, and then load it."""
    with zipfile.ZipFile(file) as archive:
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(damaged)
    file.seek(0)
    return torch.load(file, map_location="cpu", weights_only=True)


def difference(record: Record, other: Record) -> str | None:
    """Describe the first difference between two checkpoints' models, ignoring weights. None if equal."""
    if record["arch"] != other["arch"]:
        return f"--arch {record['arch']}, not {other['arch']}"
    if (record["source"], record["target"]) != (other["source"], other["target"]):
        return "other data: its vocabularies or tokenizers differ"
    if len({tuple(route.direction for route in stored_routes(one)) for one in (record, other)}) > 1:
        return "other directions"
    known = ARCHITECTURES.all().get(record["arch"])  # average needs no --user-dir
    options = known.options_class(record["options"]) if known else OdeOptions
    adjustable = {option.name for option in describe(options) if option.adjustable}
    for name, value in record["options"].items():
        if name not in adjustable and other["options"].get(name) != value:
            return f"{flag(name)} {value}, not {other['options'].get(name)}"
    return None
