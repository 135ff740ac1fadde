"""The translation of one document into one language."""

from collections.abc import Iterable

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.document import Document
from nodemt_cli.documents.segments import Output, Problem
from nodemt_cli.text.languages import Direction, language_of
from nodemt_cli.translation.request import Request, Translation


class Job:
    """Collects a document's translations. It calls no model, so a caller can batch or share the work:

    while requests := job.requests():
        job.accept(translator.translate(requests))
    content = job.render()
    """

    def __init__(self, document: Document, direction: Direction) -> None:
        _check_languages(document, direction)
        self.document, self.problems = document, list[Problem]()
        self._output, self._pending = Output(direction), document.segments

    def requests(self) -> list[Request]:
        """Return the distinct lines that still need a translation."""
        return list(map(Request, dict.fromkeys(segment.text for segment in self._pending)))

    def accept(self, translations: Iterable[Translation]) -> None:
        """Take one translation for each of the last `requests()`."""
        texts = {translation.source: translation.text for translation in translations}
        for segment in self._pending:
            self._output.translations[segment] = segment.restore(texts[segment.text])
        self._pending = []

    def render(self) -> bytes:
        return self.document.render(self._output)


def _check_languages(document: Document, direction: Direction) -> None:
    """Refuse to fill a bilingual file with another language than it states. Any region is accepted."""
    for side, stated in document.languages:
        ours = language_of(getattr(direction, side))
        if ours and language_of(stated) not in (None, ours):
            raise InputError(
                f"{document.name} has the {side} language {stated}, but the model translates {direction}. "
                "Use another model."
            )
