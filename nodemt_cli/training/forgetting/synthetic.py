"""Synthetic source sentences, which take the place of a model's old data when that is not available."""

import functools
import math
import string
from collections.abc import Iterator
from itertools import accumulate, chain
from random import Random

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import folder_fingerprints
from nodemt_cli.data.language import Language
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.text.words import is_unspaced
from nodemt_cli.training.options import TrainOptions

MIN_WORDS, MAX_WORDS = 2, 12
MAX_WORD_TOKENS = 2  # a word of more subwords was rare in the old data
MAX_REPLACED_SHARE, QUESTION_SHARE = 0.3, 0.15


def lacks_old_data(model: TranslationModel, corpus: Corpus, options: TrainOptions) -> bool:
    """Return whether a model has learned from data that `corpus` does not mix in."""
    assert model.provenance
    return not (
        options.mix_data or set(model.provenance["data"]) <= set(folder_fingerprints(corpus.fingerprint))
    )


def synthetic_sentences(corpus: Corpus, language: Language, count: int, seed: int) -> Iterator[str]:
    """Yield up to `count` sentences that are made of words which the model knows well.

    Each is a short span of one of the corpus's own sources. The span's new words, which the model must stay
    free to learn, and some of its others are replaced by words of the model's vocabulary.
    """
    random, profile, rows = Random(seed), language.profile, sum(part.pairs for part in corpus.own_parts)
    pipeline, seen = language.pipeline, set(profile.by_frequency)
    known = (pipeline.decode([token]) for token in profile.by_frequency if not profile.multilingual)
    words = [word for word in known if word.isalpha() and language.rank(word) < math.inf] or [""]
    weights = list(accumulate((rank + 10) ** -0.8 for rank in range(len(words))))  # flatter than Zipf's law

    def random_line() -> str:
        return pipeline.decode(corpus.pair("train", random.randrange(rows))[0])

    @functools.cache
    def is_new(word: str) -> bool:
        tokens = pipeline.encode(word.strip(string.punctuation))
        return len(tokens) > MAX_WORD_TOKENS or not seen.issuperset(tokens)

    for _ in range(count):
        line, length = random_line(), random.randint(MIN_WORDS, MAX_WORDS)
        space = "" if is_unspaced(line[:1] or " ") else " "
        # One line may be too short, as in a corpus of labels.
        lines = chain([line], (random_line() for _ in range(length)))
        units: list[str] = []
        while len(units) < length and (more := next(lines, None)) is not None:
            units += more.split() if space else more
        start = random.randint(0, max(0, len(units) - length))
        share = random.uniform(0, MAX_REPLACED_SHARE) if words[0] else 0
        span = [
            random.choices(words, cum_weights=weights)[0] if is_new(unit) or random.random() < share else unit
            for unit in units[start : start + length]
        ]
        if span == units or not (text := space.join(filter(None, span)).strip(".,;:?¿ ")):
            continue
        text = text[:1].upper() + text[1:] if profile.capitalised else text
        if profile.full_stop and random.random() < QUESTION_SHARE:
            yield "¿" * profile.inverted_questions + text + profile.full_stop.replace(".", "?")
        else:
            yield text + profile.full_stop
