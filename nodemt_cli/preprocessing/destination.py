"""When preprocess needs --force. What it may replace even then is decided in core/replacing.py."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import FormatError, UsageError
from nodemt_cli.core.files import real_path
from nodemt_cli.core.folders import DATA
from nodemt_cli.core.replacing import HIDDEN, Claim, refuse_overwriting
from nodemt_cli.data.corpus import MANIFEST
from nodemt_cli.data.migrations import read_record
from nodemt_cli.formats.files.archives import file_on_disk
from nodemt_cli.text.languages import Direction

_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class Destination:
    """Without --force, it must be empty, or hold only the same data or the result of the same inputs."""

    def __init__(self, path: Path, force: bool, direction: Direction, inputs: Sequence[Path]) -> None:
        self.path, self._force = path, force
        self._earlier: dict[str, Any] | None = None
        refuse_overwriting([path], map(file_on_disk, inputs))
        if Path.cwd().is_relative_to(real_path(path)):
            raise UsageError(f"--destdir {path} is or holds the current folder. Name a folder of its own.")
        # Relative, so that a project can be moved whole.
        files = [os.path.relpath(real_path(file), real_path(path)) for file in inputs]
        self.origin = hashlib.sha256(
            os.fsencode("\0".join([direction.source, direction.target, *files]))
        ).hexdigest()

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder, whose files take the earlier data's place at the end."""
        with Claim(self.path, DATA) as claim:
            self._earlier = None if self._force else self._manifest()
            yield claim.staging()
            claim.commit()

    def confirm(self, fingerprint: str) -> None:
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
