"""Sentences and pairs as arrays of token ids, which may be mapped from a file of any size."""

import hashlib
import mmap
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

BLOCK_IDS = 1 << 20
MAX_RESIDENT_BYTES = 1 << 27  # the pages of a larger file are handed back to the system after each read


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sentence i is `ids[offsets[i] : offsets[i + 1]]`, without BOS or EOS."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, rows: Iterable[Iterable[int]]) -> "Sequences":
        ids, offsets = array("i"), array("q", [0])
        for row in rows:
            ids.extend(row)
            offsets.append(len(ids))
        return cls(np.asarray(ids), np.asarray(offsets))

    @classmethod
    def joined(cls, parts: Sequence["Sequences"]) -> "Sequences":
        offsets = np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)]))
        return cls(np.concatenate([part.ids for part in parts]), offsets)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def rows(self) -> NDArray[np.int64]:
        """For each id, the number of its sentence."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def digest(self) -> str:
        """A hash of the content."""
        digest = hashlib.sha256(self.offsets.tobytes())
        for block in self.blocks():
            digest.update(block.ids.tobytes())
        return digest.hexdigest()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[np.int32]:
        index = range(len(self))[index]
        return self.ids[self.offsets[index] : self.offsets[index + 1]]

    def blocks(self) -> Iterator["Sequences"]:
        """Yield all sentences in order, about `BLOCK_IDS` ids at a time."""
        cuts = np.searchsorted(self.offsets, np.arange(BLOCK_IDS, len(self.ids), BLOCK_IDS))
        for first, last in pairwise(sorted({0, *cuts.tolist(), len(self)})):
            offsets = self.offsets[first : last + 1]
            yield Sequences(self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])
            _release(self.ids)

    def counts(self, size: int) -> NDArray[np.int64]:
        """Return how often each id below `size` occurs."""
        counts = np.zeros(size, np.int64)
        for block in self.blocks():
            counts += np.bincount(block.ids, minlength=size)
        return counts

    def renumbered(self, new_ids: NDArray[np.int32]) -> "Sequences":
        return Sequences(new_ids[self.ids], self.offsets)

    def take(self, rows: NDArray[np.integer]) -> "Sequences":
        """Return a copy of these sentences, in this order."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        ids = self.ids[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])]
        _release(self.ids)
        return Sequences(ids, offsets)

    def tokens(self, types: Sequence[str]) -> list[list[str]]:
        """Return each sentence as the `types` that its ids index."""
        tokens = [types[id_] for id_ in self.ids.tolist()]
        return [tokens[start:end] for start, end in pairwise(self.offsets.tolist())]


@dataclass(frozen=True, eq=False)
class Split:
    source: Sequences
    target: Sequences

    def __len__(self) -> int:
        return len(self.source)

    def take(self, rows: NDArray[np.integer]) -> "Split":
        return Split(self.source.take(rows), self.target.take(rows))

    def every(self, step: int) -> "Split":
        return self.take(np.arange(0, len(self), step))

    def sample(self, max_cells: int) -> "Split":
        """Return evenly spaced pairs with about `max_cells` combinations of a source and a target token."""
        return self.every(int(self.source.lengths @ self.target.lengths) // max_cells + 1)


def mapped(file: IO[bytes]) -> mmap.mmap:
    """Map a file for reading. The map outlives the file's handle, and its name."""
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _release(ids: NDArray[np.int32]) -> None:
    """Keep a large mapped file out of the process's memory. Its pages stay in the system's file cache."""
    owner: Any = ids
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if ids.nbytes > MAX_RESIDENT_BYTES and hasattr(owner, "madvise"):
        owner.madvise(mmap.MADV_DONTNEED)
