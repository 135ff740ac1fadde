"""Translating sentences: apply the transforms, search, restore, check, and retry more strictly if need be."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from nodemt_cli.decoding.backend import Backend, Hypothesis
from nodemt_cli.metrics.checks import LOST_NUMBER, LOST_TERM, Problem, find_problems
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.substitutes import Substitutes
from nodemt_cli.translation.tokenization import Tokenization
from nodemt_cli.translation.transforms import TRANSFORMS

RETRIES = 3


class Result(NamedTuple):
    """A sentence's n-best list. Its texts still have the placeholder tokens of the line's spans."""

    source_tokens: list[str]
    hypotheses: list[Hypothesis]


class Attempt:
    """One pass of a sentence through the transforms and the model."""

    def __init__(self, sentence: Sentence, backend: Backend, substitutes: Substitutes) -> None:
        self.original = sentence
        self._transforms = [transform(backend) for transform in TRANSFORMS]
        for transform in self._transforms:
            sentence = transform.apply(sentence)
        self.transformed = sentence
        self.tokenization = Tokenization(sentence, backend, substitutes)
        self.nbest: list[Hypothesis] = []

    @cached_property
    def problems(self) -> list[Problem]:
        """What the check finds in the best hypothesis."""
        sentence = self.transformed
        translation = sentence.prefix + self.tokenization.restore(self.nbest[0])
        return find_problems(sentence.text, translation, sentence.terms, exact_numbers=True)

    def stricter(self, last: bool) -> Sentence:
        sentence = self.original
        for transform in self._transforms:
            sentence = transform.stricter(sentence, self.problems, last)
        return sentence

    def result(self) -> Result:
        source_tokens = self.tokenization.shown(self.tokenization.segment.tokens)
        return Result(source_tokens, list(map(self._restore, self.nbest)))

    def _restore(self, hypothesis: Hypothesis) -> Hypothesis:
        text = self.tokenization.restore(hypothesis)
        for transform in reversed(self._transforms):
            text = transform.restore(text)
        tokens = self.tokenization.shown(hypothesis.tokens)
        return replace(hypothesis, text=self.original.prefix + text, tokens=tokens)


class SentenceTranslator:
    """A first attempt changes little, since a model translates best what looks like its training text."""

    def __init__(self, backend: Backend, options: SearchOptions) -> None:
        self._backend, self._options, self._substitutes = backend, options, Substitutes(backend)

    def translate(self, sentences: Sequence[Sentence]) -> list[Result]:
        attempts = self._attempt(sentences, warn=True)
        if not self._options.sampling:  # the best of several samples would be no sample
            self._try_variants(attempts)
        for retry in range(1, RETRIES + 1):
            failed = [n for n, attempt in enumerate(attempts) if _lost_something(attempt.problems)]
            stricter = self._attempt([attempts[n].stricter(last=retry == RETRIES) for n in failed])
            for n, attempt in zip(failed, stricter, strict=True):
                attempts[n] = attempt
        return [attempt.result() for attempt in attempts]

    def _try_variants(self, attempts: list[Attempt]) -> None:
        """Translate the other spellings of informally typed sentences, and keep the best score."""
        variants = [(n, v) for n, first in enumerate(attempts) for v in range(1, first.transformed.variants)]
        others = self._attempt([attempts[n].original._replace(variant=variant) for n, variant in variants])
        for (n, _), other in zip(variants, others, strict=True):
            if other.nbest[0].score > attempts[n].nbest[0].score:
                attempts[n] = other

    def _attempt(self, sentences: Sequence[Sentence], warn: bool = False) -> list[Attempt]:
        attempts = [Attempt(sentence, self._backend, self._substitutes) for sentence in sentences]
        segments = [attempt.tokenization.segment for attempt in attempts]
        for attempt, nbest in zip(attempts, self._backend.search(segments, warn), strict=True):
            attempt.nbest = nbest
        return attempts


def _lost_something(problems: Sequence[Problem]) -> bool:
    return any(problem.kind in (LOST_NUMBER, LOST_TERM) for problem in problems)
