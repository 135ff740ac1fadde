"""Retokenising a data folder's pairs, one block at a time.

The folder's tokens are grouped into chunks, which are the runs between spaces. Each distinct chunk is decoded
and encoded once, and the rest is work on arrays.
"""

import copy
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any

import numpy as np

from nodemt_cli.data.cache import cached
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.data.sequences import Sequences, Split
from nodemt_cli.data.vocabulary import SPECIALS, Vocabulary
from nodemt_cli.text.pipeline import TextPipeline

SAMPLE_TOKENS = 2_000_000  # of each side, from which subwords are learned


def retokenised(corpus: Corpus, source: Language, target: Language) -> Corpus:
    """Return the same pairs in these languages' tokens, with the same fingerprint and raw text."""
    splits, result = corpus.splits.values(), copy.copy(corpus)
    result.source, result.target = source, target
    result.source_types, sources = _side(
        corpus.source, corpus.source_types, source, [s.source for s in splits]
    )
    result.target_types, targets = _side(
        corpus.target, corpus.target_types, target, [s.target for s in splits]
    )
    result.splits = dict(zip(corpus.splits, map(Split, sources, targets), strict=True))
    return result


def count_chunks(corpus: Corpus) -> tuple[Counter[str], Counter[str]]:
    """Count the source's and the target's chunks in an even sample of the training pairs."""
    train, step = corpus.splits["train"], sample_step(corpus)
    return (
        Counter(_chunk_counts(train.source, step, corpus.source.pipeline, corpus.source_types)["counts"]),
        Counter(_chunk_counts(train.target, step, corpus.target.pipeline, corpus.target_types)["counts"]),
    )


def sample_step(corpus: Corpus) -> int:
    """Return the n for which that sample is every nth pair."""
    train = corpus.splits["train"]
    return max(len(train.source.ids), len(train.target.ids)) // SAMPLE_TOKENS + 1


class Chunker:
    """Numbers the distinct chunks of tokenised text. `texts` holds those that it has met."""

    def __init__(self, pipeline: TextPipeline, types: Sequence[str]) -> None:
        self.pipeline, self.types = pipeline, types
        self.texts: list[str] = []
        self._joins_previous, self._joins_next = np.array(list(map(pipeline.joints, types))).T
        self._numbers: dict[bytes, int] = defaultdict(count().__next__)  # by the bytes of a chunk's ids
        self._single = np.full(len(types), -1, np.int32)  # a shortcut for chunks of one token, as most are

    def __call__(self, sentences: Sequences) -> Sequences:
        """Return sentences as indices into `texts`."""
        ids, is_start = sentences.ids, np.ones(len(sentences.ids) + 1, bool)
        is_start[1:-1] = ~(self._joins_next[ids[:-1]] | self._joins_previous[ids[1:]])
        is_start[sentences.offsets] = True
        bounds = np.flatnonzero(is_start)
        firsts, is_single = ids[bounds[:-1]], np.diff(bounds) == 1

        numbers = np.where(is_single, self._single[firsts], -1)
        rest, data = np.flatnonzero(numbers < 0), ids.tobytes()
        spans = map(slice, (ids.itemsize * bounds[rest]).tolist(), (ids.itemsize * bounds[rest + 1]).tolist())
        numbers[rest] = list(map(self._numbers.__getitem__, map(data.__getitem__, spans)))
        self._single[firsts[is_single]] = numbers[is_single]
        for key in islice(self._numbers, len(self.texts), None):
            self.texts.append(self.pipeline.decode([self.types[id_] for id_ in array("i", key)]))
        return Sequences(numbers, np.searchsorted(bounds, sentences.offsets))


@cached
def _chunk_counts(
    sentences: Sequences, step: int, pipeline: TextPipeline, types: list[str]
) -> Iterator[tuple[str, Any]]:
    chunker, counts = Chunker(pipeline, types), Counter[str]()
    for block in sentences.take(np.arange(0, len(sentences), step)).blocks():
        numbers, times = np.unique(chunker(block).ids, return_counts=True)
        for number, more in zip(numbers.tolist(), times.tolist(), strict=True):
            counts[chunker.texts[number]] += more
    yield "counts", counts


def _side(
    old: Language, types: list[str], new: Language, splits: list[Sequences]
) -> tuple[list[str], list[Sequences]]:
    """Return the new token types, the vocabulary's first, and each split as indices into them."""
    found = _encode(old.pipeline, types, new.pipeline, new.words, *splits)
    encoded = [Sequences(found[f"ids {number}"], found[f"offsets {number}"]) for number in range(len(splits))]
    return [*SPECIALS, *found["types"]], encoded


@cached
def _encode(
    old: TextPipeline, types: list[str], new: TextPipeline, words: Vocabulary, *splits: Sequences
) -> Iterator[tuple[str, Any]]:
    chunker, chunks = Chunker(old, types), Sequences.of([])
    ids = defaultdict(count(len(words)).__next__, zip(words.ordinary, count(len(SPECIALS))))
    for number, sentences in enumerate(splits):
        lengths = [np.zeros(1, np.int64)]
        yield f"ids {number}", np.empty(0, np.int32)
        for block in map(chunker, sentences.blocks()):
            more = Sequences.of(
                map(ids.__getitem__, new.encode(text)) for text in chunker.texts[len(chunks) :]
            )
            chunks = Sequences.joined([chunks, more])
            tokens = chunks.take(block.ids)
            lengths.append(np.diff(tokens.offsets[block.offsets]))
            yield f"ids {number}", tokens.ids
        yield f"offsets {number}", np.concatenate(lengths).cumsum()
    yield "types", list(ids)
