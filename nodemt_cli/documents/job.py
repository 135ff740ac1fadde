"""The translation of one document into one language."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.document import Document, collector_paused
from nodemt_cli.documents.segments import TOKEN, Output, Problem, Result, Segment, text_of
from nodemt_cli.text.languages import Direction, Tag, tag_of
from nodemt_cli.translation.request import Request, Translation

ROUNDS = 3  # as any line; with its placeholders in their order; and only the text between its markup

_SYNTAX_SIGN = re.compile(r"[!#$%&*:<=>@\[\\\]_`{|}~-]")


class Job:
    """Collects a document's translations, and checks each against the document's format.

    It calls no model, so a caller can batch or share the work:

        while requests := job.requests():
            job.accept(translator.translate(requests))
        content = job.render()

    A segment that fails its check is requested again, more strictly. After `render`, `problems` lists what
    stayed untranslated or is uncertain.
    """

    def __init__(self, document: Document, direction: Direction, relink: Callable[[str], str] = str) -> None:
        _check_languages(document, direction)
        self.document, self.problems = document, list[Problem]()
        self._output, self._round = Output(direction, relink), 1
        self.results = self._output.results
        self._refused: dict[Segment, list[str]] = {}  # the problem of a memory's entry that failed the check

    @collector_paused()
    def requests(self) -> list[Request]:
        """Return the distinct lines that still need a translation."""
        keep_order, strict = self._round > 1, self._round == ROUNDS
        return [
            Request(text, informal=False, keep_order=keep_order, strict=strict, objects=dict(objects))
            for text, objects in self._pending()
        ]

    def accept(self, translations: Iterable[Translation]) -> None:
        """Take one translation for each of the last `requests()`."""
        self._accept(list(translations))  # a model may run here, and needs the collector

    @collector_paused()
    def _accept(self, translations: list[Translation]) -> None:
        for segments, answer in zip(self._pending().values(), translations, strict=True):
            state = "translated" if answer.origin == "memory" and not answer.problems else ""
            for segment in segments:
                problems = [*self._refused.get(segment, []), *answer.problems]
                result = Result(answer.text, answer.origin, problems, answer.confidence, state)
                if self._round == ROUNDS:
                    self._accept_last(segment, result)
                elif not self.offer(segment, result) and answer.origin == "memory":
                    self._refused[segment] = [
                        f'the memory\'s "{answer.text}" is not used: it breaks the markup or placeholders'
                    ]
        self._round += 1

    def offer(self, segment: Segment, result: Result) -> bool:
        """Use a translation from any origin, if it passes the segment's check."""
        if (pieces := segment.restore(result.text)) is None:
            return False
        if pieces is not segment.pieces:
            self._output.translations[segment] = pieces
        self.results[segment] = result
        return True

    @collector_paused()
    def render(self) -> bytes:
        content = self.document.render(self._output)
        of_segments = [
            Problem(segment.place, segment.without_tokens(message))
            for segment in self.document.segments
            for message in self.results[segment].problems
        ]
        self.problems = list(dict.fromkeys([*self.document.problems, *of_segments, *self._output.problems]))
        return content

    def anchors(self) -> dict[str, str]:
        """Map the ids of the headings to those of their translations."""
        return self.document.anchors(self._output)

    def _pending(self) -> dict[tuple[str, tuple[tuple[str, str], ...]], list[Segment]]:
        """Group the untranslated segments by their text and their objects."""
        groups = defaultdict(list)
        for segment in self.document.segments:
            if segment not in self.results:
                groups[segment.text, tuple(segment.objects.items())].append(segment)
        return groups

    def _accept_last(self, segment: Segment, result: Result) -> None:
        """If the strictest translation fails too, drop the signs that the model added, or keep the source."""
        signs = set(text_of(segment.pieces))
        cleaned = "".join(
            part if n % 2 else _SYNTAX_SIGN.sub(lambda sign: sign[0] * (sign[0] in signs), part)
            for n, part in enumerate(TOKEN.split(result.text))
        )
        for text, problem in (
            (result.text, "translated in parts to keep its markup, so check the word order"),
            (cleaned, "signs that would break the file were removed from the translation"),
        ):
            if self.offer(
                segment, Result(text, result.origin, [*result.problems, problem], result.confidence)
            ):
                return
        self.offer(segment, Result(segment.text, "source", ["not translated: every try broke its markup"]))


def _check_languages(document: Document, direction: Direction) -> None:
    """Refuse to fill a bilingual file with another language or script than it states. Any region will do."""
    for side, stated in document.languages:
        theirs, ours = map(_without_region, (stated, getattr(direction, side)))
        if theirs and ours and not theirs.matches(ours):
            raise InputError(
                f"{document.name} has the {side} language {stated}, but the model translates {direction}. "
                "Use another model."
            )


def _without_region(code: str) -> Tag | None:
    tag = tag_of(code)
    return tag and Tag(tag.language, tag.likely_script if tag.script or tag.region else None)
