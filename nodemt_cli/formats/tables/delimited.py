"""Reading the rows of a TSV or CSV file, and spelling a cell for one."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS
from nodemt_cli.formats.tables.rows import SAMPLE_ROWS, Row, find_header
from nodemt_cli.text.languages import Direction

_DELIMITERS = "\t,;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*')
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_CELL = re.compile(rf" *{_QUOTED.pattern}(?![^\t,;|\n])|[^\t,;|\n]+")
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]|"")*+"(?![^\t\n])')
_OPEN_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]|"")*+\Z')


def delimited_rows(
    lines: Iterator[str], delimiter: str | None, direction: Direction, columns: Sequence[str], name: str
) -> Iterator[Row]:
    """Parse lines into rows of cells, detecting the delimiter and the quoting unless they are given."""
    sample = list(_sample(lines))
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        delimiter, sample[0] = delimiter or hint[1], ""
    delimiter = {"tab": "\t", "\\t": "\t"}.get(delimiter or "", delimiter)
    if delimiter is None:
        delimiter = _find_delimiter(sample, direction, columns, name)
    elif len(delimiter) != 1 or delimiter in '"\r\n':
        raise UsageError(f"--delimiter {delimiter!r} cannot separate cells. Give one character, or tab.")
    return _rows(chain(sample, lines), delimiter, sample, name)


def text_cell(text: str) -> str:
    """A leading space keeps a spreadsheet from running a cell as a formula. Our readers strip it."""
    return " " * text.lstrip().startswith(tuple("=+-@＝＋－＠")) + text.lstrip()


def _sample(lines: Iterator[str]) -> Iterator[str]:
    """Yield the first lines, and fewer of them if they are long."""
    characters = 0
    for line in islice(lines, SAMPLE_ROWS):
        yield line
        if (characters := characters + len(line)) > MAX_LINE_CHARACTERS:
            break


def _rows(lines: Iterable[str], delimiter: str, sample: Sequence[str], name: str) -> Iterator[Row]:
    quoted: bool | None = True
    if delimiter in "\t|":
        text = "\n".join(sample).replace(delimiter, "\t")
        quoted = _is_quoted(_OPEN_CELL.sub("x", text)) or _is_quoted(text)  # the sample may be cut short
    if quoted:
        return _quoted_rows(lines, delimiter, name)
    rows = ((number, line.split(delimiter)) for number, line in enumerate(lines, 1))
    if quoted is None:
        return (
            (number, [_unquoted(cell) if '""' in cell else cell for cell in cells]) for number, cells in rows
        )
    return rows


def _is_quoted(text: str) -> bool | None:
    """Return whether a TSV quotes its cells as spreadsheets do, or None if the sample does not show.

    In most TSV files a quote is an ordinary character. csv.Sniffer cannot tell the two kinds apart.
    """
    if '"' in _QUOTED_CELL.sub("", text):
        return False
    quoted = [cell[1:-1] for cell in _QUOTED_CELL.findall(text)]
    inside = "".join(quoted)
    if "\t" in inside or "\n" in inside:  # real quoting would make the lines differ in width
        return len({line.count("\t") for line in text.split("\n") if line}) > 1
    return True if '"' in inside or 2 * len(quoted) > len(re.findall(r"[^\t\n]+", text)) else None


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _quoted_rows(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {start}: a quote is out of place ({error}). "
            'Put quotes round the whole cell, and double those inside it: "He said ""no""".'
        ) from error


def _find_delimiter(sample: list[str], direction: Direction, columns: Sequence[str], name: str) -> str:
    """Return the delimiter that reveals a header, else one that half the lines have equally often."""
    for delimiter in _DELIMITERS:
        rows: list[Row] = []
        with suppress(InputError):  # the wrong separator, or a sample that ends inside a cell
            rows.extend(row for row in _rows(sample, delimiter, sample, name) if "".join(row[1]).strip())
        if any(len(cells) > 1 for _, cells in rows) and find_header(rows, direction, columns) is not None:
            return delimiter
    lines = [line for line in sample if line.strip()]
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t"
    # Sniffer takes the apostrophes and quotes in sentences for CSV quoting, so the cells' text is masked.
    outline = _CELL.sub("x", "\n".join(lines)).removeprefix("x\n")  # skip a title
    found = [delimiter for delimiter in _DELIMITERS if _is_regular(outline.split("\n"), delimiter)]
    if len(found) > 1:
        found = [delimiter for delimiter in found if _sniffs(outline, delimiter)]
    if len(found) == 1:
        return found[0]
    commonest = max(_DELIMITERS, key=outline.count)
    if columns and commonest in outline:
        raise InputError(f"{name} has no header, and its separator is not clear. Name it with --delimiter.")
    return commonest  # no pair can be read, but the error can then list the table's columns


def _is_regular(lines: list[str], delimiter: str) -> bool:
    """Return whether half the lines have this delimiter equally often."""
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return 2 * max(counts.values(), default=0) >= len(lines)


def _sniffs(text: str, delimiter: str) -> bool:
    try:
        return bool(csv.Sniffer().sniff(text, delimiter))
    except csv.Error:
        return False
