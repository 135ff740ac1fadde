"""Reading a document as sentences, or two message catalogues as pairs."""

import logging
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from nodemt_cli.alignment.evidence import Sentence
from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import read_document
from nodemt_cli.documents.json_messages import messages_by_address
from nodemt_cli.formats.files.lines import split_lines
from nodemt_cli.formats.pairs import pairs_of_units
from nodemt_cli.formats.po import po_pairs
from nodemt_cli.formats.xliff import xliff_units
from nodemt_cli.preprocessing.checks import find_wrapping
from nodemt_cli.text.languages import Direction, same_language
from nodemt_cli.text.normalize import tidy
from nodemt_cli.text.sentences import sentence_ranges

logger = logging.getLogger(__name__)

MAX_SENTENCES = 100_000  # of one document
# A text file with one sentence a line has this many lines, few blank ones, and few with a second sentence.
MIN_LINES, MAX_BLANK_SHARE, MAX_SENTENCES_PER_LINE = 20, 0.05, 1.3
_QUOTE = re.compile('["“”„«»「」『』]')
_OPENING_QUOTE = re.compile(f"((?<= )(« |{_QUOTE.pattern}+)|[“「『])$")


class Input:
    """One file in one language, in any format that `translate` reads."""

    def __init__(self, path: Path, code: str, format: str | None, encoding: str | None) -> None:
        self._document = read_document(path, code, format, encoding, "; or give --format")
        self.path, self.code = path, code
        self.format = self._document.format
        for place, message in self._document.problems:
            if place == "encoding":  # the others name text that is left out, which harms no pair
                logger.warning("%s is %s.", path, message)

    def sentences(self) -> list[Sentence]:
        """Return the sentences in order. A text file with one sentence a line keeps its segmentation."""
        paragraphs = [tidy(segment.plain) for segment in self._document.segments]
        lines = list(map(tidy, self._lines())) if self.format == "text" else []
        is_wrapped = find_wrapping(lines, [True] * (len(lines) - 1)) is not None
        if not is_wrapped and self._are_sentences(lines):
            sentences = [Sentence(line) for line in lines if line]
        else:
            sentences = [
                sentence
                for text in (_rejoined(paragraphs) if is_wrapped else paragraphs)
                for sentence in split_paragraph(text, self.code)
            ]
        if not sentences:
            raise InputError(f"{self.path} has no text to align. Check that it is the right file.")
        if len(sentences) > MAX_SENTENCES:
            raise InputError(f"{self.path} is over the limit of {MAX_SENTENCES:,} sentences. Split it.")
        return sentences

    def messages(self) -> dict[Any, str]:
        """Return a JSON file's strings by key, or a PO or XLIFF file's translations by source text."""
        name = str(self.path)
        if self.format == "json":
            return messages_by_address(self._document.text, name)
        stated = {side: code for side, code in self._document.languages if code}
        if not same_language(self.code, stated.get("target", "")):
            return {}
        direction = Direction(stated.get("source", "source"), stated["target"])
        if self.format == "po":
            pairs = po_pairs(self._lines(), direction, [direction.source, direction.target], name)
        else:
            pairs = pairs_of_units(xliff_units(self._blocks(), [], name), direction, name)
        return {source: target for _, source, target, problem in pairs if not problem}

    def _blocks(self) -> Iterator[str]:
        """The readers of corpora would take one long block for a unit that is over their limit."""
        text, size = self._document.text, 1 << 16
        return (text[start : start + size] for start in range(0, len(text), size))

    def _lines(self) -> Iterator[str]:
        return split_lines(self._blocks(), str(self.path))

    def _are_sentences(self, lines: list[str]) -> bool:
        filled = len(lines) - lines.count("")
        if filled < max(MIN_LINES, (1 - MAX_BLANK_SHARE) * len(lines)):
            return False
        return (
            sum(1 for line in lines for _ in sentence_ranges(line, self.code))
            <= MAX_SENTENCES_PER_LINE * filled
        )


def split_paragraph(text: str, code: str) -> list[Sentence]:
    """Split a paragraph into sentences, inside quotations too.

    The splitter keeps a quotation whole, so one unclosed quote would join many sentences on one side only.
    """
    starts = [0]
    for start, _ in list(sentence_ranges(_QUOTE.sub(" ", text), code))[1:]:
        if not text[start].islower():  # as after "Are you sure?" she asked.
            opening = _OPENING_QUOTE.search(text, max(0, start - 4), start)
            starts.append(opening.start() if opening else start)
    return [
        Sentence(text[start:end].strip(), end == len(text))
        for start, end in pairwise([*starts, len(text)])
        if start < end
    ]


def _rejoined(paragraphs: list[str]) -> list[str]:
    """Join what is left of a wrapped text's line breaks, where the next line starts in lower case."""
    starts = [index for index, text in enumerate(paragraphs) if not (index and text[:1].islower())]
    return [" ".join(paragraphs[start:stop]) for start, stop in pairwise([*starts, len(paragraphs)])]


def paired_messages(source: Input, target: Input) -> list[tuple[str, str]] | None:
    """Pair the messages of two catalogues by their keys, as their order means nothing. None for prose."""
    if source.format != target.format or source.format not in ("json", "po", "xliff"):
        return None
    sources, targets = source.messages(), target.messages()
    if source.format != "json":
        if not (sources or targets):
            return None
        # A catalogue without translations, such as a template, stands for the language of the keys.
        sources, targets = sources or {key: key for key in targets}, targets or {key: key for key in sources}
    return [(tidy(text), tidy(targets[key])) for key, text in sources.items() if key in targets]
