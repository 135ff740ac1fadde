"""gettext catalogues: their entries, and the pairs in them.

They are parsed here because polib and Babel leave octal and hex escapes unread, and take a string that is cut
short for a whole one.
"""

import gettext
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS, too_long
from nodemt_cli.formats.pairs import Pair, Unit, pairs_of_units
from nodemt_cli.text.languages import Direction, same_language

_REMEDY = "Name the languages of its msgid and its msgstr with --columns, as in --columns en,es."
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_LINE = re.compile(
    rf"(msgctxt|msgid|msgid_plural|msgstr|msgstr\[\d+\])?((?:\s*{_STRING.pattern})++)\s*(#.*)?"
)
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|x([0-9a-fA-F]{1,2})|(.))")
_ESCAPED = dict(zip("abfnrtv\"'?\\", "\a\b\f\n\r\t\v\"'?\\", strict=True))
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*(\d{1,2})\s*;\s*plural\s*=([^;]+)")
_SCRIPTS = {"latin": "-Latn", "cyrillic": "-Cyrl"}  # as in sr@latin
# GNOME and KDE have translators put their names here.
_CREDITS = {"translator-credits", "translator_credits", "Your names", "Your emails"}
_CREDIT_CONTEXTS = {"", "NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS"}


@dataclass
class Entry:
    line: int = 0
    problem: str = ""
    pieces: dict[str, list[str]] = field(default_factory=dict)  # of each keyword's string
    length: int = 0
    lines: dict[str, range] = field(default_factory=dict)  # the numbers of each keyword's lines
    flags: set[str] = field(default_factory=set)  # such as "fuzzy" and "c-format"
    previous: list[str] = field(default_factory=list)  # the "#|" lines: the source that was last translated

    @property
    def strings(self) -> dict[str, str]:
        return {keyword: "".join(pieces) for keyword, pieces in self.pieces.items()}

    @property
    def is_header(self) -> bool:
        return self.pieces.keys() == {"msgid", "msgstr"} and not any(self.pieces["msgid"])

    @property
    def is_credits(self) -> bool:
        strings = self.strings
        return strings.get("msgid") in _CREDITS and strings.get("msgctxt", "") in _CREDIT_CONTEXTS


def po_pairs(
    lines: Iterable[str], direction: Direction, columns: Sequence[str], name: str, as_memory: bool = False
) -> Iterator[Pair]:
    """A memory's msgids need not be English: if they are in another language, they just match nothing."""
    units = _units(lines, columns, name, direction if as_memory else None)
    return pairs_of_units(units, direction, name, _REMEDY)


def _units(
    lines: Iterable[str], columns: Sequence[str], name: str, assumed: Direction | None
) -> Iterator[Unit]:
    header = Header("", columns)
    for entry in entries(lines, name):
        if entry.is_header:
            header = Header(entry.strings["msgstr"], columns, assumed)  # joined catalogues have one each
            continue
        strings = header.decoded(entry, name)
        problem, forms = "not_translatable" if entry.is_credits else entry.problem, [("msgid", "msgstr")]
        if "msgid_plural" in strings:
            forms = [("msgid", header.singular), ("msgid_plural", header.plural)]
            if header.forms != sum(keyword.startswith("msgstr") for keyword in strings):
                problem = problem or "plural_forms"
        for original, translation in forms:
            source, target = strings.get(original, ""), strings.get(translation, "")
            texts = dict(zip(header.languages, (source, target), strict=False))
            yield entry.line, texts, problem or ("" if target else "untranslated")


class Header:
    def __init__(self, text: str, columns: Sequence[str], assumed: Direction | None = None) -> None:
        """The msgids are English by default, or in `assumed`'s source if the catalogue is in its target."""
        items = (line.partition(":") for line in text.splitlines())
        fields = {key.strip().lower(): value.strip() for key, _, value in items}
        self.charset = (
            fields.get("content-type", "").partition("charset=")[2].removeprefix("CHARSET") or "utf-8"
        )
        locale, _, variant = fields.get("language", "").partition("@")
        language = re.sub("^[a-z]+", rf"\g<0>{_SCRIPTS.get(variant, '')}", locale.partition(".")[0])
        source = assumed.source if assumed and same_language(assumed.target, language) else "en"
        self.languages = columns or [fields.get("x-source-language") or source, language]
        rule = _PLURAL_FORMS.search(fields.get("plural-forms", ""))
        self.has_rule = bool(rule)
        self.forms, self.formula = (int(rule[1]), rule[2]) if rule else (2, "n != 1")  # gettext's default
        try:
            # Three is the least number that takes no dual.
            self.singular, self.plural = (f"msgstr[{gettext.c2py(self.formula)(count)}]" for count in (1, 3))
        except (ValueError, ArithmeticError, SyntaxError):
            self.forms, self.singular, self.plural = 0, "", ""

    def decoded(self, entry: Entry, name: str) -> dict[str, str]:
        try:
            return {keyword: self._decode(text) for keyword, text in entry.strings.items()}
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{name}, line {entry.line}: its escaped bytes are not valid {self.charset}. "
                "Write the characters out, or correct the header's charset."
            ) from error

    def _decode(self, text: str) -> str:
        """Octal and hex escapes are bytes in the catalogue's own charset."""
        if _ESCAPED_BYTE.search(text):
            return text.encode(self.charset, "surrogateescape").decode(self.charset)
        return text


def entries(lines: Iterable[str], name: str) -> Iterator[Entry]:
    entry, keyword, following = Entry(), "", Entry()  # comments belong to the following entry
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith("#"):
            if line.startswith("#,"):
                following.flags.update(re.split(r"[\s,]+", line))
            elif line.startswith("#|"):
                following.previous.append(line[2:])
            elif re.match(r"#~\s*msgid\b(?!_)", line):
                if keyword:
                    yield _whole(entry, name)
                yield Entry(number, "obsolete")
                entry, keyword, following = Entry(), "", Entry()
        elif line:
            match = _LINE.fullmatch(line)
            if not match or not (keyword or match[1] in ("msgctxt", "msgid")):
                raise _invalid(name, number, "Fix its keyword or its quotes")
            if match[1] in ("msgctxt", "msgid") and keyword != "msgctxt":
                if keyword:
                    yield _whole(entry, name)
                entry, following = following, Entry()
                entry.line, entry.problem = number, "fuzzy" if "fuzzy" in entry.flags else ""
            if match[1] in entry.pieces:
                raise _invalid(name, number, f"Its entry has a second {match[1]}: restore the lost lines")
            keyword = match[1] or keyword
            text = "".join(_ESCAPE.sub(_unescape, string) for string in _STRING.findall(match[2]))
            entry.pieces.setdefault(keyword, []).append(text)
            entry.lines[keyword] = range(entry.lines[keyword].start if not match[1] else number, number + 1)
            entry.length += len(text)
            if entry.length > MAX_LINE_CHARACTERS:
                raise too_long(name, entry.line)
    if keyword:
        yield _whole(entry, name)


def _whole(entry: Entry, name: str) -> Entry:
    translation = "msgstr[0]" if "msgid_plural" in entry.pieces else "msgstr"
    for keyword in ("msgid", translation):
        if keyword not in entry.pieces:
            raise _invalid(name, entry.line, f"This entry has no {keyword}: restore the lost lines")
    return entry


def _unescape(match: re.Match[str]) -> str:
    octal, hexadecimal, other = match.groups()
    if other:
        return _ESCAPED.get(other, match[0])
    return bytes([int(octal, 8) if octal else int(hexadecimal, 16)]).decode("ascii", "surrogateescape")


def _invalid(name: str, number: int, remedy: str) -> InputError:
    return InputError(f"{name}, line {number}: not valid gettext PO. {remedy}.")
