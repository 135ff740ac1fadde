"""The check of a translation against its source, which needs no reference.

`score --check` and the report list what `find_problems` finds, and the translator retries on it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from nodemt_cli.metrics.numbers import lost_digits, unmatched_numbers
from nodemt_cli.text.normalize import normalize_unicode
from nodemt_cli.text.spans import Span, find_spans
from nodemt_cli.text.words import WORD_OR_SIGN, folded_words, has_letters, is_unspaced

_KEPT = ("number", "placeholder", "address", "emoji", "tag")
KINDS = (
    *(f"{change} {thing}" for thing in _KEPT for change in ("lost", "invented")),
    "badly nested tags",
    "repeat",
    "untranslated",
    "empty",
)
LOST_NUMBER, LOST_TERM = "lost number", "lost term"
MAX_NAME_WORDS = 4
MAX_REPEAT_WORDS = 40  # in a repeated phrase, which keeps the time linear
LONG_PHRASE = 16  # letters; people do say a shorter one twice

_STUTTER = regex.compile(r"([^\d\s]{1,4}?)\1{7}")


@dataclass(frozen=True)
class Problem:
    """One fault of a translation. `text` is the part of the line that it concerns, if any."""

    kind: str
    text: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}" if self.text else self.kind


@dataclass(frozen=True)
class FlaggedLine:
    line: int
    source: str
    translation: str
    problems: list[Problem]


@dataclass(frozen=True)
class Check:
    """How many lines were checked, how many have each kind of problem, and which they are."""

    lines: int
    counts: dict[str, int]
    flagged: list[FlaggedLine]


class _Repeat(NamedTuple):
    times: int
    phrase: str


def check(sources: Sequence[str], translations: Sequence[str]) -> Check:
    flagged = [
        FlaggedLine(number, source, translation, problems)
        for number, (source, translation) in enumerate(zip(sources, translations, strict=True), 1)
        if (problems := find_problems(source, translation))
    ]
    counts = Counter(kind for line in flagged for kind in {problem.kind for problem in line.problems})
    return Check(len(sources), {kind: counts[kind] for kind in KINDS}, flagged)


def find_problems(
    source: str, translation: str, terms: Sequence[str] = (), exact_numbers: bool = False
) -> list[Problem]:
    """Check one translation, which should use all `terms`.

    A number may become an equivalent, such as a word or a 12-hour time, unless `exact_numbers` is set.
    """
    if not (translation.strip() or terms or exact_numbers):
        return [Problem("empty")] if source.strip() else []
    (our_text, ours), (their_text, theirs) = _text_and_spans(source), _text_and_spans(translation)
    if exact_numbers:
        lost, invented = lost_digits(our_text, their_text), list[str]()
    else:
        lost, invented = unmatched_numbers(our_text, their_text)
    problems = [Problem(LOST_NUMBER, number) for number in lost]
    problems += [Problem("invented number", number) for number in invented]
    problems += [Problem(LOST_TERM, term) for term in terms if not _has_term(translation, term)]
    problems += _span_problems(ours, theirs) if ours or theirs else []
    if repeat := _find_repeat(our_text, their_text):
        problems.append(Problem("repeat", repeat))
    if _is_copy(our_text, their_text):
        problems.append(Problem("untranslated"))
    return problems


def _has_term(text: str, term: str) -> bool:
    return f" {' '.join(folded_words(term))} " in f" {' '.join(folded_words(text))} "


def _text_and_spans(line: str) -> tuple[str, list[Span]]:
    """Return the text around a line's spans, and the spans. An entity such as &amp; may become a word."""
    line = normalize_unicode(line)
    if not (spans := find_spans(line)):
        return line, []
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(line)]
    # Not a space, which could join two numbers into one.
    text = "\n".join(line[start:end] for start, end in zip(starts, ends, strict=True))
    return text, [span for span in spans if not span.text.startswith("&")]


def _span_problems(source: list[Span], translation: list[Span]) -> Iterator[Problem]:
    ours, theirs = (Counter((span.kind, span.text) for span in side) for side in (source, translation))
    yield from (Problem(f"lost {kind}", text) for kind, text in ours - theirs)
    yield from (Problem(f"invented {kind}", text) for kind, text in theirs - ours)
    same_tags = all(kind != "tag" for kind, _ in (ours - theirs) + (theirs - ours))
    if same_tags and _nests(source) and not _nests(translation):
        yield Problem("badly nested tags")


def _nests(spans: list[Span]) -> bool:
    """Whether each closing tag closes the latest open one. A tag that nothing closes, like <br>, is empty."""
    tags = [
        (span.tag_name, span.text.startswith("</"))
        for span in spans
        if span.tag_name and not span.text.endswith("/>")
    ]
    closed = {name for name, closes in tags if closes}
    still_open = []
    for name, closes in tags:
        if not closes and name in closed:
            still_open.append(name)
        elif closes and (not still_open or still_open.pop() != name):
            return False
    return True


def _is_copy(source: str, translation: str) -> bool:
    """Whether the two have the same words. One word or identifier may rightly stay, and so may a name."""
    if (
        next(filter(str.isalpha, source), "").casefold()
        != next(filter(str.isalpha, translation), "").casefold()
    ):
        return False
    ours, theirs = (
        [w for w in WORD_OR_SIGN.findall(line) if w[0].isalpha()] for line in (source, translation)
    )
    if list(map(str.casefold, ours)) != list(map(str.casefold, theirs)):
        return False
    words = ours if any(map(is_unspaced, ours)) else list(filter(has_letters, source.split()))
    return len(words) > MAX_NAME_WORDS or (len(words) > 1 and not all(word[0].isupper() for word in ours))


def _find_repeat(source: str, translation: str) -> str | None:
    """Describe a phrase or a syllable that the translation repeats, unless the source has such a repeat."""
    if repeats := [
        repeat for repeat in _repeats(translation) if repeat.times > 2 or len(repeat.phrase) > LONG_PHRASE
    ]:
        allowed = max((repeat.times + 1 for repeat in _repeats(source)), default=1)
        times, phrase = max(repeats, key=lambda repeat: repeat.times)
        if times > allowed:
            return f"{phrase} ({times} times)"
    stutter = _STUTTER.search(translation)
    return f"{stutter[0]}…" if stutter and not _STUTTER.search(source) else None


def _repeats(line: str) -> Iterator[_Repeat]:
    """Yield each phrase that occurs twice or more in a row, ignoring case and punctuation."""
    words = [word for word in WORD_OR_SIGN.findall(line.lower()) if word[0].isalnum()]
    if len(set(words)) == len(words):
        return
    for length in range(1, min(MAX_REPEAT_WORDS, len(words) // 2) + 1):
        run = 0
        for end in range(length, len(words) + 1):
            if end < len(words) and words[end] == words[end - length]:
                run += 1
                continue
            if run >= length and has_letters(phrase := " ".join(words[end - run - length : end - run])):
                yield _Repeat(run // length + 1, phrase)
            run = 0
