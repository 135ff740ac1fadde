"""Limits on the size of input. Each is far above what real text needs."""

from nodemt_cli.core.errors import InputError

MAX_LINE_CHARACTERS = 1_000_000  # also of a cell, a segment, a cue or a message
MAX_EXPANSION = 200  # times the compressed size; text comes to about 4
FREE_EXPANSION_BYTES = 16 << 20  # any file may expand to this much, whatever its compressed size
MAX_XML_DEPTH = 200
MAX_UNIT_CHARACTERS = 10_000_000  # of one translation unit, in all its languages
MAX_UNIT_ELEMENTS = 100_000
MAX_COLUMNS = 1_000  # not counting empty ones at the end
MAX_SHEET_ROWS = 1 << 20  # Excel's own


def max_expanded(stored_bytes: int) -> int:
    return max(FREE_EXPANSION_BYTES, MAX_EXPANSION * stored_bytes)


def too_long(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
        "Cut it into sentences, one a line."
    )
