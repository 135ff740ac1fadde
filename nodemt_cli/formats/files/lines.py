"""Reading a file as lines, for preprocess, generate and score."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from pathlib import Path

from nodemt_cli.formats import sgml, wmt_xml
from nodemt_cli.formats.files.encodings import EncodingError, read_text
from nodemt_cli.formats.files.kinds import SUBTITLES, WrongKindError, text_kind
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS, too_long
from nodemt_cli.formats.files.streams import display_name
from nodemt_cli.formats.xml_stream import root_tag

logger = logging.getLogger(__name__)

HEAD_LINES = 20  # enough to detect a format
_LINE_ENDS = "\n\r\x85\u2028\u2029"  # in order of precedence
_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def read_lines(
    path: Path | str,
    encoding: str | None = None,
    part: str | None = None,
    subtitles: bool = False,
    as_is: bool = False,
) -> Iterator[str]:
    """Yield every line of a text file, or every segment of SGML or XML. "-" is standard input.

    Blank lines and spaces are left as they are. No line contains a line break of any kind. WMT's XML holds
    several texts, and is read only if `part` picks one: `src`, the text to translate, or `ref`. A file in
    another format is refused, except `subtitles` if the caller parses them, and any text `as_is`.
    """
    name = display_name(path)
    try:
        lines = physical_lines(path, encoding)
        if str(path) == "-":  # reading ahead would block
            head, lines = peek_lines(lines, 1)
        else:
            blank = 0
            while (first := next(lines, None)) == "":
                blank += 1
            head, lines = peek_lines(chain([] if first is None else [first], lines))
            lines = chain(repeat("", blank), lines)
            if (kind := text_kind(head, name)) and not (as_is or (subtitles and kind == SUBTITLES)):
                raise WrongKindError(name, kind)
        yield from _segments(lines, part, name) if head and sgml.is_sgml(head[0]) else lines
    except WrongKindError as error:
        if part == "src" and error.kind.translatable:
            raise WrongKindError(name, error.kind, "Translate it with 'nodemt translate'.") from error
        raise


def _segments(lines: Iterator[str], part: str | None, name: str) -> Iterator[str]:
    if part:
        head, lines = peek_lines(lines)
        if root_tag("\n".join(head)) == wmt_xml.ROOT:
            test_set = wmt_xml.TestSet((f"{line}\n" for line in lines), name)
            test_set.warn_of_gaps()
            return iter(test_set.lines(test_set.parts(part)[0]))
    return map(one_line, sgml.segments(lines, name))


def peek_lines(lines: Iterator[str], count: int = HEAD_LINES) -> tuple[list[str], Iterator[str]]:
    """Return the first few lines, and an iterator over all the lines."""
    head = list(islice(lines, count))
    return head, chain(head, lines)


def physical_lines(path: Path | str, encoding: str | None = None) -> Iterator[str]:
    """Yield a file's lines as they are, without extracting SGML segments."""
    return split_lines(read_text(path, encoding), display_name(path))


def split_lines(blocks: Iterable[str], name: str) -> Iterator[str]:
    """Split text at LF or CRLF if it has any, and otherwise at CR. Any other break becomes a space."""
    pending, end, count = "", "", 0
    for block in blocks:
        pending += block
        if not end and ("\n" in block or len(pending) > MAX_LINE_CHARACTERS):
            end = _line_end(pending, name)
        *lines, pending = pending.split(end) if end else [pending]
        for line in lines:
            count += 1
            plain = len(line) <= MAX_LINE_CHARACTERS and line.isprintable()
            yield line if plain else _clean_line(line, name, count)
        if len(pending) > MAX_LINE_CHARACTERS:
            raise too_long(name, count + 1)
    *lines, last = pending.split(end or _line_end(pending, name))
    last = last.rstrip("\n\x1a\ufeff")  # \x1a is DOS's end-of-file mark
    for number, line in enumerate([*lines, last] if last else lines, count + 1):
        yield _clean_line(line, name, number)


def one_line(text: str) -> str:
    """Replace every line break with a space."""
    return text if text.isprintable() else _BREAK.sub(" ", text)


def _line_end(text: str, name: str) -> str:
    line_feeds = text.count("\n")
    if line_feeds and text.count("\r") - text.count("\r\n") > 4 * line_feeds:
        logger.warning(
            f"{name} mixes line ends; assuming CR, which most have. If that is wrong, convert them."
        )
        return "\r"
    return next((end for end in _LINE_ENDS if end in text), "\n")


def refuse_zeros(text: str, name: str, first_line: int, zeros: str = r"\0.?\0|\A\0|\0\Z") -> None:
    """Raise an error for the zero bytes of a binary, damaged or UTF-16 file. One stray zero is allowed."""
    if "\0" in text and (match := re.search(zeros, text)):
        number = first_line + text.count("\n", 0, match.start())
        raise EncodingError(
            f"{name}, line {number}: zero bytes, so the file is binary or damaged. "
            "If it is UTF-16 text without a byte-order mark, save it as UTF-8.",
            "Or give --encoding utf-16-le or utf-16-be.",
        )


def _clean_line(line: str, name: str, number: int) -> str:
    if len(line) > MAX_LINE_CHARACTERS:
        raise too_long(name, number)
    refuse_zeros(line, name, number)
    # Files joined by cat keep their byte-order marks.
    return one_line(line.rstrip("\r").lstrip("\n").removeprefix("\ufeff"))
