"""The training batches, as a function of their position in a run."""

import functools
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from nodemt_cli.data.batching import Batch, Batches
from nodemt_cli.data.corpus import Corpus, Pair
from nodemt_cli.data.joining import MultilingualCorpus, trained_directions
from nodemt_cli.data.routes import tags_for
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.training.batches.augmentation import Augmenter
from nodemt_cli.training.batches.back_translation import BackTranslator
from nodemt_cli.training.batches.joining import Joiner
from nodemt_cli.training.batches.weights import weighted
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.schedule import FULL_STRENGTH, Stage

WHOLE = slice(None)


class TrainedDirection(NamedTuple):
    """How the pairs of one direction are prepared."""

    end: int  # of its rows in the training split
    tags: list[str]
    augmenter: Augmenter | None = None
    joiner: Joiner | None = None


class BatchSource:
    """A batch depends only on the seed, its epoch, its number and the stage, so a run can resume anywhere.

    A back-translated batch also depends on the weights, which a resumed run has too.
    """

    def __init__(
        self,
        batches: Batches,
        seed: int,
        directions: Sequence[TrainedDirection] = (),
        back_translator: BackTranslator | None = None,
    ) -> None:
        self.batches, self.seed, self.back_translator = batches, seed, back_translator
        self.directions = directions or [TrainedDirection(len(batches.split), [])]
        self._plan = functools.lru_cache(maxsize=1)(functools.partial(batches.plan, seed))

    @classmethod
    def for_training(cls, corpus: Corpus, model: TranslationModel, options: TrainOptions) -> "BatchSource":
        limits, copying = (options.max_tokens, options.batch_size), model.network.pointer is not None
        batches = weighted(Batches(corpus, "train", model.source, model.target, *limits, copying), options)
        directions, end = [], 0
        for one in trained_directions(corpus):
            end += len(one.splits["train"])
            direction = TrainedDirection(end, tags_for(model.source, one.target.code))
            if options.augment:
                joiner = Joiner(one, options.join_pairs or 0, model.network.source_positions)
                direction = direction._replace(augmenter=Augmenter(one, swaps=copying), joiner=joiner)
            directions.append(direction)
        if isinstance(corpus, MultilingualCorpus) and corpus.monolingual:
            return cls(batches, options.seed, directions, BackTranslator(corpus, model, options))
        return cls(batches, options.seed, directions)

    def __len__(self) -> int:
        """Return the number of batches in an epoch."""
        return len(self.batches)

    def load(self, epoch: int, number: int, stage: Stage = FULL_STRENGTH, share: slice = WHOLE) -> Batch:
        """Load one worker's `share` of a batch. Every share gets the same kinds of augmentation."""
        rows, place = self._pairs(epoch, number)[share], f"{self.seed} {epoch} {number}"
        translator = self.back_translator if stage.back_translates else None
        if translator and (synthetic := translator.pairs(Random(f"{place} back-translation"), share)):
            return self.batches.collate(synthetic)
        owners = np.searchsorted([direction.end for direction in self.directions], rows, side="right")
        pairs: list[Pair] = []
        for owner in np.unique(owners).tolist():
            direction = self.directions[owner]
            varied = self._varied(self.batches.words(rows[owners == owner]), direction, place)
            pairs += [(direction.tags + source, target) for source, target in varied]
        return self.batches.collate(pairs)

    def _varied(self, pairs: list[Pair], direction: TrainedDirection, place: str) -> list[Pair]:
        if direction.joiner:
            pairs = direction.joiner(pairs, Random(f"{place} joining"))
        if direction.augmenter:
            pairs = direction.augmenter(pairs, Random(place))
        return pairs

    def sentences(self, epoch: int, number: int) -> int:
        return len(self._pairs(epoch, number))

    def target_tokens(self, epoch: int, number: int) -> int:
        """Count a batch's target tokens before augmentation, which changes the count a little."""
        return self.batches.target_tokens(self._pairs(epoch, number))

    def _pairs(self, epoch: int, number: int) -> np.ndarray:
        return self._plan(epoch)[number]
