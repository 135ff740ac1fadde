"""An imported vocabulary may lack some capitals, for which its model writes <unk>: T5 has ä but no Ä."""

import math
from functools import lru_cache

import regex

from nodemt_cli.data.profile import locale_of
from nodemt_cli.metrics.checks import UNK
from nodemt_cli.translation.sentence import Transform

_BEFORE_LETTERS = regex.compile(rf"(?<!\p{{L}}){UNK}(\p{{Ll}}++)")


class MissingCapitals(Transform):
    """Of the capitals that the target language has and the vocabulary lacks, choose the likeliest."""

    def restore(self, translation: str) -> str:
        if UNK not in translation or not self.target.pipeline.subwords:
            return translation
        return _BEFORE_LETTERS.sub(self._complete, translation)

    def _complete(self, match: regex.Match) -> str:
        names, characters = _names_in(self.target.code), self.target.characters
        initials = sorted({name[0] for name in names if name[0].isupper()})
        words = [
            first + match[1] for first in initials if first not in characters and first.lower() in characters
        ]
        return min(words, key=lambda word: (word not in names, self._cost(word)), default=match[0])

    def _cost(self, word: str) -> float:
        """Estimate the negative log-probability of the word in lower case, by Zipf's law."""
        ranks = self.target.token_ranks
        return sum(
            math.log(ranks.get(token, len(ranks))) for token in self.target.pipeline.encode(word.lower())
        )


@lru_cache(maxsize=8)
def _names_in(lang: str) -> frozenset[str]:
    """Return the names of countries and languages, as a sample of a language's capitalised words."""
    locale = locale_of(lang)
    return frozenset([*locale.territories.values(), *locale.languages.values()] if locale else ())
