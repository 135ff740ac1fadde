"""One direction of a multilingual back end, as a back end of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nodemt_cli.data.routes import Route, choose_route, is_tag
from nodemt_cli.decoding.backend import Backend, Hypothesis, Segment
from nodemt_cli.decoding.segments import LengthLimit
from nodemt_cli.search.options import SearchOptions


def directed(backend: Backend, options: SearchOptions, source: str | None, target: str | None) -> Backend:
    """Return a back end for the one direction from `source` to `target`."""
    route = choose_route(backend, source, target)
    return DirectedBackend(backend, route, options) if backend.routes else backend


class DirectedBackend:
    """Puts a route's tags before each segment, and hides them from the hypotheses."""

    routes: Sequence[Route] = ()

    def __init__(self, backend: Backend, route: Route, options: SearchOptions) -> None:
        self._backend, self._route = backend, route
        self.source, self.target = route.languages(backend.source, backend.target)
        self.copies_placeholders = backend.copies_placeholders
        self.max_source_len = max(1, backend.max_source_len - len(route.tags))
        self._limit = LengthLimit(self.max_source_len, self.target.pipeline, options)

    def with_options(self, options: SearchOptions) -> "DirectedBackend":
        return DirectedBackend(self._backend.with_options(options), self._route, options)

    def search(self, segments: list[Segment], warn: bool = True) -> list[list[Hypothesis]]:
        """A long segment is split here, since each of its pieces needs the tags."""
        return self._limit.in_pieces(self._search_pieces, segments, warn)

    def score(self, sources: list[Segment], targets: Mapping[int, list[str]]) -> list[Hypothesis]:
        return list(map(self._untagged, self._backend.score(list(map(self._tagged, sources)), targets)))

    def _search_pieces(self, pieces: list[Segment]) -> list[list[Hypothesis]]:
        found = self._backend.search(list(map(self._tagged, pieces)), warn=False)
        return [list(map(self._untagged, nbest)) for nbest in found]

    def _tagged(self, segment: Segment) -> Segment:
        return segment._replace(tokens=[*self._route.tags, *segment.tokens])

    def _untagged(self, hypothesis: Hypothesis) -> Hypothesis:
        """Align to the source without its tags, and remove any tag that the model has written."""
        tokens, scores, shift = hypothesis.tokens, hypothesis.token_scores, len(self._route.tags)
        kept = [n for n, token in enumerate(tokens) if not is_tag(token)]
        alignment = hypothesis.alignment and [max(0, hypothesis.alignment[n] - shift) for n in kept]
        if len(kept) == len(tokens):
            return replace(hypothesis, alignment=alignment)
        tokens, scores = [tokens[n] for n in kept], [*(scores[n] for n in kept), *scores[len(tokens) :]]
        return Hypothesis(self.target.pipeline.decode(tokens), tokens, hypothesis.score, scores, alignment)
