"""The one pass over the input.

Normalised text goes to a scratch file as ids of its chunks, the runs between spaces. Each distinct chunk is
then tokenised once, and all later work is on arrays. Memory holds only the chunks and a few numbers a pair.
"""

import logging
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.data.corpus import ID_TYPE, Sequences
from nodemt_cli.formats.files.lines import one_line
from nodemt_cli.formats.swaps import looks_swapped
from nodemt_cli.preprocessing.sources import Source
from nodemt_cli.text.pipeline import TextPipeline

logger = logging.getLogger(__name__)

Rows = NDArray[np.int64]  # places of pairs in the spool, ascending
Mask = NDArray[np.bool_]

_BATCH_PAIRS = 256
_BLOCK_CHUNKS = 1 << 18


class Side:
    """One language's text in the spool."""

    def __init__(self, pipeline: TextPipeline, path: Path) -> None:
        self.pipeline = pipeline
        self._ids_path, self._raw_path = path.with_suffix(".ids"), path.with_suffix(".raw")
        self._chunk_ids: dict[str, int] = defaultdict(count().__next__)
        self._offsets, self._hashes, self._characters = array("q", [0]), array("q"), array("i")

    def add(self, raw: Sequence[str]) -> list[str]:
        """Store lines, and return them normalised."""
        lines = list(map(self.pipeline.normalize, raw))
        ids = array("i")
        start, id_of = self._offsets[-1], self._chunk_ids.__getitem__
        for line in lines:
            ids.extend(map(id_of, line.split()))
            self._offsets.append(start + len(ids))
        self._hashes.extend(map(hash, lines))
        self._characters.extend(map(len, lines))
        with self._ids_path.open("ab") as ids_file, self._raw_path.open("ab") as raw_file:
            ids_file.write(np.asarray(ids, ID_TYPE).tobytes())
            raw_file.write("".join(f"{one_line(line)}\n" for line in raw).encode(errors="replace"))
        return lines

    @property
    def chunks(self) -> list[str]:
        return list(self._chunk_ids)

    @property
    def hashes(self) -> NDArray[np.int64]:
        """Equal for equal text. Their order changes from run to run, so nothing may depend on it."""
        return np.asarray(self._hashes)

    @property
    def characters(self) -> NDArray[np.int32]:
        return np.asarray(self._characters)

    def blocks(self, rows: Rows) -> Iterator[Sequences]:
        """These sentences as chunk ids, a bounded block at a time."""
        offsets = np.asarray(self._offsets)
        for block in np.split(rows, np.flatnonzero(np.diff(offsets[rows] // _BLOCK_CHUNKS)) + 1):
            if len(block):
                bounds = offsets[block[0] : block[-1] + 2]
                ids = np.fromfile(self._ids_path, ID_TYPE, bounds[-1] - bounds[0], offset=4 * bounds[0])
                yield Sequences(ids, bounds - bounds[0]).take(block - block[0])

    def chunk_counts(self, rows: Rows) -> NDArray[np.int64]:
        counts = np.zeros(len(self._chunk_ids), np.int64)
        for block in self.blocks(rows):
            counts += np.bincount(block.ids, minlength=len(counts))
        return counts

    def lengths(self, rows: Rows, chunk_lengths: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each sentence's sum of its chunks' lengths."""
        sums = [np.diff(totals(chunk_lengths[block.ids])[block.offsets]) for block in self.blocks(rows)]
        return np.concatenate([np.empty(0, np.int64), *sums])

    def raw(self, rows: Rows) -> Iterator[bytes]:
        with self._raw_path.open("rb") as file:
            for gap in np.diff(rows, prepend=-1):
                yield next(islice(file, gap - 1, None))

    def text(self, rows: Rows) -> Iterator[str]:
        return (self.pipeline.leading_symbols(line[:-1].decode())[1] for line in self.raw(rows))


@dataclass(frozen=True)
class Span:
    """The pairs that one source gave."""

    source: Source
    start: int
    stop: int


class Spool:
    """Every pair that was read, with its origin and, once it is dropped, the reason."""

    def __init__(
        self,
        source: TextPipeline,
        target: TextPipeline,
        folder: Path,
        mend: Callable[[str], str] | None = None,
    ) -> None:
        self._mend = mend  # for the lines of training pairs
        self.mended = array("q")  # the rows that it changed
        self.source, self.target = Side(source, folder / "source"), Side(target, folder / "target")
        self.sides = (self.source, self.target)
        self.spans: list[Span] = []
        self.line_numbers = array("q")
        self.reasons = [""]
        self._verdicts = array("B")  # places in `reasons`

    def __len__(self) -> int:
        return len(self.line_numbers)

    def read(self, source: Source, target_prefixes: tuple[str, ...], advance: Callable[[int], None]) -> None:
        start, pairs = len(self), source.read()
        while batch := list(islice(pairs, _BATCH_PAIRS)):
            numbers, sources, targets, problems = zip(*batch, strict=True)
            if len(self) == start:
                self._warn_if_swapped(source, sources, targets)
            if self._mend and source.split == "train":
                sources, targets = self._mended(self._mend, sources, targets)
            judged: Iterable[str] = problems
            sides = self.source.add(sources), self.target.add(targets)
            if source.split == "train":
                judged = (
                    problem or _text_problem(left, right, target_prefixes)
                    for problem, left, right in zip(problems, *sides, strict=True)
                )
            self._verdicts.extend(map(self._verdict, judged))
            self.line_numbers.extend(numbers)
            advance(len(self))
        self.spans.append(Span(source, start, len(self)))
        if source.split != "train" and len(self) > start and all(self._verdicts[start:]):
            logger.warning(f"No pair of {source.name} can be used, so it gives no {source.split} split.")

    def _mended(self, mend: Callable[[str], str], *texts: Sequence[str]) -> list[tuple[str, ...]]:
        mended = [tuple(map(mend, lines)) for lines in texts]
        pairs = zip(zip(*texts, strict=True), zip(*mended, strict=True), strict=True)
        self.mended.extend(row for row, (before, after) in enumerate(pairs, len(self)) if before != after)
        return mended

    def _warn_if_swapped(self, source: Source, *texts: Sequence[str]) -> None:
        first, second = (side.pipeline.lang for side in self.sides)
        if looks_swapped((first, second), texts):
            remedy = "the files' names" if len(source.files) > 1 else "them in --columns, or in the file"
            logger.warning(
                f"{source.name}: the sides look swapped. The text taken for {first} reads as {second}, or "
                f"the other way round. Exchange {remedy}."
            )

    def raw_pairs(self, rows: Rows) -> Iterator[tuple[str, str]]:
        """As they were read, but without the symbols that they start with."""
        return zip(self.source.text(rows), self.target.text(rows), strict=True)

    def corpora(self, rows: Rows) -> list[tuple[str, int]]:
        """Each training corpus's name, and how many of these rows it gave."""
        spans = [span for span in self.spans if span.source.split == "train"]
        counts = np.diff(np.searchsorted(rows, [0, *(span.stop for span in spans)])).tolist()
        return [
            (one_line(str(span.source.files[0])), count) for span, count in zip(spans, counts, strict=True)
        ]

    def origin(self, row: int, span: Span) -> tuple[Path, int]:
        """The file and the line that a pair came from."""
        number = self.line_numbers[row]
        return span.source.files[-1 if number < 0 else 0], abs(number)

    @property
    def verdicts(self) -> NDArray[np.uint8]:
        return np.asarray(self._verdicts)

    def rows(self, split: str) -> Rows:
        """The pairs that were read for a split and are not dropped."""
        rows = self.rows_read(split)
        return rows[self.verdicts[rows] == 0]

    def rows_read(self, split: str) -> Rows:
        ranges = [np.arange(span.start, span.stop) for span in self.spans if span.source.split == split]
        return np.concatenate([np.empty(0, np.int64), *ranges])

    def drop(self, rows: Rows, bad: Mask, reason: str) -> Rows:
        """Record why the bad rows go, and return the others."""
        self.verdicts[rows[bad]] = self._verdict(reason)
        return rows[~bad]

    def _verdict(self, reason: str) -> int:
        if reason not in self.reasons:
            self.reasons.append(reason)
        return self.reasons.index(reason)


def totals(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Offsets from lengths."""
    return np.concatenate([[0], np.cumsum(lengths)])


def _text_problem(source: str, target: str, target_prefixes: tuple[str, ...]) -> str:
    if not source or not target:
        return "empty"
    return "target_prefix" if target_prefixes and not target.startswith(target_prefixes) else ""
