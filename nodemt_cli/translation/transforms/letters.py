"""An imported vocabulary may lack some capitals, for which its model writes <unk>: T5 has ä but no Ä."""

from functools import lru_cache

import regex

from nodemt_cli.data.profile import locale_of
from nodemt_cli.decoding.backend import Segment
from nodemt_cli.metrics.checks import UNK
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.translation.sentence import Sentence, Transform

_BEFORE_LETTERS = regex.compile(rf"(?<!\p{{L}}){UNK}(\p{{Ll}}++)")


class MissingCapitals(Transform):
    """The model chooses among the missing capitals, by scoring the word with each in lower case."""

    def apply(self, sentence: Sentence) -> Sentence:
        self._sentence = sentence
        return sentence

    def restore(self, translation: str) -> str:
        if UNK not in translation or not self.target.pipeline.subwords:
            return translation
        return _BEFORE_LETTERS.sub(self._complete, translation)

    def _complete(self, match: regex.Match) -> str:
        known = self.target.characters
        missing = [capital for capital in _capitals(self.target.code) if capital not in known]
        words = [capital + match[1] for capital in missing if capital.lower() in known]
        if len(words) < 2:
            return words[0] if words else match[0]
        source = self.source.pipeline.encode(PLACEHOLDER.sub("", self._sentence.text))
        before = self.target.pipeline.encode(
            PLACEHOLDER.sub("", match.string[: match.start()].replace(UNK, ""))
        )
        targets = {n: before + self.target.pipeline.encode(word.lower()) for n, word in enumerate(words)}
        scored = self.backend.score([Segment(n, 0, source) for n in targets], targets)
        totals = [sum(hypothesis.token_scores[:-1]) for hypothesis in scored]
        return words[totals.index(max(totals))]


@lru_cache(maxsize=8)
def _capitals(lang: str) -> list[str]:
    """Return a language's capitals, from the initials of its names for countries and languages."""
    locale = locale_of(lang)
    names = [*locale.territories.values(), *locale.languages.values()] if locale else []
    return sorted({name[0] for name in names if name[0].isupper()})
