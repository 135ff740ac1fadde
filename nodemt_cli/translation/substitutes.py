"""Names and numbers that a model copies, which replace placeholder tokens if it has not learned those."""

from functools import cached_property

from nodemt_cli.decoding.backend import Backend, Segment
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.text.words import WORD

CANDIDATES = 32  # of each kind
# An imported vocabulary serves many languages, so a word that both sides have need not be a name.
COMMON_NAMES = ["Tom", "Ben", "Max", "Kim", "Sam", "Eva", "Leo", "Tim", "Emma", "Nina", "Anna", "Lisa"]


class Substitutes:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def choose(self, is_number: bool, taken: set[str]) -> str | None:
        """Return a word whose lower-case form is not `taken`, of the right kind if one is left."""
        words = sorted(self._copied_words, key=lambda word: word.isdigit() != is_number)
        return next((word for word in words if word.lower() not in taken), None)

    @cached_property
    def _copied_words(self) -> list[str]:
        """Translate the most frequent words that both vocabularies have, and keep those that survive."""
        source, target = self._backend.source, self._backend.target
        shared = [source.pipeline.decode([token]) for token in source.words.ordinary if token in target.words]
        shared = [word for word in dict.fromkeys(shared) if WORD.fullmatch(word)]
        names = [word for word in shared if word.isalpha() and len(word) > 2]
        names = COMMON_NAMES if source.profile.multilingual else sorted(names, key=str.istitle, reverse=True)
        numbers = [word for word in shared if word.isdigit() and len(word) > 1]
        words = names[:CANDIDATES] + numbers[:CANDIDATES]
        segments = [Segment(line, 0, source.pipeline.encode(word)) for line, word in enumerate(words)]
        results = zip(words, self._backend.with_options(SearchOptions(beam=1)).search(segments), strict=True)
        return [word for word, (best,) in results if WORD.findall(best.text).count(word) == 1]
