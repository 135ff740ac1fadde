"""Reading the bytes of a file, a zip member or standard input, with streaming decompression by xopen."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from xopen import xopen

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.archives import bomb_error, explain_errors, open_file
from nodemt_cli.formats.files.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION

_BLOCK_BYTES = 1 << 16
_NOT_TEXT = {
    rb"(?s).{257}ustar[\0 ][0 ]": "a tar archive. Unpack it first",
    rb"PK\x03\x04": "a zip that is piped or packed again. Name the zip itself",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or rar archive. Unpack it first",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save it as xlsx, CSV or text",
    rb"PAR1\x15": "a Parquet file. Give it to preprocess --corpus, neither piped nor compressed",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "a compiled gettext catalogue. Turn it into PO with msgunfmt",
    rb"%PDF-\d|ARROW1|\x89PNG|\xff\xd8\xff": "a binary file. Export its sentences as text",
}


def display_name(path: Path | str) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_blocks(path: Path | str) -> Iterator[bytes]:
    """Yield a file's decompressed bytes as they arrive. "-" is standard input."""
    name = display_name(path)
    with explain_errors(name), nullcontext(sys.stdin.buffer) if str(path) == "-" else open_file(path) as file:
        blocks = _decompress(_CountingReader(_blocks(file)), name)
        head = _head(blocks)
        refuse_binary(head, name)
        yield head
        yield from blocks


def refuse_binary(head: bytes, name: str) -> None:
    """Raise an error if these first bytes belong to a known binary format."""
    for magic, problem in _NOT_TEXT.items():
        if re.match(magic, head):
            raise InputError(f"{name} is not text: it is {problem}.")


class _CountingReader(io.BufferedIOBase):
    """A file that counts the bytes read from it. It has no name, so xopen detects its type by content."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks, self.pending, self.count = blocks, _head(blocks), 0

    def peek(self, size: int = 0) -> bytes:
        self.pending = self.pending or next(self.blocks, b"")
        return self.pending

    def read1(self, size: Any = _BLOCK_BYTES) -> bytes:
        data, self.pending = self.peek()[:size], self.pending[size:]
        self.count += len(data)
        return data

    def read(self, size: Any = _BLOCK_BYTES) -> bytes:
        """Return small reads, so that the count stays close to what the decompressor has used."""
        return self.read1(min(size, io.DEFAULT_BUFFER_SIZE))

    def readable(self) -> bool:
        return True


def _decompress(stored: Any, name: str) -> Iterator[bytes]:
    expanded = 0
    held = []  # blocks over the limit wait here, so that a bomb is refused before any work is spent on it
    with xopen(stored, "rb", threads=0) as file:
        for block in _blocks(file):
            held.append(block)
            expanded += len(block)
            if expanded <= MAX_EXPANSION * stored.count:
                yield from held
                held.clear()
            elif expanded > FREE_EXPANSION_BYTES:
                raise bomb_error(name)
    yield from held


def _blocks(file: Any) -> Iterator[bytes]:
    return iter(partial(file.read1, _BLOCK_BYTES), b"")  # read1 does not wait for a pipe to fill


def _head(blocks: Iterator[bytes]) -> bytes:
    """Read enough bytes to detect a format, without waiting for more than one line."""
    head = b""
    for block in blocks:
        head += block
        if len(head) >= 512 or b"\n" in head:
            break
    return head
