"""A warning for test sets that overlap a model's training data."""

import logging
from collections.abc import Sequence

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.routes import StoredModel, as_language

logger = logging.getLogger(__name__)

TOLERATED_SHARE = 0.05  # any corpus repeats a few short sentences
_REMEDY = "Test on the split that was held out from its training, or train again on this data folder."


def warn_if_trained_on(models: Sequence[StoredModel], corpus: Corpus, split: str) -> None:
    """Warn if the models were trained on much of this split. They must share their tokenizers."""
    first, (sources, references) = models[0], corpus.raw(split)
    source, target = first.source, first.target
    if first.routes:
        source, target = as_language(source, corpus.source.code), as_language(target, corpus.target.code)
    pairs = (
        list(map(source.pipeline.encode, sources)),
        list(map(target.pipeline.encode, references)),
    )
    counts = [model.seen_pairs.count(*pairs) for model in models if model.seen_pairs]
    seen, checked = max(counts, default=(0, 0))
    if seen > TOLERATED_SHARE * checked:
        sampled = " sampled" * (checked < len(pairs[0]))
        logger.warning(
            f"The model was trained on {seen:,} of {checked:,}{sampled} {split} pairs of {corpus.path}, "
            f"so its scores will be too high. {_REMEDY}"
        )
    elif any(not m.seen_pairs and (m.source, m.target) != (corpus.source, corpus.target) for m in models):
        logger.warning(
            f"The model was trained on other data than {corpus.path}, and its checkpoint does not say on "
            f"which pairs. If both were cut from one corpus, its scores will be too high. {_REMEDY}"
        )
