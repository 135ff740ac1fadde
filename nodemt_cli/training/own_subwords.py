"""Subwords for a model that learns its own, and a data folder's pairs in them.

The folder stays as it is. Its tokens give back the text, which is cut again in memory, each distinct chunk
(a run between spaces) once.
"""

import copy
import logging
import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from nodemt_cli.data.corpus import Corpus, Sequences, Split
from nodemt_cli.data.language import Language
from nodemt_cli.model.checkpoint import Record
from nodemt_cli.preprocessing.dictionaries import build_languages
from nodemt_cli.preprocessing.options import VocabularyOptions
from nodemt_cli.preprocessing.spool import totals
from nodemt_cli.text import subwords
from nodemt_cli.text.pipeline import TextPipeline

logger = logging.getLogger(__name__)


MIN_SIZE, MAX_SIZE, SIZE_PER_ROOT = 1000, 16_000, 3


def in_own_subwords(corpus: Corpus, size: int | None, trained: Record | None) -> Corpus:
    """A folder of words in new subwords, or in those of a `trained` model. One of subwords stays as it is."""
    if corpus.source.pipeline.subwords:
        return corpus
    if trained is None:
        chunked = ChunkedCorpus(corpus)
        source, target = chunked.learn_languages(size)
        logger.info("Learned %s joint subwords.", f"{len(source.words):,}")
        return chunked.in_subwords(source, target)
    source, target = Language.from_dict(trained["source"]), Language.from_dict(trained["target"])
    fits = _cuts_the_text_of(source, corpus.source) and _cuts_the_text_of(target, corpus.target)
    return ChunkedCorpus(corpus).in_subwords(source, target) if fits else corpus


class ChunkedSide:
    """One language of a corpus, with each split's sentences as ids of their chunks."""

    def __init__(self, language: Language, types: Sequence[str], splits: dict[str, Sequences]) -> None:
        self.pipeline = language.pipeline
        ids: dict[str, int] = defaultdict(count().__next__)

        def chunk_ids(sentence: np.ndarray) -> Iterable[int]:
            return map(ids.__getitem__, self.pipeline.decode([types[i] for i in sentence.tolist()]).split())

        self.splits = {
            name: _sequences(chunk_ids(sentences[row]) for row in range(len(sentences)))
            for name, sentences in splits.items()
        }
        self.chunks = list(ids)
        counts = np.bincount(self.splits["train"].ids, minlength=len(ids))
        self.counts = +Counter(dict(zip(self.chunks, counts.tolist(), strict=True)))

    def piece_counts(self, pipeline: TextPipeline) -> Counter[str]:
        pieces: Counter[str] = Counter()
        for chunk, times in self.counts.items():
            for piece in pipeline.split(chunk):
                pieces[piece] += times
        return pieces

    def in_tokens_of(self, language: Language) -> dict[str, Sequences]:
        split, index = language.pipeline.split, language.words.index
        pieces = _sequences(map(index, split(chunk)) for chunk in self.chunks)
        taken = {name: (pieces.take(each.ids), each.offsets) for name, each in self.splits.items()}
        return {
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

    def learn_languages(self, size: int | None) -> list[Language]:
        """Both languages, with one vocabulary of at most `size` subwords, as preprocess would learn them."""
        chunks = self.sides[0].counts + self.sides[1].counts
        model = subwords.learn(chunks, size or _fitting_size(chunks))
        pipelines = [_with_subwords(side.pipeline, model) for side in self.sides]
        counts = self.sides[0].piece_counts(pipelines[0]) + self.sides[1].piece_counts(pipelines[1])
        return build_languages(
            pipelines, [counts, counts], VocabularyOptions(joined_dictionary=True), [None, None]
        )

    def in_subwords(self, source: Language, target: Language) -> Corpus:
        """The same pairs, with the same fingerprint and raw text, in these languages' subwords."""
        sources, targets = self.sides[0].in_tokens_of(source), self.sides[1].in_tokens_of(target)
        corpus = copy.copy(self.corpus)
        corpus.source, corpus.source_types = source, source.words.tokens
        corpus.target, corpus.target_types = target, target.words.tokens
        corpus.splits = {name: Split(sources[name], targets[name]) for name in corpus.splits}
        return corpus


def _cuts_the_text_of(own: Language, words: Language) -> bool:
    """Whether `own` is subwords of the same language, normalised alike."""
    return own.pipeline == _with_subwords(words.pipeline, own.pipeline.subword_model)


def _with_subwords(pipeline: TextPipeline, model: bytes) -> TextPipeline:
    return replace(pipeline, tokenizer="sentencepiece", subword_model=model)


def _fitting_size(chunks: Counter[str]) -> int:
    """Vocabularies grow with about the root of their text. Chinese needs room for its characters too."""
    length = sum(len(chunk) * times for chunk, times in chunks.items())
    size = min(MAX_SIZE, round(SIZE_PER_ROOT * math.sqrt(length)))
    return max(size, MIN_SIZE + len(set().union(*chunks)))


def _sequences(rows: Iterable[Iterable[int]]) -> Sequences:
    ids, offsets = array("i"), array("q", [0])
    for row in rows:
        ids.extend(row)
        offsets.append(len(ids))
    return Sequences(np.asarray(ids), np.asarray(offsets))
