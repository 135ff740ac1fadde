"""Writing files so that a kill or a full disk never leaves a half that passes for whole."""

import errno
import glob
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from nodemt_cli.core.errors import UsageError


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for the system to report."""
    return Path(os.path.realpath(path))


def check_path(path: Path) -> None:
    """Refuse a path that no file can have. `Path.exists` would say that it is merely missing."""
    try:
        path.stat()
    except ValueError as error:
        raise UsageError(f"{path} cannot be a file's name ({error}). Give another.") from error
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise UsageError(f"{path} leads into a loop of symbolic links. Mend the link.") from error
        if error.errno == errno.ENAMETOOLONG:
            raise UsageError(f"{path} is too long a name for a file. Give a shorter one.") from error


def sync_files(folder: Path) -> None:
    for written in filter(Path.is_file, folder.rglob("*")):
        with written.open("rb+") as file:
            os.fsync(file.fileno())


@contextmanager
def blaming(path: Path, helper: Path) -> Iterator[None]:
    """Report the system's errors under `path`, not under the name of a hidden file that serves it."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, str(helper)):
            error.filename = str(path)
        raise


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.{suffix}")


def _sweep(path: Path) -> None:
    """Delete what killed writers of `path` left beside it, now that it is whole."""
    for suffix in ("partial", "replaced"):
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.[0-9]*.{suffix}"):
            if leftover.is_dir():
                shutil.rmtree(leftover, ignore_errors=True)
            else:
                leftover.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that takes `path`'s place and mode only once it is whole and on disk."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": "\n"}
    if path.exists() and not path.is_file():  # a pipe or a device must be written to, not replaced
        with path.open(mode, **text) as file:
            yield file
        return
    path = real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _beside(path, "partial")
    try:
        with blaming(path, partial):
            with partial.open(mode, **text) as file:
                with suppress(OSError):  # there may be no earlier file, or the file system has no modes
                    shutil.copymode(path, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _put_in_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    _sweep(path)


def _put_in_place(partial: Path, path: Path) -> None:
    try:
        partial.replace(path)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(partial, path)  # a file that is mounted into a container can only be written to


@contextmanager
def atomic_directory(path: Path) -> Iterator[Path]:
    """Give an empty folder that takes `path`'s place only once it is whole and on disk."""
    path = real_path(path)
    partial, replaced = _beside(path, "partial"), _beside(path, "replaced")
    shutil.rmtree(partial, ignore_errors=True)  # in a container, a killed writer may have had our process id
    partial.mkdir(parents=True)
    try:
        yield partial
        sync_files(partial)
        if path.exists():
            path.rename(replaced)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    _sweep(path)


def write_json(path: Path, record: Mapping[str, Any]) -> None:
    text = json.dumps(record, ensure_ascii=False, indent=1) + "\n"
    with atomic_write(path, "wb") as file:
        # A name that is not UTF-8 holds lone surrogates. Their escapes are JSON's own, and read back.
        file.write(text.encode(errors="backslashreplace"))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
