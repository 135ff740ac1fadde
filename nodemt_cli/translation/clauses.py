"""Where to cut a sentence that a model cannot translate whole."""

from collections.abc import Iterator
from functools import lru_cache

import regex
from babel.lists import format_list

from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import locale_of
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.text.spans import NUMBER
from nodemt_cli.text.words import UNSPACED, WORD, count_words, has_letters
from nodemt_cli.translation.glossary import find_terms
from nodemt_cli.translation.sentence import Sentence

MIN_WORDS = 3  # on either side of a cut, unless it is at punctuation
FUNCTION_WORD_RANK = 100
BALANCE = 12  # how many levels of strength a cut at the very edge loses to one in the middle

_GAP = regex.compile(
    rf"\s++|(?<=[{UNSPACED}])(?=[{UNSPACED}])(?=[\p{{L}}\p{{Ps}}])|(?<=\p{{L}}[—―])(?=\p{{L}})"
)
_STRONG_END = regex.compile(r"(?r)(?:[;:；：؛.!?…—–)\]）]| -)[\p{Pf}\"]?")
_COMMA = regex.compile(r"(?r)[,，、،][\p{Pf}\"]?")
_STRONG_START = regex.compile(r"[(\[（—–¿¡«“]")


def best_cut(sentence: Sentence, language: Language) -> int | None:
    """Return the strongest boundary near the middle of a sentence, or None if the sentence is too short."""
    text, total = sentence.text, count_words(sentence.text)
    scores = {}
    for position, strength in _boundaries(sentence, language):
        share = position / len(text)
        if strength >= 3 or min(share, 1 - share) * total >= MIN_WORDS - 0.5:
            scores[position] = strength - BALANCE * abs(2 * share - 1) ** 2
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return next((at for at in ranked if has_letters(text[:at]) and has_letters(text[at:])), None)


def _boundaries(sentence: Sentence, language: Language) -> Iterator[tuple[int, float]]:
    """Yield each gap between words with its strength: punctuation, then conjunctions, then phrases."""
    text = sentence.text
    plain = PLACEHOLDER.sub(lambda token: " " if sentence.spans.is_markup(token[0]) else "X", text)
    wholes = [match[:2] for match in find_terms(text, sentence.glossaries, language.profile.letters)]
    wholes += [number.span() for number in NUMBER.finditer(text)]
    uncuttable = {position for start, end in wholes for position in range(start + 1, end)}
    depth, previous = 0, 0
    gaps = [gap for gap in _GAP.finditer(plain) if gap.start() and gap.end() < len(text)]
    for gap, following in zip(gaps, [*gaps[1:], None], strict=False):
        before = plain[previous : gap.start()]
        after = plain[gap.end() : following.start() if following else None]
        position = max(text.find(" ", *gap.span()), gap.start())
        previous = gap.end()
        depth = max(0, depth + sum(map(before.count, "([«“")) - sum(map(before.count, ")]»”")))
        if position not in uncuttable and (WORD.search(after) or _STRONG_START.match(after)):
            yield position, _strength(f" {before}", after, language) - (depth > 0)


def _strength(before: str, after: str, language: Language) -> float:
    is_abbreviation = before.endswith(".")  # or the sentence would have ended there
    if (_STRONG_END.match(before) and not is_abbreviation) or _STRONG_START.match(after):
        return 5
    if _COMMA.match(before):
        return 4
    before = before.strip()
    if is_abbreviation or _is_function_word(before, language):
        return -2
    if after in _conjunctions(language.code):
        return 2.5
    if _is_function_word(after, language):
        return 1
    return -2 if after[:1].isupper() and before[:1].isupper() else -0.5


def _is_function_word(word: str, language: Language) -> bool:
    return language.rank(word) < FUNCTION_WORD_RANK


@lru_cache(maxsize=32)
def _conjunctions(lang: str) -> set[str]:
    """Return the language's "and" and "or", from the way that its locale writes lists."""
    locale = locale_of(lang)
    lists = (format_list(["0", "1"], style, locale) for style in ("standard", "or")) if locale else ()
    return {word for text in lists for word in text.split() if word.isalpha()}
