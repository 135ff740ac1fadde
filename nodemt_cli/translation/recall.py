"""Taking lines and sentences from a translation memory, so that the model translates only the rest."""

from collections.abc import Sequence
from dataclasses import replace

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.memory import Memory
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.translation.lines import Line
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Translation
from nodemt_cli.translation.results import Result
from nodemt_cli.translation.sentence import Sentence, describe


class Recall:
    """What the memory has for one line. The model has to translate its `missing` sentences."""

    def __init__(self, line: Line, memory: Memory) -> None:
        self._line, self._memory, request = line, memory, line.request
        self._is_used = bool(memory) and not (request.prefix or request.keep_order or request.strict)
        self._whole = self._find(request.text)
        sentences = [] if self._whole else line.sentences
        self._found = [(sentence, self._find_sentence(sentence)) for sentence in sentences]
        self.missing = [sentence for sentence, result in self._found if not result]

    def translation(self, drafts: Sequence[Result], options: TranslationOptions) -> Translation:
        """Join the line, given the model's result for each missing sentence.

        An entry that lacks the text's tags may be usable now, since the model has shown where they belong.
        """
        request, whole = self._line.request, self._whole
        if not whole:
            redone = [
                self._find_sentence(s, draft) or draft for s, draft in zip(self.missing, drafts, strict=True)
            ]
            remaining = iter(redone)
            joined = self._line.translation([result or next(remaining) for _, result in self._found], options)
            if self._found and not any(new is old for new, old in zip(redone, drafts, strict=True)):
                return replace(joined, origin="memory")
            if not (
                drafts and _has_markup(self.missing[0]) and (whole := self._find(request.text, joined.text))
            ):
                return joined
        return Translation(request.text, [], whole.hypotheses, request.reference, [*whole.problems], "memory")

    def _find_sentence(self, sentence: Sentence, draft: Result | None = None) -> Result | None:
        text = sentence.spans.restore(sentence.text) if self._is_used else ""
        if draft:
            result = _has_markup(sentence) and self._find(
                text, sentence.spans.restore(draft.hypotheses[0].text)
            )
        else:
            result = text != self._line.request.text and self._find(text)
        # Joining the line would take a private-use character for one of its placeholder tokens.
        return result if result and not PLACEHOLDER.search(result.hypotheses[0].text) else None

    def _find(self, text: str, draft: str = "") -> Result | None:
        if not (self._is_used and (match := self._memory.find(text, self._line.request.objects, draft))):
            return None
        problems = [*match.problems]
        return Result([], [Hypothesis(match.target, [], 0.0, [], [])], [describe(text, p) for p in problems])


def _has_markup(sentence: Sentence) -> bool:
    """Whether the sentence's line has a tag."""
    return any("<" in span.text or span.kind == "tag" for span in sentence.spans.values())
