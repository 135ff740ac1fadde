"""Language tags, and matching them to a file's labels, which may be tags or names. Babel knows both."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from babel.core import Locale, get_global, parse_locale

from nodemt_cli.core.errors import InputError

_GENERIC_WORD = re.compile(
    r"(text|sentence|word|phrase|string|segment|translation|original|source|target|src|tgt|trg|language|lang)s?|\d"
)
# The languages that are also found by their own names. Each costs the loading of one locale.
_WIDELY_USED = "ar cs da de el es fi fr hu id it ja ko nl pl pt ro ru sv tr uk vi zh"
_SAME_SCRIPT = {"Hang": "Kore"}  # FLORES calls Korean's script Hangul, and CLDR calls it Korean


class LanguagesNotFoundError(InputError):
    def __init__(self, message: str, found: Iterable[str]) -> None:
        super().__init__(message)
        self.found = list(found)


@dataclass(frozen=True)
class Tag:
    """A BCP 47 language tag. The language is canonical, so `fra` and `fre` are both `fr`."""

    language: str
    script: str | None = None
    region: str | None = None

    @property
    def likely_script(self) -> str | None:
        """The script that is named, or else the one that the language usually has in that region."""
        if self.script:
            return _SAME_SCRIPT.get(self.script, self.script)
        likely = get_global("likely_subtags")
        full = likely.get(f"{self.language}_{self.region}") or likely.get(self.language)
        return parse_locale(full)[2] if full else None

    def matches(self, other: "Tag") -> bool:
        """Return whether the tags agree in all that both say. `zh` fits any script; `zh-TW` does not."""
        if self.language != other.language or len({self.region, other.region} - {None}) > 1:
            return False
        return len({tag.likely_script for tag in (self, other) if tag.script or tag.region} - {None}) < 2


@dataclass(frozen=True)
class Direction:
    """The source and target languages, as the user spelled them."""

    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source} to {self.target}"

    def is_among(self, labels: Sequence[str]) -> bool:
        source, target = (_matching_indices(code, tuple(labels)) for code in (self.source, self.target))
        return bool(source and target) and len({*source, *target}) > 1

    def matches(self, other: "Direction") -> bool:
        return same_language(self.source, other.source) and same_language(self.target, other.target)

    def locate(self, labels: Sequence[str], where: str) -> tuple[int, int] | None:
        """Return the indices of the source's and the target's labels, if both are there."""
        if not self.is_among(labels):
            return None
        matches = [_matching_indices(code, tuple(labels)) for code in (self.source, self.target)]
        for code, indices in zip((self.source, self.target), matches, strict=True):
            if len(indices) > 1:
                raise InputError(
                    f"{where}: {code} could be {' or '.join(repr(labels[index]) for index in indices)}. "
                    "Give its exact code to -s or -t, or choose a table's columns with --columns."
                )
        return matches[0][0], matches[1][0]

    def not_found(self, name: str, found: Iterable[str], remedy: str = "") -> LanguagesNotFoundError:
        labels = [label[:40] for label in dict.fromkeys(found) if label][:20]
        return LanguagesNotFoundError(
            f"{name} does not name both {self.source} and {self.target}"
            + (f"; it has {', '.join(map(repr, labels))}. " if labels else ". ")
            + (remedy or "Give two of its languages to -s and -t."),
            [label for label in labels if language_of(label)],
        )


def is_generic(label: str) -> bool:
    """Return whether this is a heading such as "source text", which names no language."""
    words = _words(label)
    return not label.strip().isdigit() and bool(words) and all(map(_GENERIC_WORD.fullmatch, words))


def same_language(code: str, label: str) -> bool:
    return bool(_matching_indices(code, (label,)))


def script_of(label: str) -> str | None:
    """Return the ISO 15924 code of the script of a label's language, such as `Cyrl`."""
    return tag.likely_script if (tag := tag_of(label)) else None


def language_of(label: str) -> str | None:
    """Return the code of the language that a label names."""
    return tag.language if (tag := tag_of(label)) else None


@lru_cache(maxsize=1024)
def tag_of(label: str) -> Tag | None:
    """Parse a label such as `spa_Latn`, `es-419`, `Spanish (Mexico)`, `Español` or `text_es`."""
    if len(label) > 60 or label.rstrip().endswith((".", "!", "?")):
        return None
    outside, inside = re.sub(r"\(.*?\)", "", label), " ".join(re.findall(r"\((.*?)\)", label))
    key = _key(outside) or _key(inside)
    tag = _english_names().get(key) or _parse_tag(key) or _native_names().get(key)
    return _narrowed(tag, _words(inside)) if tag and inside else tag or _name_and_script(key)


@lru_cache(maxsize=1024)
def _matching_indices(code: str, labels: tuple[str, ...]) -> list[int]:
    """Return the indices of the labels spelled as `code`, or else of those whose tags match its tag."""
    exact = [index for index, label in enumerate(labels) if code and _words(label) == _words(code)]
    if exact or not (wanted := tag_of(code)):
        return exact
    return [index for index, label in enumerate(labels) if (tag := tag_of(label)) and wanted.matches(tag)]


def _parse_tag(text: str) -> Tag | None:
    try:
        language, region, script, variant, *_ = parse_locale(text, sep="-")
    except ValueError:
        return None
    english, aliases = Locale("en"), get_global("language_aliases")
    script = script if script in english.scripts else None
    # Most strings of three letters are some language's code, so a rare one counts only with its script.
    is_known = language in english.languages or language in aliases
    if variant or not (is_known or (script and language in get_global("likely_subtags"))):
        return None
    return Tag(_canonical(language), script, None if region == "XX" else region)  # mBART's "any region"


def _canonical(code: str) -> str:
    return get_global("language_aliases").get(code, code).split("_")[0]


def _narrowed(tag: Tag, words: list[str]) -> Tag:
    """Add the script or region that these words name, as in `Chinese (Simplified)`."""
    for name in ("-".join(words), *words):
        tag = replace(tag, **_qualifiers().get(name, {}))
    return tag


def _name_and_script(key: str) -> Tag | None:
    """Parse a label such as `Chinese Simplified`."""
    name, _, rest = key.partition("-")
    tag = _english_names().get(name)
    return replace(tag, **_qualifiers()[rest]) if tag and "script" in _qualifiers().get(rest, {}) else None


@cache
def _qualifiers() -> dict[str, dict[str, str]]:
    english = Locale("en")
    regions = {"-".join(_words(name)): {"region": code} for code, name in english.territories.items()}
    return regions | {"-".join(_words(name)): {"script": code} for code, name in english.scripts.items()}


@cache
def _english_names() -> dict[str, Tag]:
    """Map English names to tags. Some name a script or a region too, as `Brazilian Portuguese` does."""
    tags = {name: parse_locale(code) for code, name in Locale("en").languages.items()}
    return {"-".join(_words(name)): Tag(_canonical(tag[0]), tag[2], tag[1]) for name, tag in tags.items()}


@cache
def _native_names() -> dict[str, Tag]:
    return {_key(Locale(code).languages[code]): Tag(code) for code in _WIDELY_USED.split()}


def _key(label: str) -> str:
    return "-".join(word for word in _words(label) if not _GENERIC_WORD.fullmatch(word))


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", label).casefold())
