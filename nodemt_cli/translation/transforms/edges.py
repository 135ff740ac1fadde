"""A heading or a message without a full stop gains none, although models tend to add one."""

import re

from nodemt_cli.translation.sentence import Sentence, Transform
from nodemt_cli.translation.transforms.casing import starts_with_capital

_FULL_STOP = re.compile(r"(?<!\.)(?<!\.\w)\.$")  # not that of "..." or "U.S."


class Edges(Transform):
    def apply(self, sentence: Sentence) -> Sentence:
        text, spans = sentence.text, sentence.spans
        last = text[-1]
        is_open = last.isalnum() or last in ":;," or (last in spans and not spans.is_markup(last))
        self._has_no_stop = is_open and (starts_with_capital(text) or spans.has_variable(text))
        return sentence

    def restore(self, translation: str) -> str:
        return _FULL_STOP.sub("", translation) if self._has_no_stop else translation
