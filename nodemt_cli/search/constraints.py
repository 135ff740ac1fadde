"""Constraints on the next token, for beam search and sampling: lengths, prefixes and repeats."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nodemt_cli.data.vocabulary import BOS, EOS, PAD
from nodemt_cli.search.interfaces import Continuations, Stepper
from nodemt_cli.search.options import SearchOptions

# The score of EOS before --min-len. It is finite, so that a hypothesis with no other token left can end.
EARLY_EOS_SCORE = -1e9


class Bounds(NamedTuple):
    """One sentence's length limit, and the tokens that its translation starts with."""

    max_length: int
    prefix: Sequence[int] = ()

    def forced(self, length: int) -> int:
        """Return the token that must follow `length` others, or PAD if any may."""
        if length < len(self.prefix):
            return self.prefix[length]
        return EOS if length >= self.max_length else PAD


def allowed_continuations(
    stepper: Stepper, history: np.ndarray, bounds: Sequence[Bounds], count: int, options: SearchOptions
) -> Continuations:
    """Take one step after the tokens `history` [hypotheses, length], and mask what may not follow.

    The result holds each hypothesis's `count` best tokens that are allowed, or all but an early EOS of them.
    """
    hypotheses, length = history.shape
    last_tokens = history[:, -1] if length else np.full(hypotheses, BOS)
    forced = [own.forced(length) for own in bounds]
    wanted = np.repeat(forced, hypotheses // len(bounds)) if any(forced) else None
    repeats = _repeats(history, options.no_repeat_ngram_size)
    spare = 0 if repeats is None else int((repeats != PAD).sum(axis=1).max())

    tokens, log_probs = continuations = stepper.step(last_tokens, count + spare, wanted)
    # A forced token of probability 0 is scored as certain, or its hypothesis would be dropped.
    forced_scores = None if wanted is None else np.nan_to_num(log_probs[:, 0], nan=np.nan, neginf=0)
    for repeat in () if repeats is None else repeats.T:
        log_probs[(tokens == repeat[:, None]) & (tokens != EOS)] = -np.inf
    if length < options.min_len:
        log_probs[tokens == EOS] = EARLY_EOS_SCORE
    if wanted is not None and forced_scores is not None:
        log_probs[wanted != PAD] = -np.inf
        log_probs[:, 0] = np.where(wanted != PAD, forced_scores, -np.inf)
    return continuations


def _repeats(history: np.ndarray, size: int) -> np.ndarray | None:
    """Return the tokens [hypotheses, any] that would repeat an n-gram of this size, with PAD among them."""
    length = history.shape[1]
    if not 0 < size <= length:
        return None
    ngrams = sliding_window_view(history, size, axis=1)
    matches = (ngrams[:, :, :-1] == history[:, None, length - size + 1 :]).all(axis=2)
    return np.where(matches, ngrams[:, :, -1], PAD)[:, matches.any(axis=0)]
