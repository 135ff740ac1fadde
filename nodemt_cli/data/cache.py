"""Keeping what is computed from a large corpus in the user's cache folder, for later runs.

An entry is one file: its arrays, then a JSON index, the index's length, and a SHA-256 of all that. Its name
is a hash of the function's arguments and code, so it cannot be stale. It gets that name only when it is
complete, so runs need no lock. An entry that is missing, damaged or cannot be written is computed again.
"""

import functools
import hashlib
import importlib.metadata
import inspect
import io
import json
import logging
import mmap
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import IO, Any, ParamSpec

import numpy as np
from platformdirs import user_cache_path

from nodemt_cli.data.sequences import Sequences, Split, mapped
from nodemt_cli.data.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

P = ParamSpec("P")
Items = Iterable[tuple[str, Any]]

MIN_TOKENS = 200_000  # a smaller corpus is done in a moment
MAX_BYTES, MAX_UNUSED_DAYS = 4 << 30, 30
LIBRARIES = ("numpy", "regex", "sacremoses", "sentencepiece")

_ALIGNMENT, _LENGTH_BYTES, _DIGEST_BYTES = 16, 8, 32
_PACKAGE = Path(__file__).parent.parent


def cached(function: Callable[P, Items]) -> Callable[P, dict[str, Any]]:
    """Cache a function that yields named values, and make it return them as a dictionary.

    A value is what JSON can hold, or a one-dimensional array. Successive arrays of one name are joined, so a
    result may be larger than memory. They come back read-only and memory-mapped. The function may depend
    only on its arguments, and on code in its own package, `data/` and `text/`.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        compute = functools.partial(function, *args, **kwargs)
        if max(_token_counts([*args, *kwargs.values()]), default=0) >= MIN_TOKENS:
            code = _code_digest(Path(inspect.getfile(function)).parent)
            key = json.dumps([code, function.__module__, function.__name__, args, kwargs], default=_identity)
            try:
                return _load_or_store(cache_folder() / hashlib.sha256(key.encode()).hexdigest(), compute)
            except OSError as error:
                _warn_once(cache_folder(), error.strerror)
        _write(buffer := io.BytesIO(), compute())
        return _read(buffer.getvalue())

    return call


def cache_folder() -> Path:
    return user_cache_path("nodemt") / "corpora"


def _load_or_store(path: Path, compute: Callable[[], Items]) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return _load(path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(".partial", dir=path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            _write(file, compute())
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    values = _load(path)
    _trim(path.parent, kept=path)
    return values


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        digest, remaining = hashlib.sha256(), os.fstat(file.fileno()).st_size - _DIGEST_BYTES
        while remaining > 0 and (block := file.read(min(remaining, 1 << 20))):
            digest.update(block)
            remaining -= len(block)
        if file.read() != digest.digest():
            raise ValueError(f"{path} is damaged")
        values = _read(mapped(file))
    with suppress(OSError):
        os.utime(path)  # marks it as used
    return values


def _write(file: IO[bytes], items: Items) -> None:
    digest, values, arrays = hashlib.sha256(), {}, dict[str, dict[str, Any]]()

    def write(data: bytes) -> None:
        digest.update(data)
        file.write(data)

    for name, value in items:
        if not isinstance(value, np.ndarray):
            values[name] = value
            continue
        if name not in arrays:
            write(bytes(-file.tell() % _ALIGNMENT))
            arrays[name] = {"dtype": value.dtype.str, "offset": file.tell(), "count": 0}
        write(value.astype(arrays[name]["dtype"], copy=False).tobytes())
        arrays[name]["count"] += len(value)
    index = json.dumps([values, arrays]).encode()
    write(index + len(index).to_bytes(_LENGTH_BYTES))
    file.write(digest.digest())


def _read(data: bytes | mmap.mmap) -> dict[str, Any]:
    end = len(data) - _LENGTH_BYTES - _DIGEST_BYTES
    values, arrays = json.loads(data[end - int.from_bytes(data[end:-_DIGEST_BYTES]) : end])
    return dict(values) | {name: np.frombuffer(data, **place) for name, place in arrays.items()}


def _trim(folder: Path, kept: Path) -> None:
    """Delete the least recently used files that exceed the limits. A run that has one open keeps its map."""
    files = []
    for path in folder.iterdir():
        with suppress(OSError):  # another run has deleted it
            files.append((path.stat(), path))
    total, oldest = 0, time.time() - MAX_UNUSED_DAYS * 24 * 3600
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        total += status.st_size
        if path != kept and (total > MAX_BYTES or status.st_mtime < oldest):
            with suppress(OSError):
                path.unlink()


def _token_counts(arguments: Iterable[Any]) -> Iterator[int]:
    for value in arguments:
        if isinstance(value, Sequences | Split):
            yield len((value.source if isinstance(value, Split) else value).ids)
        elif isinstance(value, Counter):
            yield value.total()


def _identity(value: Any) -> Any:
    """Describe an argument that JSON cannot hold, by its whole content."""
    match value:
        case Sequences():
            return value.digest
        case Vocabulary():
            return value.tokens
        case np.ndarray():
            return [value.dtype.str, value.shape, _identity(value.tobytes())]
        case bytes():
            return hashlib.sha256(value).hexdigest()
    return [getattr(value, field.name) for field in fields(value)]


@functools.cache
def _code_digest(package: Path) -> str:
    versions = [sys.version, *map(importlib.metadata.version, LIBRARIES)]
    paths = {
        path for folder in (package, _PACKAGE / "data", _PACKAGE / "text") for path in folder.glob("*.py")
    }
    return hashlib.sha256(
        b"\0".join([repr(versions).encode(), *map(Path.read_bytes, sorted(paths))])
    ).hexdigest()


@functools.cache
def _warn_once(folder: Path, cause: str | None) -> None:
    logger.warning("The tokenised corpus cannot be kept in %s (%s), so it is held in memory.", folder, cause)
