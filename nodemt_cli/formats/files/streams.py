"""Reading the bytes of a file, a zip member or standard input, with streaming decompression by xopen."""

import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from xopen import xopen

from nodemt_cli.formats.files.archives import bomb_error, explain_errors, open_file
from nodemt_cli.formats.files.kinds import refuse_binary
from nodemt_cli.formats.files.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION

_BLOCK_BYTES = 1 << 16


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
