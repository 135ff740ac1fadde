"""The training batches, as a function of their place in a run."""

import functools
from random import Random

import numpy as np

from nodemt_cli.data.batching import Batch, Batches
from nodemt_cli.training.augmentation import Augmenter
from nodemt_cli.training.schedule import FULL_STRENGTH, Stage
from nodemt_cli.training.subword_dropout import SubwordDropout

WHOLE = slice(None)


class BatchSource:
    """A batch depends only on the seed, its epoch, its number and the stage, so a run can resume anywhere."""

    def __init__(self, batches: Batches, seed: int, augmenter: Augmenter | None = None) -> None:
        self.batches, self.seed, self.augmenter = batches, seed, augmenter
        self._plan = functools.lru_cache(maxsize=1)(functools.partial(batches.plan, seed))

    def __len__(self) -> int:
        """Batches in every epoch."""
        return len(self.batches)

    def load(self, epoch: int, number: int, stage: Stage = FULL_STRENGTH, share: slice = WHOLE) -> Batch:
        """That `share` of a batch's pairs. All its shares are changed in the same ways."""
        pairs, place = self.batches.words(self._pairs(epoch, number)[share]), f"{self.seed} {epoch} {number}"
        random = Random(f"{place} variation")
        if stage.both_directions and random.random() < 0.5:
            pairs = [(target, source) for source, target in pairs]
        elif self.augmenter:
            pairs = self.augmenter(pairs, Random(place))
        if stage.subword_dropout:
            growth = random.uniform(0, 2 * stage.subword_dropout)
            # A token that stands on both sides stays whole, so that it can be copied.
            pairs = [
                (self._subword_dropout(source, growth, target, random), target) for source, target in pairs
            ]
        return self.batches.collate(pairs)

    def sentences(self, epoch: int, number: int) -> int:
        return len(self._pairs(epoch, number))

    def target_tokens(self, epoch: int, number: int) -> int:
        """Before augmentation, which changes the count a little."""
        return self.batches.target_tokens(self._pairs(epoch, number))

    def _pairs(self, epoch: int, number: int) -> np.ndarray:
        return self._plan(epoch)[number]

    @functools.cached_property
    def _subword_dropout(self) -> SubwordDropout:
        return SubwordDropout(self.batches.source.words)
