"""Glossary terms, and names that the model has not learned, must appear in the translation."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import regex

from nodemt_cli.data.language import Language
from nodemt_cli.metrics.checks import DOUBLED_NAME, LOST_TERM, Problem
from nodemt_cli.text.inflection import regular_plural
from nodemt_cli.text.placeholders import TermToken
from nodemt_cli.text.words import WORD, WORD_CHARACTER, word_or_sign
from nodemt_cli.translation.glossary import Match, find_terms
from nodemt_cli.translation.sentence import Constraint, Sentence, Transform

# Any word has a capital at the start of a sentence or a quotation, so a name must follow a word or a comma.
_INNER_CAPITALISED = regex.compile(rf"(?<=^|[\p{{L}}\d,] \(?)\p{{Lu}}\p{{L}}{WORD_CHARACTER}++")
_INITIALS = regex.compile(  # NBA, S.A., EE. UU.
    r"(?<![\w'’-])(?:\p{Lu}{2}\. \p{Lu}{2}|\p{Lu}(?:\.\p{Lu})++)(?:\.(?!$))?"
    r"|(?<![\w'’-])\p{Lu}{2,5}+(?![\w'’-])"
)
_ROMAN = regex.compile("[IVX]++")


class Terms(Transform):
    """Each term starts with the weakest constraint that may work, and a retry raises it by one step."""

    def apply(self, sentence: Sentence) -> Sentence:
        found = self._find(sentence)
        matches = sorted(match for match in found if match.translation and match.form != "stem")
        possible = [match.translation for match in found if match.translation and match.form == "stem"]
        forbidden = [term for match in found for term in match.forbidden]
        self._constraints = sentence.constraints or [found[match] for match in matches]
        self._terms, self._hidden = [match.translation for match in matches], dict[str, str]()
        if not found:
            return sentence
        constrained = list(zip(matches, self._constraints, strict=True))
        replaced = [(match, level) for match, level in constrained if level > Constraint.NONE]
        sentence, self._hidden = sentence.hide([(m.start, m.end, self._spelling(m)) for m, _ in replaced])
        inline = {
            token: list(map(TermToken, self.target.pipeline.encode(term)))
            for (token, term), (_, level) in zip(self._hidden.items(), replaced, strict=False)
            if level == Constraint.INLINE
        }
        free = [match for match, level in constrained if level < Constraint.PLACEHOLDER]
        return sentence._replace(
            terms=[match.translation for match in free if match.form == "exact"],
            inflected=[match.translation for match in free if match.form == "plural"],
            guessed=[self._spelling(match) for match, _ in replaced if match.form == "plural"],
            forbidden=forbidden,
            possible=possible,
            inline=inline,
        )

    def _spelling(self, match: Match) -> str:
        is_plural = match.form == "plural"
        return regular_plural(match.translation, self.target.code) if is_plural else match.translation

    def restore(self, translation: str) -> str:
        return translation.translate(str.maketrans(self._hidden)) if self._hidden else translation

    def stricter(self, sentence: Sentence, problems: Sequence[Problem], last: bool) -> Sentence:
        lost = {problem.text for problem in problems if problem.kind in (LOST_TERM, DOUBLED_NAME)}
        constraints = [
            Constraint.PLACEHOLDER if last else self._stronger(level) if term in lost else level
            for term, level in zip(self._terms, self._constraints, strict=True)
        ]
        return sentence._replace(constraints=constraints)

    def _find(self, sentence: Sentence) -> dict[Match, Constraint]:
        """Find the glossaries' terms. An unknown name is a term that translates to itself."""
        text = sentence.text
        matches = find_terms(text, sentence.glossaries, self.source.profile.letters)
        terms = {match: self._weakest(match.translation) for match in matches}
        taken = {position for start, end, *_ in terms for position in range(start, end)}
        names = unknown_names(text, self.source, self.target, sentence.continues)
        for start, end in chain(names, unknown_initials(text, self.source, self.target)):
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                terms[Match(start, end, text[start:end])] = Constraint.NONE
        return terms

    def _weakest(self, term: str) -> Constraint:
        """A model may well choose a term of common words by itself."""
        is_common = all(self.target.rank(word) < math.inf for word in WORD.findall(term))
        return Constraint.NONE if is_common else self._stronger(Constraint.NONE)

    def _stronger(self, level: Constraint) -> Constraint:
        can_inline = level == Constraint.NONE and self.backend.copies_placeholders
        return Constraint.INLINE if can_inline else Constraint.PLACEHOLDER


def unknown_names(
    text: str, source: Language, target: Language, continues: bool = False
) -> Iterator[tuple[int, int]]:
    """Yield the ranges of names that the model can only copy, if they are in the target's script."""
    if source.profile.capitalised_nouns:
        return
    for match in _INNER_CAPITALISED.finditer(text, 0 if continues else 1):
        word = word_or_sign(source.profile.letters).match(text, match.start())[0]
        shares_script = sum(letter in target.characters for letter in word.lower()) > len(word) / 2
        if shares_script and not source.knows(word) and not source.knows(word.lower()):
            yield match.start(), match.start() + len(word)


def unknown_initials(text: str, source: Language, target: Language) -> Iterator[tuple[int, int]]:
    """Yield the acronyms and Roman numerals that the model could only spell out."""
    for match in () if source.profile.multilingual else _INITIALS.finditer(text):
        word = match[0]
        is_unknown = source.rank(word) == source.rank(word.lower()) == math.inf
        if (is_unknown or _ROMAN.fullmatch(word)) and word[0] in target.characters:
            yield match.span()
