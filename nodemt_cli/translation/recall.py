"""Taking lines and sentences from a translation memory, so that the model translates only the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.memory import Memory
from nodemt_cli.metrics.checks import FORBIDDEN_TERM, Expected, term_problems
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.translation.glossary import find_terms
from nodemt_cli.translation.lines import Line
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Translation
from nodemt_cli.translation.results import NBest
from nodemt_cli.translation.sentence import Sentence, describe
from nodemt_cli.translation.sentence_translator import DESCRIPTIONS

MAX_RUN = 3  # sentences that one entry may cover inside a longer line


class Recall:
    """What the memory has for one line. The model has to translate its `missing` sentences."""

    def __init__(self, line: Line, memory: Memory) -> None:
        self._line, self._memory, request = line, memory, line.request
        self._is_used = bool(memory) and not (request.prefix or request.keep_order or request.strict)
        self._whole = self._find(request.text)
        self._found = [] if self._whole else list(self._find_sentences())
        self.missing = [sentence for sentence, result in self._found if not result]

    def translation(self, drafts: Sequence[NBest], options: TranslationOptions) -> Translation:
        """Join the line, given the model's result for each missing sentence.

        An entry that lacks the text's tags may be usable now, since the model has shown where they belong.
        """
        request, whole = self._line.request, self._whole
        if not whole:
            tagged = self._is_used and bool(drafts) and bool(self.missing[0].spans)
            redone = [tagged and self._find_part(*pair) for pair in zip(self.missing, drafts, strict=True)]
            remaining = (result or draft for result, draft in zip(redone, drafts, strict=True))
            results = [result or next(remaining) for _, result in self._found]
            joined = self._line.translation([sentence for sentence, _ in self._found], results, options)
            if results and all(redone):
                return replace(joined, origin="memory")
            if not (tagged and (whole := self._find(request.text, joined.text))):
                return joined
        return Translation(request.text, [], whole.hypotheses, request.reference, [*whole.problems], "memory")

    def _find_sentences(self) -> Iterator[tuple[Sentence, NBest | None]]:
        """Yield each sentence, or the longest run of them that has an entry."""
        first, sentences = 0, self._line.sentences
        while first < len(sentences):
            counts = range(min(MAX_RUN, len(sentences) - first), 0, -1) if self._is_used else ()
            runs = ((count, self._line.run_of(first, count)) for count in counts)
            found = ((count, run, result) for count, run in runs if (result := self._find_part(run)))
            count, run, result = next(found, (1, sentences[first], None))
            yield run, result
            first += count

    def _find_part(self, sentence: Sentence, draft: NBest | None = None) -> NBest | None:
        text = sentence.spans.restore(sentence.text)
        if not draft and text == self._line.request.text:  # it was looked up as the whole line
            return None
        result = self._find(text, sentence.spans.restore(draft.hypotheses[0].text) if draft else "")
        # Joining the line would take a private-use character for one of its placeholder tokens.
        return result if result and not PLACEHOLDER.search(result.hypotheses[0].text) else None

    def _find(self, text: str, draft: str = "") -> NBest | None:
        if not (self._is_used and (match := self._memory.find(text, self._line.request.objects, draft))):
            return None
        problems = [*match.problems, *self._forbidden_terms(text, match.target)]
        return NBest([], [Hypothesis(match.target, [], 0.0, [], [])], [describe(text, p) for p in problems])

    def _forbidden_terms(self, text: str, translation: str) -> list[str]:
        """An entry may be older than the glossary. It is still used, since a person approved it."""
        source, target = self._line.backend.source, self._line.backend.target
        found = list(find_terms(text, self._line.glossaries, source.profile.letters))
        allowed = [match.translation for match in found if match.translation]
        forbidden = [term for match in found if match.form != "stem" for term in match.forbidden]
        expected = Expected((), forbidden, target.profile.letters, target.code, allowed)
        problems = term_problems(text, translation, expected)
        return [DESCRIPTIONS[p.kind].format(p.text) for p in problems if p.kind == FORBIDDEN_TERM]
