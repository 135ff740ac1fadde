"""Reading the files to score."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.scored import read_scored


def read_aligned(
    paths: Sequence[Path], encodings: Mapping[Path, str | None] | None = None
) -> dict[Path, list[str]]:
    """Every line of every file, blank ones included. The files must be equally long."""
    texts = read_scored({path: (encodings or {}).get(path) for path in paths})
    (first, expected), *others = texts.items()
    for path, lines in others:
        if len(lines) != len(expected):
            shorter, longer = sorted((lines, expected), key=len)
            only_blank = not any(line.strip() for line in longer[len(shorter) :])
            raise InputError(
                f"{first} has {len(expected):,} lines but {path} has {len(lines):,}. "
                + ("The extra lines at the end are blank, and blank lines count. " if only_blank else "")
                + "Give files with one line for each sentence, in the same order."
            )
    if not expected:
        raise InputError(f"{first} is empty, so there is nothing to score. Give one sentence a line.")
    return texts
