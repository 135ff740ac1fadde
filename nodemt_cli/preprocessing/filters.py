"""Dropping training pairs by length, as duplicates, or for overlapping a held-out split."""

import logging
import re

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS
from nodemt_cli.preprocessing.options import FilterOptions
from nodemt_cli.preprocessing.spool import Mask, Rows, Side, Spool

logger = logging.getLogger(__name__)

# Scripts without spaces between words. About two characters make a word in the first, and four in the second.
_HAN_OR_KANA = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_SOUTHEAST_ASIAN = re.compile("[\u0e00-\u109f\u1780-\u17ff]")  # Thai, Lao, Tibetan, Burmese and Khmer


def drop_by_length(
    spool: Spool, rows: Rows, lengths: list[NDArray[np.int64]], options: FilterOptions
) -> Rows:
    shorter, longer = np.minimum(*lengths), np.maximum(*lengths)
    ratio = min(options.max_ratio, MAX_LINE_CHARACTERS)  # a larger ratio could overflow
    tests = {
        "too_short": shorter < options.min_len,
        "too_long": longer > options.max_len,
        "ratio": longer > ratio * shorter,
    }
    dropped = np.zeros(len(rows), bool)
    for reason, bad in tests.items():
        spool.drop(rows, bad & ~dropped, reason)
        dropped |= bad
    if len(rows) >= 100 and tests["ratio"].mean() > 0.2:
        logger.warning(
            f"{tests['ratio'].mean():.0%} of the pairs have one side far longer than the other. Check that "
            "they are translations; for a language without spaces, use --tokenizer sentencepiece."
        )
    return rows[~dropped]


def word_lengths(side: Side, rows: Rows) -> NDArray[np.int64]:
    """Return each sentence's length in words, which is an estimate for a script without spaces."""
    words = [1 if chunk.isascii() else _words_in(chunk) for chunk in side.chunks]
    return side.lengths(rows, np.array(words, np.int64))


def _words_in(chunk: str) -> int:
    return max(1, len(_HAN_OR_KANA.findall(chunk)) // 2 + len(_SOUTHEAST_ASIAN.findall(chunk)) // 4)


def drop_duplicates(spool: Spool, rows: Rows) -> Rows:
    repeated = np.ones(len(rows), bool)
    repeated[np.unique(pair_hashes(spool)[rows], return_index=True)[1]] = False
    return spool.drop(rows, repeated, "duplicate")


def overlap(spool: Spool, rows: Rows, others: Rows) -> dict[str, Mask]:
    """Return, for each row, whether its source, its target and the whole pair also occur in `others`."""
    hashes = {"source": spool.source.hashes, "target": spool.target.hashes, "pair": pair_hashes(spool)}
    return {part: np.isin(values[rows], values[others]) for part, values in hashes.items()}


def drop_overlap(spool: Spool, rows: Rows, held_out: Rows) -> Rows:
    shared = overlap(spool, rows, held_out)
    return spool.drop(rows, shared["source"] | shared["target"], "overlap")


def pair_hashes(spool: Spool) -> NDArray[np.int64]:
    return spool.source.hashes * 1_000_003 + spool.target.hashes
