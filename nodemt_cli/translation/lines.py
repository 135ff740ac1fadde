"""From a request to its sentences, and from their translations back to one line."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import regex

from nodemt_cli.decoding.backend import Backend
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.text.sentences import sentence_ranges
from nodemt_cli.text.spans import compile_pattern
from nodemt_cli.text.words import is_unspaced
from nodemt_cli.translation.glossary import Glossary
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.protection import protect
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.results import NBest, join_results
from nodemt_cli.translation.sentence import Sentence, describe
from nodemt_cli.translation.splitting import ranges_between, split_sentences
from nodemt_cli.translation.transforms.numbers import localise_numbers


class Line:
    """A request whose spans are protected and whose text is split into `sentences`."""

    def __init__(
        self,
        number: int,
        request: Request,
        backend: Backend,
        patterns: Sequence[regex.Pattern],
        glossaries: Sequence[Glossary],
    ) -> None:
        self.request, self.backend, source = request, backend, backend.source
        patterns = [*patterns, *map(compile_pattern, request.protect)]
        if request.terms:
            glossaries = [
                Glossary(request.terms.items(), (), source.profile.letters, source.code),
                *glossaries,
            ]
        self.glossaries = glossaries
        symbols, text = source.pipeline.leading_symbols(request.text)
        self._text, self._spans = text, spans = protect(text, source, patterns)
        self._ranges = list(split_sentences(text, spans, source.code))
        self._prefix = request.prefix and spans.apply_to_prefix(
            request.prefix.strip(), backend.target, patterns
        )
        prefixes = _split_prefix(self._prefix, backend.target.code, len(self._ranges))
        # A program's message, such as "%d files", is in lower case on purpose.
        is_message = any(span.kind in ("placeholder", "symbol") for span in spans.values())
        shared = Sentence("", spans, number, glossaries=glossaries, symbols=symbols)._replace(
            keep_order=request.keep_order,
            strict=request.strict,
            informal=request.informal and not is_message,
        )
        self.sentences = [
            shared._replace(
                text=text[start:end], offset=start, prefix=prefix or "", prefix_is_whole=n + 1 < len(prefixes)
            )
            for n, ((start, end), prefix) in enumerate(zip_longest(self._ranges, prefixes))
        ]
        if request.strict:
            self.sentences = [piece for sentence in self.sentences for piece in _between_spans(sentence)]
            self._ranges = [(piece.offset, piece.offset + len(piece.text)) for piece in self.sentences]

    def run_of(self, first: int, count: int) -> Sentence:
        """Return several sentences in a row as one."""
        sentence = self.sentences[first]
        return sentence._replace(text=self._text[sentence.offset : self._ranges[first + count - 1][1]])

    def translation(
        self, sentences: Sequence[Sentence], results: Sequence[NBest], options: TranslationOptions
    ) -> Translation:
        ranges = [(sentence.offset, sentence.offset + len(sentence.text)) for sentence in sentences]
        localise = partial(localise_numbers, source=self.backend.source, target=self.backend.target)
        joined = join_results(self._text, ranges, results, options.lenpen, str if options.as_is else localise)
        hypotheses = [
            replace(h, text=self._restore(h.text), alignment=h.alignment if options.print_alignment else None)
            for h in joined.hypotheses
        ]
        problems = [
            describe(span.text, "left untranslated, since the model does not know its script")
            for span in self._spans.values()
            if span.kind == "foreign" and (len(span.text) > 1 or is_unspaced(span.text))
        ]
        problems = list(dict.fromkeys([*problems, *joined.problems]))
        return Translation(
            self.request.text, joined.source_tokens, hypotheses, self.request.reference, problems
        )

    def _restore(self, text: str) -> str:
        if self._prefix and not self.sentences and not text.startswith(self._prefix):
            text = f"{self._prefix} {text}".rstrip()
        text = self._spans.restore(text, self._prefix)
        return text if text.strip(" \u00a0") else ""


def _between_spans(sentence: Sentence) -> list[Sentence]:
    gaps = [token.span() for token in PLACEHOLDER.finditer(sentence.text)]
    return sentence.pieces(ranges_between(sentence.text, sentence.spans, gaps)) if gaps else [sentence]


def _split_prefix(prefix: str, lang: str, count: int) -> list[str]:
    """Split a prefix into at most `count` sentences. The last takes any that are left."""
    ranges = list(sentence_ranges(prefix, lang))[:count] if prefix else []
    return [prefix[start : end if n + 1 < len(ranges) else None] for n, (start, end) in enumerate(ranges)]
