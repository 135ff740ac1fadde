"""`--clean`: finding the training pairs that are no translations. docs/data.md lists the reasons."""

import logging
from collections import Counter
from collections.abc import Callable

import numpy as np

from nodemt_cli.core.errors import import_extra
from nodemt_cli.preprocessing.cleaning import alignment, languages, rules
from nodemt_cli.preprocessing.cleaning.stems import Stems, evenly_spaced
from nodemt_cli.preprocessing.spool import Rows, Spool

logger = logging.getLogger(__name__)

SAMPLE_PAIRS, DIRTY_SHARE, LEAST_DIRTY = 1000, 0.05, 10


def mender() -> Callable[[str], str]:
    """A function that undoes a wrong decoding, as of "MÃ¤nner"."""
    import_extra("py3langid", "clean")  # so that its lack shows before the corpus is read
    fix_encoding = import_extra("ftfy", "clean").fix_encoding
    return lambda line: line if line.isascii() else fix_encoding(line)


def clean(spool: Spool, show: Callable[[str], None]) -> None:
    """Each step learns from the pairs that the ones before it have kept."""
    show("Cleaning: each pair")
    rows = _drop_by_rules(spool, spool.rows("train"))
    stems = Stems(spool)
    show("Cleaning: languages")
    rows = languages.drop_other_sides_language(spool, rows, stems)
    rows = languages.drop_third_languages(spool, rows)
    show("Cleaning: alignment")
    lengths = (side.characters[rows] for side in spool.sides)
    rows = spool.drop(rows, alignment.has_odd_lengths(*lengths), "lengths")
    spool.drop(rows, alignment.evidence(stems, rows) < alignment.LEAST_EVIDENCE, "misaligned")


def warn_if_dirty(spool: Spool) -> None:
    """By the rules that need no library and no statistics."""
    sample = evenly_spaced(spool.rows("train"), SAMPLE_PAIRS)
    found = Counter(filter(None, (rules.problem(*pair) for pair in spool.raw_pairs(sample))))
    if found.total() >= max(LEAST_DIRTY, DIRTY_SHARE * len(sample)):
        reasons = ", ".join(reason for reason, _ in found.most_common(3))
        logger.warning(
            f"{found.total() / len(sample):.0%} of a sample of the training pairs look dirty ({reasons}). "
            "--clean drops such pairs."
        )


def _drop_by_rules(spool: Spool, rows: Rows) -> Rows:
    """Of a corpus's near-duplicates, the first that is in ordinary case stays."""
    facts = np.fromiter(
        (
            (rules.REASONS.index(rules.problem(*pair)), rules.likeness(*pair), rules.oddness(*pair))
            for pair in spool.raw_pairs(rows)
        ),
        [("problem", np.int8), ("likeness", np.int64), ("oddness", np.int8)],
        len(rows),
    )
    for number, reason in enumerate(rules.REASONS[1:], 1):
        if (found := facts["problem"] == number).any():
            spool.drop(rows, found, reason)
    rows, facts = rows[facts["problem"] == 0], facts[facts["problem"] == 0]
    corpora = np.searchsorted([span.stop for span in spool.spans], rows, "right")
    likeness = facts["likeness"] ^ corpora  # a corpus that is given twice is meant to count twice
    order = np.argsort(facts["oddness"], kind="stable")
    repeated = np.ones(len(rows), bool)
    repeated[order[np.unique(likeness[order], return_index=True)[1]]] = False
    return spool.drop(rows, repeated, "near_duplicate")
