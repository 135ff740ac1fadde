"""Writes a table as Markdown, LaTeX or CSV. In each, users' text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from nodemt_cli.report.text import display_width, printable

MISSING = "–"

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\, LaTeX would read them as its arguments
    **{sign: rf"\texttt{{\char{ord(sign)}}}" for sign in '"`'},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}\allowbreak{}",
    "±": r"$\pm$",
    MISSING: r"\textendash{}",
    **{letter: letter for letter in "ßæÆøØœŒłŁ¿¡"},
}
# The combining accents that every LaTeX has, and their commands.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    numeric: bool = True
    best: frozenset[int] = frozenset()  # the rows with the best score on their test set
    starred: frozenset[int] = frozenset()  # the rows that differ significantly from the first


Table = list[Column]  # the first column names the rows


def markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))


def as_markdown(columns: Table, notes: Sequence[str] = ()) -> str:
    padded = []
    for column in columns:
        starred = (cell + "*" * (row in column.starred) for row, cell in enumerate(column.cells))
        cells = list(map(markdown_text, (column.title, *starred)))
        width = max(3, *map(display_width, cells))
        gaps = [" " * (width - display_width(cell)) for cell in cells]
        title, *body = [
            gap + cell if column.numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)
        ]
        padded.append([title, "-" * (width - 1) + (":" if column.numeric else "-"), *body])
    table = "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))
    return "\n\n".join([table, *map(markdown_text, notes)])


def as_csv(columns: Table) -> str:
    """A byte-order mark tells Excel that it is UTF-8, and a leading ' that a cell is no formula."""

    def cell(text: str) -> str:
        text = printable(text)
        return "" if text == MISSING else "'" * text.lstrip().startswith(_FORMULA_STARTS) + text

    rows = zip(*([column.title, *column.cells] for column in columns), strict=True)
    csv.writer(file := io.StringIO()).writerows(map(cell, row) for row in rows)
    return "\ufeff" + file.getvalue()


def as_latex(columns: Table, notes: Sequence[str]) -> str:
    """Return a `table` environment that needs no package."""

    def heading(column: Column) -> str:
        lines = map(latex_text, column.title.split(" ", 1))
        return (
            rf"\shortstack[{'lr'[column.numeric]}]{{" + r"\\".join(rf"\strut {line}" for line in lines) + "}"
        )

    def cell(column: Column, row: int) -> str:
        text = latex_text(column.cells[row])
        return (rf"\textbf{{{text}}}" if row in column.best else text) + r"\rlap{$^*$}" * (
            row in column.starred
        )

    rows = [[cell(column, row) for column in columns] for row in range(len(columns[0].cells))]
    head, *body = (" & ".join(row) + r" \\" for row in (list(map(heading, columns)), *rows))
    alignments = "".join("lr"[column.numeric] for column in columns)
    lines = [
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{2pt}",
        rf"\begin{{tabular*}}{{\textwidth}}{{@{{\extracolsep{{\fill}}}}{alignments}}}",
        *(r"\hline", head, r"\hline", *body, r"\hline"),
        r"\end{tabular*}",
        r"\par\smallskip{\raggedright\scriptsize",
        *(rf"{latex_text(note)}\par" for note in notes),
        "}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def latex_text(text: str) -> str:
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", printable(text))))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # or two would be joined into a dash or a quote


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop at this one, so it prints its number.
    return rf"\ifdefined\Umathchar {character}\else{{[U+{ord(character):04X}]}}\fi{{}}"
