"""The cleaning rules that need only a pair's two lines."""

import re
from collections import Counter

import regex

from nodemt_cli.text.spans import NUMBER, find_spans, number_value

REASONS = ("", "mojibake", "markup", "junk", "copy", "numbers")
MIN_LETTER_SHARE, SHORT_LINE = 0.3, 12  # characters
MIN_COPIED_LETTERS = 12  # a name or a word such as "OK" may well be its own translation

# The commonest traces of UTF-8 that was read as Windows-1252, and the replacement character.
_MOJIBAKE = re.compile("\ufffd|â€|[ÃÐÑ][\x80-\x9f¡-ª¬-º¼-¾]")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")
_IGNORED = regex.compile(r"(?:[^\p{L}\p{M}\p{N}\p{S}?？؟.,-]|[.,-](?!\d))+")
_DIGIT = re.compile(r"\d")
_TAG_NAME = re.compile(r"</?[\w:.-]*")


def problem(source: str, target: str) -> str:
    """Return the first of `REASONS` that applies to the pair."""
    if _MOJIBAKE.search(source) or _MOJIBAKE.search(target):
        return "mojibake"
    if "<" in source or "<" in target:
        (source, source_tags), (target, target_tags) = _without_tags(source), _without_tags(target)
        if source_tags != target_tags:
            return "markup"
    source_letters, target_letters = _NOT_LETTERS.sub("", source), _NOT_LETTERS.sub("", target)
    if _is_junk(source, source_letters) or _is_junk(target, target_letters):
        return "junk"
    if len(source_letters) >= MIN_COPIED_LETTERS and source_letters.casefold() == target_letters.casefold():
        return "copy"
    return "numbers" if _DIGIT.search(source) and _numbers_differ(source, target) else ""


def duplicate_key(source: str, target: str) -> int:
    """Return a hash that ignores case, spaces and punctuation, except question marks and decimal points."""
    return hash((_IGNORED.sub("", source).casefold(), _IGNORED.sub("", target).casefold()))


def odd_case(source: str, target: str) -> int:
    """Count the sides that are all upper case or all lower case."""
    return source.isupper() + source.islower() + target.isupper() + target.islower()


def _without_tags(line: str) -> tuple[str, Counter[str]]:
    """Return a line's text and its tag names. Attributes are ignored, as they may be translated."""
    tags = [span.text for span in find_spans(line) if span.kind == "tag"]
    for tag in set(tags):
        line = line.replace(tag, " ")
    return line, Counter(name.lower() for tag in tags for name in _TAG_NAME.findall(tag)[:1])


def _is_junk(line: str, letters: str) -> bool:
    characters = len(line) - line.count(" ")
    return not letters or (characters > SHORT_LINE and len(letters) < MIN_LETTER_SHARE * characters)


def _numbers_differ(source: str, target: str) -> bool:
    """Return whether each side has a number that the other lacks. One side alone may spell it out."""
    in_source, in_target = _numbers(source), _numbers(target)
    return _lacks_one(in_target, in_source) and _lacks_one(in_source, in_target)


def _numbers(line: str) -> list[set[str]]:
    return [_variants(number_value(number)) for number in NUMBER.findall(line)]


def _variants(value: str) -> set[str]:
    """Return the ways to write a number in a translation: 2 for 2,000,000, 3 for 15.00, 60 for 1960."""
    parts = [value.replace(".", ""), *value.split(".")]
    hours = [str(int(part) % 12) for part in parts[1:2] if len(part) == 2 and 12 < int(part) < 24]
    decades = [value[2:]] if len(value) == 4 and value.startswith("19") else []
    return {part.strip("0") for part in parts + hours + decades} - {""}


def _lacks_one(side: list[set[str]], numbers: list[set[str]]) -> bool:
    present = set().union(*side)
    return any(variants and not variants & present for variants in numbers)
