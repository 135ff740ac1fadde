"""A data folder's pairs in other tokens.

The folder stays as it is. Its tokens give back the text, which is cut again in memory, each distinct chunk
(a run between spaces) once.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np

from nodemt_cli.data.corpus import Corpus, Sequences, Split
from nodemt_cli.data.language import Language
from nodemt_cli.data.tokens import OpenVocabulary
from nodemt_cli.preprocessing.spool import totals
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
        """The types, and each split as places in them."""
        vocabulary = OpenVocabulary(language)
        tokens = Sequences.of(map(vocabulary.index, language.pipeline.encode(chunk)) for chunk in self.chunks)
        taken = {name: (tokens.take(each.ids), each.offsets) for name, each in self.splits.items()}
        return [*language.words.tokens, *vocabulary.rare], {
            name: Sequences(each.ids, totals(each.lengths)[offsets])
            for name, (each, offsets) in taken.items()
        }


class ChunkedCorpus:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, splits = corpus, corpus.splits.items()
        self.sides = [
            ChunkedSide(corpus.source, corpus.source_types, {name: each.source for name, each in splits}),
            ChunkedSide(corpus.target, corpus.target_types, {name: each.target for name, each in splits}),
        ]

    def in_tokens_of(self, source: Language, target: Language) -> Corpus:
        """The same pairs, with the same fingerprint and raw text."""
        corpus = copy.copy(self.corpus)
        corpus.source, corpus.target = source, target
        corpus.source_types, sources = self.sides[0].in_tokens_of(source)
        corpus.target_types, targets = self.sides[1].in_tokens_of(target)
        corpus.splits = {name: Split(sources[name], targets[name]) for name in corpus.splits}
        return corpus
