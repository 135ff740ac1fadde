"""Where preprocess writes, and when it needs --force. core/replacing.py decides what may be replaced."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from itertools import zip_longest
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import FormatError, UsageError
from nodemt_cli.core.files import path_from, real_path
from nodemt_cli.core.folders import DATA
from nodemt_cli.core.replacing import HIDDEN, Claim, open_output, refuse_overwriting
from nodemt_cli.data.corpus import MANIFEST, SPLITS
from nodemt_cli.data.migrations import read_record
from nodemt_cli.formats.files.archives import file_on_disk
from nodemt_cli.preprocessing.spool import Rows, Spool
from nodemt_cli.text.languages import Direction

_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


def origin_of(folder: Path, direction: Direction, inputs: Sequence[Path]) -> str:
    """Identify what a folder's outputs are made from. Paths are relative, so a project can be moved."""
    files = [path_from(folder, file) for file in inputs]
    return hashlib.sha256(os.fsencode("\0".join([direction.source, direction.target, *files]))).hexdigest()


class Destination:
    """The data folder. Without --force it must be empty, or hold the same data or that of the same inputs."""

    def __init__(self, path: Path, force: bool, direction: Direction, inputs: Sequence[Path]) -> None:
        self.path, self._force = path, force
        self._earlier: dict[str, Any] | None = None
        refuse_overwriting([path], map(file_on_disk, inputs))
        if Path.cwd().is_relative_to(real_path(path)):
            raise UsageError(f"--destdir {path} is or holds the current folder. Name a folder of its own.")
        self.origin = origin_of(path, direction, inputs)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty folder, whose files replace the earlier data on success."""
        with Claim(self.path, DATA, force=self._force) as claim:
            self._earlier = None if self._force else self._manifest()
            yield claim.staging()
            claim.commit()

    def confirm(self, fingerprint: str) -> None:
        """Refuse to replace earlier data that has both other inputs and other content."""
        earlier = self._earlier
        if earlier and earlier.get("origin") != self.origin and earlier.get("fingerprint") != fingerprint:
            raise self._refusal("holds data made from other inputs", "replace that data")

    def _manifest(self) -> dict[str, Any] | None:
        own = DATA.vouched_for(self.path)
        names = {path.name for path in self.path.glob("*") if not path.name.startswith(HIDDEN)}
        if foreign := names - own - _SYSTEM_FILES:
            raise self._refusal(f"holds {min(foreign)}, which preprocess did not write", "write beside it")
        try:
            return read_record(self.path / MANIFEST, DATA.format) if own else None
        except FormatError as error:
            raise self._refusal("holds data that this nodemt cannot read", "replace that data") from error

    def _refusal(self, problem: str, effect: str) -> UsageError:
        return UsageError(f"{self.path} {problem}. Name another --destdir, or add --force to {effect}.")


class TextFiles:
    """The files of --write-text. A file that already holds the same lines never needs --force."""

    def __init__(self, folder: Path, force: bool, direction: Direction, inputs: Sequence[Path]) -> None:
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"--write-text {folder} is a file. Name a folder.")
        self._force, self._origin = force, f"preprocess {origin_of(folder, direction, inputs)}"
        self._paths = {split: [folder / f"{split}.{code}" for code in astuple(direction)] for split in SPLITS}
        refuse_overwriting(sum(self._paths.values(), []), map(file_on_disk, inputs))

    def write(self, spool: Spool, splits: Mapping[str, Rows]) -> None:
        files = [
            (path, side, rows)
            for split, rows in splits.items()
            for path, side in zip(self._paths[split], spool.sides, strict=True)
        ]
        # The pairs of a split that no longer exists may now be in another split.
        stale = [
            path for split in self._paths.keys() - splits for path in self._paths[split] if path.exists()
        ]
        if stale and not self._force:
            raise UsageError(
                f"{min(stale)} is not a split of this data. Name another --write-text, or add --force."
            )
        with ExitStack() as stack:  # no file is replaced until all are written
            for path, side, rows in files:
                force = self._force or (path.is_file() and _holds(path, side.raw(rows)))
                file = stack.enter_context(
                    open_output(path, "wb", inputs=(), origin=self._origin, force=force, flag="--write-text")
                )
                file.writelines(side.raw(rows))
                file.flush()
        for path in stale:
            path.unlink()


def _holds(path: Path, lines: Iterator[bytes]) -> bool:
    with path.open("rb") as file:
        return all(old == new for old, new in zip_longest(file, lines))
