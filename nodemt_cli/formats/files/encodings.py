"""Decoding a file's bytes.

The encoding comes from a byte-order mark or from --encoding. Otherwise it is UTF-8, and a file that is not
valid UTF-8 is read in the encoding that it declares, or that charset_normalizer detects.
"""

import codecs
import logging
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from charset_normalizer import from_bytes

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS
from nodemt_cli.formats.files.streams import display_name, read_blocks

logger = logging.getLogger(__name__)

_UTFS = ["utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8"]  # UTF-32's BOM starts with UTF-16's
_BOMS = {encoding: "\ufeff".encode(encoding) for encoding in _UTFS}
# The text that precedes the name of an encoding in each format's declaration.
IN_XML, IN_PO = r"""\A\s*<\?xml[^>]*encoding=["']""", r'^"Content-Type:.*charset='
IN_HTML = r"""<meta\s[^<>]*charset=["']?"""
_DECLARED = re.compile(
    rf"(?:{IN_XML}|{IN_PO}|\A\s*(?=<)(?s:.{{0,4000}}?){IN_HTML})(?!utf)([\w.-]+)".encode(), re.M | re.I
)


def read_text(path: Path | str, encoding: str | None = None) -> Iterator[str]:
    """Yield a file's text in blocks, as it arrives."""
    return decode_blocks(read_blocks(path), display_name(path), encoding)


def marked_encoding(start: bytes) -> str | None:
    """Return the encoding that a byte-order mark at the start of these bytes names."""
    return next((encoding for encoding, bom in _BOMS.items() if start.startswith(bom)), None)


def decode_blocks(blocks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """Decode a stream of bytes. A byte that does not decode raises an error that names its line."""
    requested = _codec(encoding or "")
    if encoding is not None and not requested:
        raise UsageError(f"--encoding {encoding} is not known. Use a name such as utf-8, cp1251 or gb18030.")
    line_feeds = returns = 0
    try:
        for text in _decode(blocks, name, requested):
            line_feeds += text.count("\n")
            returns += text.count("\r")
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{name}, line {(line_feeds or returns) + 1}: {error}. Name the file's encoding with --encoding "
            "(such as cp1252, cp1251 or utf-16-le). If it mixes encodings or is cut short, fix that line."
        ) from error


def _decode(blocks: Iterator[bytes], name: str, requested: str | None) -> Iterator[str]:
    head = next(blocks, b"")
    marked = marked_encoding(head)
    encoding = marked or requested or "utf-8"
    decoder, decided = codecs.getincrementaldecoder(encoding)(), bool(marked)
    try:
        for block in chain([head.removeprefix(_BOMS.get(encoding, b""))], blocks):
            # ASCII reads the same in every candidate, so the first block with anything else is the sample.
            if not decided and (b"\0" in block or not block.isascii()):
                while block[-1] > 0x7F and len(block) < MAX_LINE_CHARACTERS and (more := next(blocks, b"")):
                    block += more  # the block may end inside a character
                encoding, decided = _choose_encoding(block, head, name, requested), True
                decoder = codecs.getincrementaldecoder(encoding)()
            elif encoding == "cp1252" and not requested and _is_utf8(block):
                raise UnicodeError("the text changes from cp1252 to UTF-8 near here")
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode(encoding, "replace")  # so that the line count is right
        raise UnicodeError(f"byte 0x{error.object[error.start]:02X} is not valid {encoding}") from error


def _choose_encoding(sample: bytes, head: bytes, name: str, requested: str | None) -> str:
    """Return the encoding of a file without a byte-order mark. If none fits, UTF-8 then fails clearly."""
    if requested in ("utf-16", "utf-32"):  # these leave the byte order open
        return _detect(sample, [f"{requested}-le", f"{requested}-be"]) or f"{requested}-le"
    if _is_utf8(sample):  # not left to the detector, which takes a short line such as "¿Qué?" for UTF-16
        if requested and not requested.startswith("utf"):
            logger.warning(f"{name} looks like UTF-8, but is read as {requested}, as --encoding says.")
        return requested or "utf-8"
    if named := requested or ((match := _DECLARED.search(head)) and _codec(match[1].decode())):
        return named
    if detected := _detect(sample, [*_UTFS, "cp1252"]):
        logger.warning(f"{name} is not UTF-8; assuming {detected}. If that is wrong, give --encoding.")
    return detected or "utf-8"


def _detect(sample: bytes, candidates: list[str]) -> str | None:
    match = from_bytes(sample, cp_isolation=candidates).best()
    return _codec(match.encoding) if match else None


def _is_utf8(block: bytes) -> bool:
    """Return whether a block is valid UTF-8 text and more than ASCII."""
    return not block.isascii() and b"\0" not in block and block.decode(errors="ignore").encode() == block


def _codec(name: str) -> str | None:
    """Return Python's name for a text encoding, or None if it knows none."""
    try:
        b"text".decode(name, errors="replace")
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
