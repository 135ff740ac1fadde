"""Informal typing, in lower case and without accents or a full stop, is corrected for the model."""

import math

from nodemt_cli.data.language import Language
from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.words import WORD
from nodemt_cli.translation.sentence import Sentence, Transform
from nodemt_cli.translation.transforms.casing import NAME_RATIO, as_sentence

ACCENT_RATIO = 3  # a word gets accents if its rank without them is this many times higher
OTHER_VARIANTS = 2


class InformalTyping(Transform):
    """Missing accents can be restored in several ways. `Sentence.variant` chooses among them."""

    def apply(self, sentence: Sentence) -> Sentence:
        # A program's message, such as "%d files", is in lower case on purpose.
        if not sentence.text.islower() or sentence.spans.has_variable(sentence.text):
            return sentence
        variants = _spelling_variants(sentence.text, self.source)
        text = _punctuate(variants[sentence.variant], self.source)
        return sentence._replace(text=text, variants=len(variants))


def _spelling_variants(text: str, language: Language) -> list[str]:
    """Return the likely spellings of a lower-case text, the likeliest first."""
    if language.profile.multilingual:  # the vocabulary has other languages' accents too
        return [text]
    usual = WORD.sub(lambda match: _usual_spelling(match[0], language), text)
    is_ambiguous = language.profile.capitalised and without_accents(text) == text
    return [usual, *(_with_other_accents(usual, language) if is_ambiguous else [])]


def _usual_spelling(word: str, language: Language) -> str:
    others = language.spellings.get(word, [])
    ranks = {form: language.rank(form) * (ACCENT_RATIO if form.islower() else NAME_RATIO) for form in others}
    return min([word, *others], key=lambda form: ranks.get(form) or language.rank(word))


def _with_other_accents(text: str, language: Language) -> list[str]:
    """Respell one word of the text, for those words whose spellings are closest in rank."""
    changes = []
    for match in WORD.finditer(text):
        word = match[0].lower()
        plain, own_rank = without_accents(word), min(language.rank(word), len(language.words))
        for other in {plain, *map(str.lower, language.spellings.get(plain, []))} - {word}:
            if (rank := language.rank(other)) < math.inf:
                changes.append((rank / own_rank, match.span(), other))
    return [text[:start] + other + text[end:] for _, (start, end), other in sorted(changes)[:OTHER_VARIANTS]]


def _punctuate(text: str, language: Language) -> str:
    """Give a text of several words the capital and the punctuation of the training sentences."""
    if " " not in text or not language.profile.full_stop:
        return text
    opens = text.endswith("?") and "¿" not in text and language.profile.inverted_questions
    return "¿" * opens + as_sentence(text, language) + language.profile.full_stop * text[-1].isalnum()
