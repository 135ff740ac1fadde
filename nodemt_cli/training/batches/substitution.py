"""Putting the entries of a word list into training sentences, so that a model learns them in context.

After "Dictionary-based Data Augmentation for Cross-Domain Neural Machine Translation" (Peng et al., 2020).
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from random import Random
from typing import Any

import numpy as np

from nodemt_cli.data.cache import cached
from nodemt_cli.data.corpus import Corpus, Pair
from nodemt_cli.data.language import Language
from nodemt_cli.data.sequences import Sequences
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.subwords import SPACE, continues_word
from nodemt_cli.text.words import WORD_OR_SIGN, is_unspaced

BATCH_SHARE = 0.3  # of the batches. In those, every pair that has an aligned word gets an entry
EXTRA_TOKENS = 3  # by which such a batch may grow
CANDIDATES = 6  # entries that are drawn for a pair, of which the best fit is used
SAMPLE_PAIRS = 50_000  # in which the entries' words are counted


class Substituter:
    """Replaces a word and its translation with an entry, favouring the words that the corpus rarely has.

    `aligned` maps source tokens to their translations. An entry fits best where the words that it replaces
    end as its own do, since those tend to have the same part of speech and inflection.
    """

    def __init__(self, corpus: Corpus, aligned: Mapping[str, str]) -> None:
        self.corpus, self.aligned = corpus, aligned
        train = corpus.splits["train"]
        self.rows = np.flatnonzero(corpus.in_lexicon())
        sample = train.source.take(corpus.sentence_sample(SAMPLE_PAIRS))
        found = _weights(train.source.take(self.rows), sample, corpus.source.pipeline, corpus.source_types)
        self.cumulative_weights = found["weights"].cumsum()

    def __call__(self, pairs: list[Pair], random: Random) -> list[Pair]:
        if random.random() >= BATCH_SHARE:
            return pairs
        limits = [max(map(len, side)) + EXTRA_TOKENS for side in zip(*pairs, strict=True)]
        entries = self._draw(CANDIDATES * len(pairs), random)
        return [self._change(pair, entries[n :: len(pairs)], limits) for n, pair in enumerate(pairs)]

    def _draw(self, count: int, random: Random) -> list[Pair]:
        draws = np.array([random.random() for _ in range(count)]) * self.cumulative_weights[-1]
        return self.corpus.pairs("train", self.rows[np.searchsorted(self.cumulative_weights, draws)])

    def _change(self, pair: Pair, entries: list[Pair], limits: list[int]) -> Pair:
        source, target = pair
        room = limits[0] - len(source) + 1, limits[1] - len(target) + 1
        fitting = [(e, _features(e)) for e in entries if len(e[0]) <= room[0] and len(e[1]) <= room[1]]
        slots = [((at, to), _features(([source[at]], [target[to]]))) for at, to in self._slots(pair)]
        if not (slots and fitting):
            return pair
        (entry, _), ((at, to), _) = max(product(fitting, slots), key=lambda two: len(two[0][1] & two[1][1]))
        return (
            _replaced(source, at, entry[0], self.corpus.source),
            _replaced(target, to, entry[1], self.corpus.target),
        )

    def _slots(self, pair: Pair) -> Iterator[tuple[int, int]]:
        """Yield the places of whole words that translate each other, and occur once."""
        source, target = pair
        for at, token in enumerate(source):
            translation = self.aligned.get(token)
            if translation and target.count(translation) == 1 == source.count(token):
                to = target.index(translation)
                if _is_word(source, at, self.corpus.source) and _is_word(target, to, self.corpus.target):
                    yield at, to


def _features(pair: Pair) -> set[tuple[int, str | bool]]:
    """Return each side's last one, two and three letters, and whether it is capitalised."""
    source, target = "".join(pair[0]).lstrip(SPACE), "".join(pair[1]).lstrip(SPACE)
    return {
        *((0, source[-1:]), (0, source[-2:]), (0, source[-3:]), (0, source[:1].isupper())),
        *((1, target[-1:]), (1, target[-2:]), (1, target[-3:]), (1, target[:1].isupper())),
    }


def _is_word(tokens: list[str], at: int, language: Language) -> bool:
    if not language.pipeline.subwords or is_unspaced(tokens[at][-1]):
        return True
    return tokens[at].startswith(SPACE) and not any(map(continues_word, tokens[at + 1 : at + 2]))


def _replaced(tokens: list[str], at: int, new: list[str], language: Language) -> list[str]:
    if language.pipeline.subwords and not tokens[at].startswith(SPACE):  # in a script without spaces
        first = new[0].removeprefix(SPACE)
        new = [*([first] if first in language.words else first), *new[1:]]
    return [*tokens[:at], *new, *tokens[at + 1 :]]


@cached
def _weights(
    sources: Sequences, sample: Sequences, pipeline: TextPipeline, types: list[str]
) -> Iterator[tuple[str, Any]]:
    """Weigh each entry by the rarity of its source. The translations of one source share its weight."""
    counts = Counter(
        WORD_OR_SIGN.findall(pipeline.decode([types[id_] for id_ in sample.ids.tolist()]).lower())
    )
    texts = [pipeline.decode(tokens).lower() for tokens in sources.tokens(types)]
    seen = np.array([min(map(counts.__getitem__, WORD_OR_SIGN.findall(text)), default=0) for text in texts])
    yield "weights", 1 / (1 + seen) / list(map(Counter(texts).get, texts))
