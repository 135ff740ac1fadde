"""The lattice of all alignments of two documents, and the forward-backward algorithm over a band of it.

Node (i, j) means that i source and j target sentences are used up. A step is a bead, which pairs a few
consecutive sentences of each side (Gale and Church, 1993), or a gap, which skips any number on one side. Only
a band around the likely path is searched, so time and memory are linear in the length of the documents.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.floating]

# The number of source and target sentences in each kind of bead.
SHAPES = [
    (1, 1),
    (1, 2),
    (2, 1),
    (2, 2),
    (1, 3),
    (3, 1),
    (2, 3),
    (3, 2),
    (1, 4),
    (4, 1),
    (3, 3),
    (1, 5),
    (5, 1),
]
SOURCE_SIZES, TARGET_SIZES = np.array(SHAPES).T
MAX_SIZE = 5
TILE_ROWS = 32
MAX_DRIFT = 75  # sentences by which the band extends from the line between two distant anchors


class Bead(NamedTuple):
    source: range
    target: range
    probability: float  # the posterior
    score: float  # the log weight


class Tile(NamedTuple):
    """A rectangle of nodes. The band is a staircase of tiles, so that each is scored in one go."""

    rows: range
    columns: range


class GapScores(NamedTuple):
    """The log-probabilities of skipping a first sentence, and each further one."""

    opening: float
    extension: float


def band(anchors: Sequence[tuple[int, int]], sources: int, targets: int, margin: int) -> list[Tile]:
    """Return tiles that cover the rectangles between consecutive anchors, and a margin around them."""
    rows, columns = np.array([(-1, 0), *anchors, (sources, targets)]).T
    tiles = []
    for start in range(0, sources + 1, TILE_ROWS):
        stop = min(start + TILE_ROWS, sources + 1)
        before = columns[max(0, np.searchsorted(rows, start - margin) - 1)]
        after = columns[min(len(rows) - 1, np.searchsorted(rows, stop + margin))]
        low, high = np.interp([start - MAX_DRIFT, stop + MAX_DRIFT], rows, columns).astype(int)
        first, last = max(before, low - MAX_DRIFT) - margin, min(after, high + MAX_DRIFT) + margin
        tiles.append(Tile(range(start, stop), range(max(0, first), min(targets, last) + 1)))
    return tiles


def likely_beads(
    tiles: Sequence[Tile], scores: Sequence[Scores], gaps: GapScores
) -> tuple[list[Bead], float]:
    """Return the beads whose posterior probability is above one half, and the log of the total weight.

    Two such beads cannot overlap or cross, so they form an alignment. `scores[tile][shape, i, j]` is the log
    weight of the bead that starts at a node. It covers MAX_SIZE rows and columns before the tile too.
    """
    sources, targets = tiles[-1].rows[-1], tiles[-1].columns[-1]
    starting = [tile_scores[:, MAX_SIZE:, MAX_SIZE:] for tile_scores in scores]
    forward = _sweep(tiles, list(map(_by_end, scores)), gaps)
    mirrored = [
        Tile(range(sources - rows[-1], sources - rows[0] + 1), range(targets - js[-1], targets - js[0] + 1))
        for rows, js in reversed(tiles)
    ]
    backward = _sweep(mirrored, [tile_scores[:, ::-1, ::-1] for tile_scores in reversed(starting)], gaps)
    total = float(forward[-1][-1, -1])
    beads = []
    for (rows, columns), before, own, after in zip(tiles, forward, starting, reversed(backward), strict=True):
        for (a, b), bead_scores in zip(SHAPES, own, strict=True):
            rest = after[::-1, ::-1][a : a + len(rows), b : b + len(columns)]
            log_posterior = before[MAX_SIZE:, MAX_SIZE:] + bead_scores + rest - total
            for row, column in np.argwhere(log_posterior > np.log(0.5) + 1e-3):
                i, j, probability = rows[row], columns[column], math.exp(log_posterior[row, column])
                score = float(bead_scores[row, column])
                beads.append(Bead(range(i, i + a), range(j, j + b), min(1.0, probability), score))
    return sorted(beads, key=lambda bead: bead.source.start), total


def _by_end(scores: Scores) -> Scores:
    """Index a tile's scores by the node at which each bead ends."""
    return np.stack([scores[n, MAX_SIZE - a : -a, MAX_SIZE - b : -b] for n, (a, b) in enumerate(SHAPES)])


def _sweep(tiles: Sequence[Tile], scores: Sequence[Scores], gaps: GapScores) -> list[Scores]:
    """Return the log of the total weight of the paths to each node, with MAX_SIZE nodes before each tile."""
    weights: list[Scores] = []
    earlier = np.full((MAX_SIZE + 1, 1), -np.inf)  # the last rows, then the paths that are in a source gap
    earlier_start = 0
    for (rows, columns), tile_scores in zip(tiles, scores, strict=True):
        width, start = len(columns) + MAX_SIZE, columns.start - MAX_SIZE
        carried = np.full((MAX_SIZE + 1, width), -np.inf)
        shared = earlier[:, max(0, start - earlier_start) :][:, :width]
        carried[:, : shared.shape[1]] = shared
        weight = np.vstack([carried[:-1], np.full((len(rows), width), -np.inf)])
        skipping, flat = carried[-1, MAX_SIZE:], weight.reshape(-1)
        origins = ((MAX_SIZE - SOURCE_SIZES) * width + MAX_SIZE - TARGET_SIZES)[:, None] + np.arange(
            len(columns)
        )
        ramp = gaps.extension * np.arange(len(columns))
        for row, i in enumerate(rows):
            after_bead = np.logaddexp.reduce(flat[origins + row * width] + tile_scores[:, row])
            if i == 0:
                after_bead[0] = 0
            # Between two beads, a gap in the source comes before a gap in the target.
            reached = np.logaddexp(after_bead, skipping)
            target_gap = np.logaddexp.accumulate(reached - ramp) + ramp + gaps.opening
            reached[1:] = np.logaddexp(reached[1:], target_gap[:-1])
            weight[MAX_SIZE + row, MAX_SIZE:] = reached
            skipping = np.logaddexp(after_bead + gaps.opening, skipping + gaps.extension)
        carried[-1, MAX_SIZE:] = skipping
        earlier, earlier_start = np.vstack([weight[-MAX_SIZE:], carried[-1]]), start
        weights.append(weight)
    return weights
