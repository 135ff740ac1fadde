"""The first step for a line: each protected span is replaced by a placeholder token."""

import re
from collections.abc import Collection, Sequence

import regex

from nodemt_cli.core.errors import InputError
from nodemt_cli.data.language import Language
from nodemt_cli.text.placeholders import MAX_PLACEHOLDERS, PLACEHOLDER, placeholder_token
from nodemt_cli.text.spans import Span, find_spans, pair_tags, replace_ranges
from nodemt_cli.text.words import WORD_OR_SIGN
from nodemt_cli.translation.recognition import with_unrecognised

MAX_SPANS = MAX_PLACEHOLDERS // 2  # the other placeholder tokens are for terms and numbers

# Terminal controls are kept as tags. The other control characters are damage, and are removed.
_CONTROLS = re.compile("[\x00-\x06\x0e-\x1a\x7f-\x84\x86-\x9f\ud800-\udfff\ufeff]")
_ENCLOSING_PAIRS = {"''", '""', "«»", "»«", "“”", "„“", "„”", "‘’", "‚‘", "「」", "()", "[]"}


class ProtectedSpans(dict[str, Span]):
    """A line's spans by their placeholder tokens, whose order is that of the line."""

    def __init__(self, spans: Sequence[Span] = (), texts: Collection[str] = ()) -> None:
        super().__init__((placeholder_token(number), span) for number, span in enumerate(spans))
        # The token of each opening tag's closing tag, and the reverse.
        self.partners = {placeholder_token(a): placeholder_token(b) for a, b in pair_tags(spans).items()}
        self._texts, self._lengths = texts, {len(text) for text in texts}  # before any were grouped

    def is_markup(self, token: str) -> bool:
        return token in self and self[token].is_markup

    def copies_in(self, text: str) -> list[str]:
        """Return the spans whose own text occurs in a text, longest first. A word must be a whole one."""
        parts = {text[start : start + n] for n in self._lengths for start in range(len(text) - n + 1)}
        words = set(WORD_OR_SIGN.findall(text))
        copies = (part for part in parts if part in self._texts and (part in words or not part.isalnum()))
        return sorted(copies, key=lambda copy: (-len(copy), copy))

    def arguments_in(self, text: str) -> list[str]:
        """Return the tokens that a program may fill in by position: placeholders, and tags that hold one."""
        spans = ((token, self[token]) for token in PLACEHOLDER.findall(text) if token in self)
        return [token for token, span in spans if span.kind == "placeholder" or {*span.text} & {*"%{"}]

    def apply_to_prefix(self, prefix: str, language: Language, patterns: Sequence[regex.Pattern]) -> str:
        """Replace those spans of a target prefix that the line has too."""
        unused: dict[str, list[str]] = {}
        for token, span in reversed(self.items()):
            unused.setdefault(span.text, []).append(token)
        shared = (
            span for span in _grouped(_find(prefix, language, patterns), prefix) if unused.get(span.text)
        )
        return replace_ranges(prefix, [(span.start, span.end, unused[span.text].pop()) for span in shared])

    def restore(self, text: str, prefix: str = "") -> str:
        """Put the spans back. One that the prefix holds is written there, and not again later."""
        start = max(0, text.find(prefix))
        given = {match[0]: match.start() for match in PLACEHOLDER.finditer(text, start, start + len(prefix))}

        def original(match: re.Match[str]) -> str:
            token, position = match[0], match.start()
            return self[token].text if token in self and given.get(token, position) == position else ""

        return PLACEHOLDER.sub(original, text)


def protect(
    line: str, language: Language, patterns: Sequence[regex.Pattern] = ()
) -> tuple[str, ProtectedSpans]:
    """Return the line with placeholder tokens, and its spans."""
    line = _CONTROLS.sub("", line)
    found = _find(line, language, patterns)
    if len(found) > MAX_SPANS:
        raise InputError(f"A line has over {MAX_SPANS:,} tags and placeholders. Split it, or give --as-is.")
    spans = ProtectedSpans(_grouped(found, line), {span.text for span in found})
    return replace_ranges(line, [(span.start, span.end, token) for token, span in spans.items()]), spans


def _find(line: str, language: Language, patterns: Sequence[regex.Pattern]) -> list[Span]:
    ordinary = (*language.profile.escapes, *language.pipeline.symbols)  # the model was trained on these
    spans = with_unrecognised(line, find_spans(line, patterns), language)
    return [span for span in spans if span.text not in ordinary]


def _grouped(spans: Sequence[Span], line: str) -> list[Span]:
    """Join the spans that move as one word: those that touch, and the tags or quotes around them."""
    partners, grouped, index = pair_tags(spans), list[Span](), 0
    while index < len(spans):
        span, first, index = spans[index], index, index + 1
        start, end = span.start, span.end
        while not span.is_markup:
            following = spans[index] if index < len(spans) and spans[index].start == end else None
            previous = grouped[-1] if grouped and grouped[-1].end == start else None
            if following and not following.is_markup:
                end, index = following.end, index + 1
            elif following and previous and previous.role and partners.get(index) == first - 1:
                start, end, first, index = grouped.pop().start, following.end, first - 1, index + 1
            elif (
                not (following or previous)
                and line[start - 1 : start] + line[end : end + 1] in _ENCLOSING_PAIRS
            ):
                start, end = start - 1, end + 1
            else:
                break
        grouped.append(span._replace(start=start, end=end, text=line[start:end]))
    return grouped
