"""The punctuation around a sentence is restored in code, and a fragment is given to the model as a sentence.

Models drop a final colon, ellipsis or bracket, and add the capital and full stop of their training text to
every label and clause.
"""

import regex

from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.text.words import is_unspaced
from nodemt_cli.translation.sentence import Sentence, Transform
from nodemt_cli.translation.transforms.casing import as_sentence, starts_in_lower_case, uncapitalise

_CLOSERS = r"\p{Pe}\"“”«»"
_HEAD = regex.compile(r"(?:[\p{Ps}\p{Pd}\"“”«»…,;:\s]|\.{2,}+|[.!?](?=\s))*+(?<!-(?=\d))|")
_TAIL = regex.compile(rf"(?r)[{_CLOSERS}\p{{Pd}}\p{{Terminal_Punctuation}}…\s]*+")
_END_OF_SENTENCE = regex.compile(r"(?<!\.)\p{Sentence_Terminal}(?!\.)")
# What a model ends with, before any closing quotes. The full stop of "U.S." belongs to its word.
_MODELS_END = regex.compile(
    rf"(?r)(?P<end> ?(?:[\p{{Terminal_Punctuation}}…](?<!\.\p{{L}}\.))*+)(?P<closers>[{_CLOSERS}'’]*+)"
    r"(?P<late>\p{Terminal_Punctuation}*+)"
)
_PAIRS = {"(": ")", "[": "]", "{": "}", "«": "»", "“": "”", "„": "“", "（": "）", "「": "」", '"': '"'}
_NARROW = str.maketrans("，、：；。！？（）「」،؛؟।", ',,:;.!?()"",;?.')
_WIDE = str.maketrans(",:;.!?", "，：；。！？")


class Edges(Transform):
    def apply(self, sentence: Sentence) -> Sentence:
        self._sentence = sentence
        self._head, body, self._tail = _split(sentence)
        self._end = "".join(_END_OF_SENTENCE.findall(self._tail)[-1:])
        self._is_plain = bool(self._end) and self._tail.strip() == self._end
        starts_with_word = not PLACEHOLDER.match(body) or sentence.spans.is_markup(body[0])
        is_lower = starts_with_word and starts_in_lower_case(body, self.source)
        is_label = is_lower and not self._end
        self._uncapitalise = not sentence.prefix and (sentence.continues or is_label)
        if is_lower and (is_label or sentence.continues):
            body = as_sentence(body, self.source)
        stop = self.source.profile.full_stop
        end = self._tail if self._is_plain else stop[:-1] + self._end if self._end else stop
        if sentence.prefix:  # it replaces the head, and may be the whole translation
            self._head = ""
        return sentence._replace(text=body + end)

    def restore(self, translation: str) -> str:
        if self._sentence.prefix_is_whole:
            return translation
        if self._uncapitalise:
            translation = uncapitalise(translation, self._sentence.text, self.target)
        markup = _trailing_markup(translation, self._sentence)
        text = translation[: len(translation) - len(markup)]
        found = _MODELS_END.match(text)
        end, body = (found["end"] + found["late"]).strip(), text[: found.start()] + found["closers"]
        if self._is_plain and (self._agrees(end) or not end and not self.target.profile.full_stop):
            return self._head + translation
        tail = self._in_target_script(self._tail, body)
        if self._end and self._agrees(end):
            tail = tail.replace(self._in_target_script(self._end, body), end[-1])
        if body.endswith(".") and tail.startswith(".") and not tail.startswith(".."):
            tail = tail[1:]
        if self.target.profile.full_stop != " ." and regex.match(r"\s\p{Terminal_Punctuation}", tail):
            tail = tail.lstrip()
        return self._in_target_script(self._head, body) + body + markup + tail

    def _agrees(self, end: str) -> bool:
        """Whether the model ended as the source does. Some scripts have their own question mark."""
        ours, theirs = self._end.translate(_NARROW), end[-1:].translate(_NARROW)
        return bool(theirs) and (ours == theirs or theirs not in ".,:" and ours != ".")

    def _in_target_script(self, punctuation: str, translation: str) -> str:
        """Replace the signs that the target language does not use."""
        if is_unspaced(translation[-1:]):
            return punctuation if ".." in punctuation else punctuation.translate(_WIDE)
        return "".join(
            sign if sign in self.target.characters else sign.translate(_NARROW) for sign in punctuation
        )


def _split(sentence: Sentence) -> tuple[str, str, str]:
    """Return a sentence's leading punctuation, its body, and its trailing punctuation."""
    text = sentence.text
    start, end = _HEAD.match(text).end(), _TAIL.match(text).start()
    if end == len(text) and (markup := _trailing_markup(text, sentence)):  # as in <b>Note:</b>
        inner = _TAIL.match(text, 0, end - len(markup))
        end = inner.start() if inner[0].strip() else end
    # A bracket or a quote whose partner lies in the body belongs to the body.
    for opening, closing in _PAIRS.items():
        if opening not in text:
            continue
        body = text[start:end]
        surplus = body.count(opening) % 2 if opening == closing else body.count(opening) - body.count(closing)
        if surplus > 0 and closing in text[end:]:
            end = text.index(closing, end) + 1
        elif surplus and opening in text[:start]:
            start = text.rindex(opening, 0, start)
    return text[:start], text[start:end], text[end:]


def _trailing_markup(text: str, sentence: Sentence) -> str:
    end = len(text)
    while end and sentence.spans.is_markup(text[end - 1]):
        end -= 1
    return text[end:]
