"""Capitals and Title Case. A sentence is translated in ordinary case, and then given its style back."""

import math
from typing import Literal

import regex

from nodemt_cli.data.language import Language

Style = Literal["ordinary", "capitals", "title", "headline"]  # a headline leaves its short words small

SHORT_WORD = 3  # letters
NAME_RATIO = 10  # a word is written with a capital if its small form's rank is this many times higher

_WORD = regex.compile(r"(?<![\p{L}\p{M}]['’]?)\p{L}[\p{L}\p{M}]*+|(?<=['’])\p{Lu}[\p{L}\p{M}]*+")


def to_ordinary_case(text: str, language: Language) -> tuple[str, Style]:
    """The sentence as its language usually writes it, judged by the vocabulary, and the style that it had."""
    words = _WORD.findall(text)
    style = _style(text, words, language)
    if style == "ordinary":
        return text, style
    return as_sentence(_WORD.sub(lambda word: _usual_form(word[0], language), text), language), style


def as_sentence(text: str, language: Language) -> str:
    """With a capital, unless the training text had none."""
    return with_capital(text) if language.profile.capitalised else text


def in_style(word: str, style: Style, first: bool) -> str:
    if style == "capitals":
        return word.upper()
    is_minor = style == "headline" and len(word) <= SHORT_WORD and not first
    return word if style == "ordinary" or is_minor else with_capital(word)


def with_capital(text: str) -> str:
    return regex.sub(r"\p{L}", lambda letter: letter[0].title(), text, count=1)


def _style(text: str, words: list[str], language: Language) -> Style:
    if text.isupper():
        capitals = sum(map(str.isupper, text))
        # Not a lone letter, and not an acronym in a script that has no case.
        return "capitals" if capitals > 1 and 2 * capitals > sum(map(str.isalpha, text)) else "ordinary"
    small = [word for word in words if not word[0].isupper()]
    if len(words) < 2 or words[0] in small or any(len(word) > SHORT_WORD for word in small):
        return "ordinary"
    # Names have capitals too, so count the words that usually have none. A full sentence needs two.
    common = [word for word in words[1:] if word.istitle() and language.rank(word.lower()) < math.inf]
    common = [word for word in common if _usual_form(word, language) != word]
    if len(common) < (1 if text.rstrip()[-1].isalnum() else 2):
        return "ordinary"
    return "headline" if small else "title"


def _usual_form(word: str, language: Language) -> str:
    """Small letters, unless a form with capitals is much commoner than starting sentences makes it."""
    ranks = {form: NAME_RATIO * language.rank(form) for form in (word.capitalize(), word)}
    return min(
        {word.lower(): 0, **ranks}, key=(ranks | {word.lower(): language.rank(word.lower())}).__getitem__
    )
