"""Recognising what is language: words, numbers and punctuation. All else in a line is copied.

The line is read in chunks, which end at spaces and tags. A chunk that is not language, such as a hash, a file
name or a placeholder in an unknown syntax, becomes one protected span.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from nodemt_cli.data.language import Language
from nodemt_cli.text.spans import Span, merge_spans, pair_tags, replace_ranges
from nodemt_cli.text.words import (
    APOSTROPHES,
    UNSPACED,
    WORD_CHARACTER,
    WORD_OR_SIGN,
    has_letters,
    script_of_letter,
    shape_of,
)

MAX_WORD = 64  # characters

# While the line is read, these fill the places of the spans that are known already.
_MARKUP, _OBJECT, _ESCAPE = "\0", "\1", "\2"  # an escape, such as &nbsp; or \n, may touch any word
_OBJECTS = regex.compile("[\1\2]++")
_CHUNK = regex.compile(rf"(?:[^\s\0—―….{UNSPACED}]|\.\.(?=/)|(?<!\.)\.(?!\.\.))++")
_OPENING = regex.compile(r"""(?:[\p{Ps}\p{Pi}\p{Pf}"'¿¡–]|-(?=\p{Lu}\p{Ll}|\p{L}{3}|[¿¡]))*+""")
_CLOSING = regex.compile(r"""(?r)[\p{Pe}\p{Pi}\p{Pf}\p{Pd}\p{Terminal_Punctuation}"']*+""")
_SIGNS_OF_PROSE = regex.compile(r"[%‰&/°§\p{Sc}\p{Cf}]?|\p{Pd}++")
# These follow or precede a word without being part of it: a footnote's number, or a required field's star.
_NOTE = regex.compile(
    r"(?<=\p{Ll}{3}[.,:]?)(?:(?:\[[1-9]\d{0,2}\])++|[¹²³⁰⁴-⁹]++|[*†‡]++)(?=[.,;:)]?(?:\s|$))"
    r"|(?<!\S)[*†‡](?=\p{Lu}\p{Ll})"
)
_PLAIN_PROSE = regex.compile(r"(?:[¿¡]?(?!(.)\1\1)[A-Za-zÀ-ÖØ-öø-ÿ][a-zß-öø-ÿ]{0,30}+[,.?!]?(?: |$))++")
_WORD_AT_START, _WORD_AT_END = (regex.compile(rf"{flag}{WORD_CHARACTER}*+") for flag in ("", "(?r)"))
_INDEX = regex.compile(r"[-−+\[]?\w{1,8}+(?:,\d++)*+[-−+\]]?|[*†‡]")
_BEFORE_NOTE = regex.compile(r"(?r)\p{L}\p{Ll}{2}|\p{L}[.,;:!?)»”\"]++")
_GLUED = regex.compile(r"\x01[A-Za-z]{1,3}+(?!\p{L})")  # a unit, as in {n}KB
# A quotation of nothing but codes, as in '%s --help'; a word in doubled brackets; a letter in square ones.
_ENCLOSED = regex.compile(
    r"""(?<!\S)['"«“‘]\x01++(?: \x01++)++['"»”’]|\(\(\w++\)\)|(?<!\S)\[\p{L}\](?![\w(\[])"""
)
_PARAGRAPH = regex.compile(r"(?:[^\n]|\n(?!\r?\n))++")
_SENTENCE_END = regex.compile(r"(?r)\p{Sentence_Terminal}(?:[\s\p{Pe}\p{Pf}\"]|</[^<>]++>)*+")
_SOFT_BREAK = regex.compile(r"(?<=[\p{L}\d,]) ?(?:\r?\n|(?i:<br(?: \w++)? ?/?>)\n?) ?(?=\p{Ll})")

_WORD = r"\p{L}[\p{L}\p{M}\p{Cf}]*+"
_SUFFIX = r"(?:\.?[ºª]|\p{L}{1,4}+|[\p{Lo}\p{M}]++)"  # 1.º, 20th, 5km, or a Korean particle
_NUMERIC = regex.compile(
    rf"[-+−±~≈#№§]?\p{{Sc}}?\p{{N}}++(?:[-–.,:/'’×x]\p{{N}}++)*+[%‰°\p{{Sc}}]?{_SUFFIX}?"
)
_PART = rf"(?:{_WORD}|\d++(?:[.,]\d++)?%?{_SUFFIX}?)"
_COMPOUND = regex.compile(
    rf"{_PART}(?:(?:[\p{{Pd}}{APOSTROPHES}·״׳]|--|[,;!?¿¡\"]++){_PART})*+(?:\(\p{{L}}{{1,2}})?"
)
_ABBREVIATION = regex.compile(r"\p{L}(?:\.\p{L})++|\p{Lu}\p{L}?(?:\.\p{Lu}\p{L}?)++|°[CF]")
# Letters that do not spell a word: camelCase, AB-12, and the fields of a date pattern, such as yyyy.
_CODE = regex.compile(r"\p{Ll}\p{Lu}|\p{Lu}-\d|(?<!\p{L})(\p{L})\1(?:\1++(?!\p{L})|(?=[-/:.]\p{L}))")
_DATE_PATTERN = regex.compile(
    r"(?=.*?([yMdEHhms])\1)(?:(?:y++|M++|d++|E++|H++|h++|m++|s++|a)(?:[-/:., ]++|$))++"
)
# These signs join words, but also the parts of identifiers: y/o and src/main.
_AMBIGUOUS_JOINER = regex.compile(r"/|(?<=\p{Ll})\.(?=\p{Lu})|(?<=^\p{Lu}\p{Ll}++):")


def with_unrecognised(line: str, known: Sequence[Span], language: Language) -> list[Span]:
    """Return the known spans of a line, together with spans for all else that is not language."""
    if _DATE_PATTERN.fullmatch(line.strip()):
        return [Span(0, len(line), "placeholder", line)]
    if _is_plain_prose(line, language):
        return list(known)
    spans = merge_spans([*_soft_breaks(line), *known, *_markup_inside_words(line, known)], line)
    for find in (_foreign_text, _notes, _codes, _enclosed):
        fills = [(s.start, s.end, _filler(s) * (s.end - s.start)) for s in spans]
        if found := list(find(replace_ranges(line, fills), language)):
            spans = merge_spans([*spans, *found], line)
    return spans


def _filler(span: Span) -> str:
    return _MARKUP if span.is_markup else _ESCAPE if span.text[0] in "&\\" else _OBJECT


def _is_plain_prose(line: str, language: Language) -> bool:
    """A shortcut for most lines, which have only Latin words between spaces and punctuation."""
    return "LATIN" in language.profile.scripts and bool(_PLAIN_PROSE.fullmatch(line))


def _markup_inside_words(line: str, spans: Sequence[Span]) -> Iterator[Span]:
    """A tagged part of a word stays with it: m<sup>2</sup> is copied, and casa<sup>1</sup> keeps its note."""
    partners = pair_tags(spans)
    for first in [first for first, last in partners.items() if last == first + 1]:
        last, inner = first + 1, line[spans[first].end : spans[first + 1].start]
        while partners.get(first - 1) == last + 1 and _touch(spans, first) and _touch(spans, last + 1):
            first, last = first - 1, last + 1
        start, end = spans[first].start, spans[last].end
        left = line[max(start - MAX_WORD, spans[first - 1].end if first else 0) : start]
        right = line[end : min(end + MAX_WORD, spans[last + 1].start if last + 1 < len(spans) else len(line))]
        before, after = _WORD_AT_END.match(left)[0], _WORD_AT_START.match(right)[0]
        if not _INDEX.fullmatch(inner) or (before + inner + after).isalpha():
            continue
        if not after and not inner.isalpha() and _BEFORE_NOTE.match(left):
            yield Span(start, end, "symbol", "")
        elif before or after:
            yield Span(start - len(before), end + len(after), "placeholder", "")


def _touch(spans: Sequence[Span], index: int) -> bool:
    return spans[index - 1].end == spans[index].start


def _soft_breaks(line: str) -> Iterator[Span]:
    """A line break inside a sentence is markup, so that the sentence is translated whole."""
    for paragraph in _PARAGRAPH.finditer(line) if "\n" in line or "<br" in line.lower() else ():
        if _SENTENCE_END.match(line, *paragraph.span()):  # or else its lines are the items of a list
            breaks = _SOFT_BREAK.finditer(line, *paragraph.span())
            yield from (Span(found.start(), found.end(), "tag", "") for found in breaks)


def _foreign_text(text: str, language: Language) -> Iterator[Span]:
    """Yield each run of words in scripts that the model has not learned."""
    scripts = language.profile.scripts
    foreign = {letter for letter in set(text) if script_of_letter(letter) not in ("", *scripts)}
    if not (scripts and foreign):
        return
    start = end = None
    for word in WORD_OR_SIGN.finditer(text + " a"):
        if foreign.intersection(word[0]) and word.start() < len(text):
            start, end = word.start() if start is None else start, word.end()
        elif start is not None and end is not None and word[0] not in ",.;:!?-–'’·・、，。ー":
            yield Span(start, end, "foreign", "")
            start = None


def _notes(text: str, language: Language) -> Iterator[Span]:
    return (Span(note.start(), note.end(), "symbol", "") for note in _NOTE.finditer(text))


def _enclosed(text: str, language: Language) -> Iterator[Span]:
    return (Span(found.start(), found.end(), "placeholder", "") for found in _ENCLOSED.finditer(text))


def _codes(text: str, language: Language) -> Iterator[Span]:
    is_alone = len(text.split(maxsplit=1)) == 1
    for chunk in _CHUNK.finditer(text):
        if _is_language(chunk[0], language, is_alone):
            continue
        start, end = _without_punctuation(chunk[0])
        is_symbol = not (any(map(str.isalnum, chunk[0])) or _OBJECTS.search(chunk[0]))
        yield Span(chunk.start() + start, chunk.start() + end, "symbol" if is_symbol else "placeholder", "")


def _is_language(chunk: str, language: Language, is_alone: bool) -> bool:
    if _OBJECTS.search(chunk):  # {name}'s is language, but file_{n}.txt, {n}KB and %s:%d are not
        parts = _OBJECTS.split(chunk)
        is_glued = _GLUED.search(chunk) or (len(parts) > 2 and not has_letters(chunk))
        return not is_glued and all(_is_language(part, language, False) for part in parts)
    start, end = _strip(chunk)
    core = chunk[start:end]
    if not any(map(str.isalnum, core)):
        return bool(_SIGNS_OF_PROSE.fullmatch(core)) or all(sign in language.profile.letters for sign in core)
    if len(core) > MAX_WORD:
        return False
    if letters := language.profile.letters:
        core = regex.sub(rf"[{regex.escape(letters)}]", lambda sign: "ǃǂ"[sign.start() % 2], core)
    return (
        _is_word_or_number(core, language, is_alone)
        or (shape_of(chunk) in language.profile.shapes and not core.isalpha())
        or (shape_of(core) in language.profile.shapes and "A" in shape_of(core))
        or language.rank(chunk[start:end]) < math.inf
    )


def _is_word_or_number(core: str, language: Language, is_alone: bool) -> bool:
    if _NUMERIC.fullmatch(core) or _ABBREVIATION.fullmatch(core):
        return True
    parts = _AMBIGUOUS_JOINER.split(core)
    if any(map(_CODE.search, (core, *parts))) or not all(map(_COMPOUND.fullmatch, parts)):
        return False
    if len(parts) == 1:
        return not _is_call(core)
    return not (is_alone and core.islower()) and all(
        language.knows(p) or language.knows(p.lower()) for p in parts
    )


def _is_call(core: str) -> bool:
    """Tell f(x) from archivo(s)."""
    return 0 <= core.find("(") < 4


def _strip(chunk: str) -> tuple[int, int]:
    """Return the range of a chunk without the sentence's punctuation."""
    start = _OPENING.match(chunk).end()
    end = _CLOSING.match(chunk, start).start()
    return start, end


def _without_punctuation(chunk: str) -> tuple[int, int]:
    """Strip a chunk, but keep the brackets and quotes whose partners lie inside it."""
    start, end = _strip(chunk)
    counts = Counter(chunk[start:end])
    surplus = {close: counts[opening] - counts[close] for opening, close in ("()", "[]", "{}")}
    surplus |= {quote: counts[quote] % 2 for quote in "\"'" if "=" in counts or "(" in counts}
    while end < len(chunk) and surplus.get(chunk[end], 0) > 0:
        surplus[chunk[end]] -= 1
        end += 1
    while start and surplus.get(close := {"(": ")", "[": "]", "{": "}"}.get(chunk[start - 1], ""), 0) < 0:
        surplus[close] += 1
        start -= 1
    return start, end
