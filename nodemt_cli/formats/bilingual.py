"""Reading pairs from one file that holds both languages. The format is detected from the content."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats import sgml, tbx, wmt_xml
from nodemt_cli.formats.files.archives import is_zip, members
from nodemt_cli.formats.files.encodings import read_text
from nodemt_cli.formats.files.kinds import (
    HTML,
    HTML_START,
    JSON_DOCUMENT,
    PO_START,
    SUBTITLES,
    WrongKindError,
)
from nodemt_cli.formats.files.lines import split_lines
from nodemt_cli.formats.files.streams import display_name
from nodemt_cli.formats.inline_codes import Speller, plain_text, tagged_text
from nodemt_cli.formats.pairs import AnnotatedPair, Pair, pairs_of_units
from nodemt_cli.formats.parallel import read_parallel
from nodemt_cli.formats.po import po_pairs
from nodemt_cli.formats.subtitles import is_subtitles
from nodemt_cli.formats.tables.delimited import delimited_rows
from nodemt_cli.formats.tables.json_lines import array_records, json_pairs, line_records
from nodemt_cli.formats.tables.parquet import is_parquet, parquet_records
from nodemt_cli.formats.tables.rows import table_pairs
from nodemt_cli.formats.tables.workbooks import workbook_pairs
from nodemt_cli.formats.tmx import tmx_units
from nodemt_cli.formats.word_lists import word_list_pairs
from nodemt_cli.formats.xliff import xliff_units
from nodemt_cli.formats.xml_stream import root_tag
from nodemt_cli.text.languages import Direction, LanguagesNotFoundError

logger = logging.getLogger(__name__)

_HEAD_CHARACTERS = 1 << 16
_XML = re.compile(r"\s*<(\?xml\s|!--|!DOCTYPE\s|(\w+:)?(tmx|xliff|martif|tbx)[\s>])", re.I)
_JSON_OBJECT = r'\s*\{\s*"[^"\n]*"\s*:'
_JSON_ARRAY = re.compile(rf"\s*\[{_JSON_OBJECT}")
# Leading comments match too, so that they are reported as invalid JSON.
_JSON_LINES = re.compile(rf"(\s*(#|//|```).*\n)*+(\s*\[)?{_JSON_OBJECT}")
_FORMAT_SUFFIX = re.compile(r"\.(txt|srt|vtt)$", re.I)
_JSON_DOCUMENT = re.compile(r"\s*\{\s*\n(?!(?s:.*)\n\{)")  # one object, over several lines
_PREPROCESS_FLAG = re.compile(r" (-[st]|--(delimiter|encoding|\w+pref))\b")


def read_bilingual(
    path: Path,
    direction: Direction,
    columns: Sequence[str] = (),
    delimiter: str | None = None,
    encoding: str | None = None,
    extra: Collection[str] = (),
    as_memory: bool = False,
    as_word_list: bool = False,
) -> Iterator[Pair]:
    """Yield a file's pairs. With `extra` headings, a table's pairs are `AnnotatedPair`s.

    `as_memory` keeps the inline codes of TMX and XLIFF as tokens, and allows PO msgids in any language.
    `as_word_list` accepts a table without a header, and the separators of dictionaries.
    """
    name = display_name(path)
    if is_zip(path):
        files = members(path)
        if path / "xl" / "workbook.xml" in files:
            _warn_if_given(name, "a workbook", delimiter=delimiter, encoding=encoding)
            return workbook_pairs(path, direction, columns, extra)
        # OPUS packs a corpus as one file for each language.
        languages = [Path(_FORMAT_SUFFIX.sub("", file.name)).suffix for file in files]
        if indices := direction.locate(languages, name):
            _warn_if_given(name, "a zip of two files", delimiter=delimiter, columns=columns)
            return read_parallel(files[indices[0]], files[indices[1]], encoding)
    if is_parquet(path):
        _warn_if_given(name, "Parquet", delimiter=delimiter, encoding=encoding)
        return json_pairs(parquet_records(path), direction, columns, name, extra)

    head, text = _peek(read_text(path, encoding))
    if re.match(HTML_START, head):
        raise WrongKindError(name, HTML)
    if _XML.match(head) or sgml.is_sgml(head):
        root = root_tag(head)
        _warn_if_given(name, "XML", delimiter=delimiter, columns=root != "xliff" and columns)
        if root in tbx.ROOTS:
            return tbx.tbx_pairs(text, direction, name, forbidden="status" in extra)
        return _xml_pairs(root, text, direction, columns, name, tagged_text if as_memory else plain_text)
    if is_subtitles(head.splitlines()):
        raise WrongKindError(name, SUBTITLES)
    if _JSON_DOCUMENT.match(head):
        raise WrongKindError(name, JSON_DOCUMENT)
    if _JSON_ARRAY.match(head):
        _warn_if_given(name, "JSON", delimiter=delimiter)
        return json_pairs(array_records("".join(text), name), direction, columns, name, extra)
    lines = split_lines(text, name)
    if _JSON_LINES.match(head):
        _warn_if_given(name, "JSON Lines", delimiter=delimiter)
        return json_pairs(line_records(lines, name), direction, columns, name, extra)
    if re.match(PO_START, head.replace("\r", "\n")):
        _warn_if_given(name, "gettext PO", delimiter=delimiter)
        return po_pairs(lines, direction, columns, name, as_memory)
    if as_word_list:
        return word_list_pairs(lines, direction, name, extra)
    return table_pairs(
        delimited_rows(lines, delimiter, direction, columns, name), direction, columns, name, extra
    )


def read_side_table(
    path: Path,
    direction: Direction,
    columns: Sequence[str],
    extra: Collection[str],
    columns_flag: str,
    as_memory: bool = False,
) -> Iterator[tuple[Pair, str]]:
    """Read a bilingual file for a command other than preprocess, such as a glossary.

    Each pair comes with its cell under one of the `extra` headings, or "". Errors offer none of the flags of
    preprocess, except --columns, which that command calls `columns_flag`.
    """
    remedy = (
        f"Give a table in UTF-8, such as a CSV file with the header {direction.source},{direction.target}."
    )
    try:
        pairs = read_bilingual(
            path, direction, columns, extra=[heading.lower() for heading in extra], as_memory=as_memory
        )
        yield from ((pair, pair.note if isinstance(pair, AnnotatedPair) else "") for pair in pairs)
    except WrongKindError as error:
        raise WrongKindError(error.name, error.kind, remedy) from error
    except InputError as error:
        message = _without_advice(error, _PREPROCESS_FLAG, remedy)
        raise InputError(message.replace("--columns", columns_flag)) from error


def read_word_list(path: Path, direction: Direction, encoding: str | None) -> Iterator[Pair]:
    """Read a word list of any format. Terms whose status forbids them are dropped."""
    read = partial(read_bilingual, path, direction, encoding=encoding, extra=["status"], as_word_list=True)
    remedy = f"Give a table with the header {direction.source},{direction.target}."
    try:
        try:
            pairs = list(read())
        except LanguagesNotFoundError:
            if not is_zip(path):
                raise
            pairs = list(read(columns=[direction.source, direction.target]))  # a workbook without a header
    except WrongKindError as error:
        raise WrongKindError(error.name, error.kind, remedy) from error
    except InputError as error:
        raise InputError(
            _without_advice(error, re.compile(r"--(columns|delimiter|\w+pref)"), remedy)
        ) from error
    for pair in pairs:
        is_forbidden = isinstance(pair, AnnotatedPair) and tbx.FORBIDDEN.match(pair.note)
        yield (pair[0], "", "", "marked") if is_forbidden else pair


def _without_advice(error: InputError, flags: re.Pattern[str], remedy: str) -> str:
    """Return a message in which `remedy` replaces the sentences that offer these flags."""
    cause, *advice = re.split(r"(?<=\.) (?=[A-Z])", str(error))
    usable = [sentence for sentence in advice if not flags.search(sentence)]
    return " ".join([cause, *usable, *[remedy] * (usable != advice)])


def _xml_pairs(
    root: str, text: Iterator[str], direction: Direction, columns: Sequence[str], name: str, spell: Speller
) -> Iterator[Pair]:
    if root == "tmx":
        return pairs_of_units(tmx_units(text, name, spell), direction, name)
    if root == "xliff":
        remedy = "Give its languages to -s and -t. If it names none, add them as in --columns en,es."
        return pairs_of_units(xliff_units(text, columns, name, spell), direction, name, remedy)
    if root == wmt_xml.ROOT:
        return pairs_of_units(wmt_xml.wmt_units(text, name), direction, name)
    if not root:
        raise InputError(f"{name} starts as XML, but no element follows. Export the file again.")
    raise InputError(
        f"{name}: <{root}> is not TMX, XLIFF, TBX or WMT's XML. "
        "Give files of one language each to --trainpref, --validpref or --testpref."
    )


def _warn_if_given(name: str, kind: str, **options: object) -> None:
    for option in filter(options.get, options):
        logger.warning("--%s has no effect on %s, which is %s.", option, name, kind)


def _peek(text: Iterator[str]) -> tuple[str, Iterator[str]]:
    head = ""
    for block in text:
        head += block
        if len(head) >= _HEAD_CHARACTERS:
            break
    return head, chain([head], text)
