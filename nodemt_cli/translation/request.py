"""The input and the output of a translator."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from nodemt_cli.core.errors import UsageError
from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.translation.confidence import confidence


@dataclass(frozen=True)
class Request:
    """One line of raw text to translate."""

    text: str
    reference: str | None = None  # a known translation, which `score_references` scores
    prefix: str = ""  # how the translation must start
    terms: Mapping[str, str] = field(default_factory=dict)  # a glossary that overrides any other
    protect: Sequence[str] = ()  # regular expressions whose matches are kept unchanged
    keep_order: bool = False  # whether placeholders must stay in the source's order, as unnumbered ones must
    strict: bool = False  # whether to translate only the text between the spans, which all stay in place
    informal: bool = True  # whether lower-case text may be an informally typed sentence, and not a label
    objects: Mapping[str, str] = field(default_factory=dict)  # for a memory: the text behind tokens like {x1}

    def __post_init__(self) -> None:
        """Accept one pattern for a list, pairs for a mapping, and None for nothing."""
        protect = [self.protect] if isinstance(self.protect, str) else self.protect or ()
        protect = tuple(protect) if isinstance(protect, Iterable) else (protect,)
        terms = self.terms or {}
        if not isinstance(terms, Mapping):
            pairs = list(terms) if isinstance(terms, Iterable) else [terms]
            if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
                raise UsageError(f"A Request's terms must be like {{'gato': 'cat'}}, not {self.terms!r}.")
            terms = {_string("terms", source): target for source, target in pairs}
        vars(self).update(
            text=_string("text", self.text),
            reference=None if self.reference is None else _string("reference", self.reference),
            prefix="" if self.prefix is None else _string("prefix", self.prefix),
            terms={_string("terms", source): _string("terms", target) for source, target in terms.items()},
            protect=tuple(_string("protect", pattern) for pattern in protect),
        )


def _string(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(f"A Request's {name} must be text, not {value!r}.")
    return value


@dataclass(frozen=True)
class Translation:
    """The answer to one request."""

    source: str
    source_tokens: list[str]
    hypotheses: list[Hypothesis]  # best first, and never empty
    reference: str | None = None
    problems: list[str] = field(default_factory=list)  # what stayed untranslated or uncertain, in plain words
    origin: str = "model"  # or "memory", if all its sentences are from there

    @property
    def text(self) -> str:
        """The text of the best hypothesis."""
        return self.hypotheses[0].text

    @property
    def score(self) -> float:
        """The score of the best hypothesis."""
        return self.hypotheses[0].score

    @property
    def confidence(self) -> float:
        """How far the best hypothesis can be trusted, from 0 to 1."""
        return confidence(self.source, self.text, self.hypotheses[0].token_scores, len(self.problems))
