"""Dropping pairs with a side in the wrong language."""

import logging
from collections import Counter
from collections.abc import Iterator

import numpy as np

from nodemt_cli.core.errors import import_extra
from nodemt_cli.preprocessing.cleaning.alignment import Stems, evenly_spaced, sum_by_sentence
from nodemt_cli.preprocessing.spool import Mask, Rows, Side, Spool
from nodemt_cli.text.languages import same_language

logger = logging.getLogger(__name__)

# In nats: by how much a line must be likelier in another language than in its own.
SWAPPED_MARGIN, ONE_SIDE_MARGIN, IDENTIFIER_MARGIN = 2, 10, 20
SAMPLE_LINES, MIN_RECOGNISED = 500, 0.5
MAX_CHARACTERS = 200  # of a line that the identifier reads


def drop_other_sides_language(spool: Spool, rows: Rows, stems: Stems) -> Rows:
    """Drop sides written in the other side's language, by naive Bayes over the corpus's own stems."""
    if not len(rows):
        return rows
    counts = np.zeros((2, stems.size))
    for block in stems.blocks(rows):
        counts += stems.counts(block.source), stems.counts(block.target)
    # A line's own stems are left out of its side's counts.
    for_source, for_target = np.log((counts[::-1] + 1) / np.maximum(counts, 1))
    margins = np.hstack(
        [
            [
                sum_by_sentence(block.source, for_source[block.source.ids]),
                sum_by_sentence(block.target, for_target[block.target.ids]),
            ]
            for block in stems.blocks(rows)
        ]
    )
    swapped = margins.min(axis=0) > SWAPPED_MARGIN
    rows = spool.drop(rows, swapped, "swapped")
    return spool.drop(rows, margins.max(axis=0)[~swapped] > ONE_SIDE_MARGIN, "wrong_language")


def drop_third_languages(spool: Spool, rows: Rows) -> Rows:
    for side in spool.sides:
        rows = spool.drop(rows, _in_another_language(side, rows), "wrong_language")
    return rows


def _in_another_language(side: Side, rows: Rows) -> Mask:
    """Apply the language identifier, but only to a side whose language it mostly recognises."""
    identifier = import_extra("py3langid", "clean")
    sample = Counter(
        identifier.classify(line)[0] for line in _line_starts(side, evenly_spaced(rows, SAMPLE_LINES))
    )
    own = next((label for label in sample if same_language(side.pipeline.lang, label)), None)
    if sample[own] <= MIN_RECOGNISED * sample.total():
        logger.info(
            f"The language identifier does not recognise the {side.pipeline.lang} side, so that is only "
            "checked against the other side's language."
        )
        return np.zeros(len(rows), bool)

    def is_other(line: str) -> bool:
        language, score = identifier.classify(line)
        return language != own and score - dict(identifier.rank(line))[own] > IDENTIFIER_MARGIN

    return np.fromiter(map(is_other, _line_starts(side, rows)), bool, len(rows))


def _line_starts(side: Side, rows: Rows) -> Iterator[str]:
    return (line[:MAX_CHARACTERS] for line in side.text(rows))
