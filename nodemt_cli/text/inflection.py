"""Recognising the inflected forms of a term.

A Snowball stem alone proves little: the Spanish "casa", "caso" and "casar" share one. So in the languages
listed here only a regular plural counts. In any other that Snowball knows, a shared stem is a hint.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import Stemmer

from nodemt_cli.text.languages import language_of
from nodemt_cli.text.normalize import without_accents

MIN_LETTERS = 3

# The ending of a plural, and what its singular has there.
_PLURALS = {
    "ca": [("s", ""), ("es", "a")],
    "de": [("s", ""), ("(?<=e)n", ""), ("(ung|ion|eit|aft|tät|ei)en", r"\1")],
    "en": [("(?<!s)s", ""), ("(?<=[sxzho])es", ""), ("ies", "y")],
    "es": [("(?<![áéíóú])s", ""), ("(?<![aeo])es", ""), ("ces", "z")],
    "fr": [("[sx]", ""), ("aux", "al")],
    "nl": [("s", ""), ("(?<=ing)en", "")],
    "pt": [("s", ""), ("(?<=[rsz])es", ""), ("[õã]es", "ão"), ("(?<=[aeéoóu])is", "l"), ("ns", "m")],
}
_HEAD_FIRST = ("ca", "es", "fr", "pt")
_NO_REGULAR_PLURAL = re.compile(
    r"(?i)\bof\b|(s|ware|data|information|equipment|feedback|advice|man|child|person|mouse|foot|fe?)$"
)


def has_plural_rules(language: str) -> bool:
    return language_of(language) in _PLURALS


def index_form(word: str, language: str) -> str:
    """Return the form under which a term's word is filed. Words are in lower case throughout."""
    return without_accents(word) if has_plural_rules(language) else _stem(word, language)


@lru_cache(maxsize=1 << 16)
def base_forms(word: str, language: str) -> frozenset[str]:
    """Return the `index_form` of each word that this may be a form of."""
    rules = _PLURALS.get(language_of(language) or "", [])
    singulars = [re.sub(f"{ending}$", singular, word) for ending, singular in rules]
    return frozenset(index_form(form, language) for form in [word, *singulars] if len(form) >= MIN_LETTERS)


def is_form_of(words: Sequence[str], term: Sequence[str], language: str) -> bool:
    """Whether the words are the term, inflected or not. In a plural, the head of the phrase must change."""
    if len(words) != len(term) or not all(_is_form(a, b, language) for a, b in zip(words, term, strict=True)):
        return False
    head = 0 if language_of(language) in _HEAD_FIRST else term.index("of") - 1 if "of" in term[1:] else -1
    return words[head] != term[head] or tuple(words) == tuple(term) or not has_plural_rules(language)


def _is_form(word: str, base: str, language: str) -> bool:
    if word == base or index_form(base, language) not in base_forms(word, language):
        return word == base
    if has_plural_rules(language) and without_accents(word) == without_accents(base):  # "papá" is no "papa"
        return False
    # The stemmer knows that "news" is no plural, but not that "luces" is one of "luz".
    return _stem(word, language) == _stem(base, language) or not word.startswith(base)


def regular_plural(term: str, language: str) -> str:
    """Return the plural of a noun phrase where a simple rule gives it, and else the phrase itself."""
    code = language_of(language)
    if code == "en" and term[-1].isalpha() and not _NO_REGULAR_PLURAL.search(term):
        return re.sub("(?<=[^aeiou])y$", "ie", term) + ("es" if re.search("([xz]|[cs]h)$", term) else "s")
    return term + "s" * bool(code in ("es", "fr", "pt") and re.fullmatch(r"\w+(?<!ã)[aeo]", term))


@lru_cache(maxsize=1 << 16)
def _stem(word: str, language: str) -> str:
    try:
        return str(Stemmer.Stemmer(language_of(language) or "", 0).stemWord(word))  # one serves one thread
    except KeyError:
        return word
