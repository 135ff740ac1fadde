"""Finding a text in the memories.

Of the entries that fit, the same text wins over one with other tags, and that over one with other numbers or
placeholders. Among equals the first memory wins, and within a memory the last entry.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import regex

from nodemt_cli.formats.inline_codes import TOKEN_PATTERN
from nodemt_cli.memory.adapting import Locales, place_tags, replace_tags, replace_values
from nodemt_cli.memory.store import Entry, Store, open_store
from nodemt_cli.memory.templates import Part, normalised, parse, plain, skeleton, written
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.words import WORD_CHARACTER, has_letters

MIN_SIMILARITY = 0.7  # of a close match

_TOKEN = re.compile(TOKEN_PATTERN)
_BREAK = regex.compile(r"(?<!\s)[ \u00a0]*+([\t-\r\x1c-\x1e\x85\u2028\u2029])\s*+")


class Match(NamedTuple):
    source: str  # the entry's own
    target: str  # for `find`, with the numbers, placeholders and tags of the text that was looked up
    place: str
    score: float = 1.0  # how alike the two sources are, from 0 to 1
    problems: Sequence[str] = ()


class Memory:
    """Any number of memory files. It is false if there are none."""

    def __init__(self, stores: Sequence[Store], locales: Locales) -> None:
        self._stores, self._locales = stores, locales
        self.digest = " ".join(store.digest for store in stores)  # changes with any file's content

    def __bool__(self) -> bool:
        return bool(self._stores)

    def find(self, text: str, objects: Mapping[str, str] = {}, draft: str = "") -> Match | None:
        """Return the entry for a text, fitted to it.

        `objects` has the words that tokens in the text stand for. `draft` is another translation of the text.
        It shows where the tags belong if the entry has none there.
        """
        if not (self._stores and text.strip()):
            return None
        objects = {token: words for token, words in objects.items() if words.strip() and token in text}
        match = self._find(text, draft)
        if objects and not (match and normalised(match.source) == normalised(text)):
            spelled = self._find(_spelled(text, objects), _spelled(draft, objects))
            if spelled and (target := _with_tokens(spelled.target, objects)):
                match = spelled._replace(target=target)
        before, _, after = text.partition(text.strip())
        return match and match._replace(target=before + match.target + after)

    def closest(self, text: str, objects: Mapping[str, str] = {}) -> Match | None:
        """Return the entry whose source has most characters in common with a text, unchanged."""
        from rapidfuzz import fuzz, process

        words, best = normalised(plain(parse(_spelled(text, objects)))), None
        for store in self._stores:
            found = process.extractOne(
                words, store.sources, scorer=fuzz.ratio, score_cutoff=100 * MIN_SIMILARITY
            )
            if found and (best is None or found[1] / 100 > best.score):
                latest = store.with_words(parse(found[0]))
                entry = next((e for e in latest if e.source == found[0]), store.with_id(found[2]))
                best = Match(*entry, found[1] / 100)
        return best

    def _find(self, text: str, draft: str) -> Match | None:
        parts = parse(text.strip())
        words, outline = normalised(plain(parts)), skeleton(parts)
        entries = [entry for store in self._stores for entry in store.with_words(parts)]
        same = [entry for entry in entries if normalised(entry.source) == normalised(text)]
        retagged = [entry for entry in entries if normalised(plain(parse(entry.source))) == words]
        if not retagged and has_letters(written(part for part in parts if part.kind == "text")):
            entries = [entry for store in self._stores for entry in store.with_skeleton(parts)]
        else:
            entries = same or retagged
        entries = [entry for entry in entries if skeleton(parse(entry.source)) == outline]
        matches = [match for entry in entries if (match := self._fit(entry, parts, draft))]
        if not matches:
            # A reviewer may have mistyped a token. The document's check then refuses the entry, and names it.
            is_mistyped = draft and same and not _same_tokens(same[0].target, text)
            return Match(*same[0]) if is_mistyped else None
        best = matches[0]
        if other := next((m for m in matches if normalised(m.target) != normalised(best.target)), None):
            conflict = f'the memory has conflicting entries: {best.place} is used, not "{other.target}"'
            return best._replace(problems=[*best.problems, f"{conflict} from {other.place}"])
        return best

    def _fit(self, entry: Entry, new: list[Part], draft: str) -> Match | None:
        text, old = written(new), parse(entry.source)
        if (breaks := _BREAK.findall(text)) and breaks != _BREAK.findall(entry.source):
            return None
        target = parse(entry.target if breaks else _BREAK.sub(" ", entry.target))  # a line stays one line
        if not (values := replace_values(old, new, target, self._locales)):
            return None
        tagged, problems = replace_tags(old, new, values), []
        result = tagged and written(tagged)
        if not (result and _same_tokens(result, text)):
            places = [n for n, part in enumerate(new) if not part.role and part.text.strip()] or [0]
            if not any(part.role for part in new[places[0] : places[-1]]):
                result = place_tags(values, new)
            elif sorted(p.text for p in parse(draft) if p.role) == sorted(p.text for p in new if p.role):
                result = place_tags(values, parse(draft))
                problems = [f"the translation from {entry.place} lacked its markup, so check where that lies"]
        if not (result and _same_tokens(result, text)):
            return None
        return Match(entry.source, result, entry.place, problems=problems)


def read_memory(
    paths: Sequence[Path],
    direction: Direction,
    columns: str | None = None,
    localise: Callable[[str], str] = str,
) -> Memory:
    """Open files in any format that preprocess reads. `localise` respells a text's numbers for the target."""
    return Memory([open_store(path, direction, columns) for path in paths], Locales(direction, localise))


def _same_tokens(first: str, second: str) -> bool:
    return sorted(_TOKEN.findall(first)) == sorted(_TOKEN.findall(second))


def _spelled(text: str, objects: Mapping[str, str]) -> str:
    return _TOKEN.sub(lambda token: objects.get(token[0]) or token[0], text)


def _with_tokens(text: str, objects: Mapping[str, str]) -> str | None:
    """Put the tokens back in place of their words, which must occur just as often."""
    tokens = defaultdict(list)
    for token, words in objects.items():
        tokens[words].append(token)
    edge = rf"(?:(?<!{WORD_CHARACTER})|(?!{WORD_CHARACTER}))"
    choices = "|".join(map(regex.escape, sorted(tokens, key=len, reverse=True)))
    pattern = regex.compile(rf"(?:{TOKEN_PATTERN})(*SKIP)(*FAIL)|{edge}(?:{choices}){edge}")
    if sorted(pattern.findall(text)) != sorted(objects.values()):
        return None
    return str(pattern.sub(lambda words: tokens[words[0]].pop(0), text))
