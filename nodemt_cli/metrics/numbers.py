"""Finding the numbers that a translation has lost or invented, however each language writes them."""

from collections import Counter
from decimal import Decimal
from typing import NamedTuple

import regex

from nodemt_cli.text.spans import NUMBER, number_value

# Languages differ in whether they write these numbers, and the months, as words.
_SPELLABLE = {str(number) for number in range(13)}
_UNITS = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X"]
_ROMAN = {"X" * ((number - 1) // 10) + _UNITS[(number - 1) % 10]: str(number) for number in range(2, 31)}
_POWERS = {"百": 2, "千": 3, "천": 3, "万": 4, "萬": 4, "만": 4, "億": 8, "亿": 8, "억": 8, "兆": 12}

_END = r"(?![.,]?\d)"
_YEAR = rf"\.(?:\d\d){{1,2}}{_END}"
_POWER = f"[{''.join(_POWERS)}]"
_FORMS = [
    rf"\d\d?(?=\.\d\d?{_YEAR})|(?<=(?<![\d.])\d\d?\.)\d\d?(?={_YEAR})",  # a day or a month, as in 24.12.2020
    rf"(?P<hour>[01]?\d|2[0-4])(?:[:：.h時时点]| h )(?P<minute>[0-5]\d){_END}",
    rf"(?:(?P<factor>\d[\d.,]{{0,15}}+) ?(?P<power>{_POWER}{{1,2}}) ?){{1,5}}"  # 1億2500万
    rf"(?:(?<! )(?P<rest>\d,\d{{3}}|\d{{1,4}}){_END})?",
    NUMBER.pattern,
]
_NUMBER = regex.compile("|".join(_FORMS))
_HOUR_AFTER = regex.compile(r"(?i) ?(?:p\.? ?m\b|Uhr|h\b|horas|heures|[時时点])")
_SCALE_AFTER = regex.compile(
    r"(?i)[ \u00a0-]?(?:(?:mil|k|m|bn|mio|mrd)\b|thousand|tausend|(?:m|b|tr)il[lhi])"
)


class _Number(NamedTuple):
    text: str
    value: str
    forms: set[str]  # two numbers that share a form are the same
    mantissa: str  # the same for values that differ by a power of a thousand
    scaled: bool  # whether a word such as "million" follows


def changed_digits(source: str, translation: str) -> tuple[list[str], list[str]]:
    """Return the source's numbers that the translation has in digits less often, and more often."""
    if not (ours := Counter(map(number_value, NUMBER.findall(source)))):
        return [], []
    theirs = Counter(map(number_value, NUMBER.findall(translation)))
    return list(ours - theirs), [value for value in theirs - ours if value in ours]


def unmatched_numbers(source: str, translation: str) -> tuple[list[str], list[str]]:
    """Return the numbers that only the source has, and those that only the translation has.

    A small number may be a word on the other side, so it counts only if that side has a stray number too.
    """
    ours, theirs = ([_read(match) for match in _NUMBER.finditer(line)] for line in (source, translation))
    lost, invented = _missing(ours, theirs, translation), _missing(theirs, ours, source)

    def texts(numbers: list[_Number]) -> list[str]:
        sure = [number.text for number in numbers if (lost and invented) or number.value not in _SPELLABLE]
        return list(dict.fromkeys(sure))

    return texts(lost), texts(invented)


def _missing(numbers: list[_Number], others: list[_Number], other_line: str) -> list[_Number]:
    forms = {form for other in others for form in other.forms}
    forms |= {_ROMAN[word] for word in regex.findall(r"\b[IVX]++(?=e?\b)", other_line) if word in _ROMAN}
    # 1.5 billion is 1500 millones, so beside such a word the power of a thousand does not count.
    mantissas, scaled = {other.mantissa for other in others}, {o.mantissa for o in others if o.scaled}
    return [
        number
        for number in numbers
        if number.forms.isdisjoint(forms) and number.mantissa not in (mantissas if number.scaled else scaled)
    ]


def _read(match: regex.Match) -> _Number:
    line, end = match.string, match.end()
    written = _sum_of_powers(match) if match["power"] else match[0]
    is_plain = bool(match["power"] or NUMBER.fullmatch(written))
    whole, _, decimals = (number_value(written) if is_plain else written).partition(".")
    whole, decimals = whole.lstrip("0"), decimals.rstrip("0")
    value = f"{whole or 0}.{decimals}".rstrip(".")

    forms = {value}
    if match["hour"]:
        hour, minute = int(match["hour"]), int(match["minute"])
        forms.add(f"{hour}:{minute}")
        if not is_plain or _HOUR_AFTER.match(line, end):  # 13.50 alone may be a price, which 1.50 is not
            forms |= {f"{hour % 12}:{minute}"} | (set() if minute else {str(hour)})
    elif len(value) <= 2 and _HOUR_AFTER.match(line, end):
        forms.add(f"{int(value) % 12}:0")
    elif regex.fullmatch(r"19\d0", value) and line[end : end + 1].isalpha():
        forms.add(value[2:])  # the 1960s are los años 60

    digits = (whole + decimals).rstrip("0")
    mantissa = f"{digits.lstrip('0')}e{(len(whole) - len(digits)) % 3}"
    return _Number(match[0].strip(), value, forms, mantissa, bool(_SCALE_AFTER.match(line, end)))


def _sum_of_powers(match: regex.Match) -> str:
    total = Decimal(number_value(match["rest"] or "0"))
    for factor, powers in zip(match.captures("factor"), match.captures("power"), strict=True):
        whole, _, decimals = number_value(factor).partition(".")
        total += Decimal(f"{whole}.{decimals.replace('.', '')}").scaleb(sum(map(_POWERS.__getitem__, powers)))
    return f"{total:.4f}"
