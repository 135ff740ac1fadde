"""Text in capitals or Title Case is translated in sentence case, and the translation gets the style back."""

import math
from functools import lru_cache
from typing import Literal

import regex

from nodemt_cli.data.language import Language
from nodemt_cli.translation.sentence import Sentence, Transform

Style = Literal["sentence", "capitals", "title", "headline"]  # a headline leaves short words in lower case

SHORT_WORD = 3  # letters
NAME_RATIO = 10  # a word is usually capitalised if the rank of its lower-case form is this many times higher


class Casing(Transform):
    def apply(self, sentence: Sentence) -> Sentence:
        self._style, self._has_prefix = _style_of(sentence.text, self.source), bool(sentence.prefix)
        if self._style == "sentence":
            return sentence if self.source.profile.capitalised else self._as_in_training(sentence)
        prefix = sentence.prefix
        if _style_of(prefix, self.target) != "sentence":
            prefix = as_sentence(_truecase(prefix, self.target), self.target)
        text = _truecase(sentence.text, self.source)
        return sentence._replace(
            text=text if sentence.continues else as_sentence(text, self.source), prefix=prefix
        )

    def restore(self, translation: str) -> str:
        if self._style == "sentence":
            return translation
        if self._style == "capitals":
            return translation.upper()
        return _words(self.target.profile.letters).sub(self._title, translation)

    def _as_in_training(self, sentence: Sentence) -> Sentence:
        """Remove the initial capital for a model whose sentences have none, unless it may start a name."""
        source, first = self.source, _words(self.source.profile.letters).search(sentence.text)
        if first and first[0].istitle() and source.knows(first[0].lower()) and source.profile.by_frequency:
            return sentence._replace(text=_replace(first, _usual_case(first[0], source)))
        return sentence

    def _title(self, word: regex.Match) -> str:
        is_first = word.start() == 0 and not self._has_prefix
        is_minor = self._style == "headline" and len(word[0]) <= SHORT_WORD and not is_first
        return word[0] if is_minor else capitalise(word[0], self.target)


def capitalise(text: str, language: Language) -> str:
    """Capitalise the first word. One that starts with a letter without case, such as +, stays as it is."""
    first = _words(language.profile.letters).search(text)
    return _replace(first, first[0][0].title() + first[0][1:]) if first else text


def uncapitalise(translation: str, source_text: str, language: Language) -> str:
    """Give the first word the case that it has inside a sentence."""
    first = _words(language.profile.letters).search(translation)
    if not (first and first[0].istitle()) or regex.search(
        r"[\d\U000f0000-\U0010ffff]", translation[: first.start()]
    ):
        return translation
    word = first[0]
    if language.rank(word.lower()) < math.inf:
        return _replace(first, _usual_case(word, language))
    is_name = word in source_text or language.rank(word) < math.inf or language.profile.capitalised_nouns
    return translation if is_name else _replace(first, word.lower())


def as_sentence(text: str, language: Language) -> str:
    """Capitalise the text if the training sentences are capitalised."""
    return capitalise(text, language) if language.profile.capitalised else text


@lru_cache(maxsize=32)
def _words(letters: str) -> regex.Pattern:
    """Return a pattern for words, which leaves out a clitic such as the t of don't."""
    letter = rf"\p{{L}}\p{{M}}{regex.escape(letters)}"
    return regex.compile(rf"(?<![{letter}]['’]?)[{letter}]++|(?<=['’])\p{{Lu}}[{letter}]*+")


def _replace(match: regex.Match, text: str) -> str:
    return match.string[: match.start()] + text + match.string[match.end() :]


def _truecase(text: str, language: Language) -> str:
    return _words(language.profile.letters).sub(lambda word: _usual_case(word[0], language), text)


def _style_of(text: str, language: Language) -> Style:
    if text.isupper():
        capitals = sum(map(str.isupper, text))
        # A lone letter does not count, nor does an acronym in a script that has no case.
        return "capitals" if capitals > 1 and 2 * capitals > sum(map(str.isalpha, text)) else "sentence"
    words = _words(language.profile.letters).findall(text)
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
