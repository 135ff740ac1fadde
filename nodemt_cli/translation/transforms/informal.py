"""Informal typing, in lower case and without accents or a full stop, is corrected for the model."""

import math
import re

from nodemt_cli.data.language import Language
from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.words import FULL_STOPS, WORD, count_words, word_or_sign
from nodemt_cli.translation.sentence import Sentence, Transform
from nodemt_cli.translation.transforms.casing import NAME_RATIO, as_sentence, uncapitalise

ACCENT_RATIO = 3  # a word gets accents if its rank without them is this many times higher
OTHER_VARIANTS, MAX_VARIANT_RATIO = 2, 30  # a far rarer spelling is likely to be a mere subword
# A word opens sentences if its rank with a capital is below this limit, and below this multiple of its rank
# without one.
MAX_OPENER_RANK, OPENER_RATIO = 2000, 2
MAX_LABEL_WORDS, SHORT_LABEL_WORDS, BARE_LABEL_WORDS, MAX_WORD_LENGTH = 5, 3, 2, 30

_FULL_STOP = re.compile(rf" ?(?<!\.)(?<!\.\w)[{FULL_STOPS}]$")  # not that of "..." or "U.S."
_SIGN_OF_A_SENTENCE = re.compile(r"(?<!\.)[.!?](?![.\d])|, ")


class InformalTyping(Transform):
    """Missing accents can be restored in several ways. `Sentence.variant` chooses among them."""

    def apply(self, sentence: Sentence) -> Sentence:
        self._maybe_label = ""
        if not (sentence.informal and sentence.text.islower()):
            return sentence
        variants = _spelling_variants(sentence.text, self.source)
        text = variants[sentence.variant]
        if not sentence.is_clause:
            text = _punctuate(text, self.source, sentence.is_label)
            if sentence.text[-1].isalnum() and not text[-1].isalnum() and not sentence.prefix:
                self._maybe_label = variants[sentence.variant]
        return sentence._replace(text=text, variants=len(variants))

    def restore(self, translation: str) -> str:
        """A label, such as "first name", gains no capital and no full stop. A sentence does."""
        text = self._maybe_label
        if not text or len(text.split()) > MAX_LABEL_WORDS:
            return translation
        ratio = OPENER_RATIO if len(text.split()) <= SHORT_LABEL_WORDS else math.inf
        if _opens_sentences(translation, self.target, ratio) or _opens_sentences(text, self.source, ratio):
            return translation
        return uncapitalise(_FULL_STOP.sub("", translation), text, self.target)


def is_label(sentence: Sentence, language: Language) -> bool:
    """Whether a text is a word or two, which a model that learned from sentences would make into one."""
    text, profile = sentence.text, language.profile
    return (
        count_words(text) <= BARE_LABEL_WORDS
        and bool(profile.full_stop and profile.capitalised)
        and not (sentence.is_clause or sentence.prefix or _SIGN_OF_A_SENTENCE.search(text))
        and not _opens_sentences(text, language, OPENER_RATIO)
    )


def _opens_sentences(text: str, language: Language, ratio: float) -> bool:
    """Whether the first word often has a capital, as pronouns and auxiliaries have and nouns have not."""
    word = first[0] if (first := WORD.search(text)) else ""
    return language.rank(word.capitalize()) < min(MAX_OPENER_RANK, ratio * language.rank(word.lower()))


def _spelling_variants(text: str, language: Language) -> list[str]:
    """Return the likely spellings of a lower-case text, the likeliest first."""
    if language.profile.multilingual:  # the vocabulary has other languages' accents too
        return [text]
    usual = word_or_sign(language.profile.letters).sub(
        lambda match: _usual_spelling(match[0], language), text
    )
    is_ambiguous = language.profile.capitalised and without_accents(text) == text
    return [usual, *(_with_other_accents(usual, language) if is_ambiguous else [])]


def _usual_spelling(word: str, language: Language) -> str:
    if not (others := language.spellings.get(word)):
        return _with_fewest_subwords(word, language)
    ranks = {form: language.rank(form) * (ACCENT_RATIO if form.islower() else NAME_RATIO) for form in others}
    return min([word, *others], key=lambda form: ranks.get(form) or language.rank(word))


def _with_fewest_subwords(word: str, language: Language) -> str:
    """Give a rare word the accent with which it takes the fewest subwords, if any saves one."""
    if not (language.pipeline.subwords and word.isascii() and len(word) <= MAX_WORD_LENGTH):
        return word
    forms = [
        word[:n] + accented + word[n + 1 :]
        for n, letter in enumerate(word)
        for accented in language.spellings_of_letters.get(letter, "")
    ]
    return min([word, *forms], key=lambda form: len(language.pipeline.encode(form)))


def _with_other_accents(text: str, language: Language) -> list[str]:
    """Respell one word of the text, for those words whose spellings are closest in rank."""
    changes = []
    for match in word_or_sign(language.profile.letters).finditer(text):
        word = match[0].lower()
        plain, own_rank = without_accents(word), min(language.rank(word), len(language.words))
        for other in {plain, *map(str.lower, language.spellings.get(plain, []))} - {word}:
            if (rank := language.rank(other)) < MAX_VARIANT_RATIO * own_rank:
                changes.append((rank / own_rank, match.span(), other))
    return [text[:start] + other + text[end:] for _, (start, end), other in sorted(changes)[:OTHER_VARIANTS]]


def _punctuate(text: str, language: Language, keeps_case: bool) -> str:
    """Give a text of several words the capital and the punctuation of the training sentences."""
    if " " not in text or not language.profile.full_stop:
        return text
    opens = text.endswith("?") and "¿" not in text and language.profile.inverted_questions
    text = text if keeps_case or next(filter(str.isalnum, text)).isdigit() else as_sentence(text, language)
    return "¿" * opens + text + language.profile.full_stop * text[-1].isalnum()
