"""The lexical shortlist: for each source word, the target words that are worth scoring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.data.cooccurrence import companions
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.data.vocabulary import SPECIALS

COMMON = 400  # target words that are always scored
COMPANIONS = 16  # for each source word
MIN_WORDS = 2000  # a shorter list is filled up with frequent words
# A pair has its source length times its target length in cells. This bounds time and memory.
MAX_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class Shortlist:
    common: Tensor  # target ids, the specials among them
    companions: Tensor  # [source words, count] target ids; PAD where there are too few

    def words_for(self, source_ids: Tensor, target_size: int) -> Tensor:
        """Return the target ids for these source ids. They are sorted, so the specials keep their ids."""
        chosen = torch.zeros(target_size, dtype=torch.bool)
        chosen[self.common] = chosen[self.companions[source_ids]] = True
        chosen[(~chosen).nonzero()[: max(0, MIN_WORDS - int(chosen.sum()))]] = True
        return chosen.nonzero()[:, 0]

    def fits(self, source_size: int, target_size: int) -> bool:
        return (
            (self.common.dtype, self.companions.dtype) == (torch.int32, torch.int32)
            and self.common[: len(SPECIALS)].tolist() == list(range(len(SPECIALS)))
            and self.companions.shape[:-1] == (source_size,)
            and all(bool(((ids >= 0) & (ids < target_size)).all()) for ids in (self.common, self.companions))
        )

    def joined(self, other: "Shortlist") -> "Shortlist":
        common = torch.cat([self.common, other.common]).unique()
        return Shortlist(common, torch.cat([self.companions, other.companions], dim=1))

    @classmethod
    def learn(cls, corpus: Corpus, source: Language, target: Language) -> "Shortlist":
        """Find the commonest target words, and those that most often share a pair with each source word."""
        new_ids = [_id_map(corpus.source_types, source), _id_map(corpus.target_types, target)]
        sizes = [len(source.words), len(target.words)]
        found = companions(corpus.splits["train"], new_ids, sizes, COMMON, COMPANIONS, MAX_CELLS)
        return cls(torch.tensor(found["common"]), torch.tensor(found["companions"]).view(-1, COMPANIONS))


def _id_map(words: Sequence[str], language: Language) -> np.ndarray:
    return np.array([language.words.index(word) for word in words], np.int32)
