"""Reading pairs from rows of cells: finding the header and the two text columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.limits import MAX_COLUMNS
from nodemt_cli.formats.pairs import Pair, annotate, pairs_of_units
from nodemt_cli.formats.tables.columns import check_columns, language_labels
from nodemt_cli.text.languages import Direction, is_generic, language_of
from nodemt_cli.text.normalize import tidy

Row = tuple[int, list[str]]  # line number, cells

SAMPLE_ROWS = 200
COLUMNS_REMEDY = (
    "Name its languages in column order with --columns, as in --columns en,fr (- skips a column)."
)
_HEADER_WITHIN_ROWS = 20
# The error values of spreadsheet formulas, in English and other common languages.
_ERRORS = {
    *("#N/A", "#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
    *("#N/D", "#¿NOMBRE?", "#¡VALOR!", "#¡REF!", "#NV", "#WERT!", "#BEZUG!", "#NOM?", "#VALEUR!", "#VALOR!"),
}
# Headings such as sourceLang and sourceString, in tables where each row names its own languages.
_ROLES = [
    re.compile(f"({side})[ _-]?({role})", re.I)
    for side in ("source|src", "target|tgt|trg")
    for role in ("lang|language|locale", "string|text|sentence|")
]


def table_pairs(
    rows: Iterator[Row], direction: Direction, columns: Sequence[str], name: str, extra: Collection[str] = ()
) -> Iterator[Pair]:
    rows = (row for row in rows if "".join(row[1]).strip())
    sample = [_limit_width(row, name) for row in islice(rows, SAMPLE_ROWS)]
    if not sample:
        return
    header = find_header(sample, direction, columns)
    labels = [tidy(cell) for cell in sample[header][1]] if header is not None else []
    body = chain(sample if header is None else sample[header + 1 :], rows)
    where = f"{name}, line {sample[header or 0][0]}"

    if not columns and (roles := language_roles(labels)):
        units = (
            (number, by_language(labels, cells, roles, extra), _width_problem(cells, len(labels)))
            for number, cells in body
        )
        yield from pairs_of_units(units, direction, name, extra=extra)
        return
    examples = [cells for _, cells in sample[0 if header is None else header + 1 :]]
    languages = language_labels(labels, examples, direction)
    indices = direction.locate(columns or languages, where)
    if indices is None:
        raise direction.not_found(name, _likely_header(sample), COLUMNS_REMEDY)
    width = len(labels) or Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    if max(indices) >= max(len(cells) for _, cells in sample):
        raise InputError(
            f"{where}: --columns needs {max(indices) + 1} columns, and this has {width}. "
            "Correct --columns, or name the separator with --delimiter."
        )
    if columns and _contradicts(labels, indices, direction):
        raise InputError(
            f"{where}: the header puts the languages elsewhere than --columns. Leave --columns out."
        )
    if not (columns and direction.is_among(labels)):  # else the user has confirmed the header
        check_columns(examples, indices, not columns, direction, where)
    for number, cells in sample[: header or 0]:
        # A row that fills both columns may be a pair and not a title, so it is counted as dropped.
        if all(index < len(cells) and cells[index].strip() for index in indices):
            yield number, "", "", "above_header"
    yield from _pairs(body, indices, max(width, len(columns)), labels, labels or columns, extra)


def find_header(sample: Sequence[Row], direction: Direction, columns: Sequence[str]) -> int | None:
    """Return the index of the header among the non-empty rows, or None. Rows above it are a title."""
    first_full_row = True
    for index, (_, cells) in enumerate(sample[:_HEADER_WITHIN_ROWS]):
        labels = [tidy(cell) for cell in cells[:MAX_COLUMNS]]
        if direction.is_among(labels) or language_roles(labels):
            return index
        if first_full_row and sum(map(bool, labels)) > 1:
            chosen = [label for label, column in zip(labels, columns, strict=False) if column != "-"]
            if chosen and all(map(is_generic, chosen)):
                return index
            first_full_row = False
    return None


def language_roles(labels: Sequence[str]) -> list[int]:
    """Return the columns of source language, source text, target language and target text, if all exist."""
    indices = [[index for index, label in enumerate(labels) if role.fullmatch(label)] for role in _ROLES]
    return [found[0] for found in indices] if all(indices) else []


def by_language(
    labels: Sequence[str], cells: Sequence[str], roles: Sequence[int], extra: Collection[str]
) -> dict[str, str]:
    """Return the texts of a row that names its own languages, and its `extra` cells."""
    source_language, source, target_language, target = (_cell(cells, role) for role in roles)
    return {source_language: source, target_language: target} | extra_cells(labels, cells, extra)


def extra_cells(labels: Iterable[str], cells: Iterable[str], extra: Collection[str]) -> dict[str, str]:
    return {label: cell for label, cell in zip(labels, cells, strict=False) if label.lower() in extra}


def _limit_width(row: Row, name: str) -> Row:
    number, cells = row
    if any(cells[MAX_COLUMNS:]):
        raise InputError(
            f"{name}, line {number}: over the limit of {MAX_COLUMNS:,} columns. Put one pair in each row."
        )
    return number, cells[:MAX_COLUMNS]


def _pairs(
    rows: Iterator[Row],
    indices: tuple[int, int],
    width: int,
    header: list[str],
    labels: Sequence[str],
    extra: Collection[str],
) -> Iterator[Pair]:
    source, target = indices
    for number, cells in rows:
        if len(cells) > width:
            if problem := _width_problem(cells, width):
                yield number, "", "", problem
                continue
            cells = cells[:width]
        if cells != header:  # joined files repeat their header
            pair = number, _cell(cells, source), _cell(cells, target), ""
            yield annotate(pair, labels, cells, extra) if extra else pair


def _cell(cells: Sequence[str], index: int) -> str:
    return cells[index] if index < len(cells) and cells[index] not in _ERRORS else ""


def _width_problem(cells: Sequence[str], width: int) -> str:
    """Return a drop reason if a row has extra cells, as a delimiter inside a sentence causes."""
    return "extra_columns" if "".join(cells[width:]).strip() else ""


def _contradicts(labels: Sequence[str], indices: tuple[int, int], direction: Direction) -> bool:
    chosen = [labels[index] for index in indices if index < len(labels)]
    return direction.is_among(labels) and direction.locate(chosen, "") != (0, 1)


def _likely_header(sample: Sequence[Row]) -> list[str]:
    full = [cells for _, cells in sample[:_HEADER_WITHIN_ROWS] if sum(map(bool, cells)) > 1] or [sample[0][1]]
    return next((cells for cells in full if sum(bool(language_of(cell)) for cell in cells) > 1), full[0])
