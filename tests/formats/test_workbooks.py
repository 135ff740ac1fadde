import datetime
import io
import zipfile

import openpyxl
import pytest
from reading import read

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.tables.number_formats import as_shown

pytestmark = pytest.mark.usefixtures("nodemt")  # for its working folder

MOMENT = datetime.datetime(2024, 3, 9, 14, 5)


def workbook(*rows):
    """A cell is a value, or a value and its format."""
    book = openpyxl.Workbook()
    for number, row in enumerate([("en", "es", "changed"), *rows], 1):
        for column, cell in enumerate(row, 1):
            value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
            book.active.cell(number, column, value).number_format = number_format
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def rewritten(data, changes):
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(saved := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            text = archive.read(name).decode()
            for old, new in changes.items():
                text = text.replace(old, new)
            copy.writestr(name, text)
    return saved.getvalue()


def test_cells_are_read_as_shown(caplog):
    cells = [(0.5, "0%"), (7, "000"), (1234.5, '"$"#,##0.00'), (datetime.time(9, 30), "h:mm"), True, "#N/A"]
    rows = [(f"Row {letter}", cell, (MOMENT, "d-mmm")) for letter, cell in zip("abcdef", cells, strict=True)]
    shown = ["50%", "007", "$1,234.50", "9:30", "TRUE", ""]
    assert [pair[1] for pair in read(workbook(*rows))] == shown
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (0.125, "0%", "13%"),
        (2.675, "0.00", "2.68"),
        (50, '0"%"', "50%"),
        (-3, "$0.0#", "-$3.0"),
        (-1234, "#,##0_);[Red](#,##0)", "(1,234)"),
        (5, r"#,##0.00\ [$€-407]", "5.00 €"),
        (1e300, "0", "1" + "0" * 300),
        (MOMENT, "dd/mm/yyyy hh:mm:ss", "09/03/2024 14:05:00"),
        (MOMENT, "m/d/yy h:mm AM/PM", "3/9/24 2:05 PM"),
        *((1234.5, unknown, None) for unknown in ["# ?/?", "0.00E+00", "0,", "[>9]0;0.0", "000-00", "#"]),
        *((MOMENT, regional, None) for regional in ["mm-dd-yy", "d-mmm"]),
    ],
)
def test_number_formats(value, number_format, shown):
    assert as_shown(value, number_format) == shown


def test_a_format_that_is_not_followed_gets_one_warning(caplog):
    assert read(workbook(*[("A half", (0.5, "# ?/?"))] * 2)) == [("A half", "0.5")] * 2
    assert caplog.text.count("may not be how it is shown") == 1
    assert "line 2" in caplog.text


def test_any_error_is_an_empty_cell():
    assert read(rewritten(workbook(("Tea", "#N/A")), {"#N/A": "#BUSY!"})) == [("Tea", "")]


def test_strict_open_xml():
    usual, strict = "http://schemas.openxmlformats.org/", "http://purl.oclc.org/ooxml/"
    changes = {
        f"{usual}spreadsheetml/2006/main": f"{strict}spreadsheetml/main",
        f"{usual}officeDocument/2006/": f"{strict}officeDocument/",
        "<workbook ": '<workbook conformance="strict" ',
    }
    assert read(rewritten(workbook(("Tea", "Té")), changes)) == [("Tea", "Té")]


def test_a_hidden_sheet_is_named(caplog):
    assert read(rewritten(workbook(("Tea", "Té")), {'"visible"': '"hidden"'})) == []
    assert "is hidden" in caplog.text


def test_an_impossible_row_number_is_refused():
    with pytest.raises(InputError, match="more than 1,048,576 rows"):
        read(rewritten(workbook(("Tea", "Té")), {'row r="2"': 'row r="9999999999"'}))
