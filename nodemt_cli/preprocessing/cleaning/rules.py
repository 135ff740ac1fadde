"""What can be told of a pair from its two lines alone."""

import re
from collections import Counter

import regex

from nodemt_cli.text.spans import NUMBER, find_spans, number_value

REASONS = ("", "mojibake", "markup", "junk", "copy", "numbers")
LEAST_LETTER_SHARE, SHORT_LINE = 0.3, 12  # characters
LEAST_COPIED_LETTERS = 12  # a name or a word such as "OK" may well be its own translation

# The commonest traces of UTF-8 that was read as Windows-1252, and the sign of a byte that was lost.
_MOJIBAKE = re.compile("\ufffd|â€|[ÃÐÑ][\x80-\x9f¡-ª¬-º¼-¾]")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")
_NOT_MEANING = regex.compile(r"(?:[^\p{L}\p{M}\p{N}\p{S}?？؟.,-]|[.,-](?!\d))+")
_DIGIT = re.compile(r"\d")
_TAG_NAME = re.compile(r"</?[\w:.-]*")


def problem(source: str, target: str) -> str:
    """The first of `REASONS` that the pair shows."""
    if _MOJIBAKE.search(source) or _MOJIBAKE.search(target):
        return "mojibake"
    if "<" in source or "<" in target:
        (source, source_tags), (target, target_tags) = _without_tags(source), _without_tags(target)
        if source_tags != target_tags:
            return "markup"
    source_letters, target_letters = _NOT_LETTERS.sub("", source), _NOT_LETTERS.sub("", target)
    if _is_junk(source, source_letters) or _is_junk(target, target_letters):
        return "junk"
    if len(source_letters) >= LEAST_COPIED_LETTERS and source_letters.casefold() == target_letters.casefold():
        return "copy"
    return "numbers" if _DIGIT.search(source) and _numbers_differ(source, target) else ""


def likeness(source: str, target: str) -> int:
    """Equal for pairs that differ only in case, spaces and punctuation. Questions and 1.5 keep theirs."""
    return hash((_NOT_MEANING.sub("", source).casefold(), _NOT_MEANING.sub("", target).casefold()))


def oddness(source: str, target: str) -> int:
    """How many sides are all in capitals, or have none."""
    return source.isupper() + source.islower() + target.isupper() + target.islower()


def _without_tags(line: str) -> tuple[str, Counter[str]]:
    """The line's text, and the names of its tags. Their attributes may be translated."""
    tags = [span.text for span in find_spans(line) if span.kind == "tag"]
    for tag in set(tags):
        line = line.replace(tag, " ")
    return line, Counter(name.lower() for tag in tags for name in _TAG_NAME.findall(tag)[:1])


def _is_junk(line: str, letters: str) -> bool:
    characters = len(line) - line.count(" ")
    return not letters or (characters > SHORT_LINE and len(letters) < LEAST_LETTER_SHARE * characters)


def _numbers_differ(source: str, target: str) -> bool:
    """Whether each side has a number that the other lacks. One side alone may have it as a word."""
    ours, theirs = _numbers(source), _numbers(target)
    return _lacks_one(theirs, ours) and _lacks_one(ours, theirs)


def _numbers(line: str) -> list[set[str]]:
    return [_readings(number_value(number)) for number in NUMBER.findall(line)]


def _readings(value: str) -> set[str]:
    """Zeros may stand for "million", a point may part a time, 15 o'clock is 3, and 1960 is the 60s."""
    parts = [value.replace(".", ""), *value.split(".")]
    hours = [str(int(part) % 12) for part in parts[1:2] if len(part) == 2 and 12 < int(part) < 24]
    decades = [value[2:]] if len(value) == 4 and value.startswith("19") else []
    return {part.strip("0") for part in parts + hours + decades} - {""}


def _lacks_one(side: list[set[str]], numbers: list[set[str]]) -> bool:
    present = set().union(*side)
    return any(readings and not readings & present for readings in numbers)
