"""Which pairs a model was trained on, as hashes, so that a test set can be checked without the old data."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.data.cache import cached
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.sequences import Sequences, Split

MAX_HASHES = 1 << 16
EXPORTED_HASHES = 4096  # fewer, since they do not compress

Hashes = NDArray[np.uint64]
Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True, eq=False)
class SeenPairs:
    """The lowest `limit` of the pairs' hashes, in order. Of a larger corpus they are an even sample."""

    hashes: Hashes
    limit: int = MAX_HASHES

    @classmethod
    def of(cls, corpus: Corpus) -> "SeenPairs":
        lowest = _lowest_hashes(corpus.splits["train"], corpus.source_types, corpus.target_types, MAX_HASHES)
        return cls(lowest["hashes"].copy(), MAX_HASHES)

    def joined(self, other: "SeenPairs") -> "SeenPairs":
        limit = min(self.limit, other.limit)
        return SeenPairs(np.union1d(self.hashes, other.hashes)[:limit], limit)

    def for_export(self) -> "SeenPairs":
        return SeenPairs(self.hashes[:EXPORTED_HASHES], min(self.limit, EXPORTED_HASHES))

    def count(self, sources: Sentences, targets: Sentences) -> tuple[int, int]:
        """Return how many of these tokenised pairs were trained on, and how many the sample could check."""
        hashes = _mix(_hashes_of_words(sources)) + _hashes_of_words(targets)
        if len(self.hashes) == self.limit:
            hashes = hashes[hashes <= self.hashes[-1]]
        return int(np.isin(hashes, self.hashes).sum()), len(hashes)


@cached
def _lowest_hashes(
    split: Split, source_types: list[str], target_types: list[str], limit: int
) -> Iterator[tuple[str, Hashes]]:
    source_tokens, target_tokens = _token_hashes(source_types), _token_hashes(target_types)
    sources = np.concatenate([_sentence_hashes(block, source_tokens) for block in split.source.blocks()])
    targets = np.concatenate([_sentence_hashes(block, target_tokens) for block in split.target.blocks()])
    yield "hashes", np.unique(_mix(sources) + targets, return_counts=True)[0][:limit]  # with counts, it sorts


def _token_hashes(tokens: Iterable[str]) -> Hashes:
    digests = (hashlib.blake2b(token.encode(errors="replace"), digest_size=8).digest() for token in tokens)
    return np.frombuffer(b"".join(digests), "<u8")


def _hashes_of_words(sentences: Sentences) -> Hashes:
    tokens = _token_hashes(token for sentence in sentences for token in sentence)
    offsets = np.cumsum([0, *map(len, sentences)])
    return _sentence_hashes(Sequences(np.arange(len(tokens), dtype=np.int32), offsets), tokens)


def _sentence_hashes(sentences: Sequences, tokens: Hashes) -> Hashes:
    """Hash each sentence as the sum of its tokens' positional hashes. Checkpoints store these: keep it."""
    positions = np.arange(len(sentences.ids)) - np.repeat(sentences.offsets[:-1], sentences.lengths)
    totals = np.cumsum(_mix(tokens[sentences.ids] + positions.astype(np.uint64)))
    return np.diff(np.concatenate([np.zeros(1, np.uint64), totals])[sentences.offsets])


def _mix(values: Hashes) -> Hashes:
    """Scramble 64-bit values so that every input bit affects every output bit."""
    for _ in range(2):
        values = (values ^ (values >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> np.uint64(32))
