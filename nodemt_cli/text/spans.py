"""Protected spans, which a translation must keep unchanged: tags, placeholders, addresses, numbers.

Every pattern takes linear time: it starts only at the beginning of a run of characters, and never backtracks.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import regex

from nodemt_cli.core.errors import UsageError
from nodemt_cli.text.words import UNSPACED

Kind = Literal["tag", "emoji", "placeholder", "address"]

PATTERN_SECONDS = 10  # for one of the user's patterns on one line

_LATIN = r"\p{Latin}\d"
_IN_URL = rf"[^\s<>\"{UNSPACED}\p{{Extended_Pictographic}}()\[\]]"
# An address may hold brackets in pairs. The punctuation after it belongs to the sentence.
_URL_REST = rf"(?:{_IN_URL}|\({_IN_URL}*+\)|\[{_IN_URL}*+\])+(?<![.,;:!?'»”’…])"
_PICTURE = r"\p{Extended_Pictographic}[\ufe0e\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]*+"
_PATTERNS: dict[Kind, list[str]] = {
    "placeholder": [
        r"<(?P<code>code|script|style|kbd)\b[^<>]*+>[^<]*+</(?P=code)>",
        r"<%[^<>]*+>",  # ERB and EJS
        r"[$#%]?\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}",  # {name}, {{ name }}, {% tag %}, ${name}
        r"\[\[[^\[\]]++\]\]",
        r"`[^`]++`",
        r"%[A-Z][A-Z_\d]++%|%[a-z][a-z_]{2,}+%(?!\w)",
        r"(?<!\d)%(?:\d++\$|\(\w++\))?[-+#]*+(?:\d++|\*)?(?:\.(?:\d++|\*))?"  # printf
        r"(?:hh?|ll?|[Lzjt])?[cdeEfFgGioprsuxX@]",
        r"%%|(?<!\d)%\d(?![\d.,]?\d)",  # printf's percent sign, and Qt's %1
        r"(?<!\w)\$[A-Za-z_][A-Za-z_\d]*+",
        r"&(?:[A-Za-z]{2,10}+\d?|#\d{1,7}+|#x[\dA-Fa-f]{1,6}+);",
        r"\\[nrt](?![a-z])",
        r"[\U000f0000-\U0010ffff]",  # private-use characters, which serve as placeholder tokens
    ],
    "tag": [
        r"<!--(?:(?!<!--|-->).)*+-->",
        r"<[?!][^<>]++>",
        r"""</?[A-Za-z_][\w:.-]*+(?:\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+)?/?>""",
        r"</?\d++/?>",
    ],
    "address": [
        rf"(?<![{_LATIN}])(?:[a-z][a-z\d+]{{1,15}}+://|www\.|mailto:){_URL_REST}",
        rf"(?<![{_LATIN}_.+-])[{_LATIN}_.+-]++@[{_LATIN}-]++(?:\.[{_LATIN}-]++)++",
        rf"(?<![{_LATIN}_.@-])(?:[a-z\d-]++\.){{1,8}}(?:com|org|net|edu|gov|info|io|dev)(?![{_LATIN}])"
        rf"(?:\.[a-z]{{2}}\b)?(?:/(?:{_URL_REST})?)?",
        rf"(?<![{_LATIN}_@#&])(?:@[{_LATIN}_]|#\p{{L}})[^\W{UNSPACED}]*+(?:[.-][{_LATIN}_]++)*+",
        rf"(?<![^\s(\"'])(?:~?/[\w.-]++/|[A-Z]:\\){_URL_REST}",  # a file's path
    ],
    "emoji": [
        rf"{_PICTURE}(?:\u200d{_PICTURE})*+",
        r"\p{Regional_Indicator}{2}",
        r"[\d#*]\ufe0f?\u20e3",
    ],
}
_SPAN = regex.compile("|".join(f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in _PATTERNS.items()))
# Most lines have only letters and plain punctuation, which this cheaper pattern shows.
_MAY_HAVE_SPAN = regex.compile(r"[^\p{L}\p{M} ,.?!¿¡'\"-]|\.[^ ]|[ℹ\u20e3]")
_TAG_NAME = regex.compile(r"</?([\w:.-]++)")

_THOUSANDS = r"(?<!^0)[.,'’ \u00a0\u202f](?=\d{3}(?!\d))"
NUMBER = regex.compile(r"\d{1,3}+(?:['’ \u00a0\u202f]\d{3}(?!\d))++(?:[.,]\d++)?|\d++(?:[.,]\d++)*+")


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind
    text: str

    @property
    def tag_name(self) -> str:
        """The name that pairs an opening tag with its closing tag. It is empty for other spans."""
        return match[1] if self.kind == "tag" and (match := _TAG_NAME.match(self.text)) else ""


def compile_pattern(pattern: str) -> regex.Pattern:
    """Compile one of the user's patterns, whose matches count as placeholders."""
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise UsageError(
            f"--protect {pattern} is not a regular expression: {error}. Escape any literal sign with \\."
        ) from error


def find_spans(line: str, patterns: Sequence[regex.Pattern] = ()) -> list[Span]:
    """Return the protected spans of a line, in order. Those that overlap are joined into one."""
    known = _SPAN.finditer(line) if _MAY_HAVE_SPAN.search(line) else ()
    found = [Span(match.start(), match.end(), match.lastgroup, match[0]) for match in known]
    for pattern in patterns:
        try:
            matches = list(pattern.finditer(line, timeout=PATTERN_SECONDS))
        except TimeoutError as error:
            raise UsageError(
                f"--protect {pattern.pattern} takes over {PATTERN_SECONDS} seconds on one line. "
                "Write it without a repetition inside a repetition."
            ) from error
        found += [
            Span(match.start(), match.end(), "placeholder", match[0]) for match in matches if match[0].strip()
        ]

    joined: list[tuple[int, int, Kind]] = []
    for start, end, kind, _ in sorted(found, key=lambda span: (span.start, -span.end, span.kind != "tag")):
        if not joined or start >= joined[-1][1]:
            joined.append((start, end, kind))
        elif end > joined[-1][1]:
            joined[-1] = (joined[-1][0], end, "placeholder")
    return [Span(start, end, kind, line[start:end]) for start, end, kind in joined]


def pair_tags(spans: Sequence[Span]) -> dict[int, int]:
    """Map the index of each opening tag to that of its closing tag, and the reverse. The pairs nest."""
    partners: dict[int, int] = {}
    stack, open_count = list[tuple[str, int]](), Counter[str]()
    for index, span in enumerate(spans):
        if not (name := span.tag_name) or span.text.endswith("/>"):
            continue
        if not span.text.startswith("</"):
            stack.append((name, index))
            open_count[name] += 1
        elif open_count[name]:
            while True:  # tags that were opened since, such as <img>, stay unpaired
                opened, partner = stack.pop()
                open_count[opened] -= 1
                if opened == name:
                    break
            partners |= {index: partner, partner: index}
    return partners


def replace_ranges(text: str, edits: Sequence[tuple[int, int, str]]) -> str:
    """Replace ranges of a text. They must be in order and must not overlap."""
    parts, position = [], 0
    for start, end, replacement in edits:
        parts += [text[position:start], replacement]
        position = end
    return "".join([*parts, text[position:]])


def number_value(number: str) -> str:
    """Normalise a match of `NUMBER` from any locale and script: 1.249,50 and 1,249.50 are 1249.50."""
    plain = regex.sub(_THOUSANDS, "", number)
    return "".join(str(unicodedata.digit(sign)) if sign.isdigit() else "." for sign in plain)
