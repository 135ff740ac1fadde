"""Text in capitals or Title Case is translated in sentence case, and the translation gets the style back."""

import math
from functools import lru_cache
from typing import Literal

import regex

from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import locale_of
from nodemt_cli.translation.sentence import Sentence, Transform

Style = Literal["sentence", "capitals", "title", "headline"]  # a headline leaves short words in lower case

SHORT_WORD, MAX_ACRONYM = 3, 4  # letters
NAME_REACH = 3  # a translation's first word comes from this many at the start of its source
NAME_RATIO = 10  # a word is usually capitalised if the rank of its lower-case form is this many times higher

_CAPITAL_AFTER_COMMA = regex.compile(r"(?<=, )\p{Lu}\p{Ll}++(?= \p{Ll})")


class Casing(Transform):
    def apply(self, sentence: Sentence) -> Sentence:
        self._style, self._has_prefix = _style_of(sentence.text, self.source), bool(sentence.prefix)
        self._text = sentence.text
        self._is_capitalised_label = sentence.is_label and sentence.text[0].isupper()
        if sentence.is_label and not sentence.text.islower():
            sentence = sentence._replace(informal=False)
        if self._style == "sentence":
            keeps_capital = self.source.profile.capitalised and not self._is_capitalised_label
            return sentence if keeps_capital else self._without_capital(sentence)
        prefix = sentence.prefix
        if _style_of(prefix, self.target) != "sentence":
            prefix = as_sentence(_truecase(prefix, self.target), self.target)
        text = _truecase(sentence.text, self.source)
        return sentence._replace(
            text=text if sentence.continues or sentence.is_label else as_sentence(text, self.source),
            prefix=prefix,
        )

    def restore(self, translation: str) -> str:
        if self._style == "sentence":
            translation = _CAPITAL_AFTER_COMMA.sub(self._continued, translation)
            return as_sentence(translation, self.target) if self._is_capitalised_label else translation
        if self._style == "capitals":
            return translation.upper()
        return _words(self.target.profile.letters).sub(self._title, translation)

    def _continued(self, word: regex.Match) -> str:
        """A model that learned from short sentences may start a new one after a comma."""
        clauses = self._text.split(", ")[1:]
        is_stray = clauses and all(map(_starts_without_names, clauses)) and word[0] not in self._text
        return uncapitalise(word[0], clauses[0], self.target) if is_stray else word[0]

    def _without_capital(self, sentence: Sentence) -> Sentence:
        """Remove the initial capital, which the model has seldom seen there, unless it may start a name."""
        source, first = self.source, _words(self.source.profile.letters).search(sentence.text)
        if first and sentence.is_label and not _is_common_word(first[0], source):
            return sentence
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
    # A word that mostly has a capital may just open sentences, as "According" does. A name has a source.
    is_plain = _starts_without_names(source_text) and not language.profile.capitalised_nouns
    if is_plain and len(word) > 1 and word not in source_text and word not in _proper_nouns(language.code):
        return _replace(first, word.lower())
    if language.rank(word.lower()) < math.inf:
        return _replace(first, _usual_case(word, language))
    is_name = word in source_text or language.rank(word) < math.inf or language.profile.capitalised_nouns
    return translation if is_name else _replace(first, word.lower())


def _starts_without_names(text: str) -> bool:
    return " ".join(text.split()[:NAME_REACH]).islower()


@lru_cache(maxsize=8)
def _proper_nouns(lang: str) -> set[str]:
    """Return the words of a language's names for days, months, languages and countries."""
    if not (locale := locale_of(lang)):
        return set()
    tables = (
        locale.days["format"]["wide"],
        locale.months["format"]["wide"],
        locale.languages,
        locale.territories,
    )
    return {word for table in tables for name in table.values() for word in name.split()}


def as_sentence(text: str, language: Language) -> str:
    """Capitalise the text if the training sentences are capitalised."""
    return capitalise(text, language) if language.profile.capitalised else text


@lru_cache(maxsize=32)
def _words(letters: str) -> regex.Pattern:
    """Return a pattern for words, which leaves out a clitic such as the t of don't."""
    letter = rf"\p{{L}}\p{{M}}{regex.escape(letters)}"
    return regex.compile(rf"(?<![{letter}]['’]?)[{letter}]++|(?<=['’])\p{{Lu}}[{letter}]*+")


def _is_common_word(word: str, language: Language) -> bool:
    """Whether a word was learned in lower case: it is then one token, or fewer than with its capitals."""
    encode = language.pipeline.encode
    return language.rank(word.lower()) < math.inf or len(encode(word.lower())) < len(encode(word))


def _replace(match: regex.Match, text: str) -> str:
    return match.string[: match.start()] + text + match.string[match.end() :]


def _truecase(text: str, language: Language) -> str:
    return _words(language.profile.letters).sub(lambda word: _usual_case(word[0], language), text)


def _style_of(text: str, language: Language) -> Style:
    if text.isupper():
        capitals, words = sum(map(str.isupper, text)), _words(language.profile.letters).findall(text)
        if len(words) == 1 and capitals <= MAX_ACRONYM and language.rank(words[0].lower()) == math.inf:
            return "sentence"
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
