"""How often an epoch reads each of the corpora that a training split joins."""

import logging

import numpy as np

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus, Part
from nodemt_cli.data.joining import trained_directions
from nodemt_cli.data.sequences import Sequences
from nodemt_cli.training.options import TrainOptions

logger = logging.getLogger(__name__)

MAX_LEXICON_RATIO = 0.1  # of an epoch's tokens in the entries of word lists to those in sentences


def weighted(batches: Batches, options: TrainOptions) -> Batches:
    corpus = batches.corpus
    if not (options.corpus_weights or corpus.folders[1:] or set(_default_weights(corpus)) != {1}):
        return batches
    return WeightedBatches(batches, _weights(corpus, options))


class WeightedBatches(Batches):
    """An epoch draws each corpus's pairs `weight` times: all of them for each whole time, then a sample."""

    def __init__(self, batches: Batches, weights: list[float]) -> None:
        vars(self).update(vars(batches))
        sizes = [part.pairs for part in self.corpus.parts]
        self._parts = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        self._draws = [int(np.ceil(weight * size)) for weight, size in zip(weights, sizes, strict=True)]
        self._cuts = self.cut(self._drawn(np.random.default_rng(0)))

    def plan(self, seed: int = 0, epoch: int = 0) -> list[np.ndarray]:
        """Plan an epoch. Samples vary in length, so batches are dropped or repeated to keep the count."""
        generator = np.random.default_rng([seed, epoch])
        order = self._drawn(generator)
        cuts = self.cut(order)
        return [order[cuts[index]] for index in np.resize(generator.permutation(len(cuts)), len(self))]

    def _drawn(self, generator: np.random.Generator) -> np.ndarray:
        parts = zip(self._parts, self._draws, strict=True)
        drawn = np.concatenate([np.resize(generator.permutation(pairs), draws) for pairs, draws in parts])
        return self.by_length(generator.permutation(drawn))


def given_weights(corpus: Corpus, parts: list[Part], options: TrainOptions) -> list[float]:
    weights = options.weights or _default_weights(corpus)
    if len(weights) != len(parts):
        raise UsageError(
            f"--corpus-weights needs a weight for each of the {len(parts)} corpora of {corpus.path}: "
            f"{', '.join(part.name for part in parts)}. To have several, repeat preprocess's --trainpref."
        )
    return weights


def tokens_by_part(corpus: Corpus, side: Sequences) -> np.ndarray:
    ends = np.cumsum([0, *(part.pairs for part in corpus.parts)])
    return np.diff(side.offsets[ends] + ends)


def _default_weights(corpus: Corpus) -> list[float]:
    factors = np.concatenate(list(map(_lexicon_factors, trained_directions(corpus))))
    return list((factors * [part.weight for part in corpus.own_parts]).tolist())


def _lexicon_factors(direction: Corpus) -> np.ndarray:
    """Return 1 for each corpus, or less for word lists that would outweigh the direction's sentences."""
    is_lexicon = np.array([part.lexicon for part in direction.own_parts])
    tokens = tokens_by_part(direction, direction.splits["train"].target)[: len(is_lexicon)]
    allowed = MAX_LEXICON_RATIO * tokens[~is_lexicon].sum()
    return np.where(is_lexicon, min(1, allowed / max(1, tokens @ is_lexicon)), 1.0)


def _weights(corpus: Corpus, options: TrainOptions) -> list[float]:
    """Return each corpus's weight. A fine-tuned model's old corpora come last, and divide --mix-share."""
    own = corpus.own_parts
    weights = given_weights(corpus, own, options)
    tokens = tokens_by_part(corpus, corpus.splits["train"].target)
    if not (own_tokens := float(tokens[: len(own)] @ weights)):
        raise UsageError("--corpus-weights leaves no pair to train on. Give some corpus a weight above 0.")
    old_tokens, old = own_tokens * options.mix_odds, tokens[len(own) :].tolist()
    weights = [*weights, *(old_tokens / count / len(old) for count in old)]
    shares = tokens * weights / (tokens @ weights)
    listed = (f"{share:.0%} {part.name}" for share, part in zip(shares, corpus.parts, strict=True))
    logger.info("An epoch's tokens: %s.", ", ".join(listed))
    return weights
