"""Atomic writes: a crash or a full disk never leaves a partial file under the final name."""

import errno
import glob
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from nodemt_cli.core.errors import UsageError

_WINDOWS_IN_USE = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION
_REPLACE_TRIES, _REPLACE_PAUSE = 50, 0.2  # seconds


def real_path(path: Path) -> Path:
    """Resolve symbolic links. Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def path_from(folder: Path, path: Path) -> str:
    """Return `path` relative to `folder`, so that a project can be moved. On another drive it is absolute."""
    try:
        return os.path.relpath(real_path(path), real_path(folder))
    except ValueError:
        return str(real_path(path))


def check_path(path: Path) -> None:
    """Refuse an invalid path, which `Path.exists` would report as merely missing."""
    try:
        path.stat()
    except ValueError as error:
        raise UsageError(f"{path} cannot be a file's name ({error}). Give another.") from error
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise UsageError(f"{path} leads into a loop of symbolic links. Fix the link.") from error
        if error.errno == errno.ENAMETOOLONG:
            raise UsageError(f"{path} is too long a name for a file. Give a shorter one.") from error


def sync_files(folder: Path) -> None:
    for written in filter(Path.is_file, folder.rglob("*")):
        with written.open("rb+") as file:
            os.fsync(file.fileno())


@contextmanager
def reporting_errors_as(path: Path, temporary: Path) -> Iterator[None]:
    """Make an `OSError` name `path`, and not the hidden `temporary` file that stands in for it."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise


@contextmanager
def atomic_write(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a temporary file, which replaces `path` once it is complete and on disk. The mode is kept."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": "\n"}
    if path.exists() and not path.is_file():  # a pipe or a device must be written to, not replaced
        with path.open(mode, **text) as file:
            yield file
        return
    path = real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with reporting_errors_as(path, partial):
            with partial.open(mode, **text) as file:
                with suppress(OSError):  # there may be no earlier file, or the file system has no modes
                    shutil.copymode(path, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.[0-9]*.partial"):  # of killed writers
        leftover.unlink(missing_ok=True)


def _replace(partial: Path, path: Path) -> None:
    """Rename `partial` to `path`. Where the system refuses that, copy its content into `path`.

    Windows refuses while another program has the file open, which is usually brief. Linux refuses if the
    file is a mount point.
    """
    for _ in range(_REPLACE_TRIES):
        try:
            partial.replace(path)
            return
        except OSError as error:
            if error.errno == errno.EBUSY:
                break
            if getattr(error, "winerror", None) not in _WINDOWS_IN_USE:
                raise
        time.sleep(_REPLACE_PAUSE)
    # The copy is not atomic, so the complete file stays beside it until it has succeeded.
    complete = partial.rename(path.with_name(f"{path.name}.{os.getpid()}.new"))
    shutil.copyfile(complete, path)
    complete.unlink()


def write_json(path: Path, record: Mapping[str, Any]) -> None:
    text = json.dumps(record, ensure_ascii=False, indent=1) + "\n"
    with atomic_write(path, "wb") as file:
        # A name that is not UTF-8 holds lone surrogates. Their escapes are JSON's own, and read back.
        file.write(text.encode(errors="backslashreplace"))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
