"""Batched beam search. A sentence's result does not depend on the others in its batch.

Each step extends every live hypothesis by every token, and ranks a sentence's candidates by their summed
log-probability. Candidates that end in EOS and rank within the beam are finished, and the best `beam` of the
others stay live. A sentence leaves the batch as soon as it is done, so later steps are cheaper.

A step waits for the device only once, to copy its best candidates to the host. The bookkeeping is done there
in NumPy, whose small operations cost less than torch's.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.core.transfer import to_device
from nodemt_cli.data.vocabulary import BOS, EOS
from nodemt_cli.search.constraints import EARLY_EOS_SCORE, Bounds, apply_constraints
from nodemt_cli.search.interfaces import FinishedHypothesis, S, Stepper, best_first
from nodemt_cli.search.options import SearchOptions

FAST_LOOKAHEAD = 2  # tokens
BLOCK = 64  # words, in `best_continuations`


class Beam(NamedTuple):
    """The live hypotheses, grouped by sentence as in the decoder's state."""

    scores: np.ndarray  # [sentences, width]: summed log-probabilities
    tokens: np.ndarray  # [sentences * width, length], without BOS
    token_scores: np.ndarray  # [sentences * width, length]


class Candidates(NamedTuple):
    """Live hypotheses with one more token, best first. Each field is [sentences, candidates]."""

    scores: np.ndarray
    parents: np.ndarray  # rows of the beam
    tokens: np.ndarray
    token_scores: np.ndarray


def beam_search(
    stepper: Stepper[S], state: S, bounds: Bounds, options: SearchOptions
) -> list[list[FinishedHypothesis]]:
    """Return each sentence's `nbest` best translations, best first."""

    def on_device(array: np.ndarray) -> Tensor:
        return to_device(torch.from_numpy(array.flatten()), stepper.device)

    count, limits = len(bounds.max_lengths), bounds.max_lengths.tolist()
    finished: list[list[FinishedHypothesis]] = [[] for _ in range(count)]
    sentences = list(range(count))  # those that are still in the batch
    no_scores = np.zeros((count, 0), np.float32)
    beam = Beam(np.zeros((count, 1), np.float32), no_scores.astype(np.int64), no_scores)
    last_tokens = np.full(count, BOS, np.int64)

    while True:
        log_probs, state = stepper.step(on_device(last_tokens), state)
        apply_constraints(log_probs, torch.from_numpy(beam.tokens), bounds, options)
        # Twice the beam, since up to half of the candidates may end in EOS.
        candidates = _extend(beam, log_probs, 2 * options.beam)
        for row, hypothesis in _ended(beam, candidates, options):
            finished[sentences[row]].append(hypothesis)
        live = _best_unfinished(candidates, options.beam)

        length = beam.tokens.shape[1] + 1
        rows = [
            row
            for row, (sentence, score) in enumerate(zip(sentences, live.scores[:, 0].tolist(), strict=True))
            if not _is_done(finished[sentence], score, length, limits[sentence], options)
        ]
        if not rows:
            return [best_first(hypotheses)[: options.nbest] for hypotheses in finished]
        remaining = None
        if len(rows) < len(sentences):
            sentences, remaining = [sentences[row] for row in rows], on_device(np.array(rows, np.int64))
            live, bounds = Candidates(*(field[rows] for field in live)), bounds.select(torch.tensor(rows))
        beam = _advance(beam, live)
        state, last_tokens = state.select(on_device(live.parents), remaining), live.tokens


def _extend(beam: Beam, log_probs: Tensor, count: int) -> Candidates:
    """Return each sentence's `count` best candidates, given `log_probs` [hypotheses, words]."""
    (sentences, width), words = beam.scores.shape, log_probs.size(1)
    by_sentence = log_probs.view(sentences, width, words)
    totals = to_device(torch.from_numpy(beam.scores), log_probs.device)
    best, indices = best_continuations(by_sentence, totals, count)
    own = by_sentence.flatten(1).gather(1, indices)
    # float32 holds a word's id exactly, but not its index among the whole beam's words.
    fields = torch.stack([best, indices // words, indices % words, own]).cpu().numpy()
    scores, parents, tokens, token_scores = fields
    first_rows = width * np.arange(sentences)[:, None]
    return Candidates(scores, first_rows + parents.astype(np.int64), tokens.astype(np.int64), token_scores)


def _ended(
    beam: Beam, candidates: Candidates, options: SearchOptions
) -> Iterator[tuple[int, FinishedHypothesis]]:
    """Yield the candidates that end in EOS and rank within the beam, with their sentences' rows."""
    scores, parents, tokens, token_scores = (field[:, : options.beam] for field in candidates)
    allowed = scores > EARLY_EOS_SCORE / 2
    last_resort = ~allowed[:, :1] & np.isfinite(scores)  # too early, but the sentence has nothing better
    ends = ((tokens == EOS) & (allowed | last_resort)).nonzero()
    parents = parents[ends]
    all_scores = np.column_stack([beam.token_scores[parents], token_scores[ends]]).tolist()
    for row, ids, log_probs in zip(ends[0].tolist(), beam.tokens[parents].tolist(), all_scores, strict=True):
        yield row, FinishedHypothesis.of(ids, log_probs, options.lenpen)


def _best_unfinished(candidates: Candidates, count: int) -> Candidates:
    has_ended = candidates.tokens == EOS
    best = np.arange(len(has_ended))[:, None], has_ended.argsort(axis=1, kind="stable")[:, :count]
    scores = np.where(has_ended, -np.inf, candidates.scores)
    return Candidates(*(field[best] for field in (scores, *candidates[1:])))


def _advance(beam: Beam, live: Candidates) -> Beam:
    parents = live.parents.flatten()
    return Beam(
        live.scores,
        np.column_stack([beam.tokens[parents], live.tokens.flatten()]),
        np.column_stack([beam.token_scores[parents], live.token_scores.flatten()]),
    )


def _is_done(
    finished: list[FinishedHypothesis],
    live_score: float,
    length: int,
    max_length: int,
    options: SearchOptions,
) -> bool:
    """Return whether a sentence's search is over, given its best live hypothesis's score and length.

    The search ends when `beam` hypotheses have finished. It ends sooner, with the same result, if the live
    hypothesis could not reach the n-best list even if all its further tokens had probability 1. `fast`
    assumes only a few such tokens.
    """
    if len(finished) >= options.beam or not math.isfinite(live_score):
        return True
    if len(finished) < options.nbest:
        return False
    shortest, longest = length + 1, max_length + 1  # with EOS
    if options.fast:
        longest = min(longest, length + FAST_LOOKAHEAD)
    upper_bound = live_score / max(shortest**options.lenpen, longest**options.lenpen)
    return upper_bound <= best_first(finished)[options.nbest - 1].score


def best_continuations(log_probs: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Compute `(scores[:, :, None] + log_probs).flatten(1).topk(count)` without sorting all words.

    `log_probs` is [sentences, beam, words] and `scores` is [sentences, beam]. The top `count` must lie in the
    `count` blocks of words with the highest maxima, and a maximum is much cheaper than a top-k.
    """
    _, width, words = log_probs.shape
    if words < 2 * count * BLOCK:
        return (scores[:, :, None] + log_probs).flatten(1).topk(min(count, width * words))
    blocks = (words - 1) // BLOCK + 1
    last_start = (blocks - 1) * BLOCK  # the last block may be short
    maxima = [
        log_probs[:, :, :last_start].unflatten(2, (-1, BLOCK)).amax(3),
        log_probs[:, :, last_start:].amax(2, True),
    ]
    best_blocks = (torch.cat(maxima, dim=2) + scores[:, :, None]).flatten(1).topk(count).indices
    beams, starts = best_blocks // blocks, best_blocks % blocks * BLOCK
    word_ids = starts[:, :, None] + torch.arange(BLOCK, device=starts.device)
    indices = (beams[:, :, None] * words + word_ids.clamp(max=words - 1)).flatten(1)
    offsets = scores.gather(1, beams)[:, :, None].where(word_ids < words, -torch.inf).flatten(1)
    values, best = (log_probs.flatten(1).gather(1, indices) + offsets).topk(count)
    return values, indices.gather(1, best)
