"""The ONNX file: a zip of a JSON record, ONNX graphs and NumPy tables. Nothing here needs torch.

docs/formats.md describes its members. Reading one runs no code from it and opens no other file: the graphs
may hold only the fields in `_FIELDS`, which leave out external data, custom operators and subgraphs.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from nodemt_cli.core.errors import FormatError, InputError, NodemtError
from nodemt_cli.core.files import check_path
from nodemt_cli.core.folders import head
from nodemt_cli.data.language import Language
from nodemt_cli.data.migrations import ONNX_FORMAT, Record, header, upgrade
from nodemt_cli.data.routes import Route
from nodemt_cli.data.seen_pairs import SeenPairs

RECORD = f"{ONNX_FORMAT}.json"  # the first member, whose name tells this file from a checkpoint
SIDES = ("source", "target")

# The numbers of the allowed fields in onnx.proto, nested as its messages are. None is not looked into.
_TENSOR = dict.fromkeys([1, 2, 8, 9])  # dims, data_type, name, raw_data
_ATTRIBUTE = dict.fromkeys([1, 2, 3, 4, 8, 20])  # name, f, i, s, ints, type
_NODE = dict.fromkeys([1, 2, 4]) | {5: _ATTRIBUTE}  # input, output, op_type
_GRAPH = dict.fromkeys([2, 11, 12]) | {1: _NODE, 5: _TENSOR}  # name, input, output
_FIELDS = dict.fromkeys([1, 8]) | {7: _GRAPH}  # ir_version, opset_import


class Prompts(NamedTuple):
    """How many learned vectors an imported model reads. They follow the words in its tables."""

    before_source: int
    after_source: int
    before_target: int


@dataclass(frozen=True)
class OnnxModel:
    source: Language
    target: Language
    routes: tuple[Route, ...]
    copies_placeholders: bool
    seen_pairs: SeenPairs | None
    card: Record
    prompts: Prompts
    graphs: dict[str, bytes]
    tables: dict[str, np.ndarray]

    def to_bytes(self) -> bytes:
        """Zip the members uncompressed, for a quick start, and undated, so that exports are identical."""
        record = header(ONNX_FORMAT) | {side: getattr(self, side).to_dict() for side in SIDES}
        record |= {
            "profiles": {side: getattr(self, side).profile.to_dict() for side in SIDES},
            "routes": [route.to_dict() for route in self.routes],
            "copies_placeholders": self.copies_placeholders,
            "seen_pairs_limit": self.seen_pairs and self.seen_pairs.limit,
            "card": self.card,
            "prompts": self.prompts._asdict(),
        }
        tables = self.tables | ({"seen_pairs": self.seen_pairs.hashes} if self.seen_pairs else {})
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo(RECORD), json.dumps(record))
            for name, graph in self.graphs.items():
                archive.writestr(zipfile.ZipInfo(f"{name}.onnx"), graph)
            for name, table in tables.items():
                np.save(stored := io.BytesIO(), table)
                archive.writestr(zipfile.ZipInfo(f"{name}.npy"), stored.getbuffer())
        return file.getvalue()


def is_onnx_file(path: Path) -> bool:
    """Whether a file is meant to be one. It may be truncated, or of another program."""
    start = head(path)
    return (start.startswith("PK") and RECORD in start[:64]) or (path.suffix == ".onnx" and start[:2] != "PK")


def read_onnx_file(path: Path) -> OnnxModel:
    """Read a file, and check its bytes, its format and the fields of its graphs."""
    check_path(path)
    if not path.is_file():
        raise InputError(f"There is no model at {path}. Run 'nodemt export --format onnx', or name another.")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path)
        except (NodemtError, MemoryError):
            raise
        except Exception as error:  # zip, JSON, NumPy and protobuf each have several kinds
            raise damaged(path) from error


def damaged(path: Path) -> FormatError:
    return FormatError(
        f"{path} is truncated, damaged or not a file of 'nodemt export --format onnx'. "
        "Copy or export it again."
    )


def _read(archive: zipfile.ZipFile, path: Path) -> OnnxModel:
    record = upgrade(json.loads(_member(archive, RECORD)), ONNX_FORMAT, path)
    graphs, tables = {}, {}
    for member in map(Path, archive.namelist()):
        if member.suffix == ".onnx":
            graphs[member.stem] = _member(archive, str(member))
            if not _has_only(_FIELDS, graphs[member.stem]):
                raise FormatError(
                    f"{path} has a graph with external data, a custom operator or another part that nodemt "
                    "never writes, so it was not loaded. Export the model again."
                )
        elif member.suffix == ".npy":
            tables[member.stem] = np.lib.format.read_array(io.BytesIO(_member(archive, str(member))))
    source, target = (Language.from_dict(record[side], record["profiles"][side]) for side in SIDES)
    limit = record["seen_pairs_limit"]
    return OnnxModel(
        source,
        target,
        tuple(map(Route.from_dict, record["routes"])),
        record["copies_placeholders"],
        limit and SeenPairs(tables.pop("seen_pairs"), limit),
        record["card"],
        Prompts(**record["prompts"]),
        graphs,
        tables,
    )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read a member and check its CRC. A compressed one could be far larger than the file."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise zipfile.BadZipFile(name)
    return archive.read(name)


def _has_only(allowed: Mapping[int, Any], message: bytes) -> bool:
    """Check a protobuf message's fields. The onnx package could too, but is slow to import."""
    for field in UnknownFieldSet(Empty.FromString(message)):
        if field.field_number not in allowed:
            return False
        if (inner := allowed[field.field_number]) and not _has_only(inner, field.data):
            return False
    return True
