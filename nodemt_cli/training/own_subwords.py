"""Subwords for a model that learns its own."""

import logging
import math
from collections import Counter
from dataclasses import replace

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.model.checkpoint import Record
from nodemt_cli.preprocessing.dictionaries import build_languages
from nodemt_cli.preprocessing.options import VocabularyOptions
from nodemt_cli.text import subwords
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.training.retokenising import ChunkedCorpus, ChunkedSide

logger = logging.getLogger(__name__)

MIN_SIZE, MAX_SIZE, SIZE_PER_ROOT = 1000, 16_000, 3


def in_own_subwords(corpus: Corpus, size: int | None, resumed: Record | None) -> Corpus:
    """A folder of words in new subwords, or in those of a `resumed` run. One of subwords stays as it is."""
    if corpus.source.pipeline.subwords:
        return corpus
    if resumed is None:
        chunked = ChunkedCorpus(corpus)
        source, target = _learn_languages(chunked.sides[0], chunked.sides[1], size)
        logger.info("Learned %s joint subwords.", f"{len(source.words):,}")
        return chunked.in_tokens_of(source, target)
    source, target = Language.from_dict(resumed["source"]), Language.from_dict(resumed["target"])
    fits = _cuts_the_text_of(source, corpus.source) and _cuts_the_text_of(target, corpus.target)
    return ChunkedCorpus(corpus).in_tokens_of(source, target) if fits else corpus


def _learn_languages(source: ChunkedSide, target: ChunkedSide, size: int | None) -> list[Language]:
    """Both languages, with one vocabulary of at most `size` subwords, as preprocess would learn them."""
    chunks = source.counts + target.counts
    model = subwords.learn(chunks, size or _fitting_size(chunks))
    pipelines = [_with_subwords(side.pipeline, model) for side in (source, target)]
    counts = source.token_counts(pipelines[0]) + target.token_counts(pipelines[1])
    return build_languages(pipelines, [counts] * 2, VocabularyOptions(joined_dictionary=True), [None, None])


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
