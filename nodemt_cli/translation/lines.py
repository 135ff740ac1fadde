"""A request to its sentences, and their translations back to one line."""

from collections.abc import Sequence
from itertools import chain, repeat

import regex

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.search.options import SearchOptions, length_normalised
from nodemt_cli.text.marks import MARK
from nodemt_cli.text.sentences import sentence_ranges
from nodemt_cli.text.spans import compile_pattern, find_spans, replace_ranges
from nodemt_cli.translation.draft import Abilities, Draft, Sentence
from nodemt_cli.translation.glossary import Glossary
from nodemt_cli.translation.layout import Layout
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.restoration import restore


class Line:
    """A request, laid out into sentences that each have their part of its prefix."""

    def __init__(
        self,
        request: Request,
        models: Abilities,
        patterns: Sequence[regex.Pattern],
        glossaries: Sequence[Glossary],
    ) -> None:
        self.request = request
        patterns = [*patterns, *map(compile_pattern, request.protect)]
        glossaries = [Glossary(request.terms.items()), *glossaries] if request.terms else glossaries
        symbols, text = models.source.pipeline.leading_symbols(request.text)
        plain = (*models.source.profile.escapes, *models.source.pipeline.symbols)
        self.layout = layout = Layout(text, models.source.code, patterns, plain)
        self._prefix = self._with_marks(request.prefix.strip(), patterns)
        prefixes = self._share_out(self._prefix, models.target.code)
        self.sentences = [
            Sentence(layout, layout.text[start:end], glossaries, prefix, n + 1 < len(prefixes), symbols)
            for n, ((start, end), prefix) in enumerate(
                zip(layout.sentences, chain(prefixes, repeat("")), strict=False)
            )
        ]

    def translation(
        self, drafts: Sequence[Draft], nbest_lists: Sequence[list[Hypothesis]], options: SearchOptions
    ) -> Translation:
        """The nth hypothesis of the line joins the nth of each sentence. Without sentences there is one."""
        hypotheses = []
        for parts in zip(*nbest_lists, strict=False) if drafts else [()]:
            texts, tokens, scores, alignment, offset = [], [], [], [], 0
            for draft, part in zip(drafts, parts, strict=True):
                texts.append(restore(draft, part))
                tokens += draft.shown(part.tokens)
                scores += part.token_scores
                alignment += [offset + position for position in part.alignment or []]
                offset += len(draft.tokens)
            score, shown = (
                length_normalised(scores, options.lenpen),
                alignment if options.print_alignment else None,
            )
            hypotheses.append(Hypothesis(self._text(texts), tokens, score, scores, shown))
        source_tokens = [token for draft in drafts for token in draft.shown(draft.tokens)]
        return Translation(self.request.text, source_tokens, hypotheses, self.request.reference)

    def _text(self, translations: list[str]) -> str:
        text, spans = self.layout.assemble(translations), self.layout.spans
        if self._prefix and not translations and not text.startswith(self._prefix):
            text = f"{self._prefix} {text}".rstrip()
        # A span that the prefix holds is written there, and not again where the source had it.
        start = max(0, text.find(self._prefix))
        given = {match[0]: match.start() for match in MARK.finditer(text, start, start + len(self._prefix))}
        text = MARK.sub(
            lambda m: spans[m[0]].text if m[0] in spans and given.get(m[0], m.start()) == m.start() else "",
            text,
        )
        return text if text.strip(" \u00a0") else ""

    def _with_marks(self, prefix: str, patterns: Sequence[regex.Pattern]) -> str:
        """The prefix with the source's marks for the spans that they share."""
        if not prefix:
            return prefix
        unused: dict[str, list[str]] = {}
        for each, span in reversed(self.layout.spans.items()):
            unused.setdefault(span.text, []).append(each)
        edits = [
            (span.start, span.end, unused[span.text].pop())
            for span in find_spans(prefix, patterns)
            if unused.get(span.text)
        ]
        return replace_ranges(prefix, edits)

    def _share_out(self, prefix: str, lang: str) -> list[str]:
        """The prefix's nth sentence belongs to the source's nth. The last takes any that are left."""
        ranges = list(sentence_ranges(prefix, lang))[: len(self.layout.sentences)] if prefix else []
        return [prefix[start : end if n + 1 < len(ranges) else None] for n, (start, end) in enumerate(ranges)]
