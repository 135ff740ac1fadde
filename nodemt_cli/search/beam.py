"""Batched beam search. No sentence's result depends on the others in its batch."""

import torch
from torch import Tensor

from nodemt_cli.data.vocabulary import BOS, EOS
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.search.rules import TOO_EARLY, Found, S, Stepper, forbid

BLOCK = 64
FREE_TOKENS = 2


def best_continuations(log_probs: Tensor, totals: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The top `count` of `(totals[:, :, None] + log_probs).flatten(1)`: values and places.

    They must lie in the `count` blocks of words with the highest maxima, and a maximum is much
    cheaper than a top-k.
    """
    _, width, words = log_probs.shape
    if words < 2 * count * BLOCK:
        return (totals[:, :, None] + log_probs).flatten(1).topk(min(count, width * words))
    whole = (words - 1) // BLOCK * BLOCK
    maxima = [
        log_probs[:, :, :whole].unflatten(2, (-1, BLOCK)).amax(3),
        log_probs[:, :, whole:].amax(2, True),
    ]
    blocks = (torch.cat(maxima, dim=2) + totals[:, :, None]).flatten(1).topk(count).indices
    beams, starts = blocks // (whole // BLOCK + 1), blocks % (whole // BLOCK + 1) * BLOCK
    word_ids = starts[:, :, None] + torch.arange(BLOCK, device=blocks.device)
    places = (beams[:, :, None] * words + word_ids.clamp(max=words - 1)).flatten(1)
    offsets = totals.gather(1, beams)[:, :, None].where(word_ids < words, -torch.inf).flatten(1)
    values, best = (log_probs.flatten(1).gather(1, places) + offsets).topk(count)
    return values, places.gather(1, best)


def _to_beat(found: list[Found], options: SearchOptions) -> float:
    return sorted(one.score for one in found)[-options.nbest] if len(found) >= options.nbest else -torch.inf


def beam_search(
    stepper: Stepper[S], state: S, max_lengths: Tensor, options: SearchOptions
) -> list[list[Found]]:
    """Each sentence's `nbest` best translations, best first.

    A hypothesis is finished when its end mark ranks within the beam, and a sentence when `beam` are.
    So is a sentence whose best live hypothesis would lose even if its next tokens cost nothing: all that
    it may still write, which changes no result, or with `fast` only a few.
    """
    beam, device = options.beam, max_lengths.device
    found: list[list[Found]] = [[] for _ in max_lengths]
    sentences = torch.arange(len(found), device=device)
    finished = torch.zeros_like(sentences)
    totals = torch.zeros(len(found), 1, device=device)  # [sentences, hypotheses]
    written = sentences.new_empty(len(found), 0)  # [sentences * hypotheses, length]
    token_scores = totals.new_empty(len(found), 0)
    latest = torch.full_like(sentences, BOS)

    while True:
        log_probs, state = stepper.step(latest, state)
        (count, width), words = totals.shape, log_probs.size(1)
        forbid(log_probs, written, max_lengths[sentences].repeat_interleave(width), options)
        # Twice the beam, as up to half of them may be end marks.
        totals, places = best_continuations(log_probs.view(count, width, words), totals, 2 * beam)
        rows, ids = places // words + width * torch.arange(count, device=device)[:, None], places % words
        scores = log_probs[rows, ids]

        possible = totals > TOO_EARLY / 2
        ends = (ids == EOS) & (possible | ~possible[:, :1] & totals.isfinite())
        ends[:, beam:] = False
        at = ends.nonzero(as_tuple=True)
        ended_scores = torch.cat([token_scores[rows[at]], scores[at][:, None]], dim=1)
        for sentence, *hypothesis in zip(
            sentences[at[0]].tolist(), written[rows[at]].tolist(), ended_scores.tolist(), strict=True
        ):
            found[sentence].append(Found.of(hypothesis[0], hypothesis[1], options.lenpen))
        finished += ends.sum(dim=1)

        totals, kept = totals.masked_fill(ids == EOS, -torch.inf).topk(min(beam, totals.size(1)))
        unfinished = (finished < beam) & totals[:, 0].isfinite()
        if finished.any():
            shortest, longest = written.size(1) + 2, max_lengths[sentences].float() + 1
            if options.fast:
                longest = longest.clamp(max=shortest - 1 + FREE_TOKENS)
            hope = totals[:, 0] / (longest**options.lenpen).clamp(min=shortest**options.lenpen)
            unfinished &= hope > hope.new_tensor([_to_beat(found[n], options) for n in sentences.tolist()])
        going = unfinished.nonzero()[:, 0]
        if not len(going):
            return [sorted(each, key=lambda one: -one.score)[: options.nbest] for each in found]
        rows, latest, scores = (x.gather(1, kept)[going].flatten() for x in (rows, ids, scores))
        state = state.select(rows, going if len(going) < count else None)
        written = torch.cat([written[rows], latest[:, None]], dim=1)
        token_scores = torch.cat([token_scores[rows], scores[:, None]], dim=1)
        sentences, finished, totals = sentences[going], finished[going], totals[going]
