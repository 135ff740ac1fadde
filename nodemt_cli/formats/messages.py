"""The syntax inside a program's messages: placeholders, ICU MessageFormat, and plural forms between bars."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple, cast

TokenType = Literal["text", "placeholder", "positional", "bar", "code"]

MAX_DEPTH = 20  # of choices within choices

# Choices nest, so this matches only a choice's start.
CHOICE = r"\{\s*\w+\s*,\s*(?P<type>plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?"
_BRANCH = re.compile(r"(\s*)([^\s{}]+)(\s*)\{")
_CHOICE_END = re.compile(r"\s*\}")
_CONVERSION = r"(?:\d+|\*)?(?:\.(?:\d+|\*)?)?(?:hh?|ll?|[Lzjt])?(?:[A-Za-z@]|<PRI\w+>)"
_RANGE = r"(?:\{\d[\d, ]*\}|[\[\]]-?(?:\d+|Inf|\*), ?\+?(?:\d+|Inf|\*)[\[\]]) "  # Laravel's and Symfony's


class Token(NamedTuple):
    """A `positional` placeholder is filled by its place among the others. A `bar` ends a plural form."""

    type: TokenType
    raw: str


class Branch(NamedTuple):
    before: str  # white space
    selector: str  # such as "one" or "=0"
    after: str
    raw: str
    nodes: "list[Token | Choice]"


class Choice(NamedTuple):
    """ICU's plural, selectordinal or select."""

    type: str
    raw: str
    start: str  # up to the first branch
    branches: list[Branch]
    end: str


@dataclass(frozen=True)
class Syntax:
    """What is known about the library that will read a message."""

    printf: bool = False  # every % starts a conversion, and %% is a percent sign
    icu: bool = False  # an apostrophe before a brace starts a literal
    bars: bool = False  # | separates plural forms
    codes: bool = False  # the file's own markup is in the message, as numbers between zero bytes


def parse(message: str, syntax: Syntax) -> list[Token | Choice]:
    """Raise a ValueError if a choice is broken or nested too deeply."""
    return _nodes(message, 0, syntax, 0, False)[0]


@cache
def _pattern(syntax: Syntax, in_branch: bool, in_plural: bool) -> re.Pattern[str]:
    percent, flags = ("%", "[-+#0' I]*+") if syntax.printf else (r"(?<!\d)%", "[-+#0']*+")
    name = "" if syntax.printf else "[a-z_]*+"  # %name may be a placeholder as a whole, as in Drupal
    bars = syntax.bars and not in_branch
    groups = {
        "text": ["%%" * syntax.printf, r"''(?!\{\w+\}'')" * syntax.icu],
        "code": [r"\0\d+\0" * syntax.codes],
        "choice": [CHOICE],
        "bar": [rf"\|(?![^<>|]*>)(?: *{_RANGE})?" * bars, rf"\A{_RANGE}(?=[^|]*\|)" * bars],
        "placeholder": [
            "#" * in_plural,
            r"''\{\w+\}''",
            r"(?<!')'(?:\{[^{}]*\}|[{}])'",  # ICU takes this for a literal, and others for a quoted value
            r"(?<![\w'])'[{}#<](?:[^']|'')*+'" * syntax.icu,
            r"(?!\{(?::[^{}]*)?\})[$#%]?\{(?:[^{}]|\{[^{}]*+\})*+\}",
            r"%%|%[A-Za-z_]{3,}+%(?!\w)|%L\d+" * (not syntax.printf),
            rf"{percent}(?:\d+\$|\(\w+\)){flags}{_CONVERSION}",
            rf"%<\w+>{flags}(?:{_CONVERSION})?",  # Ruby's
            r"\$\w+\$|\$\d|\$t\([^()]*\)|@(?:\.\w+)?:[\w.]*\w",  # browser extensions, i18next and Vue I18n
        ],
        "positional": [rf"{percent}{flags}{_CONVERSION}{name}", r"\{(?::[^{}]*)?\}"],
        "end": [r"\}" * in_branch],
    }
    alternatives = {name: "|".join(filter(None, forms)) for name, forms in groups.items()}
    return re.compile("|".join(f"(?P<{name}>{forms})" for name, forms in alternatives.items() if forms))


def _nodes(
    message: str, position: int, syntax: Syntax, depth: int, in_plural: bool
) -> tuple[list[Token | Choice], int]:
    """Parse to the end of the message, or of the branch. Return the nodes and where they end."""
    nodes: list[Token | Choice] = []
    while match := _pattern(syntax, depth > 0, in_plural).search(message, position):
        nodes.append(Token("text", message[position : match.start()]))
        if match.lastgroup == "end":
            return nodes, match.start()
        if match["type"]:
            node: Token | Choice = _choice(match, syntax, depth + 1, in_plural)
        else:
            node = Token(cast(TokenType, match.lastgroup), match[0])
        nodes.append(node)
        position = match.start() + len(node.raw)
    if depth:
        raise ValueError("a branch of a choice is not closed")
    return [*nodes, Token("text", message[position:])], len(message)


def _choice(start: re.Match[str], syntax: Syntax, depth: int, in_plural: bool) -> Choice:
    if depth > MAX_DEPTH:
        raise ValueError(f"choices nest more than {MAX_DEPTH} deep")
    message, position, branches = start.string, start.end(), []
    while branch := _BRANCH.match(message, position):
        nodes, position = _nodes(message, branch.end(), syntax, depth, in_plural or start["type"] != "select")
        branches.append(Branch(branch[1], branch[2], branch[3], message[branch.end() : position], nodes))
        position += 1
    if not (branches and (end := _CHOICE_END.match(message, position))):
        raise ValueError("a choice has no branches, or is not closed")
    return Choice(start["type"], message[start.start() : end.end()], start[0], branches, end[0])
