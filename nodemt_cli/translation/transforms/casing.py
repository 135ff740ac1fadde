"""Text in capitals or Title Case is translated in sentence case, and the translation gets the style back."""

import math
from typing import Literal

import regex

from nodemt_cli.data.language import Language
from nodemt_cli.translation.sentence import Sentence, Transform

Style = Literal["sentence", "capitals", "title", "headline"]  # a headline leaves short words in lower case

SHORT_WORD = 3  # letters
NAME_RATIO = 10  # a word is usually capitalised if the rank of its lower-case form is this many times higher

_WORD = regex.compile(r"(?<![\p{L}\p{M}]['’]?)\p{L}[\p{L}\p{M}]*+|(?<=['’])\p{Lu}[\p{L}\p{M}]*+")
_LETTER = regex.compile(r"\p{L}")


class Casing(Transform):
    def apply(self, sentence: Sentence) -> Sentence:
        self._style, self._has_prefix = _style_of(sentence.text, self.source), bool(sentence.prefix)
        if self._style == "sentence":
            return sentence
        prefix = sentence.prefix
        if _style_of(prefix, self.target) != "sentence":
            prefix = _truecase(prefix, self.target)
        return sentence._replace(text=_truecase(sentence.text, self.source), prefix=prefix)

    def restore(self, translation: str) -> str:
        if self._style == "sentence":
            return translation
        return translation.upper() if self._style == "capitals" else _WORD.sub(self._title, translation)

    def _title(self, word: regex.Match) -> str:
        is_first = word.start() == 0 and not self._has_prefix
        is_minor = self._style == "headline" and len(word[0]) <= SHORT_WORD and not is_first
        return word[0] if is_minor else capitalise(word[0])


def capitalise(text: str) -> str:
    return _LETTER.sub(lambda letter: letter[0].title(), text, count=1)


def starts_with_capital(text: str) -> bool:
    return next(filter(str.isalpha, text), "").isupper()


def as_sentence(text: str, language: Language) -> str:
    """Capitalise the text if the training sentences are capitalised."""
    return capitalise(text) if language.profile.capitalised else text


def _truecase(text: str, language: Language) -> str:
    return as_sentence(_WORD.sub(lambda word: _usual_case(word[0], language), text), language)


def _style_of(text: str, language: Language) -> Style:
    if text.isupper():
        capitals = sum(map(str.isupper, text))
        # A lone letter does not count, nor does an acronym in a script that has no case.
        return "capitals" if capitals > 1 and 2 * capitals > sum(map(str.isalpha, text)) else "sentence"
    words = _WORD.findall(text)
    lower = [word for word in words if not word[0].isupper()]
    if len(words) < 2 or words[0] in lower or any(len(word) > SHORT_WORD for word in lower):
        return "sentence"
    # Names have capitals too, so count the words that usually have none. A full sentence needs two.
    common = [word for word in words[1:] if word.istitle() and language.rank(word.lower()) < math.inf]
    common = [word for word in common if _usual_case(word, language) != word]
    if len(common) < (1 if text.rstrip()[-1].isalnum() else 2):
        return "sentence"
    return "headline" if lower else "title"


def _usual_case(word: str, language: Language) -> str:
    """Return the word in lower case, unless a form with capitals is far more frequent."""
    ranks = {form: NAME_RATIO * language.rank(form) for form in (word.capitalize(), word)}
    ranks[word.lower()] = language.rank(word.lower())
    return min([word.lower(), *ranks], key=ranks.__getitem__)
