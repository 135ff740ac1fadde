"""The spool: temporary storage for the corpus, filled in a single pass over the input.

Normalised text is written to a scratch file as the ids of its chunks, which are the runs between spaces. Each
distinct chunk is then tokenised once, and all later steps work on arrays. Memory holds only the distinct
chunks and a few numbers for each pair.
"""

import logging
import multiprocessing
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.data.corpus import ID_TYPE
from nodemt_cli.data.sequences import Sequences
from nodemt_cli.formats.files.lines import one_line
from nodemt_cli.preprocessing.sources import Source
from nodemt_cli.text.pipeline import TextPipeline

logger = logging.getLogger(__name__)

Rows = NDArray[np.int64]  # indices of pairs in the spool, ascending
Mask = NDArray[np.bool_]

_BATCH_PAIRS = 256
_BLOCK_CHUNKS = 1 << 18

_CHUNKS_PER_TASK = 20_000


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
        """A hash of each normalised line. The values differ between runs, so use only their equality."""
        return np.asarray(self._hashes)

    @property
    def characters(self) -> NDArray[np.int32]:
        return np.asarray(self._characters)

    def blocks(self, rows: Rows) -> Iterator[Sequences]:
        """Yield these sentences as chunk ids, in blocks of bounded size."""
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
        """Return the length of each sentence, given the length of each distinct chunk."""
        sums = [
            np.diff(offsets_from_lengths(chunk_lengths[block.ids])[block.offsets])
            for block in self.blocks(rows)
        ]
        return np.concatenate([np.empty(0, np.int64), *sums])

    def raw(self, rows: Rows) -> Iterator[bytes]:
        """Yield these lines as they were read, in UTF-8 with their line ends."""
        with self._raw_path.open("rb") as file:
            for gap in np.diff(rows, prepend=-1):
                yield next(islice(file, gap - 1, None))

    def text(self, rows: Rows) -> Iterator[str]:
        """Yield these lines as they were read, without their leading symbols."""
        return (self.pipeline.leading_symbols(line[:-1].decode())[1] for line in self.raw(rows))


@dataclass(frozen=True)
class Span:
    """The range of rows that came from one source."""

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
        fix: Callable[[str], str] | None = None,
    ) -> None:
        self._fix = fix  # applied to the lines of training pairs
        self.fixed = array("q")  # the rows that `fix` changed
        self.source, self.target = Side(source, folder / "source"), Side(target, folder / "target")
        self.sides = (self.source, self.target)
        self.spans: list[Span] = []
        self.line_numbers = array("q")
        self.reasons = [""]
        self._reason_ids = array("B")  # an index into `reasons` for each pair; 0 keeps it

    def __len__(self) -> int:
        return len(self.line_numbers)

    def read(
        self,
        source: Source,
        target_prefixes: tuple[str, ...] = (),
        advance: Callable[[int], object] = lambda pairs: None,
    ) -> None:
        start, pairs = len(self), source.read()
        while batch := list(islice(pairs, _BATCH_PAIRS)):
            numbers, sources, targets, problems = zip(*batch, strict=True)
            if self._fix and source.split == "train":
                sources, targets = self._fix_lines(self._fix, sources, targets)
            reasons: Iterable[str] = problems
            sides = self.source.add(sources), self.target.add(targets)
            if source.split == "train":
                reasons = (
                    problem or _text_problem(left, right, target_prefixes)
                    for problem, left, right in zip(problems, *sides, strict=True)
                )
            self._reason_ids.extend(map(self._reason_id, reasons))
            self.line_numbers.extend(numbers)
            advance(len(self))
        self.spans.append(Span(source, start, len(self)))
        if source.split != "train" and len(self) > start and all(self._reason_ids[start:]):
            logger.warning(f"No pair of {source.name} can be used, so it gives no {source.split} split.")

    def _fix_lines(self, fix: Callable[[str], str], *texts: Sequence[str]) -> list[tuple[str, ...]]:
        fixed = [tuple(map(fix, lines)) for lines in texts]
        pairs = zip(zip(*texts, strict=True), zip(*fixed, strict=True), strict=True)
        self.fixed.extend(row for row, (before, after) in enumerate(pairs, len(self)) if before != after)
        return fixed

    def raw_pairs(self, rows: Rows) -> Iterator[tuple[str, str]]:
        return zip(self.source.text(rows), self.target.text(rows), strict=True)

    def corpora(self, rows: Rows) -> list[tuple[Source, int]]:
        """Return each training corpus, and how many of these rows came from it."""
        spans = [span for span in self.spans if span.source.split == "train"]
        counts = np.diff(np.searchsorted(rows, [0, *(span.stop for span in spans)])).tolist()
        return [(span.source, count) for span, count in zip(spans, counts, strict=True)]

    @property
    def first_entry(self) -> int:
        """The row from which on the pairs are entries of word lists, which are read last."""
        return next((span.start for span in self.spans if span.source.lexicon), len(self))

    def origin(self, row: int, span: Span) -> tuple[Path, int]:
        """Return the file and the line that a pair came from."""
        number = self.line_numbers[row]
        return span.source.files[-1 if number < 0 else 0], abs(number)

    @property
    def reason_ids(self) -> NDArray[np.uint8]:
        return np.asarray(self._reason_ids)

    def rows(self, split: str) -> Rows:
        """Return the rows that were read for a split and have not been dropped."""
        rows = self.rows_read(split)
        return rows[self.reason_ids[rows] == 0]

    def rows_read(self, split: str) -> Rows:
        ranges = [np.arange(span.start, span.stop) for span in self.spans if span.source.split == split]
        return np.concatenate([np.empty(0, np.int64), *ranges])

    def drop(self, rows: Rows, bad: Mask, reason: str) -> Rows:
        """Record the reason for dropping the rows marked as `bad`, and return the other rows."""
        self.reason_ids[rows[bad]] = self._reason_id(reason)
        return rows[~bad]

    def _reason_id(self, reason: str) -> int:
        if reason not in self.reasons:
            self.reasons.append(reason)
        return self.reasons.index(reason)


def offsets_from_lengths(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the offsets of consecutive sequences with these lengths."""
    return np.concatenate([[0], np.cumsum(lengths)])


def _text_problem(source: str, target: str, target_prefixes: tuple[str, ...]) -> str:
    if not source or not target:
        return "empty"
    return "target_prefix" if target_prefixes and not target.startswith(target_prefixes) else ""


class TokenizedSide:
    """One side of the spool with its chunks tokenised. `types` lists the distinct tokens."""

    def __init__(self, side: Side, pipeline: TextPipeline, workers: int) -> None:
        self.side, self.pipeline = side, pipeline
        type_ids: dict[str, int] = defaultdict(count().__next__)
        split = _split_all(pipeline, side.chunks, workers)
        self._chunks = Sequences.of(map(type_ids.__getitem__, tokens) for tokens in split)
        self.types = list(type_ids)

    def lengths(self, rows: Rows) -> NDArray[np.int64]:
        return self.side.lengths(rows, self._chunks.lengths)

    def counts(self, rows: Rows) -> Counter[str]:
        weights = np.repeat(self.side.chunk_counts(rows), self._chunks.lengths)
        counts = np.bincount(self._chunks.ids, weights, len(self.types)).astype(np.int64)
        return +Counter(dict(zip(self.types, counts.tolist(), strict=True)))

    def blocks(self, rows: Rows) -> Iterator[Sequences]:
        """Yield these sentences as indices into `types`, in blocks of bounded size."""
        for block in self.side.blocks(rows):
            tokens = self._chunks.take(block.ids)
            yield Sequences(tokens.ids, offsets_from_lengths(tokens.lengths)[block.offsets])


def _split_all(pipeline: TextPipeline, chunks: Sequence[str], workers: int) -> Iterator[list[str]]:
    workers = min(workers, len(chunks) // _CHUNKS_PER_TASK // 2)  # a process takes a second to start
    if workers < 2 or pipeline.tokenizer == "space":
        yield from map(pipeline.split, chunks)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(pipeline.split, chunks, chunksize=_CHUNKS_PER_TASK)
