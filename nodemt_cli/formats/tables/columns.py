"""Checking, on a sample of rows, that the two chosen columns hold sentences."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

from nodemt_cli.core.errors import InputError
from nodemt_cli.text.languages import Direction

logger = logging.getLogger(__name__)

Cells = Sequence[str]

# A number, a date or a key: one ASCII word with a digit or an underscore in it.
_ID = re.compile(r"(?=.*[\d_])[!-~]{1,80}|[\d\W]+")
_LICENCE = re.compile(
    r"CC[- ]?(BY|0)\b|©|copyright\b|(public domain|licen[cs]e:|attribution:)|https?://\S+$", re.I
)
_MIN_SHARE = 0.9
_MIN_REPEATS = 5


def language_labels(labels: Sequence[str], rows: Sequence[Cells], direction: Direction) -> list[str]:
    """Return the labels, blanking any that is an id column and not a language (`ID` beside `Indonesian`)."""
    labels = list(labels)
    for index, label in enumerate(labels):
        if len(label) == 2 and (label.lower() == "id" or _holds_ids(_column(rows, index))):
            others = [*labels[:index], "", *labels[index + 1 :]]
            if direction.is_among(others) and not _is_indonesian(index, others, rows, direction):
                labels = others
    return labels


def _is_indonesian(index: int, others: Sequence[str], rows: Sequence[Cells], direction: Direction) -> bool:
    """Return whether this `id` column holds Indonesian text, while another `id` column holds the ids."""
    return "id" in map(str.lower, others) and not _holds_ids(_column(rows, index))


def check_columns(
    rows: Sequence[Cells], indices: tuple[int, int], named: bool, direction: Direction, where: str
) -> None:
    """Refuse a column that holds no sentences if an unused column does, and otherwise warn of it.

    `named` means that a header names both languages. The header is trusted if both columns look alike.
    """
    problems = [_problem(_column(rows, index)) for index in indices]
    if not any(problems) or (problems[0] == problems[1] and (named or problems[0] != "numbers or ids")):
        return
    columns = (_column(rows, index) for index in range(max(map(len, rows))))
    texts = [index for index, cells in enumerate(columns) if cells and not _problem(cells)]
    codes = dict(zip(indices, (direction.source, direction.target), strict=True))
    remedy = "Check -s, -t and --columns."
    if len(texts) > 1 and not named:
        chosen = dict(zip(texts, (codes[index] for index in sorted(codes)), strict=False))
        names = ",".join(chosen.get(index, "-") for index in range(texts[1] + 1))
        remedy = f"The text is in columns {texts[0] + 1} and {texts[1] + 1}: try --columns {names}"
    for index, problem in zip(indices, problems, strict=True):
        if problem:
            message = (
                f"{where}: column {index + 1} is taken for {codes[index]}, but holds {problem}. {remedy}"
            )
            if set(texts) - set(indices):
                raise InputError(message)
            logger.warning(message)


def _column(rows: Sequence[Cells], index: int) -> list[str]:
    return [text for cells in rows if index < len(cells) and (text := cells[index].strip())]


def _problem(cells: Cells) -> str:
    if _holds_ids(cells):
        return "numbers or ids"
    if _mostly(_LICENCE, cells):
        return "a licence or a link"
    repeats = max(Counter(cells).values(), default=0)
    return "the same text in every row" if repeats >= max(_MIN_REPEATS, _MIN_SHARE * len(cells)) else ""


def _holds_ids(cells: Cells) -> bool:
    return _mostly(_ID, cells, whole=True)


def _mostly(pattern: re.Pattern[str], cells: Cells, whole: bool = False) -> bool:
    cells = cells[len(cells) > 2 :]  # the first may be a heading that was not recognised
    found = sum(map(bool, map(pattern.fullmatch if whole else pattern.match, cells)))
    return bool(cells) and found >= _MIN_SHARE * len(cells)
