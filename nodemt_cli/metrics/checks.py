"""The check of a translation against its source, which needs no reference.

`score --check` and the report list what `find_problems` finds, and the translator retries on it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import regex

from nodemt_cli.metrics.numbers import changed_digits, unmatched_numbers
from nodemt_cli.text.inflection import is_form_of
from nodemt_cli.text.normalize import normalize_unicode
from nodemt_cli.text.spans import Span, find_spans, pair_tags
from nodemt_cli.text.words import WORD_OR_SIGN, folded_words, has_letters, is_unspaced

LOST_NUMBER, INVENTED_NUMBER, EMPTY_TAGS, REPEAT = "lost number", "invented number", "empty tags", "repeat"
UNKNOWN_WORD, UNTRANSLATED, EMPTY = "unknown word", "untranslated", "empty"
LOST_TERM, FORBIDDEN_TERM, LOST_PUNCTUATION = "lost term", "forbidden term", "lost punctuation"
DOUBLED_NAME = "doubled name"
UNK = "<unk>"

_KEPT = ("number", "placeholder", "address", "emoji", "tag")
KINDS = (
    *(f"{change} {thing}" for thing in _KEPT for change in ("lost", "invented")),
    "badly nested tags",
    EMPTY_TAGS,
    REPEAT,
    UNKNOWN_WORD,
    UNTRANSLATED,
    EMPTY,
)
MAX_NAME_WORDS = 4
MAX_REPEAT_WORDS = 40  # in a repeated phrase, which keeps the time linear
LONG_PHRASE = 16  # letters; people do say a shorter one twice

_PRIVATE = r"\U000f0000-\U0010ffff"
_STUTTER = regex.compile(r"([^\d\s]{1,4}?)\1{7}")
_SHORT_STUTTER = regex.compile(r"(?i)(\p{L}{2,6}?)\1{2,}+|(\p{L})\2{3,}+")
_DOUBLED_WORD = regex.compile(r"(?i)(?<!\p{L})(\p{L}{5,}+)(?: \1(?!\p{L}))++")  # "had had" is shorter
# A translation should have as many of each as its source: brackets, and colons inside the sentence.
_STRUCTURE = [regex.compile(signs) for signs in (r"[()\[\]（）【】]", r"(?<!\d)[:：](?!$)")]
_QUOTE = regex.compile('["«»“”„「」]')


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


class Expected(NamedTuple):
    """What the translator requires of a translation."""

    terms: Sequence[str] = ()
    forbidden: Sequence[str] = ()
    letters: str = ""  # the signs that are letters in the target language
    language: str = ""  # its code
    inflected: Sequence[str] = ()  # terms that it must have in any form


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


def find_problems(source: str, translation: str, expected: Expected | None = None) -> list[Problem]:
    """Check one translation.

    By default it allows what people write: a number as a word or a 12-hour time, a doubled word, a phrase
    without its brackets. The translator can try again, so it passes what it has `expected` and allows none.
    """
    if not translation.strip():
        return [Problem(EMPTY)] if source.strip() else []
    problems = []
    if translation.count(UNK) > source.count(UNK):
        problems.append(Problem(UNKNOWN_WORD))
        source, translation = source.replace(UNK, "unk"), translation.replace(UNK, "unk")
    (our_text, ours), (their_text, theirs) = _text_and_spans(source), _text_and_spans(translation)
    lost, invented = (changed_digits if expected else unmatched_numbers)(our_text, their_text)
    problems += [Problem(LOST_NUMBER, number) for number in lost]
    problems += [Problem(INVENTED_NUMBER, number) for number in invented]
    if ours or theirs:
        problems += _span_problems(ours, theirs)
        emptied = Counter(_empty_pairs(translation, theirs)) - Counter(_empty_pairs(source, ours))
        problems += [Problem(EMPTY_TAGS, tag) for tag in emptied]
    if repeat := _find_repeat(our_text, their_text) or (expected and _find_stutter(our_text, their_text)):
        problems.append(Problem(REPEAT, repeat))
    if _is_copy(our_text, their_text):
        problems.append(Problem(UNTRANSLATED))
    if expected:
        problems += term_problems(source, translation, expected)
        if _loses_punctuation(our_text, their_text):
            problems.append(Problem(LOST_PUNCTUATION))
    return problems


def without_repeats(source: str, translation: str) -> str:
    """Reduce each phrase or syllable that the translation repeats, and the source does not, to one."""

    def once(match: regex.Match) -> str:
        return match[0] if match[0].casefold() in source.casefold() else match[1] or match[2]

    phrase = rf"(?i)(?<!\w)(\p{{L}}[^\d{_PRIVATE}]{{0,200}}?)(?:[ ,.;]{{0,2}}(?<!\p{{L}})\1(?!\w))++"
    return _SHORT_STUTTER.sub(once, regex.sub(phrase, once, translation))


def _loses_punctuation(source: str, translation: str) -> bool:
    is_unquoted = len(_QUOTE.findall(translation)) % 2 > len(_QUOTE.findall(source)) % 2
    return is_unquoted or any(
        len(signs.findall(source)) > len(signs.findall(translation)) for signs in _STRUCTURE
    )


def term_problems(source: str, translation: str, expected: Expected) -> list[Problem]:
    if not (expected.terms or expected.forbidden or expected.inflected):
        return []

    def spaced(text: str) -> str:  # so that one text holds another only as whole words
        return f" {' '.join(folded_words(text, expected.letters))} "

    words = spaced(translation)
    problems = [Problem(LOST_TERM, term) for term in expected.terms if spaced(term) not in words]
    doubled = (name for name in expected.terms if translation.count(name) > source.count(name) > 0)
    problems += [Problem(DOUBLED_NAME, name) for name in doubled]
    for term in expected.terms:  # a required term may contain a forbidden one
        words = words.replace(spaced(term), " \0 ")
    rest = words.split()

    def take(term: str) -> bool:
        """Remove each form of a term from the rest of the words, and return whether there was any."""
        key = folded_words(term, expected.letters)
        starts = [n for n in range(len(rest)) if is_form_of(rest[n : n + len(key)], key, expected.language)]
        for start in starts:
            rest[start : start + len(key)] = "\0" * len(key)
        return bool(starts)

    lacking = (term for term in sorted(set(expected.inflected), key=lambda t: (-len(t), t)) if not take(term))
    problems += [Problem(LOST_TERM, term) for term in lacking if term not in expected.terms]
    return problems + [Problem(FORBIDDEN_TERM, term) for term in expected.forbidden if take(term)]


def _empty_pairs(line: str, spans: list[Span]) -> list[str]:
    """Return the opening tags of the pairs that hold only spaces, punctuation and other tags."""
    line, ends = normalize_unicode(line), [0, *(span.end for span in spans)]
    has_word = (any(map(str.isalnum, line[end : span.start])) for end, span in zip(ends, spans, strict=False))
    filled = list(accumulate(word or span.kind != "tag" for word, span in zip(has_word, spans, strict=True)))
    return [spans[a].text for a, b in pair_tags(spans).items() if a < b and filled[a] == filled[b]]


def _text_and_spans(line: str) -> tuple[str, list[Span]]:
    """Return the text around a line's spans, and the spans."""
    line = normalize_unicode(line)
    if not (spans := find_spans(line)):
        return line, []
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(line)]
    # Not a space, which could join two numbers into one.
    text = "\n".join(line[start:end] for start, end in zip(starts, ends, strict=True))
    return text, spans


def _span_problems(source: list[Span], translation: list[Span]) -> Iterator[Problem]:
    """Compare the spans, except entities: &amp; may become a word."""
    ours, theirs = (
        Counter((span.kind, span.text) for span in side if span.text[0] != "&")
        for side in (source, translation)
    )
    yield from (Problem(f"lost {kind}", text) for kind, text in ours - theirs)
    yield from (Problem(f"invented {kind}", text) for kind, text in theirs - ours)
    same_tags = all(kind != "tag" for kind, _ in (ours - theirs) + (theirs - ours))
    if same_tags and _nests(source) and not _nests(translation):
        yield Problem("badly nested tags")


def _nests(spans: list[Span]) -> bool:
    """Whether each closing tag closes the latest open one. A tag that nothing closes, like <br>, is empty."""
    tags = [(span.tag_name, span.role == "close") for span in spans if span.role]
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


def _find_stutter(source: str, translation: str) -> str | None:
    for pattern in (_SHORT_STUTTER, _DOUBLED_WORD):
        if (match := pattern.search(translation)) and not pattern.search(source):
            return match[0]
    return None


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
