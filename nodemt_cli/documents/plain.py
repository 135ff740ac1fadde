"""Plain text. The lines of a wrapped paragraph are joined, translated and wrapped again."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from nodemt_cli.documents.segments import Job, on_one_line
from nodemt_cli.documents.wrapping import wrapped
from nodemt_cli.text.words import is_unspaced

NARROWEST, WIDEST = 30, 130  # columns of a wrapped line
FULL = 0.8  # of the usual line, which a line reaches with the next one's first word
LEAST_RUNNING_ON = 0.25  # of a wrapped text's lines

_MARGIN = re.compile(r"[ \t>]*")
_ITEM = re.compile(r"[ \t>]*(?:(?:[-*+•·▪–—]|\d{1,3}[.)]|[a-z]\))[ \t]+)")
_SENTENCE_END = re.compile(r"[.!?:。！？…।؟۔։።][\"'”’»)」]*\s*\Z")


def rewrite(text: str, job: Job) -> str:
    return "\n".join(_translated(lines, job) for lines in _paragraphs(text.split("\n")))


def _paragraphs(lines: list[str]) -> Iterator[list[str]]:
    """Sentences that run on in a small letter show that the text is wrapped, and at what width."""
    joints = [pair for pair in pairwise(lines) if _may_join(*pair)]
    widths = [len(line) for line, after in joints if _runs_on(line, after)]
    full = FULL * median(widths) if len(widths) > LEAST_RUNNING_ON * len(joints) else None
    paragraph = lines[:1]
    for line, after in pairwise(lines):
        is_full = full and len(f"{line} {_words(after).partition(' ')[0]}") >= full
        if not (_may_join(line, after) and (is_full or _runs_on(line, after))):
            yield paragraph
            paragraph = []
        paragraph.append(after)
    yield paragraph


def _may_join(line: str, after: str) -> bool:
    """Not items of a list, rows of a table, a heading and its underline, or quotes of unlike depth."""
    columns = any(gap in _words(each) for each in (line, after) for gap in ("\t", "   "))
    return (
        NARROWEST <= len(line) * (1 + is_unspaced(line[-1:])) <= WIDEST
        and all(any(map(str.isalnum, each)) for each in (line, after))
        and not (columns or _ITEM.match(after))
        and _margin(line).count(">") == _margin(after).count(">")
    )


def _runs_on(line: str, after: str) -> bool:
    return _words(after)[0].isalpha() and not (_words(after)[0].isupper() or _SENTENCE_END.search(line))


def _margin(line: str) -> str:
    match = _ITEM.match(line) or _MARGIN.match(line)
    return match[0] if match else ""


def _words(line: str) -> str:
    return line.removeprefix(_margin(line)).rstrip()


def _translated(lines: list[str], job: Job) -> str:
    margin, end = _margin(lines[0]), lines[-1][len(_margin(lines[-1]) + _words(lines[-1])) :]
    source = on_one_line("\n".join(map(_words, lines))) if lines[1:] else _words(lines[0])
    if not source or (translation := job.translate(source)) == source:
        return "\n".join(lines)
    if lines[1:]:
        translation = wrapped(translation, max(map(len, lines)), margin, _margin(lines[1]))
    return margin + translation + end
