"""Pairs from the sheets of an xlsx workbook. openpyxl refuses XML entities, as defusedxml is installed."""

import io
import logging
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS, MAX_SHEET_ROWS, too_long
from nodemt_cli.formats.pairs import Pair
from nodemt_cli.formats.tables.rows import Row, table_pairs
from nodemt_cli.text.languages import Direction, LanguagesNotFoundError

logger = logging.getLogger(__name__)

# openpyxl lets through whatever its zip and XML readers raise.
_DAMAGE = (
    *(SyntaxError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
    *(EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error),
)
# Strict Open XML differs from the usual kind in its namespaces, and openpyxl finds no sheet under them.
_STRICT = b"http://purl.oclc.org/ooxml/"
_USUAL_NAMESPACES = {
    b"spreadsheetml/main": b"http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    b"officeDocument/relationships": b"http://schemas.openxmlformats.org/officeDocument/2006/relationships",
}


class _Unformatted(str):
    """A cell's bare value, where its format could not be followed."""


def workbook_pairs(path: Path, direction: Direction, columns: Sequence[str]) -> Iterator[Pair]:
    """Every visible sheet that has both languages is read, and the others are named in a warning."""
    import openpyxl

    skipped: dict[str, LanguagesNotFoundError] = {}
    found = False
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            # openpyxl warns about styles and extensions, which do not affect the text.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(_usual(file), read_only=True, data_only=True, keep_links=False)
            with closing(book):
                for sheet in book.worksheets:
                    if sheet.sheet_state != "visible":
                        logger.warning(f"{path}: the sheet {sheet.title!r} is hidden, and is left out.")
                        continue
                    try:
                        for pair in _sheet_pairs(sheet, direction, columns, f"{path}, sheet {sheet.title!r}"):
                            found = True
                            yield pair
                    except LanguagesNotFoundError as error:
                        skipped[sheet.title] = error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a readable xlsx workbook ({error}). Save it again, or as CSV."
        ) from error
    for title, missing in skipped.items():
        if not found:
            raise missing
        logger.warning(f"{path}: the sheet {title!r} does not have both languages, and is left out.")


def _usual(file: IO[bytes]) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        if _STRICT not in archive.read("xl/workbook.xml"):
            return file
        with zipfile.ZipFile(converted := io.BytesIO(), "w") as copy:
            for name in dict.fromkeys(archive.namelist()):
                data = archive.read(name)
                for strict, usual in _USUAL_NAMESPACES.items():
                    data = data.replace(_STRICT + strict, usual)
                copy.writestr(name, data)
    return converted


def _sheet_pairs(sheet: Any, direction: Direction, columns: Sequence[str], name: str) -> Iterator[Pair]:
    warned = False
    for pair in table_pairs(_rows(sheet), direction, columns, name):
        for text in pair[1:3]:
            if len(text) > MAX_LINE_CHARACTERS:
                raise too_long(name, pair[0])
            if isinstance(text, _Unformatted) and not warned:
                warned = True
                logger.warning(
                    f"{name}, line {pair[0]}: a cell is read as {text}, which may not be how it is shown. "
                    "Format such cells as text and type them again, or save the sheet as CSV."
                )
        yield pair


def _rows(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > MAX_SHEET_ROWS:
            raise ValueError(f"{sheet.title!r} has more than {MAX_SHEET_ROWS:,} rows")
        if cells:
            yield (
                number,
                [
                    ""
                    if cell.value is None
                    else unescape(cell.value)
                    if cell.data_type == "s"
                    else _text(cell)
                    for cell in cells
                ],
            )


def _text(cell: Any) -> str:
    """Spreadsheets store some typed text as numbers, dates or booleans, and a failed formula as an error."""
    from nodemt_cli.formats.tables.number_formats import as_shown

    if cell.data_type == "e":
        return ""
    if isinstance(cell.value, bool | str):
        return str(cell.value).upper() if cell.data_type == "b" else str(cell.value)
    shown = as_shown(cell.value, cell.number_format)
    return _Unformatted(str(cell.value).removesuffix(" 00:00:00")) if shown is None else shown
