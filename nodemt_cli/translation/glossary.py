"""Glossaries: reading them, and finding their terms in a sentence."""

import functools
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.bilingual import read_bilingual
from nodemt_cli.formats.files.archives import file_on_disk
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.normalize import tidy
from nodemt_cli.text.words import WORD_OR_SIGN, fold, folded_words, has_letters

logger = logging.getLogger(__name__)

MAX_TERM_WORDS = 50  # which bounds the work at each word of a sentence


class Match(NamedTuple):
    start: int
    end: int
    translation: str


class Glossary:
    """Terms match whole words in any case, but one in capitals matches only capitals. The longest wins."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._terms: dict[tuple[str, ...], dict[str, str]] = {}
        self._lengths: dict[str, set[int]] = defaultdict(set)  # of the terms that start with a word
        for source, target in pairs:
            source, target = tidy(source), tidy(target)
            if target and has_letters(source) and len(key := folded_words(source)) <= MAX_TERM_WORDS:
                self._terms.setdefault(key, {}).setdefault(source, target)
                self._lengths[key[0]].add(len(key))

    def __len__(self) -> int:
        return len(self._terms)

    def longest_at(
        self, text: str, places: Sequence[tuple[int, int]], words: Sequence[str], first: int
    ) -> Match | None:
        for length in sorted(self._lengths.get(words[first], ()), reverse=True):
            if first + length <= len(words) and (
                spellings := self._terms.get(tuple(words[first : first + length]))
            ):
                start, end = places[first][0], places[first + length - 1][1]
                in_any_case = (target for source, target in spellings.items() if not source.isupper())
                if translation := spellings.get(text[start:end]) or next(in_any_case, None):
                    return Match(start, end, translation)
        return None


def find_terms(text: str, glossaries: Sequence[Glossary]) -> Iterator[Match]:
    """Yield the terms in a text from left to right. Of two that are equally long, the first glossary wins."""
    places = [word.span() for word in WORD_OR_SIGN.finditer(text)] if glossaries else []
    words, position = [fold(text[start:end]) for start, end in places], 0
    for first, (start, _) in enumerate(places):
        if start >= position:
            matches = filter(None, (terms.longest_at(text, places, words, first) for terms in glossaries))
            if match := max(matches, key=lambda match: match.end, default=None):
                yield match
                position = match.end


def read_glossary(path: Path, direction: Direction, columns: str | None = None) -> Glossary:
    """Read any table that preprocess reads. The result is cached until the file changes."""
    stored = file_on_disk(path)
    return _read(
        path.absolute() if stored.exists() else path,
        direction,
        columns,
        stored.exists() and stored.stat().st_mtime_ns,
    )


@functools.lru_cache(maxsize=2)
def _read(path: Path, direction: Direction, columns: str | None, version: int) -> Glossary:
    try:
        rows = list(
            read_bilingual(path, direction, [name.strip() for name in columns.split(",")] if columns else [])
        )
    except InputError as error:
        raise InputError(f"--glossary {str(error).replace('--columns', '--glossary-columns')}") from error
    glossary = Glossary((source, target) for _, source, target, problem in rows if not problem)
    if not glossary:
        raise InputError(f"--glossary {path} holds no terms from {direction.source} to {direction.target}.")
    if unusable := [
        line for line, source, target, problem in rows if problem or not (source.strip() and target.strip())
    ]:
        logger.warning("%s: %d rows give no term, the first at line %d.", path, len(unusable), unusable[0])
    return glossary
