"""Pairs from one file that holds both languages."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from nodemt_cli.text.delimited import delimited_rows
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.pairs import Pair
from nodemt_cli.text.reader import physical_lines
from nodemt_cli.text.tables import table_pairs


def read_bilingual(
    path: Path,
    direction: Direction,
    columns: Sequence[str] = (),
    delimiter: str | None = None,
    encoding: str | None = None,
) -> Iterator[Pair]:
    rows = delimited_rows(physical_lines(path, encoding), delimiter, direction, columns, str(path))
    yield from table_pairs(rows, direction, columns, str(path))
