"""File locks that allow one writer at a time. The system releases a lock when its process dies."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import real_path, reporting_errors_as


class Lock:
    """A lock file at `path` that guards `destination`. A second writer gets `refusal` as its error."""

    def __init__(self, path: Path, destination: Path, refusal: str, wait_seconds: float = 0) -> None:
        from filelock import FileLock  # slow to import, and --help does not need it

        self._path, self._destination, self._refusal = path, destination, refusal
        self._lock = FileLock(path, timeout=wait_seconds)

    @classmethod
    def on_file(cls, path: Path, wait_seconds: float = 0) -> Self:
        real = real_path(path)
        refusal = f"Another nodemt command is writing {path}. Wait for it, or name another file."
        return cls(real.with_name(f".{real.name}.nodemt-lock"), path, refusal, wait_seconds)

    def __enter__(self) -> Self:
        with reporting_errors_as(self._destination, self._path):
            self._new_folders = [folder for folder in self._path.parents if not folder.exists()]
            self._path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except TimeoutError as error:
                raise UsageError(self._refusal) from error
            self._identity = self._path.stat()
        return self

    def __exit__(self, *_: Any) -> None:
        if self.is_in_place():
            with suppress(OSError):  # Windows deletes no open file
                self._path.unlink()
        self._lock.release()
        with suppress(OSError):  # they are empty only if the command failed
            for folder in self._new_folders:
                folder.rmdir()

    def is_in_place(self) -> bool:
        """Return False if the lock's folder has been moved or deleted."""
        return self._path.exists() and os.path.samestat(self._identity, self._path.stat())
