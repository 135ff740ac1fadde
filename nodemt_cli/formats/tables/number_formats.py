"""Formatting a number or a date as a spreadsheet shows it, by converting its format to Babel's patterns."""

import datetime
import decimal
import re
from functools import lru_cache

from babel.dates import format_datetime
from babel.numbers import format_decimal

_MAX_FORMAT_CHARACTERS = 255  # Excel's own limit
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]'
    r"|(?P<unseen>[_*].|\[[a-z]{3,}\d*\])"  # padding and colours
    r"|(?P<code>AM/PM|y+|m+|d+|h+|s+|[#0?][#0?,.]*|[;%@\[eg])|(?P<literal>.)",
    re.I | re.S,
)
_DIGITS = re.compile(r"(#+,)?#*0+(\.0+#*)?")
# These follow the viewer's regional settings, so the file does not say how they are shown.
_REGIONAL = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(F[48]00|x-sys)|.*(mmm|ddd)", re.I)

_Token = tuple[bool, str]  # whether it is a code, and its text


def as_shown(
    value: float | datetime.date | datetime.time | datetime.timedelta, number_format: str
) -> str | None:
    """Return a cell's text, with English separators, or None if its format is not supported."""
    if isinstance(value, datetime.timedelta) or len(number_format) > _MAX_FORMAT_CHARACTERS:
        return None
    if isinstance(value, datetime.date | datetime.time):
        return None if _REGIONAL.match(number_format) else _datetime(value, _sections(number_format)[0])
    if number_format.lower() in ("general", "@"):
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    return _number(decimal.Decimal(f"{value:.15g}"), _sections(number_format))


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[list[_Token]]:
    """Split a format into its sections for positive numbers, negative numbers and zero."""
    sections: list[list[_Token]] = [[]]
    for match in _TOKEN.finditer(number_format):
        if match["code"] == ";":
            sections.append([])
        elif match.lastgroup and not match["unseen"]:
            sections[-1].append((bool(match["code"]), match[match.lastgroup]))
    return sections


def _number(value: decimal.Decimal, sections: list[list[_Token]]) -> str | None:
    index = 1 if value < 0 else 2 if value == 0 else 0
    tokens = sections[index if index < len(sections) else 0]
    codes = [text for is_code, text in tokens if is_code and text != "%"]
    if len(codes) != 1 or not _DIGITS.fullmatch(codes[0]) or not value.is_finite():
        return None
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP, prec=600):
        digits = format_decimal(abs(value) * (100 if (True, "%") in tokens else 1), codes[0], locale="en")
    sign = "-" if value < 0 and len(sections) == 1 and digits.strip("0.,") else ""
    return sign + "".join(digits if token == (True, codes[0]) else token[1] for token in tokens)


def _datetime(value: datetime.date | datetime.time, tokens: list[_Token]) -> str | None:
    codes = [text.lower() for is_code, text in tokens if is_code]
    fields = []
    for before, code, after in zip(["", *codes], codes, [*codes[1:], ""], strict=False):
        if code == "am/pm":
            code = "a"
        elif code[0] not in "ymdhs" or (code[0] in "yd" and isinstance(value, datetime.time)):
            return None
        elif code[0] == "m" and not (before.startswith("h") or after.startswith("s")):
            code = code.upper()  # a month, not minutes
        elif code[0] == "h" and "am/pm" not in codes:
            code = code.upper()
        fields.append(code[:4] if code[0] == "y" else code[:2])
    shown = (format_datetime(value, field, locale="en") for field in fields)
    return "".join(next(shown) if is_code else text for is_code, text in tokens)
