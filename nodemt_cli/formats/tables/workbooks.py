"""Reading pairs from an xlsx workbook. openpyxl refuses XML entities, because defusedxml is installed."""

import io
import logging
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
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
_READ_ERRORS = (
    *(SyntaxError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
    *(EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error),
)
_STRICT = b"http://purl.oclc.org/ooxml/"
_TRANSITIONAL_NAMESPACES = {
    b"spreadsheetml/main": b"http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    b"officeDocument/relationships": b"http://schemas.openxmlformats.org/officeDocument/2006/relationships",
}


class _Unformatted(str):
    """The raw value of a cell whose number format is not supported."""


def workbook_pairs(
    path: Path, direction: Direction, columns: Sequence[str], extra: Collection[str]
) -> Iterator[Pair]:
    """Yield the pairs of every visible sheet that has both languages, and warn of the other sheets."""
    import openpyxl

    skipped: dict[str, LanguagesNotFoundError] = {}
    found = False
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            # openpyxl warns about styles and extensions, which do not affect the text.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(
                _transitional(file), read_only=True, data_only=True, keep_links=False
            )
            with closing(book):
                for sheet in book.worksheets:
                    if sheet.sheet_state != "visible":
                        logger.warning(f"{path}: the sheet {sheet.title!r} is hidden, and is left out.")
                        continue
                    try:
                        name = f"{path}, sheet {sheet.title!r}"
                        for pair in _checked(
                            table_pairs(_rows(sheet), direction, columns, name, extra), name
                        ):
                            found = True
                            yield pair
                    except LanguagesNotFoundError as error:
                        skipped[sheet.title] = error
    except _READ_ERRORS as error:
        raise InputError(
            f"{path} is not a readable xlsx workbook ({error}). Save it again, or as CSV."
        ) from error
    for title, missing in skipped.items():
        if not found:
            raise missing
        logger.warning(f"{path}: the sheet {title!r} does not have both languages, and is left out.")


def _transitional(file: IO[bytes]) -> IO[bytes]:
    """Convert a Strict Open XML workbook to the Transitional form, which openpyxl reads."""
    with zipfile.ZipFile(file) as archive:
        if _STRICT not in archive.read("xl/workbook.xml"):
            return file
        with zipfile.ZipFile(converted := io.BytesIO(), "w") as copy:
            for name in dict.fromkeys(archive.namelist()):
                data = archive.read(name)
                for strict, transitional in _TRANSITIONAL_NAMESPACES.items():
                    data = data.replace(_STRICT + strict, transitional)
                copy.writestr(name, data)
    return converted


def _checked(pairs: Iterator[Pair], name: str) -> Iterator[Pair]:
    warned = False
    for pair in pairs:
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

    def text(cell: Any) -> str:
        if cell.value is None:
            return ""
        return unescape(cell.value) if cell.data_type == "s" else _formatted(cell)

    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > MAX_SHEET_ROWS:
            raise ValueError(f"{sheet.title!r} has more than {MAX_SHEET_ROWS:,} rows")
        if cells:
            yield number, list(map(text, cells))


def _formatted(cell: Any) -> str:
    """Return the text of a cell that is stored as a number, a date or a boolean. An error gives none."""
    from nodemt_cli.formats.tables.number_formats import as_shown

    if cell.data_type == "e":
        return ""
    if isinstance(cell.value, bool | str):
        return str(cell.value).upper() if cell.data_type == "b" else str(cell.value)
    shown = as_shown(cell.value, cell.number_format)
    return _Unformatted(str(cell.value).removesuffix(" 00:00:00")) if shown is None else shown
