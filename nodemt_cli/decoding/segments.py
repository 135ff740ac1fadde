"""Splitting a segment that is too long for a model, and joining the pieces' translations."""

from collections.abc import Iterator, Sequence

from nodemt_cli.decoding.backend import Hypothesis, Segment
from nodemt_cli.search.options import SearchOptions, length_normalised
from nodemt_cli.text.pipeline import TextPipeline

SENTENCE_ENDS = set(".!?…。！？।؟")


def cut_segment(whole: Segment, limit: int) -> Iterator[Segment]:
    """Yield pieces of at most `limit` tokens, which end where a sentence does if possible."""
    tokens, start = whole.tokens, 0
    while start < len(tokens):
        end = start + limit
        if end < len(tokens):
            end = next((at for at in range(end, start, -1) if SENTENCE_ENDS & set(tokens[at - 1][-2:])), end)
        piece = whole._replace(offset=whole.offset + start, tokens=tokens[start:end])
        yield piece._replace(prefix=(), prefix_is_whole=False) if start else piece
        start = end


def join_hypotheses(
    segments: Sequence[Segment],
    nbest_lists: Sequence[list[Hypothesis]],
    pipeline: TextPipeline,
    options: SearchOptions,
) -> list[Hypothesis]:
    """Return an n-best list whose nth entry joins the nth hypothesis of each piece.

    A blank line has no pieces, and gets one empty hypothesis.
    """
    if len(segments) == 1:
        return nbest_lists[0]
    joined = []
    for parts in zip(*nbest_lists, strict=False) if segments else [()]:
        tokens = [token for part in parts for token in part.tokens]
        token_scores = [score for part in parts for score in part.token_scores]
        score = length_normalised(token_scores, options.lenpen)
        alignment = [
            segment.offset - segments[0].offset + position
            for segment, part in zip(segments, parts, strict=True)
            for position in part.alignment or []
        ]
        shown = alignment if options.print_alignment or any(piece.aligned for piece in segments) else None
        joined.append(Hypothesis(pipeline.decode(tokens), tokens, score, token_scores, shown))
    return joined
