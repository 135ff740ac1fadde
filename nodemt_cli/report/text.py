"""Makes users' text safe to display, and measures its width."""

import re
import unicodedata

# Controls, lone surrogates (from file names that are not UTF-8), line separators and XML's non-characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def display_width(text: str) -> int:
    """Count the terminal cells that the text takes."""
    spacing = [char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf")]
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def label(text: str, limit: int) -> str:
    """Shorten text for a plot to `limit` characters, by cutting out its middle."""
    text, half = printable(text), (limit - 1) // 2
    return text if len(text) <= limit else f"{text[:half]}…{text[-half:]}"
