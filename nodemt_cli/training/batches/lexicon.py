"""A bilingual lexicon, learned from how often two tokens occur in the same pair."""

from collections.abc import Sequence

import numpy as np

from nodemt_cli.data.cooccurrence import cooccurrences
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.words import WORD, is_unspaced

MAX_CELLS = 8_000_000  # bounds time and memory
MIN_DICE, MIN_COUNT = 0.35, 2
FUNCTION_WORD_SHARE = 0.005  # of all tokens; a commoner word is no term


def learn_lexicon(corpus: Corpus) -> dict[str, str]:
    """Pair the content words that are each other's best match by Dice's coefficient."""
    sample = corpus.splits["train"].sample(MAX_CELLS)
    source_counts, target_counts = np.bincount(sample.source.ids), np.bincount(sample.target.ids)
    source_ids, target_ids, together = cooccurrences(sample, len(corpus.target_types), MIN_COUNT)
    dice = 2 * together / (source_counts[source_ids] + target_counts[target_ids])

    likely = np.flatnonzero(dice >= MIN_DICE)
    likely = likely[np.argsort(-dice[likely], kind="stable")]
    best_for_source, best_for_target = (
        np.unique(ids[likely], return_index=True)[1] for ids in (source_ids, target_ids)
    )
    mutual = likely[np.intersect1d(best_for_source, best_for_target)]
    source_words = _content_words(
        corpus.source_types, source_counts, source_ids[mutual], corpus.source.pipeline
    )
    target_words = _content_words(
        corpus.target_types, target_counts, target_ids[mutual], corpus.target.pipeline
    )
    return {
        source: target for source, target in zip(source_words, target_words, strict=True) if source and target
    }


def _content_words(
    types: Sequence[str], counts: np.ndarray, ids: np.ndarray, pipeline: TextPipeline
) -> list[str]:
    """Return the tokens with these ids, with "" for those that are very common, very short or not words."""
    commonest = max(FUNCTION_WORD_SHARE * counts.sum(), np.median(counts[ids]) if len(ids) else 0)

    def is_content(id_: int) -> bool:
        text = pipeline.decode([types[id_]])
        is_word = (len(text) > 2 and WORD.fullmatch(text)) or (text.isalpha() and is_unspaced(text[0]))
        return bool(is_word) and counts[id_] <= commonest

    return [types[id_] if is_content(id_) else "" for id_ in ids.tolist()]
