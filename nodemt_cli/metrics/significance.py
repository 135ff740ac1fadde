"""Confidence intervals by the bootstrap, and p-values by paired approximate randomisation.

Both work on any metric that is a function of the sum of its sentences' statistics. sacreBLEU's own tests
call equal systems different too often: its bootstrap is in effect one-sided, and its randomisation does not
count the trials that tie with the observed difference.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from sacrebleu.significance import estimate_ci

Statistics = NDArray[np.float64]  # (sentences, numbers)
ScoreOfSum = Callable[[NDArray[np.float64]], float]

SEED = 12345  # sacreBLEU's default, which makes the intervals equal to its own
_ROUNDING = 1e-9


def estimates(systems: Sequence[Statistics], score: ScoreOfSum, trials: int) -> list[dict[str, float]]:
    """Return each system's "mean" and "ci", and its "p_value" against the first system."""
    entries = [interval(system, score, trials) for system in systems]
    for entry, system in zip(entries[1:], systems[1:], strict=True):
        entry["p_value"] = p_value(systems[0], system, score, trials)
    return entries


def interval(system: Statistics, score: ScoreOfSum, trials: int) -> dict[str, float]:
    """Return the mean score of resampled test sets, and half the width of their middle 95%."""
    generator, count = np.random.default_rng(SEED), len(system)
    draws = (np.bincount(generator.integers(count, size=count), minlength=count) for _ in range(trials))
    mean, ci = estimate_ci(np.array([score(times @ system) for times in draws]))
    return {"mean": float(mean), "ci": float(ci)}


def p_value(first: Statistics, second: Statistics, score: ScoreOfSum, trials: int) -> float:
    """Return the share of trials, with translations swapped at random, whose gap is at least as large."""
    ours, theirs, differences = first.sum(axis=0), second.sum(axis=0), second - first

    def gap(swapped: NDArray[np.int64]) -> float:
        moved = swapped @ differences
        return abs(score(ours + moved) - score(theirs - moved))

    generator, observed = np.random.default_rng(SEED), abs(score(ours) - score(theirs))
    as_large = sum(gap(generator.integers(2, size=len(first))) >= observed - _ROUNDING for _ in range(trials))
    return (int(as_large) + 1) / (trials + 1)  # the observed order is one of the trials
