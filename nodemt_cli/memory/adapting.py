"""Fitting an entry's translation to a text that has other numbers, placeholders or tags.

Every function returns None when in doubt, since a wrong replacement would pass for an approved translation.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from nodemt_cli.data.profile import locale_of
from nodemt_cli.memory.templates import POSITIONAL, Part, parse, plain, skeleton, written
from nodemt_cli.text.languages import Direction, language_of
from nodemt_cli.text.words import WORD_CHARACTER, WORD_OR_SIGN, fold

MAX_PLACED_WORDS = 300  # comparing two texts takes quadratic time
MAX_DIGITS = 18

_SUFFIX = regex.compile(rf"['’]?{WORD_CHARACTER}*+")
_NEXT_WORD = regex.compile(r"[\s-]?(\p{L}*+)")
_HALF_OF_DAY = regex.compile(r"(?i)(?:[:.]\d\d)?\s?[ap]\.?\s?m\b")
_ENGLISH_ARTICLE = regex.compile(r"(?i)\ban? \Z")


class Locales(NamedTuple):
    direction: Direction
    localise: Callable[[str], str]  # respells the numbers of a source text for the target language


def replace_values(
    old: list[Part], new: list[Part], target: list[Part], locales: Locales
) -> list[Part] | None:
    """Put the numbers and placeholders of `new` into `target`, which translates `old`."""
    result: list[Part] | None = target
    for kind in {part.kind for part in old} - {"text", "tag"}:
        if result and _texts(old, kind) != _texts(new, kind):
            is_number = kind == "number"
            result = _numbers(old, new, result, locales) if is_number else _spans(old, new, result, kind)
    return result


def replace_tags(old: list[Part], new: list[Part], target: list[Part]) -> list[Part] | None:
    """Put the tags of `new` into `target`, if `old` has tags in the same places."""
    if skeleton(old, tags=True) != skeleton(new, tags=True):
        return None
    return target if _texts(old, "tag") == _texts(new, "tag") else _spans(old, new, target, "tag")


def _texts(parts: Sequence[Part], kind: str) -> list[str]:
    return [part.text for part in parts if part.kind == kind]


def _replacements(old: list[Part], new: list[Part], target: list[Part], kind: str) -> dict[str, int] | None:
    """Map the name of each changed part to its index among those of its kind, if the target allows it."""
    ours, texts = [part for part in old if part.kind == kind], _texts(new, kind)
    counts, found = (Counter(part.name for part in side if part.kind == kind) for side in (old, target))
    changed = {part.name: n for n, part in enumerate(ours) if part.text != texts[n]}
    is_clear = (
        found.keys() <= counts.keys()  # another may be derived from one that changed, as miles are from km
        and all(found[name] == counts[name] for name in changed)
        and all(texts[n] == texts[changed.get(part.name, n)] for n, part in enumerate(ours))
    )
    return changed if is_clear else None


def _spans(old: list[Part], new: list[Part], target: list[Part], kind: str) -> list[Part] | None:
    if _replacements(old, new, target, kind) is None:
        return None
    texts = dict(zip((part.name for part in old if part.kind == kind), _texts(new, kind), strict=True))
    by_position = [
        [part.name for part in side if part.kind == kind and POSITIONAL.fullmatch(texts[part.name])]
        for side in (old, target)
    ]
    if by_position[0] != by_position[1]:  # the program would swap its arguments
        return None
    return [part._replace(text=texts[part.name]) if part.kind == kind else part for part in target]


def _numbers(old: list[Part], new: list[Part], target: list[Part], locales: Locales) -> list[Part] | None:
    changed, numbers = _replacements(old, new, target, "number"), _texts(new, "number")
    localised = _texts(parse(locales.localise(written(new))), "number")
    if changed is None or len(localised) != len(numbers):
        return None
    result, places = list(target), [n for n, part in enumerate(old) if part.kind == "number"]
    values = [part.name for part in new if part.kind == "number"]
    for place, part in enumerate(target):
        if part.kind == "number" and (n := changed.get(part.name)) is not None:
            # The entry shows whether separators change here. Those of a version do not.
            has_separators = not (
                old[places[n]].text.isdigit() or part.text.isdigit() or numbers[n].isdigit()
            )
            if has_separators and (part.text == old[places[n]].text) != (localised[n] == numbers[n]):
                return None
            if _changes_words(old[places[n] :], target, place, values[n], locales.direction):
                return None
            result[place] = part._replace(text=localised[n])
    return result


def _changes_words(source: list[Part], target: list[Part], place: int, value: str, pair: Direction) -> bool:
    """Whether the words around `target[place]` depend on that number. `source` starts with the number."""
    ours, theirs = plain(source[1:9]), plain(target[place + 1 : place + 9])
    if _SUFFIX.match(theirs)[0] not in ("", _SUFFIX.match(ours)[0]):  # "1st"
        return True
    if _HALF_OF_DAY.match(theirs) and not _HALF_OF_DAY.match(ours):
        return True
    before = plain(target[max(0, place - 4) : place])
    if language_of(pair.target) == "en" and _ENGLISH_ARTICLE.search(before):  # "an 8", but "a 7"
        return True
    if not _NEXT_WORD.match(theirs)[1] or _same_plural(source[0].name, value, pair.target):
        return False
    # If the source would have changed too, the number counts nothing, as in "page 1 of 3".
    return _same_plural(source[0].name, value, pair.source) or len(_NEXT_WORD.match(ours)[1]) > 3


def _same_plural(first: str, second: str, language: str) -> bool:
    if max(len(first), len(second)) > MAX_DIGITS or max(first.count("."), second.count(".")) > 1:
        return True
    category = locale.plural_form if (locale := locale_of(language)) else lambda number: number == 1
    return category(float(first)) == category(float(second))


def place_tags(target: list[Part], guide: list[Part]) -> str | None:
    """Give `target` the tags of another translation, each beside the same word as there."""
    text, tags = regex.sub(" {2,}", " ", plain(target)).strip(), [part for part in guide if part.role]
    words = _words(text)
    if (gaps := _tag_gaps(guide, [word for word, _, _ in words]) if tags else []) is None:
        return None
    starts, ends = [*(start for _, start, _ in words), len(text)], [0, *(end for _, _, end in words)]
    result, end = "", 0
    for tag, gap in zip(tags, gaps, strict=True):
        place = max(end, (starts if tag.role == "open" else ends)[gap])
        result += text[end:place] + tag.text
        end = max(place, starts[gap]) if tag.gap else place  # a line break takes the place of a space
    return result + text[end:]


def _tag_gaps(guide: list[Part], words: list[str]) -> list[int] | None:
    """Return, for each tag of the guide, how many of `words` precede it."""
    theirs = _words(plain(guide))
    if max(len(theirs), len(words), len(guide)) > MAX_PLACED_WORDS:
        return None
    matcher = SequenceMatcher(None, [word for word, _, _ in theirs], words, autojunk=False)
    same = {a + n: b + n for a, b, size in matcher.get_matching_blocks() for n in range(size)}
    gaps, opened, offset = list[int](), list[tuple[int, int]](), 0
    for part in guide:
        offset += len(plain([part]))
        if not part.role:
            continue
        gap = sum(start < offset for _, start, _ in theirs)
        inside, outside = same.get(gap), same[gap - 1] + 1 if gap - 1 in same else None
        if part.role != "open":
            inside, outside = outside, inside
        at_end = {0: 0, len(theirs): len(words)}.get(gap)
        in_proportion = round(gap * len(words) / max(1, len(theirs))) if part.role == "single" else None
        if (
            new := next((n for n in (at_end, inside, outside, in_proportion) if n is not None), None)
        ) is None:
            return None
        gaps.append(new)
        if part.role == "open":
            opened.append((gap, new))
        elif part.role == "close":
            old_size, new_size = gap - opened[-1][0], new - opened.pop()[1]
            if old_size < len(theirs) and max(old_size, new_size) > 2 * min(old_size, new_size):
                return None
    return gaps if gaps == sorted(gaps) else None


def _words(text: str) -> list[tuple[str, int, int]]:
    """Return the words and signs with their ranges. A number or a placeholder is one word."""
    words, offset = [], 0
    for part in parse(text):
        found = WORD_OR_SIGN.finditer(part.text) if part.kind == "text" else None
        ranges = [word.span() for word in found] if found else [(0, len(part.text))]
        words += [(fold(part.text[start:end]), offset + start, offset + end) for start, end in ranges]
        offset += len(part.text)
    return words
