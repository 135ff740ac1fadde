"""What goes into a translator, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nodemt_cli.decoding.backend import Hypothesis


@dataclass(frozen=True)
class Request:
    """One line of raw text to translate."""

    text: str
    reference: str | None = None  # a known translation, which `score_references` scores
    prefix: str = ""  # how the translation must start
    terms: Mapping[str, str] = field(default_factory=dict)  # its own glossary, which comes before any other
    protect: Sequence[str] = ()  # its own regular expressions, whose matches are kept unchanged


@dataclass(frozen=True)
class Translation:
    """The answer to one request."""

    source: str
    source_tokens: list[str]
    hypotheses: list[Hypothesis]  # best first, and never empty
    reference: str | None = None

    @property
    def text(self) -> str:
        """The best hypothesis's."""
        return self.hypotheses[0].text

    @property
    def score(self) -> float:
        """The best hypothesis's."""
        return self.hypotheses[0].score
