"""The second step for a line: it is split into sentences, and all that lies between them is copied."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import regex

from nodemt_cli.formats.html_tags import BLOCKS
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.text.sentences import sentence_ranges
from nodemt_cli.text.words import has_letters, is_unspaced
from nodemt_cli.translation.protection import ProtectedSpans

Range = tuple[int, int]

_CELL = re.compile(r"[^\t\n\r]+")
_COLUMN_GAP = regex.compile(r"(?<=\S) {3,}+|(?<=\p{Co}) {2}|(?<=\S) {2}(?!\p{Ll})")  # not a mere typo
_SECTION_NUMBER = r"\d\d?(?:\.\d\d?)++\.?(?=\s++[¿¡]?\p{Lu}\p{Ll})"
_LIST_MARKER = regex.compile(
    rf"\s*(?:(?:[-*+•·▪–—>]|#{{1,6}}|\[[ xX]\]|\d{{1,2}}[.)]|\p{{Co}}++:|{_SECTION_NUMBER})\s+)*"
)
_SEPARATOR = re.compile("[|¦•>←-⇿⟵-⟿]+|[-=]+>")  # as in "one car | two cars" and "File > Open"


def split_sentences(text: str, spans: ProtectedSpans, lang: str) -> Iterator[Range]:
    """Yield the range of each sentence that has something to translate."""
    plain = _blanked(_COLUMN_GAP.sub(lambda gap: "\t" * len(gap[0]), text), spans)
    for cell in _CELL.finditer(plain):
        marker = _LIST_MARKER.match(plain, *cell.span())
        offset = marker.end() if marker else cell.start()
        for start, end in sentence_ranges(plain[offset : cell.end()], lang):
            if has_letters(plain[offset + start : offset + end]):
                yield _with_own_tags(text, spans, offset + start, offset + end)


def ranges_between(text: str, spans: ProtectedSpans, gaps: Sequence[Range]) -> list[Range]:
    """Return the ranges between the gaps that have something to translate, without spaces and outer tags."""
    plain, ranges = _blanked(text, spans), []
    for (_, start), (end, _) in pairwise([(0, 0), *gaps, (len(text), 0)]):
        if has_letters(part := plain[start:end]):
            first = start + len(part) - len(part.lstrip())
            low, high = _with_own_tags(text, spans, first, first + len(part.strip()))
            ranges.append((max(low, start), min(high, end)))
    return ranges


def _blanked(text: str, spans: ProtectedSpans) -> str:
    """Replace markup by a space, or by a tab if no sentence runs across it. Offsets do not change."""

    def blank(match: re.Match[str]) -> str:
        if not spans.is_markup(match[0]):
            return match[0]
        span = spans[match[0]]
        return "\t" if span.tag_name.lower() in BLOCKS or _SEPARATOR.fullmatch(span.text) else " "

    return PLACEHOLDER.sub(blank, text)


def join(
    text: str, ranges: Sequence[Range], translations: Sequence[str], convert: Callable[[str], str]
) -> str:
    """Put translations in place of a text's ranges. `convert` gets all that lies between them."""
    gaps = [text[start:end] for (_, start), (end, _) in pairwise([(0, 0), *ranges, (len(text), 0)])]
    parts = []
    for before, gap, after in zip(["", *translations], gaps, [*translations, ""], strict=True):
        if before and after and gap in ("", " "):  # only one of the languages may put a space there
            gap = "" if is_unspaced(before[-1]) else " "
        parts += [convert(gap) if gap.strip() else gap, after]
    return "".join(parts)


def _with_own_tags(text: str, spans: ProtectedSpans, start: int, end: int) -> Range:
    """Widen a range by the adjacent tags whose partners lie inside it, so that a pair moves together."""
    inside, partners = set(PLACEHOLDER.findall(text, start, end)), spans.partners
    while partners.get(before := text[start - 1 : start]) in inside and before < partners[before]:
        start -= 1
    while partners.get(after := text[end : end + 1]) in inside and after > partners[after]:
        end += 1
    return start, end
