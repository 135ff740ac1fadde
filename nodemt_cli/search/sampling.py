"""Sampling translations. Each sentence has its own seed, so its batch does not affect it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.core.transfer import to_device
from nodemt_cli.data.vocabulary import BOS, EOS
from nodemt_cli.search.constraints import Bounds, apply_constraints
from nodemt_cli.search.interfaces import FinishedHypothesis, S, Stepper, best_first
from nodemt_cli.search.options import SearchOptions


def draw(log_probs: Tensor, uniform: Tensor, options: SearchOptions) -> Tensor:
    """Draw a token for each row of [hypotheses, words], by inverting its CDF at `uniform` in [0, 1)."""
    log_probs, ids = log_probs.topk(min(options.sampling_topk or log_probs.size(1), log_probs.size(1)))
    probs = log_probs.softmax(dim=1)
    if options.sampling_topp is not None:
        probs[:, 1:] *= probs.cumsum(dim=1)[:, :-1] < options.sampling_topp
    cumulative = probs.cumsum(dim=1)
    return ids.gather(1, torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:]))[:, 0]


def sample(
    stepper: Stepper[S], state: S, bounds: Bounds, options: SearchOptions, seeds: Sequence[Sequence[int]]
) -> list[list[FinishedHypothesis]]:
    """Return `nbest` independent samples for each sentence, likeliest first."""
    width, device = options.nbest, stepper.device
    generators = [np.random.default_rng([options.seed, *seed]) for seed in seeds]
    rows = torch.arange(len(seeds)).repeat_interleave(width)
    state = state.select(to_device(rows, device))
    tokens, scores = rows.new_empty(len(rows), 0), []
    last_tokens = torch.full_like(rows, BOS)
    while not (tokens == EOS).any(dim=1).all():
        log_probs, state = stepper.step(to_device(last_tokens, device), state)
        apply_constraints(log_probs, tokens, bounds, options)
        uniform = np.concatenate([generator.random(width, dtype=np.float32) for generator in generators])
        drawn = draw(log_probs, to_device(torch.from_numpy(uniform), device), options)
        scores.append(log_probs.gather(1, drawn[:, None]))
        last_tokens = drawn.cpu()
        tokens = torch.cat([tokens, last_tokens[:, None]], dim=1)

    samples = [
        FinishedHypothesis.of(ids[: ids.index(EOS)], row[: ids.index(EOS) + 1], options.lenpen)
        for ids, row in zip(tokens.tolist(), torch.cat(scores, dim=1).tolist(), strict=True)
    ]
    return [best_first(samples[at : at + width]) for at in range(0, len(samples), width)]
