"""The tokens of every distinct chunk of one language."""

import multiprocessing
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import count

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.data.corpus import Sequences
from nodemt_cli.preprocessing.spool import Rows, Side, totals
from nodemt_cli.text.pipeline import TextPipeline

_CHUNKS_PER_TASK = 20_000


class TokenizedSide:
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
        """These sentences as places in `types`."""
        for block in self.side.blocks(rows):
            tokens = self._chunks.take(block.ids)
            yield Sequences(tokens.ids, totals(tokens.lengths)[block.offsets])


def _split_all(pipeline: TextPipeline, chunks: Sequence[str], workers: int) -> Iterator[list[str]]:
    workers = min(workers, len(chunks) // _CHUNKS_PER_TASK // 2)  # a process takes a second to start
    if workers < 2 or pipeline.tokenizer == "space":
        yield from map(pipeline.split, chunks)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(pipeline.split, chunks, chunksize=_CHUNKS_PER_TASK)
