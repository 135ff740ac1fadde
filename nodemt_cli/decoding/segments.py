"""Splitting a segment that is too long for a model, and joining the pieces' translations."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from nodemt_cli.decoding.backend import Hypothesis, Segment
from nodemt_cli.search.options import SearchOptions, length_normalised
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.words import SENTENCE_ENDS

logger = logging.getLogger(__name__)

LENGTH_WARNINGS = 5

Search = Callable[[list[Segment]], list[list[Hypothesis]]]


class LengthLimit:
    """Keeps a search to segments of at most `tokens`, and warns of the first few lines that are longer."""

    def __init__(self, tokens: int, target: TextPipeline, options: SearchOptions) -> None:
        self._tokens, self._target, self._options, self._long_lines = tokens, target, options, 0

    def in_pieces(self, search: Search, segments: list[Segment], warn: bool) -> list[list[Hypothesis]]:
        """Search all the segments' pieces at once, and return each segment's n-best list."""
        pieces = [list(cut_segment(segment, self._tokens)) for segment in segments]
        for segment, own in zip(segments, pieces, strict=True):
            if warn and len(own) > 1:
                self.warn(segment, f"it is translated in {len(own)} pieces")
        nbest_lists = iter(search(list(chain.from_iterable(pieces))))
        return [
            _joined(own, list(islice(nbest_lists, len(own))), self._target, self._options) for own in pieces
        ]

    def warn(self, segment: Segment, outcome: str) -> None:
        self._long_lines += 1
        if self._long_lines <= LENGTH_WARNINGS:
            more = " Later long lines get no warning." if self._long_lines == LENGTH_WARNINGS else ""
            message = "Line %d has %d tokens, over the limit of %d: %s.%s"
            logger.warning(message, segment.line + 1, len(segment.tokens), self._tokens, outcome, more)


def cut_segment(whole: Segment, limit: int) -> Iterator[Segment]:
    """Yield pieces of at most `limit` tokens, which end where a sentence does if possible."""
    tokens, start = whole.tokens, 0
    while start < len(tokens):
        end = start + limit
        if end < len(tokens):
            stops = (at for at in range(end, start, -1) if set(tokens[at - 1][-2:]) & set(SENTENCE_ENDS))
            end = next(stops, end)
        piece = whole._replace(offset=whole.offset + start, tokens=tokens[start:end])
        yield piece._replace(prefix=(), prefix_is_whole=False) if start else piece
        start = end


def _joined(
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
