"""The punctuation around a sentence is restored in code. The model reads the ending that it was trained on.

Left alone, models drop a final colon, ellipsis or bracket, and give every label and clause a capital and a
full stop.
"""

import regex

from nodemt_cli.text.words import is_unspaced
from nodemt_cli.translation.sentence import Sentence, Transform
from nodemt_cli.translation.transforms.casing import as_sentence, uncapitalise

_CLOSERS = r"\p{Pe}\"“”«»"
_HEAD = regex.compile(r"(?:[\p{Ps}\"“”«»…,;:\s]|\p{Pd}(?!\d)|\.{2,}+|[.!?](?=\s))*+")
_TAIL = regex.compile(rf"(?r)[{_CLOSERS}\p{{Pd}}\p{{Terminal_Punctuation}}…\s]*+")
_END_OF_SENTENCE = regex.compile(r"(?<!\.)\p{Sentence_Terminal}(?!\.)")
# The punctuation that a text ends with, on either side of any closing quotes. "U.S." keeps its full stop.
_TERMINAL = r"(?:[\p{Terminal_Punctuation}…](?<!\.\p{L}\.))*+"
_ENDING = regex.compile(rf"(?r) ?(?P<inner>{_TERMINAL})(?P<closers>[{_CLOSERS}'’]*+) ?(?P<outer>{_TERMINAL})")
_PAIRS = {"(": ")", "[": "]", "{": "}", "«": "»", "“": "”", "„": "“", "（": "）", "「": "」", '"': '"'}
_NARROW = str.maketrans("，、：；。！？（）「」،؛؟।۔", ',,:;.!?()"",;?..')
_WIDE = str.maketrans(",:;.!?", "，：；。！？")


class Edges(Transform):
    def apply(self, sentence: Sentence) -> Sentence:
        self._sentence, profile = sentence, self.source.profile
        self._head, self._body, self._tail = _split(sentence, profile.letters)
        self._end = "".join(_END_OF_SENTENCE.findall(self._tail)[-1:])
        found = _ENDING.match(self._body)
        self._quoted_end = found["inner"] if found["closers"] else ""  # as in: He said "Go."
        if self._quoted_end or (self._end and self._tail.strip() == self._end):
            return sentence._replace(text=self._body + self._tail)
        ending = profile.full_stop[:-1] + self._end if self._end else profile.full_stop
        return sentence._replace(text=self._body + ending)

    def restore(self, translation: str) -> str:
        sentence = self._sentence
        if sentence.prefix and not translation:
            return translation
        translation = self._with_first_letter(translation)
        if not self._head and self._tail == self._end == translation[-1:] and translation[-2:-1].isalnum():
            return translation  # as most sentences are
        text, markup = _without_trailing_markup(translation, sentence)
        found = _ENDING.match(text)
        end, body = found["outer"] or found["inner"], text[: found.start()] + found["closers"]
        head = self._in_target_script(self._head, body)
        if self._quoted_end and not self._tail:
            return head + text + ("" if end else self._in_target_script(self._quoted_end, body)) + markup
        if self._quoted_end and found["closers"]:
            body = text[: found.end("closers")]
        return head + (text + markup if self._keeps(end) else body + markup + self._tail_after(body, end))

    def _with_first_letter(self, translation: str) -> str:
        """Start in lower case for a label or a later clause, and with a capital if the source does."""
        sentence = self._sentence
        first = next((sign for sign in self._body if not sentence.spans.is_markup(sign)), "")
        if sentence.prefix:
            return translation
        if sentence.continues or (first.islower() and self.source.profile.capitalised and not self._end):
            return uncapitalise(translation, sentence.text, self.target)
        is_lower = translation[:1].isalpha() and translation.partition(" ")[0].islower()
        return as_sentence(translation, self.target) if first.isupper() and is_lower else translation

    def _keeps(self, end: str) -> bool:
        """Whether the model's own ending is right."""
        if not self._tail:  # a language without capitals and full stops does not mark its labels
            profile = self.source.profile
            return not (profile.capitalised or profile.full_stop or self._sentence.is_clause)
        is_plain = self._tail.strip() == self._end
        return is_plain and (self._agrees(end) or not (end or self.target.profile.full_stop))

    def _agrees(self, end: str) -> bool:
        """Whether the model ended as the source does. Some scripts have their own question mark."""
        ours, theirs = self._end.translate(_NARROW), end[-1:].translate(_NARROW)
        is_own_sign = theirs not in ".,:!?" and (ours != "." or not theirs.isascii())
        return bool(ours and theirs) and (ours == theirs or is_own_sign)

    def _tail_after(self, body: str, end: str) -> str:
        tail = self._tail.replace(self._end, end[-1]) if self._agrees(end) else self._tail
        tail = self._in_target_script(tail, body)
        if body.endswith(".") and tail.startswith(".") and not tail.startswith(".."):
            return tail[1:]
        is_tokenised = self.target.profile.full_stop.startswith(" ")
        return tail if is_tokenised or not regex.match(r"\s\p{Terminal_Punctuation}", tail) else tail.lstrip()

    def _in_target_script(self, punctuation: str, translation: str) -> str:
        """Replace the signs that the target language does not use."""
        if is_unspaced(self.target.profile.full_stop) and is_unspaced(translation[-1:]):
            return punctuation if ".." in punctuation else punctuation.translate(_WIDE)
        ours = self.target.character_ranks
        return "".join(
            sign if sign in ours and not is_unspaced(sign) else sign.translate(_NARROW)
            for sign in punctuation
        )


def _split(sentence: Sentence, letters: str) -> tuple[str, str, str]:
    """Return a sentence's leading punctuation, its body, and its trailing punctuation."""
    text = sentence.text
    start = 0 if sentence.prefix else _HEAD.match(text).end()
    tail = _TAIL.match(_without_trailing_markup(text, sentence)[0])  # as in <b>Note:</b>
    end = tail.start() if tail[0].strip() and tail[0][0] not in letters else len(text)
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


def _without_trailing_markup(text: str, sentence: Sentence) -> tuple[str, str]:
    end = len(text)
    while end and sentence.spans.is_markup(text[end - 1]):
        end -= 1
    return text[:end], text[end:]
