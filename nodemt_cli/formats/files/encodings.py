"""Decoding bytes: by a byte-order mark or --encoding, else as UTF-8, as declared, or as cp1252."""

import codecs
import logging
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from charset_normalizer import from_bytes

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS
from nodemt_cli.formats.files.streams import display_name, read_blocks

logger = logging.getLogger(__name__)

OnGuess = Callable[[str], None]

_UTFS = ["utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8"]  # UTF-32's BOM starts with UTF-16's
_BOMS = {encoding: "\ufeff".encode(encoding) for encoding in _UTFS}
# The text that precedes the name of an encoding in each format's declaration.
IN_XML, IN_PO = r"""\A\s*<\?xml[^>]*encoding=["']""", r'^"Content-Type:.*charset='
IN_HTML = r"""<meta\s[^<>]*charset=["']?"""
_DECLARED = re.compile(
    rf"(?:{IN_XML}|{IN_PO}|\A\s*(?=<)(?s:.{{0,4000}}?){IN_HTML})(?!utf)([\w.-]+)".encode(), re.M | re.I
)


class EncodingError(InputError):
    """Its arguments are a message that suits anybody, and advice for those who can give --encoding."""

    def __str__(self) -> str:
        return " ".join(self.args)


def read_text(path: Path | str, encoding: str | None = None) -> Iterator[str]:
    """Yield a file's text in blocks, as it arrives."""
    return decode_blocks(read_blocks(path), display_name(path), encoding)


def decode_bytes(
    content: bytes, name: str, encoding: str | None = None, on_guess: OnGuess | None = None
) -> str:
    return "".join(decode_blocks(iter([content]), name, encoding, on_guess))


def marked_encoding(start: bytes) -> str | None:
    """Return the encoding that a byte-order mark at the start of these bytes names."""
    return next((encoding for encoding, bom in _BOMS.items() if start.startswith(bom)), None)


def decode_blocks(
    blocks: Iterator[bytes], name: str, encoding: str | None, on_guess: OnGuess | None = None
) -> Iterator[str]:
    """Decode a stream of bytes. A byte that does not decode raises an error that names its line.

    A guessed encoding is logged as a warning, or passed to `on_guess`.
    """

    def warn(guess: str) -> None:
        logger.warning(f"{name} is not UTF-8; assuming {guess}. If that is wrong, give --encoding.")

    requested = _codec(encoding or "")
    if encoding is not None and not requested:
        raise UsageError(f"--encoding {encoding} is not known. Use a name such as utf-8, cp1251 or gb18030.")
    line_feeds = returns = 0
    try:
        for text in _decode(blocks, name, requested, on_guess or warn):
            line_feeds += text.count("\n")
            returns += text.count("\r")
            yield text
    except UnicodeError as error:
        raise EncodingError(
            f"{name}, line {(line_feeds or returns) + 1}: {error}. If the file mixes encodings or is cut "
            "short, fix that line. Otherwise save it as UTF-8.",
            "Or give --encoding, such as cp1251 or utf-16-le.",
        ) from error


def _decode(blocks: Iterator[bytes], name: str, requested: str | None, on_guess: OnGuess) -> Iterator[str]:
    head = next(blocks, b"")
    marked = marked_encoding(head)
    if marked and requested and not marked.startswith(requested.removesuffix("-sig")):
        raise InputError(
            f"{name} starts with a {marked} byte-order mark, which contradicts --encoding {requested}. "
            "Leave out --encoding."
        )
    encoding = marked or requested
    decoder = codecs.getincrementaldecoder(encoding or "ascii")()
    try:
        for block in chain([head.removeprefix(_BOMS.get(marked or "", b""))], blocks):
            if not encoding and not block.isascii():  # until here, every candidate reads the same
                while block[-1] > 0x7F and len(block) < MAX_LINE_CHARACTERS and (more := next(blocks, b"")):
                    block += more  # the sample must not end inside a character
                encoding = "utf-8" if _is_utf8(block) else _legacy_encoding(block, head, on_guess)
                decoder = codecs.getincrementaldecoder(encoding)()
            elif encoding == "cp1252" and not requested and _is_utf8(block):
                raise UnicodeError("the text changes from cp1252 to UTF-8 near here")
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode(encoding or "ascii", "replace")  # for the line number
        raise UnicodeError(f"byte 0x{error.object[error.start]:02X} is not valid {encoding}") from error


def _legacy_encoding(sample: bytes, head: bytes, on_guess: OnGuess) -> str:
    """Return the encoding of text that is not UTF-8. If it is unknown, decoding as UTF-8 fails clearly."""
    if (match := _DECLARED.search(head)) and (declared := _codec(match[1].decode())):
        return declared
    # The other code pages are never assumed. They compete so that text in them is not taken for cp1252.
    matches = from_bytes(sample, cp_isolation=["cp1252", "cp1250", "cp1254", "cp1257", "mac_roman"])
    western, best = next((m for m in matches if "cp1252" in m.could_be_from_charset), None), matches.best()
    if not (western and best) or (best.chaos < western.chaos and best.coherence > western.coherence):
        return "utf-8"
    on_guess("cp1252")
    return "cp1252"


def _is_utf8(block: bytes) -> bool:
    return not block.isascii() and block.decode(errors="ignore").encode() == block


def _codec(name: str) -> str | None:
    """Return Python's name for a text encoding, or None if it knows none."""
    try:
        b"text".decode(name, errors="replace")
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
