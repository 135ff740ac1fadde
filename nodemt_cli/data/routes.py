"""The directions of a multilingual model.

All its source languages share one tokenizer and vocabulary, and so do all its target languages. A tag before
the source asks for a target language, as in "Google's Multilingual Neural Machine Translation System"
(Johnson et al., 2017).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import LanguageProfile
from nodemt_cli.text.languages import Direction, best_matches
from nodemt_cli.text.moses import code_for_rules

if TYPE_CHECKING:
    from nodemt_cli.data.seen_pairs import SeenPairs

# A tag has a space in it, so no text is ever tokenised into one.
BACK_TRANSLATED = "<back translated>"


def language_tag(code: str) -> str:
    return f"<to {code}>"


def tags_for(source: Language, target_code: str) -> list[str]:
    """Return the tokens that ask a model with this source side for a target language."""
    return [tag] if (tag := language_tag(target_code)) in source.words else []


def is_tag(token: str) -> bool:
    return " " in token


@dataclass(frozen=True)
class Route:
    """One direction of a model, with the tokens that ask for it and the profiles of its training text."""

    direction: Direction
    tags: tuple[str, ...]  # none if the model writes only one language
    source_profile: LanguageProfile
    target_profile: LanguageProfile
    data: tuple[str, ...] = ()  # the fingerprints of the data folders that taught it

    def languages(self, source: Language, target: Language) -> tuple[Language, Language]:
        """Return this direction's languages, given the model's own."""
        return (
            replace(as_language(source, self.direction.source), profile=self.source_profile),
            replace(as_language(target, self.direction.target), profile=self.target_profile),
        )

    def to_dict(self) -> dict[str, Any]:
        profiles = {"source": self.source_profile.to_dict(), "target": self.target_profile.to_dict()}
        return {
            **vars(self.direction),
            "tags": list(self.tags),
            "profiles": profiles,
            "data": list(self.data),
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Route":
        source, target = (
            LanguageProfile.from_dict(record["profiles"][side]) for side in ("source", "target")
        )
        direction = Direction(record["source"], record["target"])
        return cls(direction, tuple(record["tags"]), source, target, tuple(record["data"]))


class Routed(Protocol):
    """A model or a back end. `routes` is empty if it has one direction and needs no tag."""

    @property
    def source(self) -> Language: ...
    @property
    def target(self) -> Language: ...
    @property
    def routes(self) -> Sequence[Route]: ...


class StoredModel(Routed, Protocol):
    """What a checkpoint and an ONNX file both say of their model."""

    @property
    def copies_placeholders(self) -> bool: ...
    @property
    def seen_pairs(self) -> "SeenPairs | None": ...


def as_language(language: Language, code: str) -> Language:
    """Return the same tokenizer and vocabularies for the language `code`."""
    rules = code_for_rules(code) if language.pipeline.tokenizer == "moses" else code
    return replace(language, code=code, pipeline=replace(language.pipeline, lang=rules))


def routes_of(model: Routed) -> list[Route]:
    """Return a route for each direction of any model."""
    source, target = model.source, model.target
    only = Route(Direction(source.code, target.code), (), source.profile, target.profile)
    return list(model.routes) or [only]


def matching_routes(model: Routed, source: str | None, target: str | None) -> list[Route]:
    """Return the routes from `source` to `target`, where None stands for any. There is at least one."""
    routes = routes_of(model)
    if source:
        codes = best_matches(source, [route.direction.source for route in routes], any_region=True)
        routes = [route for route in routes if route.direction.source in codes]
    if target:
        codes = best_matches(target, [route.direction.target for route in routes])
        routes = [route for route in routes if route.direction.target in codes]
    if not routes:
        asked = " ".join(f"{word} {code}" for word, code in (("from", source), ("to", target)) if code)
        raise UsageError(f"The model does not translate {asked}. {_offer(model)}")
    return routes


def choose_route(model: Routed, source: str | None, target: str | None) -> Route:
    """Return the route that -s and -t ask for. Either may be left out if that leaves no doubt."""
    route, *others = matching_routes(model, source, target)
    if others:
        raise UsageError(f"The model has several directions. {_offer(model)}")
    return route


def _offer(model: Routed) -> str:
    listed = ", ".join(str(route.direction) for route in routes_of(model))
    return f"It translates {listed}. Choose with -s and -t (in Python, source_lang and target_lang)."
