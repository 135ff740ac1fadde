"""Decoding one batch of segments, in any runtime."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from nodemt_cli.core.errors import FormatError
from nodemt_cli.data.open_vocabulary import OpenVocabulary, padded_ids
from nodemt_cli.data.vocabulary import EOS, SPECIALS, UNK
from nodemt_cli.decoding.backend import Hypothesis, Segment
from nodemt_cli.decoding.engine import Engine, ForcedDecoding, Sentences
from nodemt_cli.search.beam import beam_search
from nodemt_cli.search.constraints import Bounds
from nodemt_cli.search.interfaces import FinishedHypothesis
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.search.sampling import sample


class BatchDecoder:
    """Searches and scores with an engine, from tokens to hypotheses."""

    def __init__(self, engine: Engine, options: SearchOptions) -> None:
        self.engine, self.target, self.options = engine, engine.target, options

    def search(self, segments: Sequence[Segment]) -> list[list[Hypothesis]]:
        """Return each segment's n-best list."""
        vocabulary = OpenVocabulary(self.target)
        nbest_lists = self._search_ids(segments, vocabulary)
        repeated = [segment for segment, nbest in zip(segments, nbest_lists, strict=True) for _ in nbest]
        hypotheses = iter(
            self._to_hypotheses(repeated, [one for nbest in nbest_lists for one in nbest], vocabulary)
        )
        return [list(islice(hypotheses, len(nbest))) for nbest in nbest_lists]

    def score(self, sources: Sentences, targets: Sequence[list[str]]) -> list[Hypothesis]:
        """Return each target as a hypothesis, with the models' scores."""
        forced = self._force_decode(sources, targets, scored=True)
        assert forced.token_scores is not None
        hypotheses = []
        for row, (source, target) in enumerate(zip(sources, targets, strict=True)):
            token_scores = forced.token_scores[row, : len(target) + 1].tolist()
            scored = FinishedHypothesis.of([], token_scores, self.options.lenpen)
            alignment = _alignment(forced.attention, row, len(source), len(target))
            hypotheses.append(
                self._hypothesis(target, scored, alignment if self.options.print_alignment else None)
            )
        return hypotheses

    def attention(self, source: list[str], target: list[str]) -> np.ndarray | None:
        """Return weights [target + 1, source + 1], with EOS on both sides; None if no model has attention."""
        weights = self._force_decode([source], [target]).attention
        return None if weights is None else weights[0]

    def _force_decode(self, sources: Sentences, targets: Sentences, scored: bool = False) -> ForcedDecoding:
        vocabulary = OpenVocabulary(self.target)
        ids = [list(map(vocabulary.index, target)) for target in targets]
        return self.engine.force_decode(sources, ids, vocabulary, scored)

    def _search_ids(
        self, segments: Sequence[Segment], vocabulary: OpenVocabulary
    ) -> list[list[FinishedHypothesis]]:
        options = self.options
        prefixes = [[*map(vocabulary.index, s.prefix), *[EOS] * s.prefix_is_whole] for s in segments]
        stepper = self.engine.stepper([s.tokens for s in segments], vocabulary, list(chain(*prefixes)))
        limits = [options.max_length(len(segment.tokens)) + len(segment.prefix) for segment in segments]
        bounds = list(map(Bounds, limits, prefixes))
        if options.sampling:
            nbest_lists = sample(stepper, bounds, options, [(s.line, s.offset) for s in segments])
        else:
            nbest_lists = beam_search(stepper, bounds, options)
        if not all(nbest_lists):
            raise FormatError("The model's scores are not numbers: its training diverged. Use another one.")
        return nbest_lists

    def _to_hypotheses(
        self, segments: Sequence[Segment], finished: list[FinishedHypothesis], vocabulary: OpenVocabulary
    ) -> list[Hypothesis]:
        """Turn ids into words, and replace each <unk> where that is possible.

        --replace-unk copies the source word that was attended to most. Otherwise a character decoder
        spells the word from the decoder's features. The search keeps neither attention nor features, so
        the few hypotheses that need them are decoded once more.
        """
        copies, sources = self.options.replace_unk, [segment.tokens for segment in segments]
        words = vocabulary.words(one.ids for one in finished)
        if self.target.pipeline.subwords and not self.target.has_bytes and not copies:
            words = list(map(self._with_missing_characters, words, sources))
        aligned = [self.options.print_alignment or segment.aligned for segment in segments]
        alignments: list[list[int] | None] = [None] * len(finished)
        can_replace = copies or self.engine.spells
        again = [n for n, one in enumerate(finished) if aligned[n] or (can_replace and UNK in one.ids)]
        if again:
            targets = [finished[n].ids for n in again]
            forced = self.engine.force_decode([sources[n] for n in again], targets, vocabulary, False)
            is_unknown = (padded_ids([[*ids, EOS] for ids in targets]) == UNK) & can_replace
            spellings = iter(self._spell(forced.features[is_unknown]))
            for row, n in enumerate(again):
                alignment = _alignment(forced.attention, row, len(sources[n]), len(words[n]))
                alignments[n] = alignment if aligned[n] else None
                for position in is_unknown[row].nonzero()[0].tolist():
                    words[n][position] = sources[n][alignment[position]] if copies else next(spellings)
        return list(map(self._hypothesis, words, finished, alignments))

    def _with_missing_characters(self, words: list[str], source: list[str]) -> list[str]:
        """Imported subwords write <unk> for characters that they lack. The source's own take its place."""
        lacking = (token for token in source if token not in self.engine.source.words)
        return [next(lacking, word) if word == SPECIALS[UNK] else word for word in words]

    def _spell(self, features: np.ndarray) -> list[str]:
        """Spell words from their features [words, dim] with the character decoder, if there is one."""
        if not (self.engine.spells and len(features)):
            return [SPECIALS[UNK]] * len(features)
        characters = self.target.characters.tokens
        spellings = self.engine.spell(features).tolist()
        return ["".join(characters[id_] for id_ in word if id_ >= len(SPECIALS)) for word in spellings]

    def _hypothesis(
        self, words: list[str], scored: FinishedHypothesis, alignment: list[int] | None
    ) -> Hypothesis:
        return Hypothesis(
            self.target.pipeline.decode(words), words, scored.score, scored.token_scores, alignment
        )


def _alignment(attention: np.ndarray | None, row: int, source_length: int, target_length: int) -> list[int]:
    """Return the most attended source position for each target token of a row, leaving out EOS."""
    if attention is None or not source_length:
        return []
    return attention[row, :target_length, :source_length].argmax(axis=1).tolist()
