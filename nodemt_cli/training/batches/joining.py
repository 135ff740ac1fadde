"""Joining training pairs end to end, so that a model of short sentences also learns to finish long ones."""

from itertools import groupby
from random import Random

import numpy as np

from nodemt_cli.data.corpus import Corpus, Pair
from nodemt_cli.data.sequences import Sequences
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.words import FULL_STOPS, SENTENCE_ENDS

MAX_PAIRS, MAX_TOKENS = 4, 80  # in a joined pair
CLAUSE_PROBABILITY = 0.7  # that two statements become the clauses of one sentence
COMMAS = ",，、،፣"
SAMPLE_PAIRS = 20_000


class Joiner:
    """Joins a batch's pairs in small groups. The batch keeps its tokens, so an update costs about the same.

    A corpus without commas is left alone, since its pairs cannot be joined into natural text.
    """

    def __init__(self, corpus: Corpus, share: float, max_source_tokens: int | None = None) -> None:
        sample = corpus.splits["train"].take(corpus.sentence_sample(SAMPLE_PAIRS))
        self.source = _Side(corpus.source.pipeline, corpus.source_types, sample.source)
        self.target = _Side(corpus.target.pipeline, corpus.target_types, sample.target)
        self.share = share if self.source.comma and self.target.comma else 0
        self.max_tokens = min(MAX_TOKENS, max_source_tokens or MAX_TOKENS)

    def __call__(self, pairs: list[Pair], random: Random) -> list[Pair]:
        """Return a batch's pairs, which are joined in `share` of the batches."""
        if random.random() >= self.share:
            return pairs
        longest = 1 + max(len(side) for pair in pairs for side in pair)  # with a comma or EOS
        size = min(random.randint(2, MAX_PAIRS), self.max_tokens // longest)
        if size < 2:
            return pairs
        joined = []
        for tags, same_tags in groupby(sorted(pairs, key=self._tags), self._tags):
            group = [(source[len(tags) :], target) for source, target in same_tags]
            for start in range(0, len(group), size):
                pair = group[start]
                for following in group[start + 1 : start + size]:
                    pair = self._join(pair, following, random)
                joined.append((tags + pair[0], pair[1]))
        return joined

    def _tags(self, pair: Pair) -> list[str]:
        """Return the tokens of the --symbols with which a source starts. A joined source has them once."""
        pipeline = self.source.pipeline
        if not pipeline.symbols:
            return []
        return pipeline.encode(pipeline.leading_symbols(pipeline.decode(pair[0]))[0])

    def _join(self, first: Pair, second: Pair, random: Random) -> Pair:
        are_sentences = all(_ends_with(side, SENTENCE_ENDS) for side in first)
        are_statements = all(_ends_with(side, FULL_STOPS) for side in (*first, *second))
        if are_sentences and not (are_statements and random.random() < CLAUSE_PROBABILITY):
            return first[0] + second[0], first[1] + second[1]
        return self.source.as_clauses(first[0], second[0]), self.target.as_clauses(first[1], second[1])


def _ends_with(tokens: list[str], signs: str) -> bool:
    return bool(tokens) and tokens[-1][-1] in signs


class _Side:
    """One language's comma, full stops, and the tokens that are capitalised only to start a sentence."""

    def __init__(self, pipeline: TextPipeline, types: list[str], sentences: Sequences) -> None:
        self.pipeline = pipeline
        counts = np.bincount(sentences.ids, minlength=len(types))
        firsts = sentences.ids[sentences.offsets[:-1][sentences.lengths > 0]]
        inner = dict(zip(types, (counts - np.bincount(firsts, minlength=len(types))).tolist(), strict=True))
        texts = {token: pipeline.decode([token]) for token in types if token[-1] in COMMAS + FULL_STOPS}
        commas = [token for token, text in texts.items() if text in COMMAS and inner[token]]
        self.comma = max(commas, key=inner.__getitem__, default="")
        self.full_stops = {token for token, text in texts.items() if text in FULL_STOPS}
        self.lower_case = {
            token: token.lower() for token in types if inner.get(token.lower(), 0) > inner[token]
        }

    def as_clauses(self, first: list[str], second: list[str]) -> list[str]:
        """Join two sentences with a comma, in place of the first one's full stop."""
        start = first[:-1] if first and first[-1] in self.full_stops else first
        return [*start, self.comma, *(self.lower_case.get(token, token) for token in second[:1]), *second[1:]]
