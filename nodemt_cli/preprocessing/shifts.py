"""Finding where two sides have slipped against each other.

A sentence's length predicts its translation's. Where lines were lost or added, lengths agree at some offset
and no longer line by line.
"""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.preprocessing.spool import Spool

logger = logging.getLogger(__name__)

_WINDOW = 32  # pairs
_OFFSETS = [sign * distance for distance in range(1, 21) for sign in (1, -1)]
_LEAST_CORRELATION, _LEAST_GAIN = 0.6, 0.35


@dataclass(frozen=True)
class Shift:
    """From about pair `start` on, source i belongs with target i + `offset`."""

    start: int
    offset: int


def warn_of_shifts(spool: Spool) -> None:
    for span in spool.spans:
        source, target = (side.characters[span.start : span.stop] for side in spool.sides)
        if shift := find_shift(source, target):
            line = spool.line_numbers[span.start + shift.start]
            distance = f"{abs(shift.offset)} {'below' if shift.offset > 0 else 'above'}"
            logger.warning(
                f"{span.source.name}: the two sides look shifted from near line {line}. After it, "
                f"{spool.source.pipeline.lang} lines fit the {spool.target.pipeline.lang} lines {distance} "
                "better than their own. Look there for a lost or added line."
            )


def find_shift(source_lengths: NDArray[np.integer], target_lengths: NDArray[np.integer]) -> Shift | None:
    """The first place where two windows in a row fit clearly better at one and the same offset."""
    if len(source_lengths) < 2 * _WINDOW:
        return None
    source, target = np.log1p(source_lengths, dtype=np.float32), np.log1p(target_lengths, dtype=np.float32)
    windows = _standardized_windows(source)

    def correlations(offset: int) -> NDArray[np.float32]:
        return np.asarray((windows * _standardized_windows(np.roll(target, -offset))).sum(1))

    needed = np.maximum(_LEAST_CORRELATION, correlations(0) + _LEAST_GAIN)
    found = []
    for offset in _OFFSETS:
        better = correlations(offset) > needed
        if len(twice := np.flatnonzero(better[:-1] & better[1:])):
            found.append((int(twice[0]), abs(offset), offset))
    if not found:
        return None
    window, _, offset = min(found)
    return Shift(_turning_point(source, target, offset, (window + 2) * _WINDOW), offset)


def _standardized_windows(values: NDArray[np.float32]) -> NDArray[np.float32]:
    windows = values[: len(values) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    windows = windows - windows.mean(1, keepdims=True)
    return np.asarray(windows / (np.linalg.norm(windows, axis=1, keepdims=True) + 1e-3))


def _turning_point(source: NDArray[np.float32], target: NDArray[np.float32], offset: int, stop: int) -> int:
    """The pair that best parts an aligned stretch from a shifted one that lasts to `stop`."""
    aligned, shifted = (source - target)[:stop], (source - np.roll(target, -offset))[:stop]
    usual = source.mean() - target.mean()
    gain = np.abs(aligned - usual) - np.abs(shifted - usual)
    return int(np.argmax(np.cumsum(gain[::-1])[::-1]))
