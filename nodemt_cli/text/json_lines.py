"""Pairs from JSON Lines: flat objects, or the Hugging Face layout with its "translation" object."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nodemt_cli.errors import InputError
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.normalize import tidy
from nodemt_cli.text.pairs import Pair, Unit, pairs_of_units
from nodemt_cli.text.tables import by_language, language_roles

_REMEDY = (
    "Name the languages of its keys, in their order, with --columns, as in --columns en,fr (- skips a key)."
)


def json_pairs(
    lines: Iterable[str], direction: Direction, columns: Sequence[str], name: str
) -> Iterator[Pair]:
    return pairs_of_units(_units(lines, direction, columns, name), direction, name, _REMEDY)


def _units(lines: Iterable[str], direction: Direction, columns: Sequence[str], name: str) -> Iterator[Unit]:
    keys: dict[
        str, str
    ] = {}  # by language; from the first record, since later ones may order theirs otherwise
    for number, line in enumerate(lines, 1):
        if not tidy(line):
            continue
        texts = _texts(line, f"{name}, line {number}")
        labels = tuple(texts)
        if direction.is_among(labels):
            yield number, texts
        elif columns:
            keys = keys or dict(zip(columns, labels, strict=False))
            yield number, {language: texts[key] for language, key in keys.items() if key in texts}
        else:
            roles = language_roles(labels)
            yield number, by_language(list(texts.values()), roles) if roles else texts


def _texts(line: str, where: str) -> dict[str, str]:
    try:
        record = json.loads(line, strict=False, parse_int=str, parse_float=str)  # numbers keep their spelling
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "nested too deep")
        raise InputError(
            f"{where}: not valid JSON ({cause}). Write one whole object on each line."
        ) from error
    if not isinstance(record, dict):
        raise InputError(f"{where}: not a JSON object. Write one object on each line.")
    if isinstance(record.get("translation"), dict):
        record = record["translation"]
    return {key: _text(value) for key, value in record.items()}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
