"""A run's logs: one JSON object on each line, in order of `update`. docs/formats.md lists their keys."""

import json
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nodemt_cli.core.files import atomic_write
from nodemt_cli.data.migrations import Record

logger = logging.getLogger(__name__)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def append_to_log(path: Path, record: Mapping[str, Any]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(record) + "\n")


def read_log(path: Path) -> list[Record]:
    records: list[Record] = []
    lines = path.read_bytes().splitlines() if path.is_file() else []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        if not (isinstance(record, dict) and is_number(record.get("update"))):
            logger.warning(f"{path}, line {number}, is cut short or damaged, and is left out.")
            continue
        # A resumed run repeats the updates since its last checkpoint; the later records stand.
        while records and records[-1]["update"] >= record["update"]:
            records.pop()
        records.append(record)
    return records


def rewind_log(path: Path, update: int) -> None:
    """Drop the records after `update`, which a killed run logged after its last checkpoint."""
    lines = path.read_bytes().splitlines(keepends=True)
    kept = [line for line in lines if 0 <= _update_of(line) <= update]
    if not kept:
        path.unlink()
    elif kept != lines:
        with atomic_write(path, "wb") as file:
            file.writelines(kept)


def _update_of(line: bytes) -> int:
    """Return a line's update, or -1 if the line was cut short."""
    try:
        return int(json.loads(line)["update"]) if line.endswith(b"\n") else -1
    except (ValueError, KeyError, TypeError):
        return -1
