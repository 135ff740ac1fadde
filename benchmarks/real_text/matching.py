"""Finding words and tags in a translation. It shares no pattern for spans with the code that it measures."""

from xml.etree import ElementTree

import regex

from nodemt_cli.text.words import WORD, WORD_CHARACTER

Pair = tuple[str, str]  # a source and its reference

TAG = regex.compile(r"</?[A-Za-z_][^<>]*+>")


def whole(text: str) -> regex.Pattern:
    """Return a pattern for this text where it is not part of a longer word."""
    before = f"(?<!{WORD_CHARACTER})" if WORD.match(text[0]) else ""
    after = f"(?!{WORD_CHARACTER})" if WORD.match(text[-1]) else ""
    return regex.compile(before + regex.escape(text) + after)


def occurrences(text: str, line: str) -> int:
    return len(whole(text).findall(line))


def lower_words(line: str) -> list[str]:
    return WORD.findall(line.lower())


def parses(line: str) -> bool:
    """Whether the line is well-formed as the content of an XML element."""
    try:
        ElementTree.fromstring(f"<line>{line}</line>")
    except ElementTree.ParseError:
        return False
    return True
