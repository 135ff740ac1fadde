"""The numbers that a test set has, and others to put in their place."""

from collections.abc import Sequence
from random import Random

import regex

from benchmarks.real_text.matching import Pair, lower_words
from nodemt_cli.text.spans import NUMBER, number_value
from nodemt_cli.text.words import WORD, WORD_CHARACTER

# Test sets of short sentences have few digits, so these words give up their places too.
SPELLED = {
    "de": "zwei drei vier fünf sechs sieben acht neun zehn zwanzig dreißig",
    "en": "two three four five six seven eight nine ten twenty thirty",
    "es": "dos tres cuatro cinco seis siete ocho nueve diez veinte treinta",
    "fr": "deux trois quatre cinq six sept huit neuf dix vingt trente",
}
_VALUES = [*range(2, 11), 20, 30]
# A part of a time, a range or a code cannot be replaced alone.
_ALONE = regex.compile(
    rf"(?<!{WORD_CHARACTER}|[-:/]|\d[.,])(?>{NUMBER.pattern}|{WORD.pattern})(?!{WORD_CHARACTER}|[-:/]\w)"
)


def values(line: str) -> list[str]:
    return [number_value(number) for number in NUMBER.findall(line)]


def spelled_values(line: str, language: str) -> list[str]:
    spelled = _spelled(language)
    return [spelled[word] for word in lower_words(line) if word in spelled]


def number_slots(pairs: Sequence[Pair], source_lang: str, target_lang: str) -> list[tuple[str, str]]:
    """Return the source text before and after each number that both sides have, in digits or in words."""
    slots = []
    for source, reference in pairs:
        theirs = {value for value, _ in _numbers(reference, target_lang)}
        slots += [
            (source[: match.start()], source[match.end() :])
            for value, match in _numbers(source, source_lang)
            if value in theirs
        ]
    return slots


def draw_number(random: Random, language: str) -> str:
    """Draw a number of 1 to 7 digits. One in five has decimals, and some long ones have separators."""
    thousands, point = ",." if language == "en" else ".,"
    digits = random.randint(1, 7)
    decimals = min(digits - 1, random.randint(1, 2)) if random.random() < 0.2 else 0
    integer = random.randrange(max(2, 10 ** (digits - decimals - 1)), 10 ** (digits - decimals))
    text = f"{integer:,}".replace(",", thousands) if random.random() < 0.4 else str(integer)
    return text + (point + "".join(random.choices("123456789", k=decimals)) if decimals else "")


def _spelled(language: str) -> dict[str, str]:
    return dict(zip(SPELLED.get(language, "").split(), map(str, _VALUES), strict=False))


def _numbers(line: str, language: str) -> list[tuple[str, regex.Match]]:
    spelled = _spelled(language)
    return [
        (spelled.get(match[0].lower()) or number_value(match[0]), match)
        for match in _ALONE.finditer(line)
        if match[0].lower() in spelled or NUMBER.fullmatch(match[0])
    ]
