"""Numbers are written in code, with the target locale's separators. Versions, dates and times are copied."""

from collections.abc import Sequence

import regex
from babel import Locale
from babel.numbers import format_decimal, get_decimal_symbol, get_group_symbol

from nodemt_cli.data.profile import locale_of
from nodemt_cli.metrics.checks import INVENTED_NUMBER, LOST_NUMBER, Problem
from nodemt_cli.text.spans import NUMBER
from nodemt_cli.translation.sentence import Sentence, Transform

_NUMBER_OR_DATE = regex.compile(
    rf"(?P<sign>(?<![\w)])[-−+](?!\s))?(?P<currency>[\p{{Sc}}#])?"
    rf"(?P<digits>(?:{NUMBER.pattern})(?:[:/–-](?:{NUMBER.pattern}))*+)(?P<unit>\s?[%‰]|\s?\p{{Sc}}|°[CF]?)?"
)
_ADDRESS = regex.compile(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.|$)){4}")  # 192.168.100.200
# A number with a full stop is a label, and no quantity, after a name ("Python 3.11"), after one of these
# international stems ("version 1.5", "§ 2.3"), or at the start of a heading ("2.3 Results").
_BEFORE_LABEL = regex.compile(
    r"(?r)(?:(?<=\S\s++)\p{Lu}\p{L}*+|§|(?<!\p{L})(?i:v|vers|se[ckzç]|[ck]h?ap[ií]?t?|art|fig|tab|abschn|abb|par[aá]g|"
    r"apartado|clau|releas|step|rule)(?:\.|(?<=\p{L}{3})\p{L}*))\s?"
)
_HEADING = regex.compile(r"\.? \p{Lu}")


class Numbers(Transform):
    """The model reads a placeholder token for any number that is more than digits, and for all on a retry."""

    def apply(self, sentence: Sentence) -> Sentence:
        self._hidden: dict[str, str] = {}
        edits = [
            (*number.span(), self._localise(number, sentence))
            for number in _NUMBER_OR_DATE.finditer(sentence.text)
            if sentence.hide_numbers or not self._is_plain(number)
        ]
        if edits:
            sentence, self._hidden = sentence.hide(edits)
        return sentence

    def restore(self, translation: str) -> str:
        return translation.translate(str.maketrans(self._hidden)) if self._hidden else translation

    def stricter(self, sentence: Sentence, problems: Sequence[Problem], last: bool) -> Sentence:
        is_changed = any(problem.kind in (LOST_NUMBER, INVENTED_NUMBER) for problem in problems)
        return sentence._replace(hide_numbers=sentence.hide_numbers or is_changed or last)

    def _is_plain(self, number: regex.Match) -> bool:
        return number[0].isdigit()

    def _localise(self, number: regex.Match, sentence: Sentence) -> str:
        source, target = locale_of(self.source.code), locale_of(self.target.code)
        digits, unit = number["digits"], number["unit"] or ""
        if not (source and target):
            return number[0]
        if not _is_label(number, source, sentence):
            digits = NUMBER.sub(lambda part: _convert(part[0], source, target), digits)
        if unit.strip() == "%" and target.percent_formats[None].suffix[0] == "%":
            unit = "%"
        return (number["sign"] or "") + (number["currency"] or "") + digits + unit


def _is_label(number: regex.Match, source: Locale, sentence: Sentence) -> bool:
    """Whether a number names something, such as a version, a section, an address or a time."""
    digits, start = number["digits"], number.start()
    if ":" in digits or _ADDRESS.fullmatch(digits):
        return True
    if digits != number[0] or "." not in digits or "," in digits:
        return False
    before = sentence.text[max(0, start - 40) : start]
    before = regex.sub(r"\S", lambda sign: "Name" if sign[0] in sentence.spans else sign[0], before)
    is_heading = not (start or sentence.continues) and _HEADING.match(sentence.text, number.end())
    label = _BEFORE_LABEL.match(before)
    if get_group_symbol(source) == ".":  # thousands are likelier than such a version, even after a name
        return bool(label and regex.match(r"(?i)v\.|vers|§", label[0]))
    return bool(is_heading or label)


def _convert(number: str, source: Locale, target: Locale) -> str:
    """Respell a number for the target locale, unless it is not well formed in the source's."""
    group, point = regex.escape(get_group_symbol(source)), regex.escape(get_decimal_symbol(source))
    thousands = rf"[1-9][0-9]{{0,2}}(?:(?:{group}|[\s'’])[0-9]{{3}}){{1,7}}"
    grouped = rf"{thousands}|[1-9][0-9]?(?:,[0-9]{{2}}){{1,7}},[0-9]{{3}}"  # or lakhs and crores
    match = regex.fullmatch(
        rf"(?:(?P<grouped>{grouped})|(?P<whole>[0-9]++))(?:{point}(?P<decimals>[0-9]++))?", number
    )
    if not match:
        return number
    whole = match["whole"] or format_decimal(int(regex.sub(r"\D", "", match["grouped"])), locale=target)
    return whole + (get_decimal_symbol(target) + match["decimals"] if match["decimals"] else "")
