"""A sentence typed in haste, in small letters and without accents, is tidied before a model reads it."""

import math

from nodemt_cli.data.language import Language
from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.words import WORD
from nodemt_cli.translation.casing import NAME_RATIO, as_sentence

ACCENT_RATIO = 3  # a word gets accents if its rank without them is this many times higher
OTHER_READINGS = 2


def readings(text: str, language: Language) -> list[str]:
    """What a text may have been meant as, likeliest first. One with a capital is taken as it stands."""
    if not text.islower():
        return [text]
    if (
        language.profile.multilingual
    ):  # its vocabulary serves many languages, whose accents are not this one's
        return [_punctuated(text, language)]
    usual = WORD.sub(lambda match: _usual_spelling(match[0], language), text)
    in_doubt = language.profile.capitalised and without_accents(text) == text
    others = _with_other_accents(usual, language) if in_doubt else []
    return [_punctuated(each, language) for each in (usual, *others)]


def _usual_spelling(word: str, language: Language) -> str:
    others = language.spellings.get(word, [])
    ranks = {each: language.rank(each) * (ACCENT_RATIO if each.islower() else NAME_RATIO) for each in others}
    return min([word, *others], key=lambda each: ranks.get(each) or language.rank(word))


def _with_other_accents(text: str, language: Language) -> list[str]:
    """The text with one word spelled otherwise, for the words whose spellings are closest in rank."""
    changes = []
    for match in WORD.finditer(text):
        word = match[0].lower()
        plain, own_rank = without_accents(word), min(language.rank(word), len(language.words))
        for other in {plain, *map(str.lower, language.spellings.get(plain, []))} - {word}:
            if (rank := language.rank(other)) < math.inf:
                changes.append((rank / own_rank, match.span(), other))
    return [text[:start] + other + text[end:] for _, (start, end), other in sorted(changes)[:OTHER_READINGS]]


def _punctuated(text: str, language: Language) -> str:
    """As the training sentences were. Tokenised ones have a space before their stop."""
    if " " not in text or not language.profile.full_stop:
        return text
    opens = text.endswith("?") and "¿" not in text and language.profile.inverted_questions
    return "¿" * opens + as_sentence(text, language) + language.profile.full_stop * text[-1].isalnum()
