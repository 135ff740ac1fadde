"""`--clean`: dropping training pairs that are not translations. docs/data.md lists the reasons."""

import logging
from collections import Counter
from collections.abc import Callable

import numpy as np

from nodemt_cli.core.errors import import_extra
from nodemt_cli.preprocessing.cleaning import alignment, languages, rules
from nodemt_cli.preprocessing.cleaning.alignment import Stems, evenly_spaced
from nodemt_cli.preprocessing.spool import Rows, Spool

logger = logging.getLogger(__name__)

SAMPLE_PAIRS, DIRTY_SHARE, MIN_DIRTY = 1000, 0.05, 10


def mojibake_fixer() -> Callable[[str], str]:
    """Return a function that undoes a wrong decoding, as in "MÃ¤nner"."""
    import_extra("py3langid", "clean")  # fail before the corpus is read if it is missing
    fix_encoding = import_extra("ftfy", "clean").fix_encoding
    return lambda line: line if line.isascii() else fix_encoding(line)


def clean(spool: Spool, show: Callable[[str], None]) -> None:
    """Drop bad training pairs. Each step learns its statistics from the pairs that are still kept."""
    show("Cleaning: each pair")
    rows = _drop_by_rules(spool, spool.rows("train"))
    stems = Stems(spool)
    show("Cleaning: languages")
    rows = languages.drop_other_sides_language(spool, rows, stems)
    rows = languages.drop_third_languages(spool, rows)
    show("Cleaning: alignment")
    lengths = (side.characters[rows] for side in spool.sides)
    rows = spool.drop(rows, alignment.has_odd_lengths(*lengths), "lengths")
    spool.drop(rows, alignment.log_odds(stems, rows) < alignment.MIN_LOG_ODDS, "misaligned")


def warn_if_dirty(spool: Spool) -> None:
    """Suggest --clean if a sample of the pairs often breaks the cheap rules."""
    sample = evenly_spaced(spool.rows("train"), SAMPLE_PAIRS)
    found = Counter(filter(None, (rules.problem(*pair) for pair in spool.raw_pairs(sample))))
    if found.total() >= max(MIN_DIRTY, DIRTY_SHARE * len(sample)):
        reasons = ", ".join(reason for reason, _ in found.most_common(3))
        logger.warning(
            f"{found.total() / len(sample):.0%} of a sample of the training pairs look dirty ({reasons}). "
            "--clean drops such pairs."
        )


def _drop_by_rules(spool: Spool, rows: Rows) -> Rows:
    """Drop pairs that break a rule, then near-duplicates, keeping the first one in ordinary case."""
    features = np.fromiter(
        (
            (rules.REASONS.index(rules.problem(*pair)), rules.duplicate_key(*pair), rules.odd_case(*pair))
            for pair in spool.raw_pairs(rows)
        ),
        [("problem", np.int8), ("key", np.int64), ("odd_case", np.int8)],
        len(rows),
    )
    for number, reason in enumerate(rules.REASONS[1:], 1):
        if (found := features["problem"] == number).any():
            spool.drop(rows, found, reason)
    rows, features = rows[features["problem"] == 0], features[features["problem"] == 0]
    corpora = np.searchsorted([span.stop for span in spool.spans], rows, "right")
    keys = features["key"] ^ corpora  # a corpus that is given twice is meant to count twice
    order = np.argsort(features["odd_case"], kind="stable")
    repeated = np.ones(len(rows), bool)
    repeated[order[np.unique(keys[order], return_index=True)[1]]] = False
    return spool.drop(rows, repeated, "near_duplicate")
