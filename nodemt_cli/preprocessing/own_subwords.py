"""Learning subwords from a data folder of words, for `train --own-subwords`."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from nodemt_cli.data.cache import cached
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.preprocessing.dictionaries import build_languages
from nodemt_cli.preprocessing.options import VocabularyOptions
from nodemt_cli.preprocessing.retokenising import count_chunks, retokenised, sample_step
from nodemt_cli.text import subwords
from nodemt_cli.text.pipeline import TextPipeline

logger = logging.getLogger(__name__)

MIN_SIZE, MAX_SIZE, SIZE_PER_ROOT, PAIRS_PER_SUBWORD = 1000, 16_000, 3, 7


def in_new_subwords(corpus: Corpus, size: int | None) -> Corpus:
    """Learn at most `size` joint subwords, as preprocess would, and retokenise a corpus of words in them."""
    source, target = count_chunks(corpus)
    chunks = source + target
    size = size or default_size([corpus], chunks, sample_step(corpus))
    return retokenised(
        corpus, *joint_languages([corpus.source.pipeline, corpus.target.pipeline], chunks, size)
    )


def in_stored_subwords(corpus: Corpus, source: Language, target: Language) -> Corpus:
    """Retokenise a corpus in a resumed run's subwords, if they are for the same languages and settings."""
    fits = all(
        stored.pipeline == _with_subwords(words.pipeline, stored.pipeline.subword_model)
        for stored, words in ((source, corpus.source), (target, corpus.target))
    )
    return retokenised(corpus, source, target) if fits else corpus


def joint_languages(pipelines: Sequence[TextPipeline], chunks: Counter[str], size: int) -> list[Language]:
    """Learn at most `size` subwords from the counts of chunks. Return a language for each pipeline."""
    learned = _learn(list(pipelines), chunks, size)
    languages = list(map(Language.from_dict, learned["languages"]))
    logger.info("Learned %s joint subwords.", f"{len(languages[0].words):,}")
    return languages


def default_size(corpora: Sequence[Corpus], chunks: Counter[str], scale: int = 1) -> int:
    """Grow with the square root of the text's length, or with its pairs, and leave room for every character.

    The text is `scale` times as long as the sample whose `chunks` were counted.
    """
    pairs = max(sum(part.pairs for part in corpus.parts if not part.lexicon) for corpus in corpora)
    length = scale * sum(len(chunk) * times for chunk, times in chunks.items())
    size = max(round(SIZE_PER_ROOT * math.sqrt(length)), pairs // PAIRS_PER_SUBWORD)
    return max(min(size, MAX_SIZE), MIN_SIZE + len(set("".join(chunks))))


@cached
def _learn(pipelines: list[TextPipeline], chunks: Counter[str], size: int) -> Iterator[tuple[str, Any]]:
    model = subwords.learn(chunks, size)
    pipelines = [_with_subwords(pipeline, model) for pipeline in pipelines]
    symbols = tuple(dict.fromkeys(symbol for pipeline in pipelines for symbol in pipeline.symbols))
    joint, counts = replace(pipelines[0], symbols=symbols), Counter[str]()
    for chunk, times in chunks.items():
        for token in joint.split(chunk):
            counts[token] += times
    language, _ = build_languages([joint] * 2, [counts] * 2, VocabularyOptions(), [None, None])
    yield "languages", [replace(language, code=p.lang, pipeline=p).to_dict() for p in pipelines]


def _with_subwords(pipeline: TextPipeline, model: bytes) -> TextPipeline:
    return replace(pipeline, tokenizer="sentencepiece", subword_model=model)
