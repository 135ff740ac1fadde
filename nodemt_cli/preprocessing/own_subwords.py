"""Learning subwords from a data folder of words, for `train --own-subwords`."""

import logging
import math
from collections import Counter
from dataclasses import replace

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.preprocessing.dictionaries import build_languages
from nodemt_cli.preprocessing.options import VocabularyOptions
from nodemt_cli.preprocessing.retokenising import ChunkedCorpus
from nodemt_cli.text import subwords
from nodemt_cli.text.pipeline import TextPipeline

logger = logging.getLogger(__name__)

MIN_SIZE, MAX_SIZE, SIZE_PER_ROOT = 1000, 16_000, 3


def in_new_subwords(corpus: Corpus, size: int | None) -> Corpus:
    """Learn at most `size` joint subwords, as preprocess would, and retokenise a corpus of words in them."""
    chunked = ChunkedCorpus(corpus)
    source, target = chunked.sides
    chunks = source.counts + target.counts
    model = subwords.learn(chunks, size or _default_size(chunks))
    pipelines = [_with_subwords(side.pipeline, model) for side in chunked.sides]
    counts = source.token_counts(pipelines[0]) + target.token_counts(pipelines[1])
    joined = VocabularyOptions(joined_dictionary=True)
    languages = build_languages(pipelines, [counts] * 2, joined, [None, None])
    logger.info("Learned %s joint subwords.", f"{len(languages[0].words):,}")
    return chunked.in_tokens_of(*languages)


def in_stored_subwords(corpus: Corpus, source: Language, target: Language) -> Corpus:
    """Retokenise a corpus in a resumed run's subwords, if they are for the same languages and settings."""
    fits = all(
        stored.pipeline == _with_subwords(words.pipeline, stored.pipeline.subword_model)
        for stored, words in ((source, corpus.source), (target, corpus.target))
    )
    return ChunkedCorpus(corpus).in_tokens_of(source, target) if fits else corpus


def _with_subwords(pipeline: TextPipeline, model: bytes) -> TextPipeline:
    return replace(pipeline, tokenizer="sentencepiece", subword_model=model)


def _default_size(chunks: Counter[str]) -> int:
    """Grow with the square root of the text's length, and leave room for every character."""
    length = sum(len(chunk) * times for chunk, times in chunks.items())
    size = min(MAX_SIZE, round(SIZE_PER_ROOT * math.sqrt(length)))
    return max(size, MIN_SIZE + len(set().union(*chunks)))
