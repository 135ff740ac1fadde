"""From a request to its sentences, and from their translations back to one line."""

from collections.abc import Sequence
from itertools import zip_longest

import regex

from nodemt_cli.decoding.backend import Backend, Hypothesis
from nodemt_cli.search.options import SearchOptions, length_normalised
from nodemt_cli.text.sentences import sentence_ranges
from nodemt_cli.text.spans import compile_pattern
from nodemt_cli.translation.attempts import Result
from nodemt_cli.translation.glossary import Glossary
from nodemt_cli.translation.protection import protect
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.splitting import join, split_sentences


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
        self.request, source = request, backend.source
        patterns = [*patterns, *map(compile_pattern, request.protect)]
        glossaries = [Glossary(request.terms.items()), *glossaries] if request.terms else glossaries
        symbols, text = source.pipeline.leading_symbols(request.text)
        text, spans = protect(text, patterns, (*source.profile.escapes, *source.pipeline.symbols))
        self._text, self._spans = text, spans
        self._ranges = list(split_sentences(text, spans, source.code))
        self._prefix = request.prefix and spans.apply_to_prefix(request.prefix.strip(), patterns)
        prefixes = _split_prefix(self._prefix, backend.target.code, len(self._ranges))
        self.sentences = [
            Sentence(text[start:end], spans, number, start, glossaries, prefix or "", is_whole, symbols)
            for n, ((start, end), prefix) in enumerate(zip_longest(self._ranges, prefixes))
            for is_whole in [n + 1 < len(prefixes)]
        ]

    def translation(self, results: Sequence[Result], options: SearchOptions) -> Translation:
        """The line's nth hypothesis joins the nth of each sentence. Without sentences there is one."""
        hypotheses = []
        for parts in zip(*(result.hypotheses for result in results), strict=False) if results else [()]:
            tokens, scores, alignment, offset = [], [], [], 0
            for result, part in zip(results, parts, strict=True):
                tokens += part.tokens
                scores += part.token_scores
                alignment += [offset + position for position in part.alignment or []]
                offset += len(result.source_tokens)
            text, score = self._restore([p.text for p in parts]), length_normalised(scores, options.lenpen)
            shown = alignment if options.print_alignment else None
            hypotheses.append(Hypothesis(text, tokens, score, scores, shown))
        source_tokens = [token for result in results for token in result.source_tokens]
        return Translation(self.request.text, source_tokens, hypotheses, self.request.reference)

    def _restore(self, translations: list[str]) -> str:
        text = join(self._text, self._ranges, translations)
        if self._prefix and not translations and not text.startswith(self._prefix):
            text = f"{self._prefix} {text}".rstrip()
        text = self._spans.restore(text, self._prefix)
        return text if text.strip(" \u00a0") else ""


def _split_prefix(prefix: str, lang: str, count: int) -> list[str]:
    """Split a prefix into at most `count` sentences. The last takes any that are left."""
    ranges = list(sentence_ranges(prefix, lang))[:count] if prefix else []
    return [prefix[start : end if n + 1 < len(ranges) else None] for n, (start, end) in enumerate(ranges)]
