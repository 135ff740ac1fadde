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
_MOST = 0.9
_LEAST_REPEATS = 5


def language_labels(labels: Sequence[str], rows: Sequence[Cells], direction: Direction) -> list[str]:
    """The labels, blank where one only looks like a language, as `ID` does beside `Indonesian`."""
    labels = list(labels)
    for place, label in enumerate(labels):
        if len(label) == 2 and (label.lower() == "id" or _holds_ids(_column(rows, place))):
            others = [*labels[:place], "", *labels[place + 1 :]]
            if direction.is_among(others) and not _is_better(place, others, rows, direction):
                labels = others
    return labels


def _is_better(place: int, others: Sequence[str], rows: Sequence[Cells], direction: Direction) -> bool:
    """Whether a column called `id` holds text, and another by that name holds the ids."""
    return "id" in map(str.lower, others) and not _holds_ids(_column(rows, place))


def check_columns(
    rows: Sequence[Cells], places: tuple[int, int], named: bool, direction: Direction, where: str
) -> None:
    """Refuse a column of numbers if another has text, and warn of one that holds no sentences.

    `named` says that a header names both languages. It is believed if both columns are alike.
    """
    problems = [_problem(_column(rows, place)) for place in places]
    if not any(problems) or (problems[0] == problems[1] and (named or problems[0] != "numbers or ids")):
        return
    columns = (_column(rows, place) for place in range(max(map(len, rows))))
    texts = [place for place, cells in enumerate(columns) if cells and not _problem(cells)]
    codes = dict(zip(places, (direction.source, direction.target), strict=True))
    remedy = "Check -s, -t and --columns."
    if len(texts) > 1 and not named:
        chosen = dict(zip(texts, (codes[place] for place in sorted(codes)), strict=False))
        names = ",".join(chosen.get(place, "-") for place in range(texts[1] + 1))
        remedy = f"The text is in columns {texts[0] + 1} and {texts[1] + 1}: try --columns {names}"
    for place, problem in zip(places, problems, strict=True):
        if problem:
            message = (
                f"{where}: column {place + 1} is taken for {codes[place]}, but holds {problem}. {remedy}"
            )
            if problem == "numbers or ids" and set(texts) - set(places):
                raise InputError(message)
            logger.warning(message)


def _column(rows: Sequence[Cells], place: int) -> list[str]:
    return [text for cells in rows if place < len(cells) and (text := cells[place].strip())]


def _problem(cells: Cells) -> str:
    if _holds_ids(cells):
        return "numbers or ids"
    if _mostly(_LICENCE, cells):
        return "a licence or a link"
    repeats = max(Counter(cells).values(), default=0)
    return "the same text in every row" if repeats >= max(_LEAST_REPEATS, _MOST * len(cells)) else ""


def _holds_ids(cells: Cells) -> bool:
    return _mostly(_ID, cells, whole=True)


def _mostly(pattern: re.Pattern[str], cells: Cells, whole: bool = False) -> bool:
    cells = cells[len(cells) > 2 :]  # the first may be a heading that was not recognised
    found = sum(map(bool, map(pattern.fullmatch if whole else pattern.match, cells)))
    return bool(cells) and found >= _MOST * len(cells)
