"""Parsing language codes, writing them in one form, and matching them to a file's or a model's labels.

A label may be an ISO 639 code, a BCP 47 tag, a gettext locale or a language's name. Babel has the data.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache, lru_cache

from babel.core import Locale, get_global, parse_locale

from nodemt_cli.core.errors import InputError

_GENERIC_WORD = re.compile(
    r"(text|sentence|word|phrase|string|segment|translation|original|source|target|src|tgt|trg|language|lang)s?|\d"
)
# The languages that are also found by their own names. Each costs the loading of one locale.
_WIDELY_USED = "ar cs da de el es fi fr hu id it ja ko nl pl pt ro ru sv tr uk vi zh"
_SAME_SCRIPT = {"Hang": "Kore"}  # FLORES calls Korean's script Hangul, and CLDR calls it Korean
_NORWEGIAN = {"no", "nb"}  # most text that is labelled Norwegian is Bokmål
_OTHER_ALIASES = {"pob": "pt_BR", "pb": "pt_BR", "zt": "zh_Hant"}  # those of OPUS and LibreTranslate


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

    def __str__(self) -> str:
        return "-".join(filter(None, (self.language, self.script, self.region)))

    @property
    def likely_script(self) -> str | None:
        """The script that is named, or else the one that the language usually has in that region."""
        return _SAME_SCRIPT.get(self.script, self.script) if self.script else self._likely()[0]

    @property
    def likely_region(self) -> str | None:
        return self.region or self._likely()[1]

    @property
    def script_names_variety(self) -> bool:
        """Whether the script is how this variety is known, as for Simplified and Traditional Chinese."""
        return f"{self.language}_{self.script}" in Locale("en").languages

    def matches(self, other: "Tag") -> bool:
        """Return whether the tags agree in all that both say. `zh` fits any script; `zh-TW` does not."""
        same = self.language == other.language or {self.language, other.language} == _NORWEGIAN
        if not same or len({self.region, other.region} - {None}) > 1:
            return False
        return len({tag.likely_script for tag in (self, other) if tag.script or tag.region} - {None}) < 2

    def _likely(self) -> tuple[str | None, str | None]:
        likely = get_global("likely_subtags")
        full = likely.get(f"{self.language}_{self.script or self.region}") or likely.get(self.language)
        return (parse_locale(full)[2], parse_locale(full)[1]) if full else (None, None)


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


def bcp47(code: str) -> str:
    """Return a code in the one form that nodemt shows: `es` for `spa`, `de` for `deu_Latn`, `zh-Hant`.

    A code that is no language's, or that says more than a tag can, such as `en_simple`, stays as it is.
    """
    tag = tag_of(code)
    if not tag or not (tag.script or tag.region or _words(code)[1:] in ([], ["xx"])):
        return code
    short = replace(tag, script=None)
    is_implied = short.likely_script == tag.likely_script and tag_of(str(short)) == short
    return str(short if is_implied and not tag.script_names_variety else tag)


def gettext_locale(code: str) -> str:
    """Return a code as gettext spells it: `pt_BR`, `sr@latin`, and `zh_TW` for `zh-Hant`."""
    if not (tag := tag_of(code)):
        return code
    region = tag.likely_region if tag.language == "zh" and tag.script else tag.region
    locale = "_".join(filter(None, (tag.language, region)))
    if Tag(tag.language, None, region).likely_script == tag.likely_script:
        return locale
    return f"{locale}@{_words(Locale('en').scripts[tag.script])[0]}"


def best_matches(code: str, labels: Sequence[str], any_region: bool = False) -> list[str]:
    """Return those of a model's labels that give the very variety that `code` asks for.

    This is stricter than `same_language`: `pt` gives no `pt-BR` unless `any_region` is set, and `zh` gives no
    `zh-TW`. Where several labels fit, the closest ones are returned.
    """
    if exact := [label for label in labels if _words(label) == _words(code)]:
        return exact
    wanted, distances = _tag_or_code(code), {}
    for label in labels:
        tag = _tag_or_code(label)
        other_script = tag.likely_script != wanted.likely_script
        lacks_script = other_script and (wanted.script or wanted.region)
        lacks_region = wanted.region and not (tag.region or tag.script_names_variety or any_region)
        if wanted.matches(tag) and not (lacks_script or lacks_region):
            distances[label] = other_script, tag.region != wanted.region, tag.language != wanted.language
    return [label for label in distances if distances[label] == min(distances.values())]


def nearest_labels(code: str, labels: Sequence[str], count: int | None = None) -> list[str]:
    """Rank labels to suggest for a code: those of its language, of its area, or spelled alike."""
    wanted = _tag_or_code(code)

    def similarity(label: str) -> tuple[bool, float]:
        tag = _tag_or_code(label)
        same_area = (tag.likely_region, tag.likely_script) == (wanted.likely_region, wanted.likely_script)
        spelling = SequenceMatcher(None, code[:3].lower().strip("-_"), label[:3].lower()).ratio()
        # A rare language of the same area is often a member of a macrolanguage, as `pbt` is of `ps`.
        is_rare = tag.language not in Locale("en").languages
        return tag.language == wanted.language, same_area * (1 + is_rare) + spelling

    return sorted(labels, key=similarity, reverse=True)[:count]


@lru_cache(maxsize=1024)
def tag_of(label: str) -> Tag | None:
    """Parse a label such as `spa_Latn`, `es-419`, `sr@latin`, `Spanish (Mexico)`, `Español` or `text_es`."""
    if len(label) > 60 or label.rstrip().endswith((".", "!", "?")):
        return None
    label = re.sub(r"@([a-z]+)$", r"(\1)", label)
    outside, inside = re.sub(r"\(.*?\)", "", label), " ".join(re.findall(r"\((.*?)\)", label))
    key = _key(outside) or _key(inside)
    code, name = _parse_tag(key), _english_names().get(key)
    # A short label is a code first: `ga` is Irish, though there is a language called Ga.
    tag = code or name if len(key) <= 3 else name or code
    if not tag and (len(key) > 3 or not key.isascii()):  # an unknown code is not worth 25 MB of locales
        tag = _native_names().get(key)
    return _narrowed(tag, _words(inside)) if tag and inside else tag or _name_and_script(key)


def _tag_or_code(label: str) -> Tag:
    """Parse a label that is known to name a language, even if that is too rare for `tag_of`."""
    return tag_of(label) or Tag(label.lower())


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
    english = Locale("en")
    script = script if script in english.scripts else None
    # Most strings of three letters are some language's code, so a rare one counts only with its script.
    is_known = language in english.languages or language in _aliases()
    if variant or not (is_known or (script and language in get_global("likely_subtags"))):
        return None
    return _canonical(language, script, None if region == "XX" else region)  # mBART's "any region"


def _canonical(language: str, script: str | None, region: str | None) -> Tag:
    """Replace an alias. Some stand for a variety, as `prs` does for `fa-AF`."""
    language, alias_region, alias_script, *_ = parse_locale(_aliases().get(language, language))
    return Tag(language, script or alias_script, region or alias_region)


@cache
def _aliases() -> dict[str, str]:
    return {**get_global("language_aliases"), **_OTHER_ALIASES}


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
    return {"-".join(_words(name)): _canonical(tag[0], tag[2], tag[1]) for name, tag in tags.items()}


@cache
def _native_names() -> dict[str, Tag]:
    return {_key(Locale(code).languages[code]): Tag(code) for code in _WIDELY_USED.split()}


def _key(label: str) -> str:
    return "-".join(word for word in _words(label) if not _GENERIC_WORD.fullmatch(word))


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", label).casefold())
