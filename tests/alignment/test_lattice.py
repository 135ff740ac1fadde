"""The banded forward-backward algorithm equals a plain one."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from nodemt_cli.alignment import lattice
from nodemt_cli.alignment.lattice import MAX_SIZE, SHAPES, GapScores, band, likely_beads
from nodemt_cli.text.chains import increasing_chain

GAPS = GapScores(-2.0, -0.5)


def plain_total(weights, sources, targets):
    """The total weight of all alignments, by the definition: gaps, then either the end or a bead."""

    def gap(length):
        return np.exp(GAPS.opening + GAPS.extension * (length - 1)) if length else 1

    @cache
    def after_gaps(i, j):
        beads = (
            (n, i + a, j + b) for n, (a, b) in enumerate(SHAPES) if i + a <= sources and j + b <= targets
        )
        return ((i, j) == (sources, targets)) + sum(weights[n, i, j] * rest(k, m) for n, k, m in beads)

    @cache
    def rest(i, j):
        nodes = product(range(i, sources + 1), range(j, targets + 1))
        return sum(gap(k - i) * gap(m - j) * after_gaps(k, m) for k, m in nodes)

    return rest(0, 0)


@pytest.mark.parametrize(("sources", "targets", "tile_rows"), [(1, 1, 32), (3, 9, 32), (13, 11, 5)])
def test_posteriors_equal_those_of_a_plain_sum(monkeypatch, sources, targets, tile_rows):
    monkeypatch.setattr(lattice, "TILE_ROWS", tile_rows)
    scores = np.random.RandomState(1).normal(0, 3, (len(SHAPES), sources + 1, targets + 1))
    for n, (a, b) in enumerate(SHAPES):
        scores[n, max(0, sources - a + 1) :] = scores[n, :, max(0, targets - b + 1) :] = -np.inf
    padded = np.pad(scores, [(0, 0), (MAX_SIZE, 0), (MAX_SIZE, 0)], constant_values=-np.inf)
    tiles = band([], sources, targets, 0)
    by_tile = [padded[:, i.start : i.stop + MAX_SIZE, j.start : j.stop + MAX_SIZE] for i, j in tiles]
    beads, log_total = likely_beads(tiles, by_tile, GAPS)

    total = plain_total(np.exp(scores), sources, targets)
    assert log_total == pytest.approx(np.log(total))
    assert beads
    for bead in beads:
        without = np.exp(scores)
        without[SHAPES.index((len(bead.source), len(bead.target))), bead.source.start, bead.target.start] = 0
        assert bead.probability == pytest.approx(1 - plain_total(without, sources, targets) / total)


def test_the_band_grows_linearly_even_without_anchors():
    def nodes(size):
        return sum(len(rows) * len(columns) for rows, columns in band([], size, size, 15))

    assert nodes(100_000) < 10.2 * nodes(10_000)


def test_anchors_that_cross_the_others_are_left_out():
    assert increasing_chain([(0, 0), (1, 9), (2, 1), (2, 2), (3, 3), (4, 3), (5, 4)]) in (
        [(0, 0), (2, first), (second, 3), (5, 4)] for first in (1, 2) for second in (3, 4)
    )
