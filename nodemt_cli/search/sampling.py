"""Random translations. Each sentence draws from its own seed, so its batch changes nothing."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.data.vocabulary import BOS, EOS
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.search.rules import Found, S, Stepper, forbid


def draw(log_probs: Tensor, uniform: Tensor, options: SearchOptions) -> Tensor:
    """One word for each row, by inverting the cumulative distribution at `uniform`, in [0, 1)."""
    log_probs, ids = log_probs.topk(min(options.sampling_topk or log_probs.size(1), log_probs.size(1)))
    probs = log_probs.softmax(dim=1)
    if options.sampling_topp is not None:
        probs[:, 1:] *= probs.cumsum(dim=1)[:, :-1] < options.sampling_topp
    cumulative = probs.cumsum(dim=1)
    return ids.gather(1, torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:]))[:, 0]


def sample(
    stepper: Stepper[S], state: S, max_lengths: Tensor, options: SearchOptions, seeds: Sequence[Sequence[int]]
) -> list[list[Found]]:
    """`nbest` independent samples for each sentence, likeliest first."""
    width, device = options.nbest, max_lengths.device
    generators = [np.random.default_rng([options.seed, *seed]) for seed in seeds]
    rows = torch.arange(len(seeds), device=device).repeat_interleave(width)
    state, max_lengths = state.select(rows), max_lengths[rows]
    written, scores = rows.new_empty(len(rows), 0), []
    latest = torch.full_like(rows, BOS)
    while not (written == EOS).any(dim=1).all():
        log_probs, state = stepper.step(latest, state)
        forbid(log_probs, written, max_lengths, options)
        uniform = np.concatenate([generator.random(width, dtype=np.float32) for generator in generators])
        latest = draw(log_probs, torch.from_numpy(uniform).to(device), options)
        written = torch.cat([written, latest[:, None]], dim=1)
        scores.append(log_probs.gather(1, latest[:, None]))

    found = [
        Found.of(ids[: ids.index(EOS)], row[: ids.index(EOS) + 1], options.lenpen)
        for ids, row in zip(written.tolist(), torch.cat(scores, dim=1).tolist(), strict=True)
    ]
    return [sorted(found[at : at + width], key=lambda one: -one.score) for at in range(0, len(found), width)]
