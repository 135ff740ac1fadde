"""Batches of pairs of similar length, in an order that depends only on the seed and the epoch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.core.transfer import to_device, to_host
from nodemt_cli.data.corpus import Corpus, Pair
from nodemt_cli.data.cutting import cut_batches
from nodemt_cli.data.language import Language
from nodemt_cli.data.open_vocabulary import OpenVocabulary
from nodemt_cli.data.tokens import Tokens, padded
from nodemt_cli.data.vocabulary import EOS


@dataclass(frozen=True)
class Batch:
    source: Tokens  # [sentences, positions]: the words, then EOS
    target: Tokens  # [sentences, positions]: BOS, the words, then EOS
    copy_ids: Tensor | None = None  # for a pointer: the source as target ids, UNK where there is none

    @classmethod
    def of(cls, pairs: Sequence[Pair], source: Language, target: Language, copying: bool = False) -> "Batch":
        sources, targets = zip(*pairs, strict=True)
        vocabulary = OpenVocabulary(target)
        tokens = Tokens.from_words(sources, source), Tokens.from_words(targets, vocabulary, start=True)
        if not copying:
            return cls(*tokens)
        copy_ids = padded([[*map(vocabulary.find, sentence), EOS] for sentence in sources])
        return cls(tokens[0].with_factors(sources, source), tokens[1], copy_ids)

    def twice(self) -> "Batch":
        """Return a batch that holds these pairs twice."""
        ids = self.copy_ids
        copy_ids = None if ids is None else to_device(to_host(ids).repeat(2, 1), ids.device)
        return Batch(self.source.twice(), self.target.twice(), copy_ids)

    def to(self, device: torch.device) -> "Batch":
        copy_ids = None if self.copy_ids is None else to_device(self.copy_ids, device)
        return Batch(self.source.to(device), self.target.to(device), copy_ids)


class Batches:
    """One split of a corpus. A batch is planned as an array of pair numbers, and loaded when needed."""

    def __init__(
        self,
        corpus: Corpus,
        split: str,
        source: Language,
        target: Language,
        max_tokens: int | None,
        max_sentences: int | None,
        copying: bool = False,
    ) -> None:
        self.corpus, self.name, self.copying = corpus, split, copying
        self.source, self.target = source, target  # the model's, which may be older than the corpus
        self.split = corpus.splits[split]
        self.source_lengths = self.split.source.lengths.astype(np.int32) + 1
        self.target_lengths = self.split.target.lengths.astype(np.int32) + 1
        self._limits = max_tokens, max_sentences
        # Shuffling only swaps pairs of equal lengths, so every epoch has the same cuts.
        self._cuts = self.cut(self.by_length(np.arange(len(self.split))))

    def __len__(self) -> int:
        return len(self._cuts)

    def cut(self, pairs: np.ndarray) -> list[slice]:
        return cut_batches(np.maximum(self.source_lengths, self.target_lengths)[pairs], *self._limits)

    def by_length(self, pairs: np.ndarray) -> np.ndarray:
        source, target = self.source_lengths[pairs], self.target_lengths[pairs]
        # Target lengths go up and down in turn, so that a batch which spans two source lengths stays even.
        return pairs[np.lexsort((np.where(source % 2, target, -target), source))]

    def plan(self, seed: int = 0, epoch: int = 0) -> list[np.ndarray]:
        generator = np.random.default_rng([seed, epoch])
        order = self.by_length(generator.permutation(len(self.split)))
        return [order[self._cuts[index]] for index in generator.permutation(len(self._cuts))]

    def target_tokens(self, pairs: np.ndarray) -> int:
        return int(self.target_lengths[pairs].sum())

    def words(self, pairs: np.ndarray) -> list[Pair]:
        return self.corpus.pairs(self.name, pairs)

    def load(self, pairs: np.ndarray) -> Batch:
        return self.collate(self.words(pairs))

    def collate(self, pairs: Sequence[Pair]) -> Batch:
        return Batch.of(pairs, self.source, self.target, self.copying)
