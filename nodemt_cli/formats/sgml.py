"""Reading the segments of WMT's SGML and IWSLT's XML.

Neither is reliably well formed (bare `&` and `<` are common), so they are scanned rather than parsed.
"""

import re
from collections.abc import Iterable, Iterator

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.kinds import BILINGUAL_XML, WrongKindError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS

_OPENING = re.compile(
    r"\s*<(\?xml\s|!doctype\s+mteval|mteval[\s>]|(src|ref|tst)set[\s>]|doc\s[^>]*docid=|dataset(\s+id=|>))",
    re.I,
)
_TAG = re.compile(
    r"(?P<open><seg(\s[^<>]*)?>)|(?P<close></seg\s*>)|(?P<comment><!--)|(?P<uncomment>-->)|(?P<entity><!ENTITY\s)"
    r"|<(?P<bilingual>tmx|xliff|dataset)[\s>]|<(?P<start>mteval|(src|ref|tst)set)\b|</(?P<end>mteval|(src|ref|tst)set)>",
    re.I,
)
_ESCAPE = re.compile(
    r"<!\[CDATA\[(.*?)(?:\]\]>|$)|&(amp|lt|gt|quot|apos);|&#(\d{1,7});|&#x([0-9a-fA-F]{1,6});"
)
_NAMED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


def is_sgml(first_line: str) -> bool:
    return bool(_OPENING.match(first_line))


def segments(lines: Iterable[str], name: str) -> Iterator[str]:
    segment: str | None = None  # the open segment's text so far
    count = depth = number = 0
    commented = False
    for number, line in enumerate(lines, 1):
        position = 0
        for tag in _TAG.finditer(line):
            kind = tag.lastgroup
            if segment is not None:
                if kind == "open":
                    raise _unclosed(name, number)
                if kind == "close":
                    yield _ESCAPE.sub(_unescape, segment + line[position : tag.start()]).strip()
                    segment = None
            elif commented or kind == "comment":
                commented = kind != "uncomment"
            elif kind == "open":
                count += 1
                segment, position = "", tag.end()
                if tag[0].endswith("/>"):
                    yield ""
                    segment = None
            elif kind in ("start", "end"):
                depth += 1 if kind == "start" else -1
            elif kind == "entity":
                raise InputError(
                    f"{name}, line {number}: XML entities are not expanded. Write their text out."
                )
            elif kind == "bilingual":
                raise WrongKindError(name, BILINGUAL_XML[tag[kind].lower()])
        if segment is not None:
            segment += line[position:] + " "
            if len(segment) > MAX_LINE_CHARACTERS:
                raise _unclosed(name, number)
    if segment is not None or depth > 0:
        raise InputError(f"{name}, line {number}: the markup stops unclosed. Is the file cut short?")
    if not count:
        raise InputError(f"{name} is markup without <seg> elements. Give plain text, WMT SGML or IWSLT XML.")


def _unclosed(name: str, number: int) -> InputError:
    return InputError(f"{name}, line {number}: an earlier <seg> is still open. Add its </seg>.")


def _unescape(match: re.Match[str]) -> str:
    literal, named, decimal, hexadecimal = match.groups()
    if literal is not None:
        return literal
    if named:
        return _NAMED[named]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if code < 0x110000 and not 0xD800 <= code <= 0xDFFF else match[0]
