"""Retokenising a data folder's pairs in memory.

The folder's tokens are decoded to text and split at spaces into chunks. Each distinct chunk is encoded once.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np

from nodemt_cli.data.corpus import Corpus, Sequences, Split
from nodemt_cli.data.language import Language
from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.text.pipeline import TextPipeline


class ChunkedSide:
    """One language of a corpus, with each split's sentences as ids of their chunks."""

    def __init__(self, language: Language, types: Sequence[str], splits: dict[str, Sequences]) -> None:
        self.pipeline = language.pipeline
        ids: dict[str, int] = defaultdict(count().__next__)

        def chunk_ids(sentence: np.ndarray) -> Iterable[int]:
            return map(ids.__getitem__, self.pipeline.decode([types[i] for i in sentence.tolist()]).split())

        self.splits = {
            name: Sequences.of(chunk_ids(sentences[row]) for row in range(len(sentences)))
            for name, sentences in splits.items()
        }
        self.chunks = list(ids)
        counts = np.bincount(self.splits["train"].ids, minlength=len(ids))
        self.counts = +Counter(dict(zip(self.chunks, counts.tolist(), strict=True)))

    def token_counts(self, pipeline: TextPipeline) -> Counter[str]:
        tokens: Counter[str] = Counter()
        for chunk, times in self.counts.items():
            for token in pipeline.split(chunk):
                tokens[token] += times
        return tokens

    def in_tokens_of(self, language: Language) -> tuple[list[str], dict[str, Sequences]]:
        """Return the token types, the vocabulary's first, and each split as indices into them."""
        encoded = list(map(language.pipeline.encode, self.chunks))
        types = Vocabulary([*language.words.ordinary, *(token for chunk in encoded for token in chunk)])
        tokens = Sequences.of(map(types.index, chunk) for chunk in encoded)

        def retokenised(split: Sequences) -> Sequences:
            taken = tokens.take(split.ids)
            return Sequences(taken.ids, taken.offsets[split.offsets])

        return types.tokens, {name: retokenised(split) for name, split in self.splits.items()}


class ChunkedCorpus:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, splits = corpus, corpus.splits.items()
        self.sides = [
            ChunkedSide(corpus.source, corpus.source_types, {name: split.source for name, split in splits}),
            ChunkedSide(corpus.target, corpus.target_types, {name: split.target for name, split in splits}),
        ]

    def in_tokens_of(self, source: Language, target: Language) -> Corpus:
        """Return the same pairs in these languages' tokens, with the same fingerprint and raw text."""
        corpus = copy.copy(self.corpus)
        corpus.source, corpus.target = source, target
        corpus.source_types, sources = self.sides[0].in_tokens_of(source)
        corpus.target_types, targets = self.sides[1].in_tokens_of(target)
        corpus.splits = {name: Split(sources[name], targets[name]) for name in corpus.splits}
        return corpus
