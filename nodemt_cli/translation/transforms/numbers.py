"""Numbers are replaced by placeholder tokens once the model has lost one."""

from collections.abc import Sequence

import regex

from nodemt_cli.metrics.checks import LOST_NUMBER, Problem
from nodemt_cli.text.spans import NUMBER
from nodemt_cli.translation.sentence import Sentence, Transform

_NUMBER_OR_DATE = regex.compile(rf"(?:{NUMBER.pattern})(?:[:/-](?:{NUMBER.pattern}))*+")


class Numbers(Transform):
    def apply(self, sentence: Sentence) -> Sentence:
        self._hidden: dict[str, str] = {}
        if sentence.hide_numbers:
            numbers = _NUMBER_OR_DATE.finditer(sentence.text)
            sentence, self._hidden = sentence.hide([(*number.span(), number[0]) for number in numbers])
        return sentence

    def restore(self, translation: str) -> str:
        return translation.translate(str.maketrans(self._hidden)) if self._hidden else translation

    def stricter(self, sentence: Sentence, problems: Sequence[Problem], last: bool) -> Sentence:
        is_lost = any(problem.kind == LOST_NUMBER for problem in problems)
        return sentence._replace(hide_numbers=sentence.hide_numbers or is_lost or last)
