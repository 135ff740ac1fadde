"""The translation of one document into one language."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.document import Document
from nodemt_cli.documents.segments import TOKEN, Output, Problem, Segment, text_of
from nodemt_cli.text.languages import Direction, Tag, tag_of
from nodemt_cli.translation.request import Request, Translation

ATTEMPTS = 3  # as any line; with its placeholders in their order; and only the text between its markup

_SYNTAX_SIGN = re.compile(r"[!#$%&*:<=>@\[\\\]_`{|}~-]")


class Result(NamedTuple):
    """A segment's translation, as a line with the tokens of `Segment.text`."""

    text: str
    origin: str  # "model", or "source" if the segment stays untranslated
    problems: list[str]


class Job:
    """Collects a document's translations, and checks each against the document's format.

    It calls no model, so a caller can batch or share the work:

        while requests := job.requests():
            job.accept(translator.translate(requests))
        content = job.render()

    A segment that fails its check is requested again, more strictly. After `render`, `problems` lists what
    stayed untranslated or is uncertain.
    """

    def __init__(self, document: Document, direction: Direction) -> None:
        _check_languages(document, direction)
        self.document, self.problems = document, list[Problem]()
        self.results: dict[Segment, Result] = {}
        self._output, self._attempt = Output(direction), 1

    def requests(self) -> list[Request]:
        """Return the distinct lines that still need a translation."""
        keep_order, strict = self._attempt > 1, self._attempt == ATTEMPTS
        lines = dict.fromkeys(segment.text for segment in self._pending())
        return [Request(line, informal=False, keep_order=keep_order, strict=strict) for line in lines]

    def accept(self, translations: Iterable[Translation]) -> None:
        """Take one translation for each of the last `requests()`."""
        by_source = {translation.source: translation for translation in translations}
        for segment in self._pending():
            translation = by_source[segment.text]
            result = Result(translation.text, "model", list(translation.problems))
            if self._attempt < ATTEMPTS:
                self.offer(segment, result)
            else:
                self._accept_last(segment, result)
        self._attempt += 1

    def offer(self, segment: Segment, result: Result) -> bool:
        """Use a translation from any origin, if it passes the segment's check."""
        if (pieces := segment.restore(result.text)) is None:
            return False
        if pieces is not segment.pieces:
            self._output.translations[segment] = pieces
        self.results[segment] = result
        return True

    def render(self) -> bytes:
        content = self.document.render(self._output)
        of_segments = [
            Problem(segment.place, segment.without_tokens(message))
            for segment in self.document.segments
            for message in self.results[segment].problems
        ]
        self.problems = list(dict.fromkeys([*self.document.problems, *of_segments, *self._output.problems]))
        return content

    def _pending(self) -> list[Segment]:
        return [segment for segment in self.document.segments if segment not in self.results]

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
            if self.offer(segment, Result(text, result.origin, [*result.problems, problem])):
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
