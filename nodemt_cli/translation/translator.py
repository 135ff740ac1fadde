"""The entry point that generate, interactive, documents, the server, validation and Python all call.

    request -> protect spans -> split -> transforms -> tokenise -> back end
    result  <-    restore    <- join  <-  restore   <-  check   <-

`lines.py` does the first two steps, and `recall.py` takes what it can from a memory. Every other sentence
goes to `sentence_translator.py`, which runs the rest as an `Attempt`, and repeats it until the check passes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from nodemt_cli.core.errors import UsageError
from nodemt_cli.decoding.backend import Backend, Segment
from nodemt_cli.memory import Memory, read_memory
from nodemt_cli.metrics.checks import UNK, UNKNOWN_WORD
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.spans import compile_pattern
from nodemt_cli.translation.directed import directed
from nodemt_cli.translation.glossary import Glossary, read_glossary
from nodemt_cli.translation.lines import Line
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.recall import Recall
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.results import NBest
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.sentence_translator import DESCRIPTIONS, SentenceTranslator
from nodemt_cli.translation.transforms.numbers import localise_numbers

Window = list[tuple[int, Request]]  # requests with their line numbers, from 0

WINDOW = 2048  # lines that are read, and sorted by length, at a time


class Translator:
    """Translates raw text in the one direction that its options choose.

    Make a new one when the weights change, since the back end caches word vectors.
    """

    def __init__(self, backend: Backend, options: TranslationOptions) -> None:
        backend = directed(backend, options, options.source_lang, options.target_lang)
        self.backend, self.options = backend, options
        self.source, self.target = backend.source, backend.target
        self.direction = Direction(self.source.code, self.target.code)
        self._sentences = SentenceTranslator(backend, options)
        self._patterns = list(map(compile_pattern, options.protect))
        self._glossaries: list[Glossary] = []

    @property
    def memory(self) -> Memory:
        """The translation memories, as their files are now."""
        localise = partial(localise_numbers, source=self.source, target=self.target)
        return read_memory(self.options.memory, self.direction, self.options.memory_columns, localise)

    def translate(
        self, requests: Iterable[Request], window: int = WINDOW, first: int = 0
    ) -> Iterator[Translation]:
        """Yield each request's translation, in order, reading `window` ahead. Lines count from `first`."""
        self._glossaries, self._memory = self._read_glossaries(), self.memory
        return chain.from_iterable(map(self._translate_window, _windows(requests, window, first)))

    def score_references(self, requests: Iterable[Request], first: int = 0) -> Iterator[Translation]:
        """Yield translations whose one hypothesis is the request's reference, with the model's scores."""
        return chain.from_iterable(map(self._score, _windows(requests, WINDOW, first)))

    def _read_glossaries(self) -> list[Glossary]:
        path = self.options.glossary
        columns, letters = self.options.glossary_columns, self.source.profile.letters
        return [read_glossary(path, self.direction, columns, letters)] if path else []

    def _translate_window(self, window: Window) -> list[Translation]:
        if self.options.as_is:
            return self._translate_as_is(window)
        return self._translate_lines(window, self._sentences.translate)

    def _translate_lines(
        self, window: Window, translate: Callable[[list[Sentence]], list[NBest]]
    ) -> list[Translation]:
        lines = [Line(n, request, self.backend, self._patterns, self._glossaries) for n, request in window]
        recalls = [Recall(line, self._memory) for line in lines]
        results = iter(translate([sentence for recall in recalls for sentence in recall.missing]))
        return [r.translation(list(islice(results, len(r.missing))), self.options) for r in recalls]

    def _translate_as_is(self, window: Window) -> list[Translation]:
        if any(request.terms or request.protect for _, request in window):
            raise UsageError("as_is leaves lines untouched, so a request cannot have terms or patterns.")
        loose = [(n, request) for n, request in window if not request.strict]
        results = self._search_as_is([Sentence(r.text, line=n, prefix=r.prefix) for n, r in loose])
        translations = {
            n: Translation(request.text, tokens, nbest, request.reference, list(problems))
            for (n, request), (tokens, nbest, problems) in zip(loose, results, strict=True)
        }
        strict = [(n, request) for n, request in window if request.strict]
        lines = self._translate_lines(strict, self._search_as_is)
        translations.update(zip((n for n, _ in strict), lines, strict=True))
        return [translations[n] for n, _ in window]

    def _search_as_is(self, sentences: Sequence[Sentence]) -> list[NBest]:
        source, target = self.source.pipeline, self.target.pipeline
        segments = [
            Segment(s.line, s.offset, source.encode(f"{s.symbols} {s.text}"), target.encode(s.prefix))
            for s in sentences
        ]
        results = []
        for sentence, segment, nbest in zip(sentences, segments, self.backend.search(segments), strict=True):
            problems = [sentence.describe(DESCRIPTIONS[UNKNOWN_WORD])] if UNK in nbest[0].text else []
            results.append(NBest(segment.tokens, nbest, problems))
        return results

    def _score(self, window: Window) -> list[Translation]:
        sources = [Segment(line, 0, self.source.pipeline.encode(request.text)) for line, request in window]
        targets = {line: self.target.pipeline.encode(request.reference or "") for line, request in window}
        scores = self.backend.score(sources, targets)
        return [
            Translation(request.text, source.tokens, [scored], request.reference)
            for (_, request), source, scored in zip(window, sources, scores, strict=True)
        ]


def _windows(requests: Iterable[Request], size: int, first: int) -> Iterator[Window]:
    numbered = enumerate(requests, first)
    while window := list(islice(numbered, size)):
        yield window
