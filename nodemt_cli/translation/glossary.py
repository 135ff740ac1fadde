"""Glossaries: reading them, and finding their terms in a sentence."""

import functools
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.bilingual import read_side_table
from nodemt_cli.formats.files.archives import file_on_disk
from nodemt_cli.formats.tbx import FORBIDDEN, PREFERRED
from nodemt_cli.text.inflection import base_forms, has_plural_rules, index_form, is_form_of
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.normalize import tidy
from nodemt_cli.text.words import fold, folded_words, has_letters, word_or_sign

logger = logging.getLogger(__name__)

MAX_TERM_WORDS = 50  # which bounds the work at each word of a sentence
STATUS_COLUMNS = ("status", "term status", "usage", "usage status", "administrativestatus")
_ADMITTED = re.compile(r"admit|allow|accept|propos|draft|new|$", re.I)


class Match(NamedTuple):
    start: int
    end: int
    translation: str  # empty if the term only has forbidden translations
    forbidden: tuple[str, ...] = ()
    form: Literal["exact", "plural", "stem"] = "exact"  # words with only the term's stems may be other words


class Glossary:
    """Terms match whole words in any case, but one in capitals matches only capitals. The longest wins.

    Of several translations of a term, the first is used. `letters` are the source language's own letters.
    With that `language`, inflected forms match too.
    """

    def __init__(
        self,
        pairs: Iterable[tuple[str, str]],
        forbidden: Iterable[tuple[str, str]] = (),
        letters: str = "",
        language: str = "",
    ) -> None:
        self._letters, self._language = letters, language
        self._by_first_word: dict[str, list[tuple[str, ...]]] = defaultdict(list)  # by its `index_form`
        self._terms: dict[tuple[str, ...], dict[str, str]] = {}
        self._forbidden: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)  # by their folded forms
        self._lengths: dict[str, set[int]] = defaultdict(set)  # of the terms that start with a word
        for key, _, target in self._entries(forbidden):
            self._forbidden[key][fold(target)] = target
        for key, source, target in self._entries(pairs):
            if fold(target) not in self._forbidden.get(key, ()):
                self._terms[key].setdefault(source, target)

    def __len__(self) -> int:
        return len(self._terms)

    def longest_at(
        self, text: str, places: Sequence[tuple[int, int]], words: Sequence[str], first: int
    ) -> Match | None:
        lengths = self._lengths.get(words[first], ())
        keys = [key for n in lengths if (key := tuple(words[first : first + n])) in self._terms]
        keys += [
            key
            for base in sorted(base_forms(words[first], self._language) if self._language else ())
            for key in self._by_first_word.get(base, ())
            if is_form_of(words[first : first + len(key)], key, self._language)
        ]
        matches = (self._match(text, places, words, first, key) for key in keys)
        return max(filter(None, matches), key=_precedence, default=None)

    def _match(
        self,
        text: str,
        places: Sequence[tuple[int, int]],
        words: Sequence[str],
        first: int,
        key: tuple[str, ...],
    ) -> Match | None:
        start, end, spellings = places[first][0], places[first + len(key) - 1][1], self._terms[key]
        in_any_case = (target for source, target in spellings.items() if not source.isupper())
        translation = spellings.get(text[start:end]) or next(in_any_case, "")
        match = Match(start, end, translation, tuple(self._forbidden.get(key, {}).values()))
        if not (match.translation or match.forbidden):
            return None
        if key == tuple(words[first : first + len(key)]):
            return match
        if translation in spellings and not translation.islower():  # a name: "Carlos" is no plural of "Carlo"
            return None
        return match._replace(form="plural" if has_plural_rules(self._language) else "stem")

    def _entries(self, pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[tuple[str, ...], str, str]]:
        for source, target in pairs:
            source, target = tidy(source), tidy(target)
            key = folded_words(source, self._letters)
            if target and has_letters(source) and len(key) <= MAX_TERM_WORDS:
                if key not in self._terms:
                    self._terms[key] = {}
                    self._by_first_word[index_form(key[0], self._language)].append(key)
                self._lengths[key[0]].add(len(key))
                yield key, source, target


def _precedence(match: Match) -> tuple[bool, int, bool]:
    return match.form != "stem", match.end, match.form == "exact"


def find_terms(text: str, glossaries: Sequence[Glossary], letters: str = "") -> Iterator[Match]:
    """Yield the terms in a text from left to right. Of two that are equally long, the first glossary wins."""
    places = [word.span() for word in word_or_sign(letters).finditer(text)] if glossaries else []
    words, position = [fold(text[start:end]) for start, end in places], 0
    for first, (start, _) in enumerate(places):
        if start >= position:
            matches = filter(None, (terms.longest_at(text, places, words, first) for terms in glossaries))
            if match := max(matches, key=_precedence, default=None):
                yield match
                position = match.end


def read_glossary(
    path: Path, direction: Direction, columns: str | None = None, letters: str = ""
) -> Glossary:
    """Read any table that preprocess reads. The result is cached until the file changes."""
    stored = file_on_disk(path)
    version = stored.exists() and stored.stat().st_mtime_ns
    return _read(path.absolute() if stored.exists() else path, direction, columns, letters, version)


class _Row(NamedTuple):
    line: int
    source: str
    target: str
    status: str


@functools.lru_cache(maxsize=2)
def _read(path: Path, direction: Direction, columns: str | None, letters: str, version: int) -> Glossary:
    names = [name.strip() for name in columns.split(",")] if columns else []
    try:
        table = list(read_side_table(path, direction, names, STATUS_COLUMNS, "--glossary-columns"))
    except InputError as error:
        raise InputError(f"--glossary {error}") from error
    rows, unusable = [], []
    for (line, source, target, problem), status in table:
        if problem or not (source.strip() and target.strip()):
            unusable.append(line)
        else:
            rows.append(_Row(line, source.strip(), target.strip(), status.strip()))
    forbidden = [row for row in rows if FORBIDDEN.match(row.status)]
    allowed = [row for row in rows if not FORBIDDEN.match(row.status)]
    allowed.sort(key=lambda row: not PREFERRED.match(row.status))
    glossary = Glossary(
        (row[1:3] for row in allowed), (row[1:3] for row in forbidden), letters, direction.source
    )
    if not glossary:
        raise InputError(f"--glossary {path} holds no terms from {direction.source} to {direction.target}.")
    if unusable:
        logger.warning("%s: %d rows give no term, the first at line %d.", path, len(unusable), unusable[0])
    if unknown := [
        row for row in allowed if not (PREFERRED.match(row.status) or _ADMITTED.match(row.status))
    ]:
        message = (
            "%s, line %d: the status '%s' is unknown, so its terms are used. Write 'forbidden' to ban one."
        )
        logger.warning(message, path, unknown[0].line, unknown[0].status)
    if conflicts := list(_conflicts(allowed, forbidden)):
        more = f" There are {len(conflicts) - 1:,} more such conflicts." if conflicts[1:] else ""
        logger.warning("%s, %s%s", path, conflicts[0], more)
    return glossary


def _conflicts(allowed: Sequence[_Row], forbidden: Sequence[_Row]) -> Iterator[str]:
    """Describe the rows that contradict each other, and how each contradiction is settled."""
    bans = {(fold(row.source), fold(row.target)): row for row in forbidden}
    first_rows: dict[str, _Row] = {}
    for row in allowed:
        if ban := bans and bans.get((fold(row.source), fold(row.target))):
            yield f"line {row.line}: '{row.target}' is not used, since line {ban.line} forbids it."
            continue
        first = first_rows.setdefault(row.source, row)
        if first.target != row.target and bool(PREFERRED.match(first.status)) == bool(
            PREFERRED.match(row.status)
        ):
            yield (
                f"line {row.line}: '{row.source}' is '{row.target}' here but '{first.target}' at line "
                f"{first.line}, which is used."
            )
