"""Holding out validation and test splits from the training pairs."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.core.errors import UsageError
from nodemt_cli.preprocessing.filters import overlap, pair_hashes
from nodemt_cli.preprocessing.options import SplitOptions
from nodemt_cli.preprocessing.spool import Mask, Rows, Spool

logger = logging.getLogger(__name__)

_DEFAULT_FRACTION, _DEFAULT_MAX = 0.05, 2000


def hold_out(spool: Spool, rows: Rows, given: Sequence[str], options: SplitOptions) -> dict[str, Rows]:
    """Create the held-out splits that are not `given` as files.

    A corpus may be given several times, to weight it. Its pairs are then repeated in training, but held out
    only once.
    """
    repeated = _repeats_of_earlier_corpora(spool, rows)
    firsts, repeats = rows[~repeated], rows[repeated]
    splits = _assign(spool, firsts, split_sizes(options, given, len(firsts)), options)
    for split in [split for split in splits if split != "train"]:
        _warn_of_repeats(spool, split, splits[split])
        if len(repeats):
            repeats = spool.drop(repeats, overlap(spool, repeats, splits[split])["pair"], "duplicate")
    return splits | {"train": np.sort(np.concatenate([splits["train"], repeats]))}


def split_sizes(options: SplitOptions, given: Sequence[str], pairs: int) -> dict[str, int]:
    """Return the number of pairs to hold out for each split that is not `given` as files."""
    sizes = {}
    for split, size in (("test", options.test_size), ("valid", options.valid_size)):
        if split in given:
            continue
        if size is None:
            sizes[split] = 0 if given else min(int(_DEFAULT_FRACTION * pairs), _DEFAULT_MAX)
        elif size >= 1 and not float(size).is_integer():
            raise UsageError(
                f"--{split}-size {size} is neither a count nor a fraction below 1. Give one of those."
            )
        else:
            sizes[split] = max(1, round(size * pairs)) if 0 < size < 1 else int(size)
    if sum(sizes.values()) >= pairs:
        raise UsageError(
            f"Holding out {sum(sizes.values()):,} of {pairs:,} pairs leaves none to train on. "
            "Lower --valid-size and --test-size."
        )
    return {split: size for split, size in sizes.items() if size}


def _assign(spool: Spool, rows: Rows, sizes: dict[str, int], options: SplitOptions) -> dict[str, Rows]:
    """Assign whole groups of pairs, in a seeded order, to each held-out split until it is full."""
    if not sizes:
        return {"train": rows}
    keys = [side.hashes[rows] for side in spool.sides]
    groups = connected_groups(keys) if options.split == "grouped" else np.arange(len(rows))
    group_sizes = np.bincount(groups)
    # NumPy promises that RandomState, unlike its newer generators, gives the same numbers in every release.
    order = np.random.RandomState(options.seed % 2**32).permutation(np.flatnonzero(group_sizes))
    split_of_group = np.zeros(len(group_sizes), np.int8)
    for number, (split, size) in enumerate(sizes.items(), 1):
        room = size
        for group in order[split_of_group[order] == 0]:
            if group_sizes[group] <= room:
                split_of_group[group] = number
                room -= group_sizes[group]
                if not room:
                    break
        if room:
            logger.warning(
                f"The {split} split has {size - room:,} pairs, not {size:,}: the other pairs share sentences "
                "in groups too large to fit. --split random ignores those groups."
            )
    return {split: rows[split_of_group[groups] == number] for number, split in enumerate(["train", *sizes])}


def connected_groups(keys: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
    """Find connected components: label each item with the first item that shared keys link it to."""
    labels = np.arange(len(keys[0]))
    firsts = []
    for key in keys:
        _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    while not all(np.array_equal(labels, labels[first]) for first in firsts):
        for first in firsts:
            left, right = labels.copy(), labels[first]
            np.minimum.at(labels, np.maximum(left, right), np.minimum(left, right))
            while not np.array_equal(labels, labels[labels]):
                labels = labels[labels]
    return labels


def _repeats_of_earlier_corpora(spool: Spool, rows: Rows) -> Mask:
    if sum(span.source.split == "train" and not span.source.lexicon for span in spool.spans) < 2:
        return np.zeros(len(rows), bool)
    corpora = np.searchsorted([span.stop for span in spool.spans], rows, side="right")
    _, first, inverse = np.unique(pair_hashes(spool)[rows], return_index=True, return_inverse=True)
    return np.asarray(corpora > corpora[first[inverse]])


def _warn_of_repeats(spool: Spool, split: str, rows: Rows) -> None:
    if 0 < (distinct := len(np.unique(pair_hashes(spool)[rows]))) <= len(rows) / 2:
        logger.warning(
            f"Only {distinct:,} of the {split} split's {len(rows):,} pairs differ, since the corpus repeats "
            "itself. Add --dedupe."
        )
