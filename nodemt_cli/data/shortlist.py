"""The lexical shortlist: for each source word, the target words that are worth scoring."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.data.corpus import Corpus, Sequences
from nodemt_cli.data.language import Language
from nodemt_cli.data.vocabulary import PAD, SPECIALS

COMMON = 400  # target words that are always scored
COMPANIONS = 16  # for each source word
MIN_WORDS = 2000  # a shorter list is filled up with frequent words
# A pair has its source length times its target length in cells. These bound time and memory.
MAX_CELLS = 100_000_000
CHUNK_CELLS = 2_000_000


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
        size, counts = len(target.words), np.zeros(len(target.words), np.int64)
        id_maps = _id_map(corpus.source_types, source), _id_map(corpus.target_types, target)
        for _, targets in _chunks(corpus, *id_maps):
            counts += np.bincount(targets.ids, minlength=size)
        is_common = np.arange(size) < len(SPECIALS)
        is_common[np.argsort(-counts, kind="stable")[:COMMON]] = True

        keys = tallies = np.empty(0, np.int64)  # a key is source id × size + target id
        for sources, targets in _chunks(corpus, *id_maps):
            uncommon = ~is_common[targets.ids]
            met = sources.take(targets.rows[uncommon])
            new = met.ids.astype(np.int64) * size + np.repeat(targets.ids[uncommon], met.lengths)
            keys, places = np.unique(np.concatenate([keys, new]), return_inverse=True)
            tallies = np.bincount(places, np.concatenate([tallies, np.ones_like(new)])).astype(np.int64)
            contenders = _ranks(keys // size, tallies) < 4 * COMPANIONS
            keys, tallies = keys[contenders], tallies[contenders]

        ranks = _ranks(keys // size, tallies)
        keys, ranks = keys[ranks < COMPANIONS], ranks[ranks < COMPANIONS]
        companions = np.full((len(source.words), COMPANIONS), PAD, np.int32)
        companions[keys // size, ranks] = keys % size
        return cls(torch.from_numpy(is_common.nonzero()[0]).int(), torch.from_numpy(companions))


def _ranks(groups: np.ndarray, tallies: np.ndarray) -> np.ndarray:
    """Return each tally's rank in its group, from 0 for the highest. `groups` is sorted."""
    ranks = np.empty_like(groups)
    ranks[np.lexsort((-tallies, groups))] = np.arange(len(groups)) - np.searchsorted(groups, groups)
    return ranks


def _id_map(words: Sequence[str], language: Language) -> np.ndarray:
    return np.array([language.words.index(word) for word in words], np.int32)


def _chunks(corpus: Corpus, source_ids: np.ndarray, target_ids: np.ndarray) -> Iterator[list[Sequences]]:
    """Yield the training pairs in chunks, sampled evenly if there are too many, with their ids mapped."""
    split = corpus.splits["train"]
    sides = [(split.source, source_ids), (split.target, target_ids)]
    cells = split.source.lengths * split.target.lengths
    pairs = np.arange(0, len(split), cells.sum() // MAX_CELLS + 1)
    for rows in np.split(pairs, np.diff(cells[pairs].cumsum() // CHUNK_CELLS).nonzero()[0] + 1):
        taken = [(sequences.take(rows), ids) for sequences, ids in sides]
        yield [sequences.renumbered(ids) for sequences, ids in taken]
