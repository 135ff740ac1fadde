"""One pass of a sentence through the transforms and the model, and the check of what comes back."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from nodemt_cli.decoding.backend import Backend, Hypothesis
from nodemt_cli.decoding.segments import cut_segment
from nodemt_cli.metrics.checks import EMPTY, REPEAT, Expected, Problem, find_problems, term_problems
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.text.spans import NUMBER
from nodemt_cli.text.words import count_words, has_letters, text_length
from nodemt_cli.translation.protection import ProtectedSpans
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.substitutes import Substitutes
from nodemt_cli.translation.tokenization import Tokenization
from nodemt_cli.translation.transforms import TRANSFORMS

INCOMPLETE, REORDERED, MISPLACED_TAG = "incomplete", "reordered", "misplaced tag"
POSSIBLE_TERM, GUESSED_FORM, OVER_LIMIT = "possible term", "guessed form", "over the limit"

# A translation is incomplete if it lacks this share of its expected length and this many characters more,
MIN_LENGTH_SHARE, LENGTH_SLACK = 0.85, 14
# or, for a sentence of at least this many words, if the model skipped more than this many words in a row.
MIN_WORDS_FOR_COVERAGE, MAX_UNATTENDED_WORDS = 14, 4
MIN_STUTTER_SCORE = -1.0  # a log-probability; the second "ing" of "bringing" is likelier

_COMMA = re.compile("[,，、،]")
_LIST = re.compile(r", [^\s,]+(?: [^\s,]+)?,")  # an item of one or two words, between commas


class Candidate(NamedTuple):
    """A hypothesis, with its text before the transforms are restored, and what the check found in it."""

    hypothesis: Hypothesis
    text: str
    problems: list[Problem]

    def has(self, *kinds: str) -> bool:
        return any(problem.kind in kinds for problem in self.problems)


class Attempt:
    """`segment` is for the back end, and `receive` takes its answer."""

    def __init__(self, sentence: Sentence, backend: Backend, substitutes: Substitutes) -> None:
        self.original, self._backend = sentence, backend
        self._transforms = [transform(backend) for transform in TRANSFORMS]
        for transform in self._transforms:
            sentence = transform.apply(sentence)
        self.transformed = sentence
        self._tokenization = Tokenization(sentence, backend, substitutes)
        self._checks_coverage = count_words(sentence.text) >= MIN_WORDS_FOR_COVERAGE
        self.segment = self._tokenization.segment
        if self._checks_coverage:
            self.segment = self.segment._replace(aligned=True)
        self.candidates: list[Candidate] = []

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    @property
    def source_tokens(self) -> list[str]:
        return self._tokenization.shown(self.segment.tokens)

    @property
    def can_be_stricter(self) -> bool:
        """Whether the model still has to write a term or a number itself."""
        return bool(
            self.transformed.terms or self.transformed.inflected or NUMBER.search(self.transformed.text)
        )

    def receive(self, nbest: list[Hypothesis]) -> None:
        self.candidates = list(map(self._check, nbest))

    def stricter(self, last: bool) -> Sentence:
        sentence = self.original
        for transform in self._transforms:
            sentence = transform.stricter(sentence, self.best.problems, last)
        return sentence

    def restore(self, candidate: Candidate) -> Hypothesis:
        """Undo the transforms. The text keeps the placeholder tokens of the line's spans."""
        text = candidate.text
        for transform in reversed(self._transforms):
            text = transform.restore(text)
        tokens = self._tokenization.shown(candidate.hypothesis.tokens)
        return replace(candidate.hypothesis, text=self.original.prefix + text, tokens=tokens)

    def _check(self, hypothesis: Hypothesis) -> Candidate:
        sentence, continuation = self.transformed, self._tokenization.restore(hypothesis)
        text = sentence.prefix + continuation
        letters, language = self._backend.target.profile.letters, self._backend.target.code
        expected = Expected(sentence.terms, sentence.forbidden, letters, language, sentence.inflected)
        source = sentence.text.translate({ord(t): sentence.hidden[t] for t in sentence.inline})
        problems = find_problems(source, text, expected)
        possible = term_problems(source, text, Expected((), (), letters, language, sentence.possible))
        problems += [Problem(POSSIBLE_TERM, problem.text) for problem in possible]
        problems += [Problem(GUESSED_FORM, term) for term in sentence.guessed]
        if has_letters(sentence.text) and not has_letters(text) and not sentence.prefix:
            problems = [Problem(EMPTY)]
        elif not sentence.prefix_is_whole and (
            self._is_short(text) or self._skips_words(hypothesis) or self._lacks_an_item(text)
        ):
            problems.append(Problem(INCOMPLETE))
        if len(self.segment.tokens) > (limit := self._backend.max_source_len):
            problems.append(Problem(OVER_LIMIT, str(len(list(cut_segment(self.segment, limit))))))
        if stutter := self._stutter(hypothesis):
            problems.append(Problem(REPEAT, stutter))
        if sentence.spans and not sentence.prefix:
            problems += self._markup_problems(hypothesis, text)
        return Candidate(hypothesis, continuation, problems)

    def _is_short(self, translation: str) -> bool:
        ours, theirs = self._backend.source.profile.mean_length, self._backend.target.profile.mean_length
        expected = text_length(self.transformed.text) * (theirs / ours if ours and theirs else 1)
        return text_length(translation) < MIN_LENGTH_SHARE * expected - LENGTH_SLACK

    def _lacks_an_item(self, translation: str) -> bool:
        """Whether the source has a list, and the translation has too few commas for it."""
        text = self.transformed.text
        return len(_COMMA.findall(translation)) < len(_COMMA.findall(text)) and bool(_LIST.search(text))

    def _skips_words(self, hypothesis: Hypothesis) -> bool:
        if not (self._checks_coverage and hypothesis.alignment):
            return False
        attended, tokens = set(hypothesis.alignment), self.segment.tokens
        runs = groupby(range(len(tokens)), attended.__contains__)
        skipped = ([tokens[n] for n in run] for is_attended, run in runs if not is_attended)
        decode = self._backend.source.pipeline.decode
        return any(count_words(decode(run)) > MAX_UNATTENDED_WORDS for run in skipped)

    def _stutter(self, hypothesis: Hypothesis) -> str | None:
        """Return an unlikely subword that repeats the end of its word, as in "file" + "ile"."""
        if not self._backend.target.pipeline.subwords:
            return None
        for (before, token), score in zip(
            pairwise(hypothesis.tokens), hypothesis.token_scores[1:], strict=False
        ):
            is_repeat = len(token) > 1 and before.endswith(token) and token.isalpha()
            if (
                is_repeat
                and (score < MIN_STUTTER_SCORE or before == token)
                and 2 * token not in self.transformed.text
            ):
                return token
        return None

    def _markup_problems(self, hypothesis: Hypothesis, translation: str) -> Iterator[Problem]:
        sentence = self.transformed
        if sentence.spans.partners:
            ours, theirs = _contents(sentence.text, sentence.spans), _contents(translation, sentence.spans)
            yield from (Problem(MISPLACED_TAG, tag) for tag in ours if ours[tag] != theirs[tag])
        if sentence.keep_order and len(order := sentence.spans.arguments_in(sentence.text)) > 1:
            # A placeholder that had to be repaired is only a guess at its place.
            is_guess = not self._tokenization.has_each_once(hypothesis, order)
            if is_guess or sentence.spans.arguments_in(translation) != order:
                yield Problem(REORDERED)


def _contents(text: str, spans: ProtectedSpans) -> dict[str, tuple[bool, int]]:
    """Describe what each paired tag encloses: whether it has a word, and a checksum of its spans.

    A tag whose partner lies in another sentence encloses all the text on that side.
    """
    places = {match[0]: match.start() for match in PLACEHOLDER.finditer(text)}
    words = [
        0,
        *accumulate(sign.isalnum() or (sign in places and not spans.is_markup(sign)) for sign in text),
    ]
    sums = [0, *accumulate(hash((ord(sign),)) if sign in spans else 0 for sign in text)]
    contents = {}
    for tag, place in places.items():
        if partner := spans.partners.get(tag):
            start, end = (
                (place + 1, places.get(partner, len(text)))
                if partner > tag
                else (places.get(partner, -1) + 1, place)
            )
            contents[tag] = words[end] > words[start], sums[end] - sums[start]
    return contents
