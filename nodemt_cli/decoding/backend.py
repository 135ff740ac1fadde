"""The interface between text translation and a model. It needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from nodemt_cli.data.language import Language
from nodemt_cli.data.routes import Route
from nodemt_cli.search.options import SearchOptions


class Segment(NamedTuple):
    """The source tokens that a model reads at once."""

    line: int
    offset: int  # where it starts in the line; with `line`, it seeds sampling
    tokens: list[str]
    prefix: Sequence[str] = ()  # the target tokens that its translation starts with
    prefix_is_whole: bool = False
    aligned: bool = False  # whether its hypotheses need alignments


@dataclass(frozen=True)
class Hypothesis:
    """One translation of a line."""

    text: str
    tokens: list[str]
    score: float  # the log-probability, over the length to the power `lenpen`
    token_scores: list[float]  # each token's log-probability, and then that of EOS
    alignment: list[int] | None = None  # for each token, the source token that it attended to most


class Backend(Protocol):
    """A model or an ensemble, with its search options. It takes any number of segments, of any length."""

    source: Language
    target: Language
    routes: Sequence[Route]  # its directions, if it has several or needs a tag; `Translator` chooses one
    copies_placeholders: bool  # whether it was trained on placeholder tokens and on terms given in the source
    max_source_len: int  # in tokens; a longer segment is split

    def search(self, segments: list[Segment], warn: bool = True) -> list[list[Hypothesis]]:
        """Return each segment's n-best list. With `warn`, report segments that had to be split."""

    def score(self, sources: list[Segment], targets: Mapping[int, list[str]]) -> list[Hypothesis]:
        """Score each source's target tokens, which `targets` holds under the source's line number."""

    def with_options(self, options: SearchOptions) -> "Backend":
        """Return the same models with other search options."""
