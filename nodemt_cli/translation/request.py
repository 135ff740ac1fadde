"""The input and the output of a translator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nodemt_cli.decoding.backend import Hypothesis


@dataclass(frozen=True)
class Request:
    """One line of raw text to translate."""

    text: str
    reference: str | None = None  # a known translation, which `score_references` scores
    prefix: str = ""  # how the translation must start
    terms: Mapping[str, str] = field(default_factory=dict)  # a glossary that overrides any other
    protect: Sequence[str] = ()  # regular expressions whose matches are kept unchanged


@dataclass(frozen=True)
class Translation:
    """The answer to one request."""

    source: str
    source_tokens: list[str]
    hypotheses: list[Hypothesis]  # best first, and never empty
    reference: str | None = None

    @property
    def text(self) -> str:
        """The text of the best hypothesis."""
        return self.hypotheses[0].text

    @property
    def score(self) -> float:
        """The score of the best hypothesis."""
        return self.hypotheses[0].score
