"""Sampling translations. Each sentence has its own seed, so its batch does not affect it."""

import sys
from collections.abc import Sequence

import numpy as np

from nodemt_cli.data.vocabulary import EOS
from nodemt_cli.search.constraints import EARLY_EOS_SCORE, Bounds, allowed_continuations
from nodemt_cli.search.interfaces import FinishedHypothesis, Stepper, best_first
from nodemt_cli.search.options import SearchOptions


def draw(log_probs: np.ndarray, uniform: np.ndarray, options: SearchOptions) -> np.ndarray:
    """Draw a column for each row of [hypotheses, tokens], by inverting its CDF at `uniform` in [0, 1).

    The tokens that are not masked are sorted, best first.
    """
    probs = np.exp(log_probs - log_probs.max(axis=1, keepdims=True))
    if options.sampling_topk:
        probs *= (log_probs > EARLY_EOS_SCORE).cumsum(axis=1) <= options.sampling_topk
    cumulative = probs.cumsum(axis=1)
    total = cumulative[:, -1]
    if options.sampling_topp is not None:
        is_enough = (cumulative >= options.sampling_topp * total[:, None]) & (cumulative > 0)
        total = cumulative[np.arange(len(total)), is_enough.argmax(axis=1)]
    return ((cumulative >= (uniform * total)[:, None]) & (cumulative > 0)).argmax(axis=1)


def sample(
    stepper: Stepper, bounds: Sequence[Bounds], options: SearchOptions, seeds: Sequence[Sequence[int]]
) -> list[list[FinishedHypothesis]]:
    """Return `nbest` independent samples for each sentence, likeliest first."""
    width, count = options.nbest, (options.sampling_topk or sys.maxsize) + 1
    generators = [np.random.default_rng([options.seed, *seed]) for seed in seeds]
    rows = np.arange(len(seeds) * width)
    stepper.select(rows // width)
    tokens, scores = np.zeros((len(rows), 0), np.int64), []
    while not (tokens == EOS).any(axis=1).all():
        continuations = allowed_continuations(stepper, tokens, bounds, count, options)
        uniform = np.concatenate([generator.random(width, dtype=np.float32) for generator in generators])
        drawn = rows, draw(continuations.log_probs, uniform, options)
        scores.append(continuations.log_probs[drawn])
        tokens = np.column_stack([tokens, continuations.tokens[drawn]])

    samples = [
        FinishedHypothesis.of(ids[: ids.index(EOS)], row[: ids.index(EOS) + 1], options.lenpen)
        for ids, row in zip(tokens.tolist(), np.column_stack(scores).tolist(), strict=True)
    ]
    return [best_first(samples[at : at + width]) for at in range(0, len(samples), width)]
