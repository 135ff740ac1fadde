"""Where to cut a sentence that a model cannot translate whole."""

from collections.abc import Iterator
from functools import lru_cache

import regex
from babel.lists import format_list

from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import locale_of
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.text.spans import NUMBER
from nodemt_cli.text.words import UNSPACED, WORD, count_words
from nodemt_cli.translation.glossary import find_terms
from nodemt_cli.translation.sentence import Sentence

MIN_WORDS = 3  # on either side of a cut, unless it is at punctuation
FUNCTION_WORD_RANK = 100
# The strength of each kind of boundary, and how much of it a cut at the very edge of a sentence loses.
STOP, COMMA, CONJUNCTION, PHRASE, WORDS, INSIDE_PHRASE = 5, 4, 2.5, 1, -0.5, -2
BALANCE = 12

_GAP = regex.compile(
    rf"\s++|(?<=[{UNSPACED}])(?=[{UNSPACED}])(?=[\p{{L}}\p{{Ps}}])|(?<=\p{{L}}[—―])(?=\p{{L}})"
)
_STRONG_END = regex.compile(r"(?r)(?:[;:；：؛.!?…—–)\]）]| -)[\p{Pf}\"]?")
_COMMA = regex.compile(r"(?r)[,，、،][\p{Pf}\"]?")
_LONG_WORD_AND_STOP = regex.compile(r"(?r)\p{Ll}{4}\.")
_STRONG_START = regex.compile(r"[(\[（—–¿¡«“]")


def best_cuts(sentence: Sentence, language: Language, parts: int = 2) -> list[int]:
    """Return the strongest boundaries near those of equal parts. A sentence that is too short has none."""
    text, total = sentence.text, count_words(sentence.text)
    letters = [position for position, sign in enumerate(text) if sign.isalpha()]
    best: dict[int, tuple[float, int]] = {}
    for position, strength in _boundaries(sentence, language):
        share = position / len(text)
        has_room = strength >= COMMA - 1 or min(share, 1 - share) * total >= MIN_WORDS - 0.5
        if has_room and letters[0] < position <= letters[-1]:
            nearest = min(max(1, round(share * parts)), parts - 1)
            score = strength - BALANCE * (share * parts - nearest) ** 2
            if nearest not in best or score > best[nearest][0]:
                best[nearest] = score, position
    return [position for _, position in best.values()]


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
    # Sentences inside a quotation are not split beforehand. Any other full stop here ends an abbreviation.
    is_abbreviation = before.endswith(".") and not (_LONG_WORD_AND_STOP.match(before) and after[:1].isupper())
    if (_STRONG_END.match(before) and not is_abbreviation) or _STRONG_START.match(after):
        return STOP
    if _COMMA.match(before):
        return COMMA
    before = before.strip()
    if after in _conjunctions(language.code):
        return CONJUNCTION
    if is_abbreviation or _is_function_word(before, language):
        return INSIDE_PHRASE
    if _is_function_word(after, language):
        return PHRASE
    return INSIDE_PHRASE if after[:1].isupper() and before[:1].isupper() else WORDS


def _is_function_word(word: str, language: Language) -> bool:
    return language.rank(word) < FUNCTION_WORD_RANK


@lru_cache(maxsize=32)
def _conjunctions(lang: str) -> set[str]:
    """Return the language's "and" and "or", from the way that its locale writes lists."""
    locale = locale_of(lang)
    lists = (format_list(["0", "1"], style, locale) for style in ("standard", "or")) if locale else ()
    return {word for text in lists for word in text.split() if word.isalpha()}
