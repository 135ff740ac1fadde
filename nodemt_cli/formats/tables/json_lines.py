"""Reading pairs from JSON Lines or a JSON array: flat objects, or Hugging Face's "translation" layout."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.limits import MAX_COLUMNS
from nodemt_cli.formats.files.lines import refuse_zeros
from nodemt_cli.formats.pairs import Pair, Unit, pairs_of_units
from nodemt_cli.formats.tables.columns import check_columns, language_labels
from nodemt_cli.formats.tables.rows import SAMPLE_ROWS, by_language, extra_cells, language_roles
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.normalize import tidy

Record = tuple[int, Any]  # line number, value

_REMEDY = "Name the languages of its keys, in order, with --columns, as in --columns en,fr (- skips a key)."
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)  # numbers keep their spelling
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


def json_pairs(
    records: Iterable[Record],
    direction: Direction,
    columns: Sequence[str],
    name: str,
    extra: Collection[str] = (),
) -> Iterator[Pair]:
    return pairs_of_units(_units(records, direction, columns, name, extra), direction, name, _REMEDY, extra)


def line_records(lines: Iterable[str], name: str) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        try:
            if tidy(line):
                yield number, _DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            raise _invalid(name, number, error, "Write one whole object on each line") from error


def array_records(text: str, name: str) -> Iterator[Record]:
    """Yield the items of an array, decoded one by one so that each has its line number."""
    refuse_zeros(text, name, 1)
    number, start, end = 1, 0, text.index("[") + 1
    while True:
        previous, start = start, (gap.end() if (gap := _BETWEEN_ITEMS.match(text, end)) else end)
        number += text.count("\n", previous, start)
        if text.startswith("]", start) and not tidy(text[start + 1 :]):
            return
        try:
            record, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _invalid(name, number, error, "Fix that item, or export the file again") from error
        yield number, record


def _invalid(name: str, number: int, error: Exception, remedy: str) -> InputError:
    return InputError(
        f"{name}, line {number}: not valid JSON ({getattr(error, 'msg', 'too deep')}). {remedy}."
    )


def _units(
    records: Iterable[Record],
    direction: Direction,
    columns: Sequence[str],
    name: str,
    extra: Collection[str] = (),
) -> Iterator[Unit]:
    flat = ((number, _texts(record, name, number, extra)) for number, record in records)
    sample = list(islice(flat, SAMPLE_ROWS))
    # The first record's keys serve as a header, as later records may order theirs otherwise.
    header = list(sample[0][1])[:MAX_COLUMNS] if sample else []
    rows = [[texts.get(key, "") for key in header] for _, texts in sample]
    languages = language_labels(header, rows, direction)
    ids = {key for key, label in zip(header, languages, strict=True) if key != label}
    named = direction.is_among(languages)
    if indices := direction.locate(languages if named else columns[: len(header)], name):
        check_columns(rows, indices, named, direction, name)
    keys: dict[str, str] = {}  # by language
    for number, texts in chain(sample, flat):
        labels = tuple(texts)
        if direction.is_among(labels):
            yield number, {key: texts[key] for key in labels if key not in ids} if ids else texts, ""
        elif columns:
            keys = keys or dict(zip(columns, labels, strict=False))
            chosen = {language: texts[key] for language, key in keys.items() if key in texts}
            yield number, chosen | extra_cells(labels, texts.values(), extra), ""
        else:
            roles = language_roles(labels)
            yield number, by_language(labels, list(texts.values()), roles, extra) if roles else texts, ""


def _texts(record: Any, name: str, number: int, extra: Collection[str]) -> dict[str, str]:
    if not isinstance(record, dict):
        raise InputError(f"{name}, line {number}: not a JSON object. Write one object for each pair.")
    if isinstance(record.get("translation"), dict):
        beside, record = extra_cells(record, record.values(), extra), record["translation"]
        languages, texts = record.get("language"), record.get("translation")
        # Hugging Face's layout for rows whose languages vary.
        if isinstance(languages, list) and isinstance(texts, list) and len(languages) == len(texts):
            record = dict(zip(languages, texts, strict=True))
        record = record | beside
    return {str(key): value if isinstance(value, str) else "" for key, value in record.items()}
