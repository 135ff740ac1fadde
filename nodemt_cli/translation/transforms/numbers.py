"""Numbers are written in code, with the target locale's separators. Versions, dates and times are copied."""

import math
from collections.abc import Sequence

import regex
from babel import Locale
from babel.numbers import format_decimal, get_decimal_symbol, get_group_symbol

from nodemt_cli.data.language import Language
from nodemt_cli.data.profile import locale_of
from nodemt_cli.metrics.checks import INVENTED_NUMBER, LOST_NUMBER, Problem
from nodemt_cli.text.spans import NUMBER
from nodemt_cli.text.words import has_letters
from nodemt_cli.translation.sentence import Sentence, Transform

CONTEXT = 120  # characters before a number, which show whether it is a quantity

_AREA_CODE, _DIGIT_GROUPS = r"\(\+?\d{2,4}\) ?", r"\d++(?: \d++){2,}+"
# The symbols for hours and for metric and binary units, which are international.
_UNIT = r"(?:h|[kcmµ][mg]|[mµ]s|m[lL]|[kKMGT]i?B|[kMG]?Hz|[kMG]Wh?)"
_NUMBER_OR_DATE = regex.compile(
    rf"(?P<before>{_AREA_CODE}(?=\d{{3}})|\b[Nn]\.?[º°] ?|(?:(?<![\w)])[-−+])?[\p{{Sc}}#]?)"
    rf"(?P<digits>{_DIGIT_GROUPS}(?![.,:/–-]\d)|(?:{NUMBER.pattern})(?:[:/–-](?:{NUMBER.pattern}))*+)"
    rf"(?P<unit>\s?[%‰]|\s?\p{{Sc}}(?!\d)|\s?[°º][CF]\b|°|\.?[ºª](?!\p{{L}})|\s{_UNIT}(?![\w'’/-]|\.\p{{L}})"
    r"|(?<=[.,]\d++)[A-Za-z]{1,4}+(?!\p{L})|)"
)
_IP_ADDRESS = regex.compile(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.|$)){4}")
# A quantity may look so too, and then loses nothing: spaces group digits in every locale.
_TELEPHONE = regex.compile(rf"(?:\+|{_AREA_CODE})\d++(?:\s\d++)++|\d++(?:\s\d++){{2,}}+(?<!000)")
_LISTED_BEFORE = regex.compile(r"(?r)(?:\d++(?:\.\d++)++,? (?:\p{Ll}{1,3} )?)*+")  # 3.8, 3.9 and
_LAST_WORD = regex.compile(r"(?r)(?:^|(?P<earlier>\S)\s*)(?<!\p{L})(?P<word>\p{L}++\.?|§|\p{Co})\s?")
_WORD_FOLLOWS = regex.compile(r"[ -]?\p{L}")
# Nothing in a profile shows which words number things, but they are much alike in many languages.
_NUMBERED_THING = regex.compile(
    r"(?i)v\.?|§|(?:sec|ch|[ck]ap|art|fig|abb|tab|no)\.|"
    r"(?:versi(?:[oó]n|one|e)|versão|release|se[ck][tc]i[oó]n|seção|sezione|abschnitt|apartado|chap(?:ter|itre)|"
    r"[ck]ap[ií]t(?:[ou]lo|el)|art[ií][ck](?:le|[ou]lo|el)|par[aá]gra(?:phe?|fo)|clause|figur[ae]|abbildung|"
    r"tab(?:l[ae]|ell[ae]|leau)|step|rule)(?:e?s)?"
)


class Numbers(Transform):
    """The model reads a placeholder token for any number that is more than digits, and for all on a retry."""

    def apply(self, sentence: Sentence) -> Sentence:
        self._hidden: dict[str, str] = {}
        edits = [
            (number.start(), number.end(), _localise(number, self.source, self.target))
            for number in _NUMBER_OR_DATE.finditer(sentence.text)
            if sentence.hide_numbers or not number[0].isdigit()
        ]
        if edits:
            sentence, self._hidden = sentence.hide(edits)
        return sentence

    def restore(self, translation: str) -> str:
        return translation.translate(str.maketrans(self._hidden)) if self._hidden else translation

    def stricter(self, sentence: Sentence, problems: Sequence[Problem], last: bool) -> Sentence:
        is_changed = any(problem.kind in (LOST_NUMBER, INVENTED_NUMBER) for problem in problems)
        return sentence._replace(hide_numbers=sentence.hide_numbers or is_changed or last)


def localise_numbers(text: str, source: Language, target: Language) -> str:
    """Respell the numbers of text that has no words, such as a table's cell."""
    return _NUMBER_OR_DATE.sub(lambda number: _localise(number, source, target), text)


def _localise(number: regex.Match, source: Language, target: Language) -> str:
    ours, theirs = locale_of(source.code), locale_of(target.code)
    if not (ours and theirs) or _is_label(number, source, get_group_symbol(ours) == "."):
        return number[0]
    digits = NUMBER.sub(lambda part: _respell(part[0], ours, theirs), number["digits"])
    is_tight = number["unit"].endswith("%") and theirs.percent_formats[None].suffix[0] == "%"
    return number["before"] + digits + ("%" if is_tight else number["unit"])


def _is_label(number: regex.Match, source: Language, groups_with_stops: bool) -> bool:
    """Whether a number is a time, an address, a telephone number, a version or a section number."""
    digits, start = number["digits"], number.start()
    if ":" in digits or _IP_ADDRESS.fullmatch(digits):
        return True
    if _TELEPHONE.fullmatch(number[0]) or number["before"].startswith(("n", "N")):
        return True
    if number["unit"].isalpha() and regex.fullmatch(r"\d++\.\d\d?", digits):  # 802.11n
        return True
    if digits != number[0] or "." not in digits or not digits.replace(".", "").isdigit():
        return False
    before = number.string[max(0, start - CONTEXT) : start]
    last = _LAST_WORD.match(before, 0, _LISTED_BEFORE.match(before).start())
    if last and _NUMBERED_THING.fullmatch(last["word"]):
        return True
    if groups_with_stops:  # 3.5 is not respelled anyway, and 3.500 is likelier a quantity
        return False
    if not has_letters(number.string):  # alone, only three decimals could be misread
        return len(digits.partition(".")[2]) != 3
    if not last or last["word"].endswith("."):
        return False
    # After a name, as in "Python 3.11", or a rare word with no unit after it, as in "pip 20.3".
    word, is_rare = last["word"], source.rank(last["word"].lower()) == math.inf
    if word[0].isupper():
        return bool(last["earlier"] or is_rare)
    return not word.isalpha() or (is_rare and not _WORD_FOLLOWS.match(number.string, number.end()))


def _respell(number: str, source: Locale, target: Locale) -> str:
    """Write a number in the target locale's way, unless it is not well formed in the source's."""
    group, point = regex.escape(get_group_symbol(source)), regex.escape(get_decimal_symbol(source))
    thousands = rf"[1-9][0-9]{{0,2}}(?:(?:{group}|[\s'’])[0-9]{{3}}){{1,7}}"
    lakhs = r"[1-9][0-9]?(?:,[0-9]{2}){1,7},[0-9]{3}"
    match = regex.fullmatch(rf"(?:({thousands}|{lakhs})|([0-9]++))(?:{point}([0-9]++))?", number)
    if not match:
        return number
    grouped, whole, decimals = match.groups()
    whole = whole or format_decimal(int(regex.sub(r"\D", "", grouped)), locale=target)
    return whole + (get_decimal_symbol(target) + decimals if decimals else "")
