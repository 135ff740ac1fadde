"""Requests in, translations out: what generate, interactive, validation and the Python API all call."""

import functools
import logging
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice, pairwise

from nodemt_cli.core.errors import UsageError
from nodemt_cli.decoding.backend import Backend, Hypothesis, Segment
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.spans import compile_pattern
from nodemt_cli.translation.draft import Abilities, Draft
from nodemt_cli.translation.glossary import Glossary, read_glossary
from nodemt_cli.translation.lines import Line
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.stand_ins import StandIns, find_stand_ins

logger = logging.getLogger(__name__)

Window = list[tuple[int, Request]]  # requests with their line numbers, from 0

WINDOW = 2048  # lines read, and sorted by length, at a time
RETRIES = 3  # of a sentence whose translation lacks a number or a term


class Translator:
    """Cuts requests into sentences, has those translated, and puts the lines together again.

    Make a new one whenever the models' weights change, since it caches their word vectors.
    """

    def __init__(self, backend: Backend, options: TranslationOptions) -> None:
        self.backend, self.options = backend, options
        self.source, self.target = backend.source, backend.target
        self._abilities = Abilities(
            self.source, self.target, backend.copies_placeholders, functools.cache(self._find_stand_ins)
        )
        self._patterns = list(map(compile_pattern, options.protect))
        self._glossaries: list[Glossary] = []

    def translate(self, requests: Iterable[Request], window: int = WINDOW) -> Iterator[Translation]:
        """One translation for each request, in order. It reads `window` requests ahead."""
        self._glossaries = self._read_glossaries()
        return chain.from_iterable(map(self._translate_window, _windows(requests, window)))

    def score_references(self, requests: Iterable[Request]) -> Iterator[Translation]:
        """The same, but each translation's one hypothesis is the request's reference, with its scores."""
        return chain.from_iterable(map(self._score_window, _windows(requests, WINDOW)))

    def _read_glossaries(self) -> list[Glossary]:
        path, direction = self.options.glossary, Direction(self.source.code, self.target.code)
        return [read_glossary(path, direction, self.options.glossary_columns)] if path else []

    def _translate_window(self, window: Window) -> list[Translation]:
        return self._translate_as_is(window) if self.options.as_is else self._translate_sentences(window)

    def _translate_as_is(self, window: Window) -> list[Translation]:
        if any(request.terms or request.protect for _, request in window):
            raise UsageError("as_is leaves lines untouched, so a request cannot have terms or patterns.")
        encode_source, encode_target = self.source.pipeline.encode, self.target.pipeline.encode
        segments = [
            Segment(line, 0, encode_source(each.text), encode_target(each.prefix)) for line, each in window
        ]
        return [
            Translation(request.text, segment.tokens, nbest, request.reference)
            for (_, request), segment, nbest in zip(
                window, segments, self.backend.search(segments), strict=True
            )
        ]

    def _translate_sentences(self, window: Window) -> list[Translation]:
        lines = [Line(request, self._abilities, self._patterns, self._glossaries) for _, request in window]
        places = [
            (number, start)
            for (number, _), line in zip(window, lines, strict=True)
            for start, _ in line.layout.sentences
        ]
        drafts = [Draft(sentence, self._abilities) for line in lines for sentence in line.sentences]
        nbest_lists = self._search_until_kept(places, drafts)
        bounds = pairwise(accumulate((len(line.sentences) for line in lines), initial=0))
        return [
            line.translation(drafts[start:end], nbest_lists[start:end], self.options)
            for line, (start, end) in zip(lines, bounds, strict=True)
        ]

    def _search_until_kept(
        self, places: list[tuple[int, int]], drafts: list[Draft]
    ) -> list[list[Hypothesis]]:
        """Each draft's n-best list. A draft whose translation lacks a number or a term is made stricter."""
        nbest_lists = self._search_readings(places, drafts)
        unchecked = list(range(len(drafts)))
        for retry in range(1, RETRIES + 1):
            failed = []
            for n in unchecked:
                if stricter := drafts[n].stricter(nbest_lists[n][0].text, last=retry == RETRIES):
                    drafts[n] = stricter
                    failed.append(n)
            results = self.backend.search([_segment(places[n], drafts[n]) for n in failed], warn=False)
            for n, nbest in zip(failed, results, strict=True):
                nbest_lists[n] = nbest
            unchecked = failed
        return nbest_lists

    def _search_readings(self, places: list[tuple[int, int]], drafts: list[Draft]) -> list[list[Hypothesis]]:
        """Each draft's n-best list. A hasty one gives way to the reading that the model is surest of."""
        nbest_lists = self.backend.search(list(map(_segment, places, drafts)))
        if self.options.sampling:  # the best of several samples would be no sample
            return nbest_lists
        others = [(n, other) for n, draft in enumerate(drafts) for other in draft.other_readings()]
        results = self.backend.search([_segment(places[n], other) for n, other in others], warn=False)
        for (n, other), nbest in zip(others, results, strict=True):
            if nbest[0].score > nbest_lists[n][0].score:
                drafts[n], nbest_lists[n] = other, nbest
        return nbest_lists

    def _score_window(self, window: Window) -> list[Translation]:
        sources = [Segment(line, 0, self.source.pipeline.encode(request.text)) for line, request in window]
        targets = {line: self.target.pipeline.encode(request.reference or "") for line, request in window}
        return [
            Translation(request.text, source.tokens, [scored], request.reference)
            for (_, request), source, scored in zip(
                window, sources, self.backend.score(sources, targets), strict=True
            )
        ]

    def _find_stand_ins(self) -> StandIns:
        options = TranslationOptions(as_is=True, beam=1)
        greedy = Translator(self.backend.with_options(options), options)
        return find_stand_ins(
            self.source,
            self.target,
            lambda words: [each.text for each in greedy.translate(map(Request, words))],
        )


def _segment(place: tuple[int, int], draft: Draft) -> Segment:
    return Segment(
        *place,
        draft.tokens,
        draft.prefix_tokens,
        draft.sentence.prefix_is_whole,
        aligned=bool(draft.positions),
    )


def _windows(requests: Iterable[Request], size: int) -> Iterator[Window]:
    numbered = enumerate(requests)
    while window := list(islice(numbered, size)):
        yield window
