"""Protected spans, which a translation must keep unchanged: tags, placeholders, addresses and emoji.

Every pattern takes linear time: it starts only at the beginning of a run of characters, and never backtracks.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import regex

from nodemt_cli.core.errors import UsageError
from nodemt_cli.text.words import UNSPACED

# The last two are found only with a language profile, by `translation/recognition.py`.
Kind = Literal["tag", "emoji", "placeholder", "address", "symbol", "foreign"]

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
        r"<<[\w.-]++>>|\$\w*+\([^()]*+\)",
        # Inline code, and the literals and roles of reStructuredText.
        r"(?:(?<![\w:.-]):[\w.-]++:(?:[\w.-]++:)?)?(?:``(?:[^`]|`(?!`))++``|`[^`]++`_{0,2})",
        r"%[A-Z][A-Z_\d]++%|%[a-z][a-z_]{2,}+%(?!\w)",
        r"(?<!\d)%(?:\d++\$|\(\w++\))?[-+#']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?"  # printf
        r"(?:hh?|ll?|[Lzjt])?[cdeEfFgGioprsuxX@]",
        r"%%|(?<!\d)%L?\d(?![\d.,]?\d)",  # printf's percent sign, and Qt's %1
        r"(?<!\w)\$[A-Za-z_][A-Za-z_\d]*+(?:\$(?!\w))?",
        r"&(?:[A-Za-z]{2,10}+\d?|#\d{1,7}+|#x[\dA-Fa-f]{1,6}+);",
        r"\\[nrt](?![a-z])",
        r"[\U000f0000-\U0010ffff]",  # private-use characters, which serve as placeholder tokens
    ],
    "tag": [
        r"<!--(?:(?!<!--|-->).)*+-->",
        r"<[?!][^<>]++>",
        r"""</?[A-Za-z_][\w:.-]*+(?:\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+)?/?>""",
        r"</?\d++/?>",
        r"\x1b\[[0-?]*+[ -/]*+[@-~]|\x1b\][^\x07\x1b]*+(?:\x07|\x1b\\)|[\x07\x08]",  # terminal controls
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
_ESCAPE = r"(?:\x1b|\\(?:e|033|x1[bB]|u001[bB]))\["
_REST_TARGET, _LINK_TARGET = r"<[^<>`]++>`", r"""\]\((?:[^\s()\[]|\([^\s()]*+\))*+(?: "[^"\[]*+")?\)"""
# Lightweight markup that acts as a pair of tags: its opening pattern, and its closing pattern.
_PAIRS = {
    "colour": (rf"{_ESCAPE}0*+[1-9;][\d;]*+m", rf"{_ESCAPE}0*+m"),
    "rest": (
        rf"(?<![\w:.`-])(?::[\w.-]++:(?:[\w.-]++:)?`(?=[^`<]++{_REST_TARGET})|`(?=[^`<]++{_REST_TARGET}_))",
        rf" ?{_REST_TARGET}_{{0,2}}",
    ),
    "link": (rf"(?<![\w\]])!?\[(?=[^\[\]]++{_LINK_TARGET})", _LINK_TARGET),
    "bbcode": (r"\[[a-z]{1,10}+(?:=[^\[\]]++)?\]", r"\[/[a-z]{1,10}+\]"),
    "emphasis": (
        r"(?<![\w*~\\/.])(?:\*{1,3}+|~~|_{1,2}+(?![^\W_]++__))(?=[^\s*~.,;:/)])",
        r"(?<=[^\s*~_\\/(])(?:\*{1,3}+|~~|_{1,2}+)(?![\w*~])",
    ),
}
_NEEDS_PARTNER = ("emphasis", "bbcode")  # alone, these are ordinary text
_SPAN = regex.compile(
    "|".join(
        [f"(?P<close_{name}>{close})|(?P<open_{name}>{opening})" for name, (opening, close) in _PAIRS.items()]
        + [f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in _PATTERNS.items()]
    )
)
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
    tag_name: str = ""  # what an opening tag shares with its closing tag; a self-closing tag has one too
    role: Literal["open", "close", ""] = ""

    @property
    def is_markup(self) -> bool:
        """Whether it lies between words, so that a model need not see it. Other spans act as words."""
        return self.kind in ("tag", "emoji", "symbol")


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
    found = list(map(_span_of, _SPAN.finditer(line))) if _MAY_HAVE_SPAN.search(line) else []
    if found:
        paired = pair_tags(found)
        found = [s for n, s in enumerate(found) if n in paired or not s.tag_name.startswith(_NEEDS_PARTNER)]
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
    return merge_spans(found, line) if patterns else found


def merge_spans(spans: Iterable[Span], line: str) -> list[Span]:
    """Sort spans. One that lies inside another is dropped, and those that overlap become one placeholder."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.kind != "tag")):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            merged[-1] = Span(merged[-1].start, span.end, "placeholder", "")
    return [span._replace(text=line[span.start : span.end]) for span in merged]


def _span_of(match: regex.Match) -> Span:
    text, (role, _, name) = match[0], match.lastgroup.rpartition("_")
    if name in _NEEDS_PARTNER:
        name += text.strip("[/]").partition("=")[0]
    elif name == "tag" and (element := _TAG_NAME.match(text)):
        name, role = element[1], "" if text.endswith("/>") else "close" if text[1] == "/" else "open"
    elif not role:
        return Span(match.start(), match.end(), name, text)
    return Span(match.start(), match.end(), "tag", text, name, role)


def pair_tags(spans: Sequence[Span]) -> dict[int, int]:
    """Map the index of each opening tag to that of its closing tag, and the reverse. The pairs nest."""
    partners: dict[int, int] = {}
    stack, open_count = list[tuple[str, int]](), Counter[str]()
    for index, span in enumerate(spans):
        name = span.tag_name
        if span.role == "open":
            stack.append((name, index))
            open_count[name] += 1
        elif span.role == "close" and open_count[name]:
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
