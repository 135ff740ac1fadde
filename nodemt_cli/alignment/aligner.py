"""Aligning sentences: find the likely beads, learn from them, and repeat."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from nodemt_cli.alignment.evidence import Embeddings, Joins, Lengths, Lexicon, Rows, Sentence, Side, describe
from nodemt_cli.alignment.lattice import (
    MAX_SIZE,
    SHAPES,
    SOURCE_SIZES,
    TARGET_SIZES,
    Bead,
    GapScores,
    Scores,
    Tile,
    band,
    likely_beads,
)
from nodemt_cli.text.chains import increasing_chain

Encoder = Callable[[list[str]], np.ndarray]  # returns a unit vector for each sentence

PASSES = 3
FIRST_MARGIN, MARGIN = 15, 6  # of the band, in sentences
MAX_ANCHOR_COUNT, MIN_ANCHOR_PROBABILITY = 3, 0.9
# The prior of the bead shapes and the gaps, which counts as PRIOR_BEADS observed beads.
MERGE_ODDS, CROSSING_FACTOR, GAP_RATE, GAP_EXTENSION, PRIOR_BEADS = 0.12, 2.0, 0.02, 0.75, 50
# What shows two documents to be translations.
MIN_LOG_ODDS_PER_SENTENCE, MIN_PASSAGE_LOG_ODDS = 0.2, 50.0
CONFIDENT, MIN_CONFIDENT_SHARE = 0.8, 0.3
GAP_ALLOWANCE = 2.0  # so that one missing sentence does not outweigh a short document


class Evidence(Protocol):
    def scores(self, rows: Rows, columns: Rows) -> Scores: ...


class _Document(NamedTuple):
    """Where a pair of documents lies among all the sentences."""

    rows: range
    columns: range


def align(
    documents: Sequence[tuple[Sequence[Sentence], Sequence[Sentence]]], encoder: Encoder | None = None
) -> list[list[Bead]]:
    """Return the beads of each pair of documents, and none for a pair that is not a translation.

    No document may be empty. The lexicon, the ratio of lengths and the priors are learned from all together.
    """
    sentences = [[sentence for pair in documents for sentence in pair[side]] for side in (0, 1)]
    source, target = describe(*sentences)
    fixed: list[Evidence] = [Joins(source, target)]
    if encoder:
        fixed.append(Embeddings(*(encoder([text for text, _ in side]) for side in sentences)))
    ends = np.cumsum([(0, 0), *((len(sources), len(targets)) for sources, targets in documents)], axis=0)
    spans = [_Document(range(i, next_i), range(j, next_j)) for (i, j), (next_i, next_j) in pairwise(ends)]

    found: dict[_Document, list[Bead]] = {document: [] for document in spans}
    for number in range(PASSES):
        known = [_among_all(bead, document) for document, beads in found.items() for bead in beads]
        evidence: list[Evidence] = [Lengths(source, target, known), Lexicon(source, target, known), *fixed]
        priors, gaps = _priors(known)
        for document, beads in found.items():
            if number and not beads:
                continue
            anchors = _sure_nodes(beads) if number else _rare_matches(source, target, document)
            tiles = band(
                anchors, len(document.rows), len(document.columns), MARGIN if number else FIRST_MARGIN
            )
            scores = [_tile_scores(tile, document, evidence, priors) for tile in tiles]
            beads, log_odds = likely_beads(tiles, scores, gaps)
            # Only the first pass can judge this: a lexicon that was learned from wrong beads confirms them.
            found[document] = beads if number or _is_translation(beads, log_odds, document) else []
    return list(found.values())


def _among_all(bead: Bead, document: _Document) -> Bead:
    source, target = bead.source, bead.target
    return bead._replace(
        source=document.rows[source.start : source.stop], target=document.columns[target.start : target.stop]
    )


def _rare_matches(source: Side, target: Side, document: _Document) -> list[tuple[int, int]]:
    """Return anchors from the stems that are rare, and equally frequent in both documents."""
    occurrences: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for number, (side, span) in enumerate(zip((source, target), document, strict=True)):
        stems = side.stems.take(np.array(span))
        for stem, row in zip(stems.ids.tolist(), stems.rows.tolist(), strict=True):
            occurrences[stem][number].append(row)
    rare = (pair for pair in occurrences.values() if len(pair[0]) == len(pair[1]) <= MAX_ANCHOR_COUNT)
    return increasing_chain([point for pair in rare for point in zip(*pair, strict=True)])


def _sure_nodes(beads: Sequence[Bead]) -> list[tuple[int, int]]:
    return [
        (bead.source.start, bead.target.start) for bead in beads if bead.probability > MIN_ANCHOR_PROBABILITY
    ]


def _priors(beads: Sequence[Bead]) -> tuple[Scores, GapScores]:
    """Estimate the log-probabilities of the bead shapes and of a gap."""
    odds = MERGE_ODDS ** (SOURCE_SIZES + TARGET_SIZES - 2.0)
    odds *= CROSSING_FACTOR ** (np.minimum(SOURCE_SIZES, TARGET_SIZES) - 1)
    counts = PRIOR_BEADS * odds / odds.sum()
    for bead in beads:
        counts[SHAPES.index((len(bead.source), len(bead.target)))] += 1
    # A gap on both sides at once is more often an unsure bead than missing text.
    gaps = sum(
        (a.source.stop == b.source.start) != (a.target.stop == b.target.start) for a, b in pairwise(beads)
    )
    opening = (PRIOR_BEADS * GAP_RATE + gaps / 2) / counts.sum()
    return np.log(counts / counts.sum()), GapScores(np.log(opening), np.log(GAP_EXTENSION))


def _tile_scores(tile: Tile, document: _Document, evidence: Sequence[Evidence], priors: Scores) -> Scores:
    """Score the beads that start in a tile or just before it. One that leaves the document scores -inf."""
    windows, inside = [], []
    for nodes, span, sizes in zip(tile, document, (SOURCE_SIZES, TARGET_SIZES), strict=True):
        starts = np.arange(nodes.start - MAX_SIZE, nodes.stop)
        windows.append(span.start + np.arange(starts[0], nodes.stop + MAX_SIZE - 1) % len(span))
        inside.append((starts >= 0) & (starts + sizes[:, None] <= len(span)))
    scores = sum((kind.scores(*windows) for kind in evidence), priors[:, None, None])
    return np.where(inside[0][:, :, None] & inside[1][:, None], scores, -np.inf).astype(np.float32)


def _is_translation(beads: Sequence[Bead], log_odds: float, document: _Document) -> bool:
    """Return whether the documents match as wholes, or at least in one long passage."""
    sentences = min(map(len, document))
    confident = sum(min(len(bead.source), len(bead.target)) for bead in beads if bead.probability > CONFIDENT)
    needed = MIN_LOG_ODDS_PER_SENTENCE * sentences - GAP_ALLOWANCE
    if log_odds > needed and confident >= MIN_CONFIDENT_SHARE * sentences:
        return True
    return any(score > MIN_PASSAGE_LOG_ODDS for score in _passage_scores(beads))


def _passage_scores(beads: Sequence[Bead]) -> Iterator[float]:
    """Yield the score of the best passage that ends at each bead. Each skipped sentence costs 2."""
    score = 0.0
    for before, bead in pairwise(beads):
        skipped = bead.source.start - before.source.stop + bead.target.start - before.target.stop
        yield (score := max(0, score - 2 * skipped) + bead.score)
