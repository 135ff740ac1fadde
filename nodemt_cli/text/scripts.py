"""Detecting the script of a text. Scripts are named by their ISO 15924 codes, as in language tags."""

from collections.abc import Sequence

import regex

from nodemt_cli.text.words import UNSPACED

# These codes stand for a style or a mix of the scripts that Unicode knows.
_MIXES = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hani", "Hira", "Kana"], "Kore": ["Hang", "Hani"]}
_WITHOUT_SPACES = {"Hani", "Hans", "Hant", "Jpan", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt"}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 200
_LETTER = regex.compile(r"\p{L}")
_UNSPACED_LETTER = regex.compile(rf"(?=\p{{L}})[{UNSPACED}]")


def sample(lines: Sequence[str]) -> str:
    """Return a bounded amount of text, spread evenly over the lines."""
    return "\n".join(line[:_SAMPLE_CHARACTERS] for line in lines[:: len(lines) // _SAMPLE_LINES + 1])


def share_in_script(text: str, script: str) -> float:
    """Return the share of a text's letters that are in a script; 0 if Unicode has no such script."""
    members = "".join(rf"\p{{Script_Extensions={name}}}" for name in _MIXES.get(script, [script]))
    try:
        return _share(text, regex.compile(rf"(?=\p{{L}})[{members}]"))
    except regex.error:
        return 0


def has_no_spaces(script: str | None) -> bool:
    return script in _WITHOUT_SPACES


def is_unspaced_text(text: str) -> bool:
    """Whether a text is in a script without spaces. Names and terms in Latin letters may outnumber it."""
    return _share(text, _UNSPACED_LETTER) > 1 / 3


def _share(text: str, letter: regex.Pattern) -> float:
    return len(letter.findall(text)) / max(1, len(_LETTER.findall(text)))
