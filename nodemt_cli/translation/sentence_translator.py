"""The main path of every sentence: it is translated, checked, and translated again until it passes.

A first attempt changes little, since a model translates best what looks like its training text. If it fails:

1. a lost number or term is constrained more strongly, and the whole beam is checked, not only its best;
2. the sentence is cut, at a clause boundary or at its markup, and each piece starts again;
3. what still fails is repaired as far as code can, and reported.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from itertools import islice

from nodemt_cli.decoding.backend import Backend, Hypothesis
from nodemt_cli.metrics import checks
from nodemt_cli.metrics.checks import EMPTY, REPEAT, UNK, UNKNOWN_WORD, Problem, without_repeats
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.text.words import count_words, text_length
from nodemt_cli.translation.attempts import (
    GUESSED_FORM,
    INCOMPLETE,
    MISPLACED_TAG,
    OVER_LIMIT,
    POSSIBLE_TERM,
    REORDERED,
    Attempt,
    Candidate,
)
from nodemt_cli.translation.clauses import best_cuts
from nodemt_cli.translation.results import NBest, join_results
from nodemt_cli.translation.sentence import Sentence
from nodemt_cli.translation.splitting import Range, ranges_between
from nodemt_cli.translation.substitutes import Substitutes
from nodemt_cli.translation.transforms.informal import is_label
from nodemt_cli.translation.transforms.numbers import localise_numbers

RETRIES = 3
DEFAULT_MAX_WORDS = 60  # for a model whose training text was not measured
MIN_MAX_WORDS = 12
MIN_GAIN = 1.1  # a translation was incomplete only if that of its clauses is this many times as long

# The problems that each step can solve.
_BY_CONSTRAINTS = (checks.LOST_NUMBER, checks.INVENTED_NUMBER, checks.LOST_TERM, checks.DOUBLED_NAME)
_BY_THE_BEAM = (EMPTY, MISPLACED_TAG, REORDERED, REPEAT, checks.FORBIDDEN_TERM, checks.LOST_PUNCTUATION)
_BY_CLAUSES = (EMPTY, INCOMPLETE, REPEAT, checks.LOST_PUNCTUATION)

DESCRIPTIONS = {
    EMPTY: "left untranslated, since the model wrote nothing for it",
    INCOMPLETE: "the translation may be incomplete",
    OVER_LIMIT: "it has more tokens than the model reads, so it was translated in {} pieces",
    REPEAT: "the model repeated itself",
    UNKNOWN_WORD: "the model could not spell a word",
    checks.UNTRANSLATED: "the model left it untranslated",
    checks.LOST_PUNCTUATION: "a bracket, a colon or a quotation mark is missing",
    checks.FORBIDDEN_TERM: 'the translation has the forbidden term "{}"',
    checks.LOST_TERM: 'the translation lacks the term "{}"',
    POSSIBLE_TERM: 'the translation may lack the term "{}"',
    GUESSED_FORM: 'the term "{}" was put in for a plural, so check its form',
    checks.LOST_NUMBER: "the translation lacks the number {}",
}


class SentenceTranslator:
    def __init__(self, backend: Backend, options: SearchOptions) -> None:
        self._backend, self._options, self._substitutes = backend, options, Substitutes(backend)
        self._localise = partial(localise_numbers, source=backend.source, target=backend.target)
        self._max_words = max(MIN_MAX_WORDS, backend.source.profile.max_words or DEFAULT_MAX_WORDS)
        self._backends = {(False, False): backend}
        self._has_beam = options.beam > 1 and not options.sampling
        # A sample is not chosen for its quality, and the user's limit on length may be why output is short.
        self._cuts_on_failure = not options.sampling and options.max_len_a is options.max_len_b is None

    def translate(self, sentences: Sequence[Sentence]) -> list[NBest]:
        if not sentences:
            return []
        source = self._backend.source
        sentences = [s._replace(is_label=True) if is_label(s, source) else s for s in sentences]
        cuts = list(map(self._cut_if_long, sentences))
        whole = [n for n, ranges in enumerate(cuts) if ranges is None]
        attempts = dict(zip(whole, self._first_attempts([sentences[n] for n in whole]), strict=True))
        self._retry(attempts)
        for n, attempt in attempts.items():
            cuts[n] = self._cut_after(attempt)
        results = self._results({n: attempt for n, attempt in attempts.items() if cuts[n] is None})

        split = {n: ranges for n, ranges in enumerate(cuts) if ranges is not None}
        pieces = iter(self.translate([p for n, ranges in split.items() for p in sentences[n].pieces(ranges)]))
        for n, ranges in split.items():
            parts = list(islice(pieces, len(ranges)))
            joined = join_results(sentences[n].text, ranges, parts, self._options.lenpen, self._localise)
            results[n] = self._choose(attempts[n], joined) if n in attempts else joined
        return [results[n] for n in range(len(sentences))]

    def _choose(self, whole: Attempt, pieces: NBest) -> NBest:
        """Return the translation in pieces, unless it shows that the whole one lacked nothing."""
        if whole.best.has(REORDERED):
            note = whole.original.describe("translated in pieces, to keep its placeholders in order")
            return pieces._replace(problems=[note, *pieces.problems])
        if whole.best.problems == [Problem(INCOMPLETE)]:
            own, other = whole.restore(whole.best).text, pieces.hypotheses[0].text
            if text_length(other) < MIN_GAIN * text_length(own):
                return self._results({0: whole})[0]._replace(problems=pieces.problems)
        return pieces

    def _first_attempts(self, sentences: Sequence[Sentence]) -> list[Attempt]:
        """Translate each sentence. Of the spellings of informally typed text, keep the best-scoring one."""
        attempts = self._attempt(sentences)
        if self._options.sampling:
            return attempts
        variants = [(n, v) for n, first in enumerate(attempts) for v in range(1, first.transformed.variants)]
        others = self._attempt([sentences[n]._replace(variant=variant) for n, variant in variants])
        for (n, _), other in zip(variants, others, strict=True):
            if other.best.hypothesis.score > attempts[n].best.hypothesis.score:
                attempts[n] = other
        return attempts

    def _retry(self, attempts: dict[int, Attempt]) -> None:
        """Translate again with stronger constraints, and take the beam's first hypothesis that passes."""
        pending = list(attempts)
        for retry in range(1, RETRIES + 1):
            solvable = _BY_CONSTRAINTS + _BY_THE_BEAM * (retry == 1 and self._has_beam)
            failed = {
                n: attempts[n].stricter(last=retry == RETRIES)
                for n in pending
                if attempts[n].best.has(*solvable)
                and not (attempts[n].best.has(INCOMPLETE) and self._cut_after(attempts[n]))
            }
            if not (pending := list(failed)):
                return
            again = self._attempt(list(failed.values()), whole_beam=True)
            for n, attempt in zip(failed, again, strict=True):
                passing = list(filter(partial(_can_replace_best, attempt), attempt.candidates))
                attempt.candidates = (self._has_beam and passing or attempt.candidates)[: self._options.nbest]
                attempts[n] = attempt

    def _cut_if_long(self, sentence: Sentence) -> list[Range] | None:
        return self._clauses(sentence) if count_words(sentence.text) > self._max_words else None

    def _cut_after(self, attempt: Attempt) -> list[Range] | None:
        """Return the pieces in which to translate a sentence again, or None to keep this attempt."""
        sentence, best = attempt.original, attempt.best
        text, spans = sentence.text, sentence.spans
        if best.has(*_BY_CLAUSES) and self._cuts_on_failure and (clauses := self._clauses(sentence)):
            return clauses
        if best.has(EMPTY):
            return None
        if misplaced := {problem.text for problem in best.problems if problem.kind == MISPLACED_TAG}:
            tags = [tag.span() for tag in PLACEHOLDER.finditer(text) if tag[0] in misplaced]
            return ranges_between(text, spans, tags)
        if best.has(REORDERED):
            ends = [text.index(token) + 1 for token in spans.arguments_in(text)[:-1]]
            return ranges_between(text, spans, [(end, end) for end in ends])
        return None

    def _clauses(self, sentence: Sentence) -> list[Range] | None:
        """A sentence with a prefix stays whole, since nothing tells how much of it the prefix translates."""
        parts = max(2, count_words(sentence.text) // self._max_words)
        cuts = [] if sentence.prefix else best_cuts(sentence, self._backend.source, parts)
        return ranges_between(sentence.text, sentence.spans, [(cut, cut) for cut in cuts]) if cuts else None

    def _results(self, attempts: dict[int, Attempt]) -> dict[int, NBest]:
        """Finish each n-best list. Stricter hypotheses replace those that lost a number or a term."""
        results = {n: self._result(attempt) for n, attempt in attempts.items()}
        short = [
            n
            for n, a in attempts.items()
            if len(results[n].hypotheses) < self._options.nbest and a.can_be_stricter
        ]
        for n, strictest in zip(
            short, self._attempt([attempts[n].stricter(last=True) for n in short]), strict=True
        ):
            tokens, own, _ = result = results[n]
            more = map(strictest.restore, self._passing(strictest.candidates, attempts[n].best))
            texts = {hypothesis.text for hypothesis in own}
            new = [_realigned(h, strictest.source_tokens, tokens) for h in more if h.text not in texts]
            others = sorted([*own[1:], *new], key=lambda hypothesis: -hypothesis.score)
            results[n] = result._replace(hypotheses=[own[0], *others][: self._options.nbest])
        return results

    def _result(self, attempt: Attempt) -> NBest:
        sentence, best = attempt.original, attempt.best
        if best.has(REPEAT) and not self._options.sampling:
            best = best._replace(text=without_repeats(attempt.transformed.text, best.text))
        hypotheses = list(map(attempt.restore, [best, *self._passing(attempt.candidates[1:], best)]))
        if best.has(EMPTY):
            hypotheses = [replace(best.hypothesis, text=sentence.text)]
        descriptions = DESCRIPTIONS
        if best.has(UNKNOWN_WORD) and UNK not in hypotheses[0].text.lower():
            descriptions = descriptions | {UNKNOWN_WORD: "a capital that the model cannot write was guessed"}
        found = (descriptions[p.kind].format(p.text) for p in best.problems if p.kind in descriptions)
        return NBest(attempt.source_tokens, hypotheses, list(map(sentence.describe, found)))

    def _passing(self, candidates: Sequence[Candidate], best: Candidate) -> list[Candidate]:
        """Return the alternatives that keep the markup, and have no problem that the best is free of."""
        kinds = {*_BY_CONSTRAINTS, *_BY_THE_BEAM, *_BY_CLAUSES}
        if self._options.sampling:
            kinds -= {INCOMPLETE, REPEAT}
        kinds -= {problem.kind for problem in best.problems} - {EMPTY, MISPLACED_TAG, REORDERED}
        return [candidate for candidate in candidates if not candidate.has(*kinds)]

    def _attempt(self, sentences: Sequence[Sentence], whole_beam: bool = False) -> list[Attempt]:
        attempts = [Attempt(sentence, self._backend, self._substitutes) for sentence in sentences]
        groups = defaultdict(list)
        for attempt in attempts:
            groups[attempt.original.is_label and self._has_beam].append(attempt)
        for are_labels, group in groups.items():
            found = self._searcher(whole_beam, are_labels).search([a.segment for a in group], warn=False)
            for attempt, nbest in zip(group, found, strict=True):
                attempt.receive(nbest)
        return attempts

    def _searcher(self, whole_beam: bool, for_labels: bool) -> Backend:
        """A label's score is not divided by its length, which would reward padding it into a sentence."""
        if (key := (whole_beam, for_labels)) not in self._backends:
            options = replace(self._options, nbest=self._options.width) if whole_beam else self._options
            self._backends[key] = self._backend.with_options(
                replace(options, lenpen=0) if for_labels else options
            )
        return self._backends[key]


def _can_replace_best(attempt: Attempt, candidate: Candidate) -> bool:
    """Whether a hypothesis passes the check, and does not avoid a repeat by leaving the word out."""
    if candidate.has(*_BY_CONSTRAINTS, *_BY_THE_BEAM, INCOMPLETE):
        return False
    if not attempt.best.has(REPEAT):
        return True
    source = attempt.transformed.text
    needed = min(count_words(source), count_words(without_repeats(source, attempt.best.text)))
    return count_words(candidate.text) >= needed


def _realigned(hypothesis: Hypothesis, own_tokens: list[str], tokens: list[str]) -> Hypothesis:
    """Make a hypothesis's alignment point into another tokenization of its source."""
    places = [
        min(new_start + n, max(new_start, new_end - 1), len(tokens) - 1)
        for _, start, end, new_start, new_end in SequenceMatcher(None, own_tokens, tokens).get_opcodes()
        for n in range(end - start)
    ]
    return replace(hypothesis, alignment=[places[position] for position in hypothesis.alignment or []])
