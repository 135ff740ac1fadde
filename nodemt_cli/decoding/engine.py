"""The interface between decoding a batch and the runtime that computes the models: torch or ONNX Runtime."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.language import Language
from nodemt_cli.data.open_vocabulary import OpenVocabulary
from nodemt_cli.data.routes import StoredModel
from nodemt_cli.search.interfaces import Stepper

Sentences = Sequence[Sequence[str]]


class ForcedDecoding(NamedTuple):
    """The models' outputs along given translations."""

    features: np.ndarray  # [sentences, target positions, dim], of the first model
    attention: np.ndarray | None  # [sentences, target positions, source positions], the models' mean
    token_scores: np.ndarray | None  # [sentences, target positions]


class Engine(Protocol):
    """One or more models, whose probabilities are averaged. Those with a character decoder come first."""

    source: Language
    target: Language
    spells: bool  # whether the first model has a character decoder

    def stepper(self, sentences: Sentences, vocabulary: OpenVocabulary, forced: Sequence[int]) -> Stepper:
        """Encode the sentences for a search, which may force the ids `forced`.

        Ids are those of `vocabulary`, which gains the words that can be copied.
        """

    def force_decode(
        self, sentences: Sentences, targets: Sequence[list[int]], vocabulary: OpenVocabulary, scored: bool
    ) -> ForcedDecoding:
        """Step through given target ids, and then EOS. A rare word that cannot be copied scores as <unk>."""

    def spell(self, features: np.ndarray) -> np.ndarray:
        """Spell words from their features [words, dim], as character ids [words, positions]."""


def check_ensemble(models: Sequence[StoredModel]) -> None:
    def shared(model: StoredModel) -> object:
        return model.source.pipeline, model.target, [(route.direction, route.tags) for route in model.routes]

    if any(shared(model) != shared(models[0]) for model in models[1:]):
        raise UsageError(
            "The models of an ensemble must share their tokenizers, their target vocabulary and their "
            "directions. Train them on the same data."
        )
