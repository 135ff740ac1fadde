"""The entries of one memory file, indexed in SQLite. A large file's index is kept in the user's cache."""

import functools
import glob
import hashlib
import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from platformdirs import user_cache_path

from nodemt_cli.core import __version__
from nodemt_cli.core.errors import InputError, explain
from nodemt_cli.core.files import atomic_write, checksum
from nodemt_cli.formats.bilingual import read_side_table
from nodemt_cli.formats.files.archives import file_on_disk
from nodemt_cli.formats.parallel import read_parallel
from nodemt_cli.memory.templates import Part, normalised, parse, plain, skeleton
from nodemt_cli.memory.variants import variants
from nodemt_cli.text.languages import Direction

logger = logging.getLogger(__name__)

INDEX_VERSION = 1
MIN_CACHED_BYTES = 1_000_000  # a smaller file is read again in a moment
MAX_CANDIDATES = 8  # of the entries that fit a text equally well, only the last ones are read
DRAFT_COLUMN = "draft"  # of a review list: the translation before anybody edited it


class Entry(NamedTuple):
    source: str
    target: str
    place: str


class Store:
    def __init__(self, path: Path, direction: Direction, columns: str | None) -> None:
        self.path, self._lock = path, threading.Lock()
        self._direction, self._columns = direction, columns
        files = [file for file in files_of(path, direction) if file.is_file()]
        read_as = repr([path.name, direction, columns, __version__, INDEX_VERSION])
        self.digest = _digest(read_as, *map(checksum, files))
        if sum(file.stat().st_size for file in files) < MIN_CACHED_BYTES:
            self._database = self._build()
        else:
            self._database = self._cached(user_cache_path("nodemt") / "memories")

    def with_words(self, parts: list[Part]) -> list[Entry]:
        """Return the entries that may have this text apart from its tags, the last one first."""
        return self._select("words", _hash(normalised(plain(parts))))

    def with_skeleton(self, parts: list[Part]) -> list[Entry]:
        return self._select("skeleton", _hash(skeleton(parts)))

    def with_id(self, number: int) -> Entry:
        return self._select("id", number)[0]

    @functools.cached_property
    def sources(self) -> list[str]:
        """Every source text, at the index of its id."""
        with self._lock:
            rows = self._database.execute("SELECT source FROM entries WHERE id >= 0 ORDER BY id")
            return [source for (source,) in rows]

    def _select(self, column: str, value: int) -> list[Entry]:
        query = f"SELECT source, target, line FROM entries WHERE {column} = ? ORDER BY id DESC LIMIT ?"
        with self._lock:
            rows = self._database.execute(query, (value, MAX_CANDIDATES)).fetchall()
        return [Entry(source, target, f"{self.path.name}, line {line}") for source, target, line in rows]

    def _cached(self, folder: Path) -> sqlite3.Connection:
        cache = folder / f"{_digest(repr([self.path.absolute(), self._direction]))[:32]}.sqlite"
        with suppress(sqlite3.Error):  # it is missing or damaged
            database = sqlite3.connect(
                f"{cache.as_uri()}?immutable=1&mode=ro", uri=True, check_same_thread=False
            )
            if database.execute("SELECT digest FROM origin").fetchone() == (self.digest,):
                return database
            database.close()
        logger.info("Indexing %s. Later runs use the index in %s.", self.path, folder)
        database = self._build()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            cache.touch(mode=0o600)  # which the new file inherits
            with atomic_write(cache, "wb") as file:
                file.write(database.serialize())
        except OSError as error:
            logger.warning("The index of %s cannot be kept for the next run: %s", self.path, explain(error))
        return database

    def _build(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        database.execute(
            "CREATE TABLE entries (id INTEGER PRIMARY KEY, words, skeleton, line, source, target)"
        )
        database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", self._rows())
        database.execute("CREATE INDEX by_words ON entries (words)")
        database.execute("CREATE INDEX by_skeleton ON entries (skeleton)")
        database.execute("CREATE TABLE origin AS SELECT ? AS digest", (self.digest,))
        database.commit()
        return database

    def _rows(self) -> Iterator[tuple[int, int, int, int, str, str]]:
        number, last_ranks = -1, count(-1 << 48)
        for number, (line, source, target) in enumerate(self._pairs()):
            yield _row(number, line, source, target)
            for variant in variants(source, target):
                yield _row(next(last_ranks), line, *variant)
        if number < 0:
            logger.warning("--memory %s has no finished translation from %s.", self.path, self._direction)

    def _pairs(self) -> Iterator[tuple[int, str, str]]:
        files, names = files_of(self.path, self._direction), (self._columns or "").split(",")
        columns = [name.strip() for name in names if self._columns]
        try:
            table = (
                ((pair, "") for pair in read_parallel(files[0], files[1]))
                if len(files) == 2
                else read_side_table(
                    self.path, self._direction, columns, [DRAFT_COLUMN], "--memory-columns", True
                )
            )
            for (line, source, target, problem), draft in table:
                source, target = _storable(source.strip()), _storable(target.strip())
                if (
                    source
                    and target
                    and not problem
                    and not (draft and normalised(draft) == normalised(target))
                ):
                    yield abs(line), source, target
        except InputError as error:
            raise InputError(f"--memory {error}") from error


def files_of(path: Path, direction: Direction | None = None) -> list[Path]:
    """Return the files that hold a memory: itself, its zip, or those that it is the prefix of."""
    endings = [direction.source, direction.target] if direction else ["*"]
    found = [file for ending in endings for file in path.parent.glob(f"{glob.escape(path.name)}.{ending}")]
    return found if len(found) > 1 and not path.exists() else [file_on_disk(path)]


def open_store(path: Path, direction: Direction, columns: str | None) -> Store:
    """Return a file's store, which is shared until the file changes."""
    stats = [file.stat() for file in files_of(path, direction) if file.is_file()]
    return _open(path, direction, columns, *((s.st_ino, s.st_size, s.st_mtime_ns) for s in stats))


@functools.lru_cache(maxsize=64)
def _open(path: Path, direction: Direction, columns: str | None, *versions: object) -> Store:
    return Store(path, direction, columns)


def _storable(text: str) -> str:
    """Drop lone surrogates, which JSON can hold and SQLite cannot."""
    return text if text.isascii() else text.encode(errors="ignore").decode()


def _row(number: int, line: int, source: str, target: str) -> tuple[int, int, int, int, str, str]:
    parts = parse(source)
    return number, _hash(normalised(plain(parts))), _hash(skeleton(parts)), line, source, target


def _hash(text: str) -> int:
    return crc32(text.encode(errors="ignore"))


def _digest(*texts: str) -> str:
    return hashlib.sha256(" ".join(texts).encode(errors="replace")).hexdigest()
