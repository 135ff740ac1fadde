"""Counting how often a source token and a target token occur in the same pair."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from nodemt_cli.data.cache import cached
from nodemt_cli.data.sequences import Sequences, Split
from nodemt_cli.data.vocabulary import PAD, SPECIALS

Tally = tuple[np.ndarray, np.ndarray, np.ndarray]  # distinct cells in order: rows, columns and counts

BLOCK_CELLS = 1 << 21


def tally(rows: np.ndarray, columns: np.ndarray, width: int) -> Tally:
    """Count the distinct (row, column) cells of a matrix of this width."""
    cells, counts = np.unique(rows.astype(np.int64) * width + columns, return_counts=True)
    return *np.divmod(cells, width), counts


def cooccurrences(pairs: Split, width: int, min_count: int = 1) -> Tally:
    """Count the combinations of a source id and a target id, which is below `width`."""
    blocks = [
        [values[block[2] >= min_count] for values in block] for block in cooccurrence_blocks(pairs, width)
    ]
    rows, columns, counts = map(np.concatenate, zip(*blocks, strict=True))
    return rows, columns, counts


def cooccurrence_blocks(pairs: Split, width: int) -> Iterator[Tally]:
    """Yield the same for one range of source ids at a time, so that memory stays bounded."""
    ids, rows = pairs.source.ids, pairs.source.rows
    cells = np.bincount(ids, pairs.target.lengths[rows], minlength=1).cumsum()
    cuts = np.flatnonzero(np.diff(cells // BLOCK_CELLS)) + 1
    for first, last in pairwise([0, *cuts.tolist(), len(cells)]):
        places = np.flatnonzero((first <= ids) & (ids < last))
        beside = pairs.target.take(rows[places])
        yield tally(np.repeat(ids[places], beside.lengths), beside.ids, width)


@cached
def companions(
    pairs: Split, new_ids: list[np.ndarray], sizes: list[int], common: int, count: int, max_cells: int
) -> Iterator[tuple[str, Any]]:
    """Find the `common` most frequent target ids, and the `count` others that each source id meets most.

    Each side's ids are first mapped to `new_ids`, which are below its size. Too few are filled up with PAD.
    """
    sample, (height, width) = pairs.sample(max_cells), sizes
    sources, targets = sample.source.renumbered(new_ids[0]), sample.target.renumbered(new_ids[1])
    is_common = np.arange(width) < len(SPECIALS)
    is_common[np.argsort(-targets.counts(width), kind="stable")[:common]] = True
    kept = np.flatnonzero(~is_common[targets.ids])
    targets = Sequences(targets.ids[kept], np.searchsorted(kept, targets.offsets))

    table = np.full((height, count), PAD, np.int32)
    for rows, columns, counts in cooccurrence_blocks(Split(sources, targets), width):
        # One sort orders each row's cells by falling count, and is much faster than `lexsort`.
        most = counts.max(initial=0) + 1
        columns = np.sort((rows * most - counts) * width + columns) % width
        ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(height))[rows]
        best = ranks < count
        table[rows[best], ranks[best]] = columns[best]
    yield "common", np.flatnonzero(is_common).astype(np.int32)
    yield "companions", table.ravel()
