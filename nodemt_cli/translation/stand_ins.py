"""Stand-ins for a model that has not learned to copy marks: names and numbers that it does carry over."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nodemt_cli.data.language import Language
from nodemt_cli.text.words import WORD

CANDIDATES = 32  # of each kind
# An imported vocabulary serves many languages, so a word that both sides have need not be a name.
COMMON_NAMES = ["Tom", "Ben", "Max", "Kim", "Sam", "Eva", "Leo", "Tim", "Emma", "Nina", "Anna", "Lisa"]


class StandIns(NamedTuple):
    names: list[str]
    numbers: list[str]

    def choose(self, is_number: bool, taken: set[str]) -> str | None:
        """A word whose lower-case form is not among those `taken`, of the right kind if there is one."""
        words = self.numbers + self.names if is_number else self.names + self.numbers
        return next((word for word in words if word.lower() not in taken), None)


def find_stand_ins(
    source: Language, target: Language, translate: Callable[[Sequence[str]], list[str]]
) -> StandIns:
    """Try the commonest words that both vocabularies have, and keep those that come through a translation."""
    shared = [source.pipeline.decode([token]) for token in source.words.ordinary if token in target.words]
    shared = [word for word in dict.fromkeys(shared) if WORD.fullmatch(word)]
    names = sorted(
        (word for word in shared if word.isalpha() and len(word) > 2), key=lambda word: not word.istitle()
    )
    if source.profile.multilingual:
        names = COMMON_NAMES
    numbers = [word for word in shared if word.isdigit() and len(word) > 1]
    candidates = names[:CANDIDATES] + numbers[:CANDIDATES]
    translations = translate(candidates)
    kept = [
        word
        for word, text in zip(candidates, translations, strict=True)
        if WORD.findall(text).count(word) == 1
    ]
    return StandIns([word for word in kept if word.isalpha()], [word for word in kept if word.isdigit()])
