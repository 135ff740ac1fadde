"""Normalising whitespace, invisible characters, Unicode forms and accents."""

import re
import unicodedata
from collections.abc import Callable
from itertools import pairwise
from typing import Literal

import regex

Normalization = Literal["unicode", "ascii", "drop-non-ascii", "none"]

MAX_MARK_RUN = 500  # Unicode normalisation sorts each run of combining marks, in quadratic time
_MARK_RUN = regex.compile(rf"(?<!\p{{M}})\p{{M}}{{{MAX_MARK_RUN + 1},}}+")

# Terminal colour codes, controls, soft hyphens, zero-width spaces, direction marks and byte-order marks.
# The zero-width joiner and non-joiner stay: Persian, Indic scripts and emoji need them.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u180e\u200b\u200e\u200f"
    "\u202a-\u202e\u2060-\u2064\u2066-\u2069\ud800-\udfff\ufeff]"
)
_ACCENT = re.compile("[\u0300-\u036f]")  # not the vowel signs of other scripts
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_NOT_LETTER_OR_STOP = re.compile(r"[^a-zA-Z.!?]+")


def tidy(line: str) -> str:
    """Remove invisible characters, collapse whitespace to single spaces, and strip the ends."""
    if not line.isprintable():
        line = _INVISIBLE.sub("", line)
    elif "  " not in line:
        return line.strip()
    return " ".join(line.split())


def normalize_unicode(line: str, form: Literal["NFC", "NFD"] = "NFC") -> str:
    """Apply `unicodedata.normalize` in linear time, by splitting any very long run of combining marks."""
    if len(line) <= MAX_MARK_RUN:
        return unicodedata.normalize(form, line)
    cuts = [
        cut for run in _MARK_RUN.finditer(line) for cut in range(run.start(), run.end(), MAX_MARK_RUN)[1:]
    ]
    pieces = (line[start:end] for start, end in pairwise([0, *cuts, len(line)]))
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def without_accents(text: str) -> str:
    return normalize_unicode(_ACCENT.sub("", normalize_unicode(text, "NFD")))


def normalize_ascii(line: str) -> str:
    """Drop accents, put a space before . ! and ?, and turn all else but ASCII letters into spaces."""
    if not line.isascii():
        line = _NON_ASCII.sub(_unless_accent, normalize_unicode(line, "NFD"))
    line = line.replace(".", " .").replace("!", " !").replace("?", " ?")
    return _NOT_LETTER_OR_STOP.sub(" ", line).strip()


def _unless_accent(match: re.Match[str]) -> str:
    return "" if unicodedata.category(match[0]) == "Mn" else match[0]


def drop_non_ascii(line: str) -> str:
    """Delete non-ASCII characters, as the CS224N data does: "niños" becomes "nios"."""
    return tidy(_NON_ASCII.sub("", normalize_unicode(line)))


NORMALIZERS: dict[Normalization, Callable[[str], str]] = {
    "unicode": normalize_unicode,
    "ascii": normalize_ascii,
    "drop-non-ascii": drop_non_ascii,
    "none": str,
}
