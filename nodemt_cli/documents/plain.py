"""Plain text. The lines of a wrapped paragraph are joined, translated and wrapped again."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from nodemt_cli.documents.segments import Edit, Part, Piece, Reader, Segment, on_one_line, raw_of
from nodemt_cli.documents.wrapping import wrapped
from nodemt_cli.text.words import SENTENCE_ENDS, is_unspaced

MIN_WIDTH, MAX_WIDTH = 30, 130  # columns of a wrapped line
FULL_LINE = 0.8  # of the usual width, which a line reaches together with the next line's first word
MIN_RUN_ON_SHARE = 0.25  # of a wrapped text's lines, in which a sentence visibly continues

_MARGIN = re.compile(r"[ \t>]*")
_ITEM = re.compile(r"[ \t>]*(?:(?:[-*+•·▪–—]|\d{1,3}[.)]|[a-z]\))[ \t]+)")
_SENTENCE_END = re.compile(rf"[{SENTENCE_ENDS}:][\"'”’»)」]*\s*\Z")
_INNER_SENTENCE_END = re.compile(rf"[{SENTENCE_ENDS}] |[。！？]")
_UNFINISHED = re.compile(r"[,;-]\Z| [a-zà-ÿа-я]{1,2}\Z")  # a comma, or a word such as "de" or "of"


def parse(text: str, reader: Reader) -> list[Edit]:
    edits, start = list[Edit](), 0
    for lines in _paragraphs(text.split("\n")):
        end = start + len("\n".join(lines))
        if any(map(str.strip, lines)):
            edits.append((start, end, _paragraph(lines, reader.place(start), reader)))
        start = end + 1
    return edits


def _paragraphs(lines: list[str]) -> Iterator[list[str]]:
    """Sentences that continue in lower case on the next line show that text is wrapped, and how wide."""
    joints = [pair for pair in pairwise(lines) if _may_join(*pair)]
    widths = [len(line) for line, after in joints if _runs_on(line, after)]
    full = FULL_LINE * median(widths) if len(widths) > MIN_RUN_ON_SHARE * len(joints) else None
    paragraph = lines[:1]
    for line, after in pairwise(lines):
        is_full = full and len(f"{line} {_words(after).partition(' ')[0]}") >= full
        if not (_may_join(line, after) and (is_full or _runs_on(line, after))):
            yield from _without_list(paragraph)
            paragraph = []
        paragraph.append(after)
    yield from _without_list(paragraph)


def _without_list(lines: list[str]) -> list[list[str]]:
    """Split off the last lines if they never form a sentence: they are a list without markers."""
    count = next((n for n in range(len(lines), 0, -1) if _SENTENCE_END.search(lines[n - 1])), 0)
    rest = list(map(_words, lines[count:]))
    if any(
        _INNER_SENTENCE_END.search(line) or _UNFINISHED.search(line) or is_unspaced(line[-1:])
        for line in rest
    ):
        return [lines]
    return [lines[:count]] * bool(count) + [[line] for line in lines[count:]]


def _may_join(line: str, after: str) -> bool:
    """Never join list items, table rows, a heading and its underline, or quotes of different depth."""
    columns = any(gap in _words(text) for text in (line, after) for gap in ("\t", "   "))
    return (
        MIN_WIDTH <= len(line) * (1 + is_unspaced(line[-1:])) <= MAX_WIDTH
        and all(any(map(str.isalnum, text)) for text in (line, after))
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


def _paragraph(lines: list[str], place: str, reader: Reader) -> Part:
    margin, end = _margin(lines[0]), lines[-1][len(_margin(lines[-1]) + _words(lines[-1])) :]
    source = on_one_line("\n".join(map(_words, lines))) if lines[1:] else _words(lines[0])

    def write(pieces: list[Piece]) -> str:
        text = raw_of(pieces)
        if lines[1:]:
            text = wrapped(text, max(map(len, lines)), margin, _margin(lines[1]))
        return margin + text + end

    return reader.add(Segment([Piece("text", source, source)], place, "\n".join(lines), write, spacing=str))
