"""The first transform of a line: each protected span is replaced by a placeholder token."""

import re
from collections.abc import Sequence

import regex

from nodemt_cli.core.errors import InputError
from nodemt_cli.data.language import Language
from nodemt_cli.text.placeholders import MAX_PLACEHOLDERS, PLACEHOLDER, placeholder_token
from nodemt_cli.text.spans import Span, find_spans, pair_tags, replace_ranges
from nodemt_cli.translation.recognition import with_unrecognised

MAX_SPANS = MAX_PLACEHOLDERS // 2  # the other placeholder tokens are for terms and numbers

# Terminal controls are kept as tags. The other control characters are damage, and are removed.
_CONTROLS = re.compile("[\x00-\x06\x0e-\x1a\x7f-\x84\x86-\x9f\ud800-\udfff\ufeff]")
_ENCLOSING_PAIRS = {"''", '""', "«»", "»«", "“”", "„“", "„”", "‘’", "‚‘", "「」", "()", "[]"}
_ENCLOSING_SIGNS = "".join(_ENCLOSING_PAIRS)


class ProtectedSpans(dict[str, Span]):
    """A line's spans by their placeholder tokens, whose order is that of the line."""

    def __init__(self, spans: Sequence[Span] = ()) -> None:
        super().__init__((placeholder_token(number), span) for number, span in enumerate(spans))
        # The token of each opening tag's closing tag, and the reverse.
        self.partners = {placeholder_token(a): placeholder_token(b) for a, b in pair_tags(spans).items()}
        self.texts = {span.text.strip(_ENCLOSING_SIGNS) for span in spans}

    def is_markup(self, token: str) -> bool:
        return token in self and self[token].is_markup

    def arguments_in(self, text: str) -> list[str]:
        """Return the tokens that a program may fill in by position: placeholders, and tags that hold one."""
        spans = ((token, self[token]) for token in PLACEHOLDER.findall(text) if token in self)
        return [token for token, span in spans if span.kind == "placeholder" or {*span.text} & {*"%{"}]

    def has_variable(self, text: str) -> bool:
        """Whether the text holds a format string's placeholder, such as `%s`."""
        return any(token in self and self[token].kind == "placeholder" for token in PLACEHOLDER.findall(text))

    def apply_to_prefix(self, prefix: str, language: Language, patterns: Sequence[regex.Pattern]) -> str:
        """Replace those spans of a target prefix that the line has too."""
        unused: dict[str, list[str]] = {}
        for token, span in reversed(self.items()):
            unused.setdefault(span.text, []).append(token)
        shared = (span for span in _spans_of(prefix, language, patterns) if unused.get(span.text))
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
    found = _spans_of(line, language, patterns)
    if len(found) > MAX_SPANS:
        raise InputError(f"A line has over {MAX_SPANS:,} tags and placeholders. Split it, or give --as-is.")
    spans = ProtectedSpans(found)
    return replace_ranges(line, [(span.start, span.end, token) for token, span in spans.items()]), spans


def _spans_of(line: str, language: Language, patterns: Sequence[regex.Pattern]) -> list[Span]:
    """Find a line's spans. One that is in quotes or brackets takes those with it, since models lose them."""
    ordinary = (*language.profile.escapes, *language.pipeline.symbols)  # the model was trained on these
    found = [
        s for s in with_unrecognised(line, find_spans(line, patterns), language) if s.text not in ordinary
    ]
    for n, span in enumerate(found):
        start, end = span.start - 1, span.end + 1
        is_free = start >= (found[n - 1].end if n else 0) and all(
            end <= s.start for s in found[n + 1 : n + 2]
        )
        if is_free and span.kind != "tag" and line[start] + line[span.end : end] in _ENCLOSING_PAIRS:
            found[n] = Span(start, end, "placeholder" if span.is_markup else span.kind, line[start:end])
    return found
