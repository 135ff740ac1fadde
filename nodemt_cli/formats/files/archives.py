"""Opening files, including members of a zip: `corpus.zip/train.en` is a member of `corpus.zip`."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.kinds import WrongKindError, zip_kind
from nodemt_cli.formats.files.limits import MAX_EXPANSION, max_expanded

_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_NOT_DATA = re.compile(r"(^|/)(__MACOSX/|[._][^/]*$|(readme|licen[cs]e|thumbs\.db|desktop\.ini)[^/]*$)", re.I)


def open_file(path: Path | str) -> IO[bytes]:
    """Open a file, a member of a zip, or the only data file in a zip."""
    path = _only_member(Path(path)) if is_zip(Path(path)) else Path(path)
    container = file_on_disk(path)
    if container == path or not is_zip(container):
        return path.open("rb")
    with _open_zip(container) as archive:  # an open member outlives its ZipFile
        names = {container / name.lstrip("/"): name for name in archive.namelist()}
        if path not in names:
            raise FileNotFoundError(path)
        try:
            return archive.open(names[path])
        except RuntimeError as error:  # a password, or a rare compression method
            raise InputError(f"{path} cannot be read from its zip ({error}). Unpack it first.") from error


def file_on_disk(path: Path) -> Path:
    """Return `path` itself, or the zip that it is a member of."""
    return next((parent for parent in path.parents if parent.is_file()), path)


def is_zip(path: Path) -> bool:
    if not path.is_file():
        return False
    with explain_errors(str(path)), path.open("rb") as file:
        return file.read(4) in _ZIP_MAGIC


def members(archive: Path) -> list[Path]:
    """List the files in a zip, leaving out read-me files and those that operating systems add."""
    with _open_zip(archive) as opened:
        names = [entry.filename for entry in opened.infolist() if not entry.is_dir()]
    return [archive / name.lstrip("/") for name in names if not _NOT_DATA.search(name)]


def files_in(folder: Path) -> list[Path]:
    """List the files directly in a folder, which may be inside a zip."""
    container = file_on_disk(folder / "any")
    if is_zip(container):
        return [member for member in members(container) if member.parent == folder]
    with explain_errors(str(folder)):
        return sorted(path for path in folder.iterdir() if not path.is_dir()) if folder.is_dir() else []


def _only_member(archive: Path) -> Path:
    found = members(archive)
    if kind := zip_kind([member.relative_to(archive).as_posix() for member in found]):
        raise WrongKindError(str(archive), kind)
    if not found:
        raise InputError(f"{archive} holds no data file. Check that it is the right archive.")
    if len(found) > 1:
        listed = ", ".join(str(member.relative_to(archive)) for member in found[:10])
        raise InputError(f"{archive} holds {len(found)} files ({listed}). Name one, as in {found[0]}.")
    return found[0]


@contextmanager
def _open_zip(archive: Path) -> Iterator[zipfile.ZipFile]:
    with explain_errors(str(archive)), zipfile.ZipFile(archive) as opened:
        # zipfile reads no more of a member than its stated size, so the stated sizes can be trusted.
        expanded = sum(entry.file_size for entry in opened.infolist())
        if expanded > max_expanded(archive.stat().st_size):
            raise bomb_error(str(archive))
        yield opened


def bomb_error(name: str) -> InputError:
    """Return the error for a decompression bomb."""
    return InputError(
        f"{name} expands to more than {MAX_EXPANSION} times its size, which real text does not. "
        "If you trust it, unpack it first."
    )


@contextmanager
def explain_errors(name: str) -> Iterator[None]:
    """Turn a failure to open or decompress a file into an `InputError` that says what to do."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{name} does not exist. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{name} is a folder. Name a file in it.") from error
    except PermissionError as error:
        raise InputError(f"{name} cannot be read. Check its permissions.") from error
    except Exception as error:  # each of xopen's back ends has its own error classes
        raise InputError(f"{name} is damaged or cut short ({error}). Copy or download it again.") from error
