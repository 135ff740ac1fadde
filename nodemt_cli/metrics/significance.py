"""Bootstrap confidence intervals, p-values by paired approximate randomisation, and a test over seeds.

All work on any metric that is a function of the sum of its sentences' statistics. sacreBLEU's own tests
call equal systems different too often: its bootstrap is in effect one-sided, and its randomisation does not
count the trials that tie with the observed difference.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from sacrebleu.significance import estimate_ci

Statistics = NDArray[np.float64]  # (sentences, numbers)
ScoreOfSum = Callable[[NDArray[np.float64]], float]

SEED = 12345  # sacreBLEU's default, which makes the intervals equal to its own
_ROUNDING = 1e-9
_STEPS = 10_000  # of a numerical integral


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


def pooled_p_value(
    first: Sequence[Statistics], second: Sequence[Statistics], score: ScoreOfSum, trials: int
) -> float:
    """Test whether two systems, each trained with one seed or more, have the same mean score.

    Seeds and sentences are both samples, so this is a t-test with two crossed random effects. The variance of
    the difference has a part that the seeds' scores show, as in Welch's test, and a part for the choice of
    sentences, by a paired jackknife. The degrees of freedom are Satterthwaite's. Resampling sentences alone
    would take a lucky seed for a better system.

    A system with one seed is taken to vary as the other does. If both have one, this is `p_value`.
    """
    if len(first) == len(second) == 1:
        return p_value(first[0], second[0], score, trials)
    sentences = len(first[0])
    if sentences == 1:
        return 1.0
    scores = [np.array([score(run.sum(axis=0)) for run in runs]) for runs in (first, second)]
    effects = [np.array([_jackknife(run, score) for run in runs]) for runs in (first, second)]
    shares = [1 / len(own) + (len(other) == 1) for own, other in (scores, scores[::-1])]
    repeated = [side for side in (0, 1) if len(scores[side]) > 1]

    parts = [(shares[side] * scores[side].var(ddof=1), len(scores[side]) - 1) for side in repeated]
    # The seeds disagree on single sentences too. That noise is in their scores already, so it is taken out.
    noise = sum(shares[side] * effects[side].var(axis=0, ddof=1).sum() for side in repeated)
    paired = np.square(effects[0].mean(axis=0) - effects[1].mean(axis=0)).sum()
    parts.append((max(0.0, paired - noise), sentences - 1))

    gap, variance = abs(scores[0].mean() - scores[1].mean()), sum(part for part, _ in parts)
    least = 0.5 ** (sentences - 1)  # the chance that every sentence favours the same system
    if variance < _ROUNDING**2:
        return 1.0 if gap < _ROUNDING else least
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    return max(least, t_tails(gap / math.sqrt(variance), freedom))


def _jackknife(run: Statistics, score: ScoreOfSum) -> NDArray[np.float64]:
    """Return each sentence's effect on the score. Their squares add up to the score's variance."""
    without = np.array([score(rest) for rest in run.sum(axis=0) - run])
    return (without.mean() - without) * math.sqrt(1 - 1 / len(run))


def t_tails(t: float, freedom: float) -> float:
    """Return the probability that Student's t is further than `t` from zero."""

    def area(start: float) -> float:  # with t = √freedom · tan(angle), the density is a power of the cosine
        step = (math.pi / 2 - start) / _STEPS
        return float(step * (np.cos(start + step * (np.arange(_STEPS) + 0.5)) ** (freedom - 1)).sum())

    return min(1.0, area(math.atan(t / math.sqrt(freedom))) / area(0))
