"""A sentence on its way to the model, and the interface of the transforms that it passes through."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from nodemt_cli.decoding.backend import Backend
from nodemt_cli.metrics.checks import Problem
from nodemt_cli.text.normalize import tidy
from nodemt_cli.text.placeholders import MAX_PLACEHOLDERS, placeholder_token
from nodemt_cli.text.spans import replace_ranges
from nodemt_cli.translation.glossary import Glossary
from nodemt_cli.translation.protection import ProtectedSpans

Edit = tuple[int, int, str]  # a range of a text, and what replaces it

QUOTED_LENGTH = 40


class Constraint(IntEnum):
    """How strongly a model is made to use a term. Each step costs some fluency."""

    NONE = 0  # the model reads the source's own words
    INLINE = 1  # it reads the term's translation in their place
    PLACEHOLDER = 2  # it reads a placeholder token, so the term cannot be lost


class Sentence(NamedTuple):
    """The text that a model translates at once, with a placeholder token for each of its line's `spans`."""

    text: str
    spans: ProtectedSpans = ProtectedSpans()
    line: int = 0
    offset: int = 0  # where it starts in the line
    glossaries: Sequence[Glossary] = ()
    prefix: str = ""  # how its translation must start
    prefix_is_whole: bool = False
    symbols: str = ""  # the tags, such as <bt>, that its line starts with
    keep_order: bool = False  # these three are the request's
    strict: bool = False
    informal: bool = True
    is_clause: bool = False  # whether it is a piece of a sentence
    continues: bool = False  # whether another piece precedes it
    is_label: bool = False  # whether it is a word or two that make no sentence

    # A retry changes these.
    variant: int = 0  # which spelling of informally typed text to translate
    constraints: Sequence[Constraint] = ()  # one for each term; by default the weakest that may work
    hide_numbers: bool = False

    # The transforms fill these in.
    variants: int = 1
    terms: Sequence[str] = ()  # the translations that the model itself has to write
    inflected: Sequence[str] = ()  # those that it may write in any form
    forbidden: Sequence[str] = ()  # and those that it must not
    possible: Sequence[str] = ()  # those of terms that the text may or may not have
    guessed: Sequence[str] = ()  # the plurals that were put in for the model
    hidden: Mapping[str, str] = {}  # the text behind each placeholder token for a term or a number
    inline: Mapping[str, Sequence[str]] = {}  # the target tokens that some of those expand to

    def hide(self, edits: Sequence[Edit]) -> tuple["Sentence", dict[str, str]]:
        """Replace ranges with new placeholder tokens. Return the sentence, and the text for each token."""
        unused = map(placeholder_token, range(len(self.spans) + len(self.hidden), MAX_PLACEHOLDERS))
        pairs = list(zip(unused, edits, strict=False))
        text = replace_ranges(self.text, [(start, end, token) for token, (start, end, _) in pairs])
        hidden = {token: replacement for token, (_, _, replacement) in pairs}
        return self._replace(text=text, hidden={**self.hidden, **hidden}), hidden

    def pieces(self, ranges: Sequence[tuple[int, int]]) -> list["Sentence"]:
        """Return these ranges of the text as clauses. The first takes the prefix."""
        return [
            self._replace(
                text=self.text[start:end],
                offset=self.offset + start,
                prefix="" if n else self.prefix,
                prefix_is_whole=self.prefix_is_whole and not n,
                informal=self.informal and self.text.islower(),
                is_clause=True,
                is_label=False,
                continues=not self.text[: ranges[n - 1][1]].endswith((".", "!", "?"))
                if n
                else self.continues,
                variant=0,
                constraints=(),
                hide_numbers=False,
            )
            for n, (start, end) in enumerate(ranges)
        ]

    def describe(self, problem: str) -> str:
        return describe(self.spans.restore(self.text), problem)

    def text_behind(self, token: str) -> str:
        return self.spans[token].text if token in self.spans else self.hidden.get(token, "")


def describe(text: str, problem: str) -> str:
    """Describe a problem for the user, with the start of the text that has it."""
    text = tidy(text)
    quoted = text if len(text) <= QUOTED_LENGTH else text[:QUOTED_LENGTH].rstrip() + "…"
    return f'"{quoted}": {problem}'


class Transform:
    """A reversible change to one sentence. An instance remembers what it needs to undo its own change."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.source, self.target = backend, backend.source, backend.target

    def apply(self, sentence: Sentence) -> Sentence:
        """Make the sentence more like the model's training text."""
        return sentence

    def restore(self, translation: str) -> str:
        """Undo the change in the translation, which is the text that follows any prefix."""
        return translation

    def stricter(self, sentence: Sentence, problems: Sequence[Problem], last: bool) -> Sentence:
        """Adjust the untransformed sentence for a retry. The `last` retry must not be able to fail."""
        return sentence
