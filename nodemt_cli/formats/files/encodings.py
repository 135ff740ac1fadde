"""Decoding a file's bytes. A byte-order mark decides, then --encoding, then UTF-8, then chardet."""

import codecs
import logging
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS
from nodemt_cli.formats.files.streams import display_name, read_blocks

logger = logging.getLogger(__name__)

_WIDE = ["utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"]  # UTF-32's mark starts with UTF-16's
_MARKS = {"\ufeff".encode(encoding): encoding for encoding in [*_WIDE, "utf-8"]}
# What comes before the name of an encoding.
IN_XML, IN_PO = r"""\A\s*<\?xml[^>]*encoding=["']""", r'^"Content-Type:.*charset='
IN_HTML = r"""<meta\s[^<>]*charset=["']?"""
_DECLARED = re.compile(
    rf"(?:{IN_XML}|{IN_PO}|\A\s*(?=<)(?s:.{{0,4000}}?){IN_HTML})([\w.-]+)".encode(), re.M | re.I
)
_WESTERN = "windows-1252"
# These are never assumed. They compete so that text in them is not taken for Windows-1252.
_RIVALS = ["cp850", "cp1250", "cp1251", "cp1253", "cp1254", "mac-roman", "shift_jis", "gb18030"]


def read_text(path: Path | str, encoding: str | None = None) -> Iterator[str]:
    """Yield a file's text in blocks, as it arrives. A byte that does not decode is refused with its line."""
    return decode_blocks(read_blocks(path), display_name(path), encoding)


def marked_encoding(start: bytes) -> str | None:
    return next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)


def decode_blocks(blocks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[str]:
    named = _codec(encoding or "")
    if encoding is not None and not named:
        raise UsageError(f"--encoding {encoding} is not known. Use a name such as utf-8, cp1251 or gb18030.")
    line_feeds = returns = 0
    try:
        for text in _decode(blocks, name, named):
            line_feeds += text.count("\n")
            returns += text.count("\r")
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{name}, line {(line_feeds or returns) + 1}: {error}. Name the file's encoding with --encoding "
            "(such as cp1252, cp1251 or utf-16-le). If it mixes encodings or is cut short, mend that line."
        ) from error


def _decode(blocks: Iterator[bytes], name: str, named: str | None) -> Iterator[str]:
    head = next(blocks, b"")
    mark = next(filter(head.startswith, _MARKS), b"")
    blocks = chain([head.removeprefix(mark)], blocks)
    encoding = _MARKS.get(mark) or named or "utf-8"
    decoder = codecs.getincrementaldecoder(encoding)()
    settled = bool(mark)
    try:
        for block in blocks:
            # ASCII reads the same in every candidate, so the first block with anything else settles it.
            if not settled and (b"\0" in block or not block.isascii()):
                while block[-1] > 0x7F and len(block) < MAX_LINE_CHARACTERS and (more := next(blocks, b"")):
                    block += more  # it may end inside a character
                encoding, settled = _choose(block, head, name, named), True
                decoder = codecs.getincrementaldecoder(encoding)()
            if encoding == _WESTERN and (lines := _utf8_lines(block)):  # it would decode them, wrongly
                yield decoder.decode(block[: block.index(lines[0])])
                raise UnicodeError(f"UTF-8 follows {_WESTERN}")
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode(encoding, "replace")  # so that the line count is right
        raise UnicodeError(f"byte 0x{error.object[error.start]:02X} is not valid {encoding}") from error


def _choose(block: bytes, head: bytes, name: str, named: str | None) -> str:
    """The encoding of a file without a byte-order mark. In doubt it is UTF-8, which then fails clearly."""
    is_utf8 = b"\0" not in block and bool(_utf8_lines(block))
    if named in ("utf-16", "utf-32"):  # the right byte order is the one that shows spaces and line ends
        return max(
            f"{named}-le", f"{named}-be", key=lambda e: sum(map(block.decode(e, "ignore").count, " \n"))
        )
    if named:
        if is_utf8 and not named.startswith("utf"):
            logger.warning(f"{name} looks like UTF-8, but is read as {named}, as --encoding says.")
        return named
    if is_utf8:
        return "utf-8"
    declared = _codec(match[1].decode()) if (match := _DECLARED.search(head)) else None
    if declared and not declared.startswith("utf"):
        return declared
    if guess := _guess(block):
        logger.warning(f"{name} is not UTF-8; assuming {guess}. If that is wrong, give --encoding.")
    return guess or "utf-8"


def _guess(block: bytes) -> str | None:
    """UTF-16, UTF-32 or Windows-1252, if chardet scores it near its best guess."""
    import chardet  # loading its models takes 0.1 s, which UTF-8 input is spared

    # chardet needs 10 bytes, and scores only the start of a long sample.
    sample = block * (10 // len(block) + 1) if b"\0" in block else b"\n".join(_non_ascii_lines(block))
    candidates = ["utf-8", *_WIDE, _WESTERN, *_RIVALS]
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=candidates)
    for guess in guesses:
        if guess["encoding"] and guess["confidence"] > 0.8 * guesses[0]["confidence"]:
            if (encoding := guess["encoding"].lower()) in _WIDE:
                return encoding
            if block.decode(encoding, "replace") == block.decode(_WESTERN, "replace"):  # code pages overlap
                return _WESTERN
    return None


def _non_ascii_lines(block: bytes) -> list[bytes]:
    return [line for line in block.splitlines() if not line.isascii()]


def _utf8_lines(block: bytes) -> list[bytes]:
    """The lines beyond ASCII that are valid UTF-8, unless they are so few that they may be chance."""
    lines = _non_ascii_lines(block)
    valid = [line for line in lines if line.decode(errors="ignore").encode() == line]
    return valid if 20 * len(valid) > len(lines) else []


def _codec(name: str) -> str | None:
    """Python's name for a text encoding, if it knows one."""
    try:
        b"text".decode(name, errors="replace")
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
