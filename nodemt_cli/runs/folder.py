"""The folder of a training run, and the names of its files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nodemt_cli.core.files import check_path, real_path, write_json
from nodemt_cli.core.folders import BEST, RUN
from nodemt_cli.data.migrations import header, read_record

LAST, AVERAGE = "checkpoint_last.pt", "checkpoint_average.pt"
RUN_TRANSLATIONS = "translations.json"
SWEEP_LOG = "sweep.log"  # in each run of a sweep: its commands and their messages
SWEEP_ORDER = ".nodemt-order"  # in a sweep's folder: the names of its runs, in the grid's order


def find_checkpoint(path: Path) -> Path:
    """Return the best checkpoint of a run's folder, or `path` itself if it is a file."""
    check_path(path)
    return path / BEST if path.is_dir() else path


def run_of(checkpoint: Path) -> Path | None:
    """Return the run that wrote a checkpoint. A model that was merely put in its folder has none."""
    real = real_path(checkpoint)
    return real.parent if RUN.vouched_for(real.parent) and real in RUN.own_files(real.parent) else None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.best, self.last = path / BEST, path / LAST
        self.description = path / RUN.marker
        self.train_log, self.valid_log = path / "train.jsonl", path / "valid.jsonl"

    def numbered(self, update: int) -> Path:
        return self.path / f"checkpoint_{update}.pt"

    def numbered_checkpoints(self) -> list[Path]:
        """Return the numbered checkpoints that exist, oldest first."""
        matches = (re.fullmatch(r"checkpoint_(\d+)\.pt", path.name) for path in self.path.glob("*.pt"))
        return [self.path / match[0] for match in sorted(filter(None, matches), key=lambda m: int(m[1]))]

    def holds_models(self) -> bool:
        return any(path.suffix == ".pt" for path in RUN.own_files(self.path))

    def logs(self) -> list[Path]:
        return list(filter(Path.exists, (self.train_log, self.valid_log)))

    def write_description(self, description: Mapping[str, Any]) -> None:
        write_json(self.description, {**header(RUN.format), **description})

    def read_description(self) -> dict[str, Any]:
        return read_record(self.description, RUN.format) if self.description.is_file() else {}
