"""Bilingual word lists: their lines, which seldom have a header, and the glosses in their cells."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.pairs import Pair
from nodemt_cli.formats.tables.delimited import delimited_rows
from nodemt_cli.formats.tables.rows import SAMPLE_ROWS, Row, find_header, table_pairs
from nodemt_cli.text.languages import Direction, language_of, same_language
from nodemt_cli.text.normalize import tidy
from nodemt_cli.text.words import fold, has_letters, is_unspaced

MAX_TRANSLATIONS = 3  # of one cell
MAX_LABELS, MIN_REPEATS = 30, 3  # a column of labels has at most this many values, which repeat this often

_DELIMITERS = ("\t", "|", ";", ",")  # those of tables, which may quote their cells
_SEPARATORS = (*_DELIMITERS, " ||| ", "::", "=>", "->", "→", "=", " - ", " – ", " — ", ":")
_NOTE = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}|<[^<>]*>|（[^（）]*）")
_SENSES, _SYNONYMS = re.compile(r"[;；|]|\s/\s"), re.compile(r"[,，、،](?!\d)|(?<=[^\W\d]{3})/")
# Wiktionary's labels, and its glosses that describe a word without translating it.
_LABEL = re.compile(r"\b(vulgar|offensive|derogatory|pejorative|slur|obsolete|archaic)\b")
_DESCRIPTION = re.compile(
    r"\b(form|spelling|plural|feminine|participle|diminutive|abbreviation|acronym|initialism) of\b"
    r"|\bgiven name|^(a )?surname\b(?! *$)|^used\b.",
    re.I,
)


def word_list_pairs(
    lines: Iterable[str], direction: Direction, name: str, extra: Collection[str]
) -> Iterator[Pair]:
    """Yield a pair for each line. Without a header, the source comes first, and then the target."""
    lines = list(lines)
    skipped = {number: reason for number, line in enumerate(lines, 1) if (reason := _reason_to_skip(line))}
    lines = ["" if number in skipped else line for number, line in enumerate(lines, 1)]
    separator = _find_separator([line for line in lines if line.strip()][:SAMPLE_ROWS])
    if separator in _DELIMITERS:
        rows = list(delimited_rows(iter(lines), separator, direction, (), name))
    else:
        rows = [(number, line.split(separator)) for number, line in enumerate(lines, 1)]
    rows = [row for row in rows if "".join(row[1]).strip()]
    columns: Sequence[str] = ()
    if rows and find_header(rows, direction, ()) is None:
        _check_first_row(rows, direction, name)
        # Further cells are notes, unless spaces separate them: then nothing shows where the source ends.
        labels = "-" * _has_labels_second(rows)
        columns = [direction.source, *labels, direction.target, *"-" * (8 if separator else 0)]
    yield from ((number, "", "", reason) for number, reason in skipped.items())
    yield from table_pairs(iter(rows), direction, columns, name, extra)


def entries(source: str, target: str, direction: Direction) -> Iterator[tuple[str, str, str]]:
    """Yield each translation that two cells give, with the reason for dropping it or "".

    `estancado`, `(of water) stagnant, still` gives two entries. A definition gives none.
    """
    source, target = _without_notes(source), _without_notes(target)
    if not (has_letters(source) and has_letters(target)):
        yield source, target, "empty"
        return
    is_phrase = bool(_SYNONYMS.search(source) and _SYNONYMS.search(target))  # as in "sí, señor", "yes, sir"
    sources = _alternatives(source, target, is_phrase, direction.source)
    targets = _alternatives(target, source, is_phrase, direction.target)
    if not (sources and targets):
        yield source, target, "definition"
    for left, right in product(sources, targets):
        yield left, right, "copy" if fold(left) == fold(right) else ""


def _alternatives(cell: str, other: str, is_phrase: bool, code: str) -> list[str]:
    """Return the words and phrases that a cell lists, up to the first that is an explanation."""
    found, other_words = [], _count_words(other)
    for sense in _SENSES.split(cell):
        for text in filter(None, map(str.strip, [sense] if is_phrase else _SYNONYMS.split(sense))):
            if other_words == 1 and language_of(code) == "en":  # an infinitive
                text = re.sub("^[Tt]o (?!the |an? )", "", text)
            is_affix = text.startswith("-") or text.endswith("-")
            is_description = _DESCRIPTION.search(text) and (other_words == 1 or _count_words(text) > 3)
            if is_affix or is_description or _count_words(text) > 2 * other_words + 1:
                break
            found.append(text)
    return list(filter(has_letters, found))[:MAX_TRANSLATIONS]


def _count_words(text: str) -> int:
    """Estimate on the low side: in a script without spaces, one loanword may have ten characters."""
    return len(text.split()) + (0 if text.isascii() else sum(map(is_unspaced, text)) // 5)


def _without_notes(cell: str) -> str:
    return tidy(_NOTE.sub("", _NOTE.sub("", cell)))  # notes may be nested


def _reason_to_skip(line: str) -> str:
    if line.startswith("#"):
        return "comment"
    return "marked" if any(map(_LABEL.search, _NOTE.findall(line))) else ""


def _find_separator(sample: list[str]) -> str | None:
    """Return the separator that most lines have first, or None for spaces."""
    firsts = [
        "\t" if "\t" in line else min(filter(line.__contains__, _SEPARATORS), key=line.index, default=None)
        for line in map(_NOTE.sub, [""] * len(sample), sample)
    ]
    return max([*_SEPARATORS, None], key=firsts.count)


def _has_labels_second(rows: list[Row]) -> bool:
    """Return whether a column of labels, such as parts of speech, stands between the two languages."""
    wide = [cells for _, cells in rows if len(cells) > 2]
    second, third = (len({cells[column].strip() for cells in wide}) for column in (1, 2))
    return 2 * len(wide) > len(rows) and second <= min(MAX_LABELS, third / MIN_REPEATS)


def _check_first_row(rows: list[Row], direction: Direction, name: str) -> None:
    """Refuse a list of one language, or one whose header names another language than the corpus has."""
    if all(len(cells) < 2 for _, cells in rows):
        raise InputError(f"{name} has no translations. Write a word, a tab and its translation on each line.")
    number, cells = rows[0][0], list(map(tidy, rows[0][1][:2]))
    is_ours = any(
        same_language(code, cell) for code in (direction.source, direction.target) for cell in cells
    )
    if is_ours and len(set(map(language_of, cells)) - {None}) == 2:
        raise InputError(
            f"{name}, line {number}: the header names {' and '.join(cells)}, not {direction.source} and "
            f"{direction.target}. Give another word list, or put the right header above it."
        )
