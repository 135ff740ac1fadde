"""Constraints on the next token, for beam search and sampling: lengths, prefixes and repeats."""

from typing import NamedTuple

import torch
from torch import Tensor

from nodemt_cli.core.transfer import to_device, true_rows
from nodemt_cli.data.vocabulary import BOS, EOS, PAD
from nodemt_cli.search.options import SearchOptions

# The score of EOS before --min-len. It is finite, so that a hypothesis with no other token left can end.
EARLY_EOS_SCORE = -1e9


class Bounds(NamedTuple):
    """Each sentence's length limit and forced prefix, on the host."""

    max_lengths: Tensor  # [sentences]
    prefixes: Tensor | None = None  # [sentences, positions]: the tokens that it starts with, then PAD

    def select(self, rows: Tensor) -> "Bounds":
        return Bounds(self.max_lengths[rows], None if self.prefixes is None else self.prefixes[rows])


def apply_constraints(log_probs: Tensor, tokens: Tensor, bounds: Bounds, options: SearchOptions) -> None:
    """Mask `log_probs` [hypotheses, words] in place, given the `tokens` [hypotheses, length] so far.

    The tokens are on the host. Within a prefix, every token but the prefix's is masked.
    """
    length, width = tokens.size(1), len(tokens) // len(bounds.max_lengths)
    if bounds.prefixes is None or length >= bounds.prefixes.size(1):
        _mask(log_probs, tokens, bounds.max_lengths.repeat_interleave(width), options)
        return
    forced = bounds.prefixes[:, length].repeat_interleave(width)
    rows = true_rows(forced != PAD)
    rows, words = to_device(rows, log_probs.device), to_device(forced[rows], log_probs.device)
    # A forced token of probability 0 is scored as certain, or its hypothesis would be dropped.
    scores = log_probs[rows, words].nan_to_num(nan=torch.nan, neginf=0)
    _mask(log_probs, tokens, bounds.max_lengths.repeat_interleave(width), options)
    log_probs.index_fill_(0, rows, -torch.inf)
    log_probs[rows, words] = scores


def _mask(log_probs: Tensor, tokens: Tensor, max_lengths: Tensor, options: SearchOptions) -> None:
    """Mask PAD, BOS, repeated n-grams, an early EOS, and all but EOS at `max_lengths` [hypotheses]."""
    length, size = tokens.size(1), options.no_repeat_ngram_size
    eos_scores = log_probs[:, EOS].clone()
    log_probs[:, PAD] = log_probs[:, BOS] = -torch.inf
    if 0 < size <= length:
        ngrams = tokens.unfold(1, size, 1)
        repeats = (ngrams[:, :, :-1] == tokens[:, None, length - size + 1 :]).all(dim=2)
        log_probs.scatter_(1, to_device(ngrams[:, :, -1].where(repeats, PAD), log_probs.device), -torch.inf)
    if len(full := true_rows(max_lengths <= length)):
        log_probs.index_fill_(0, to_device(full, log_probs.device), -torch.inf)
    log_probs[:, EOS] = eos_scores if length >= options.min_len else EARLY_EOS_SCORE
