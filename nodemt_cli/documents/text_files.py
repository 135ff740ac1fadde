"""What all formats that are text share: the encoding and the line ends."""

import re
from collections.abc import Callable, Sequence

from nodemt_cli.documents.segments import Job
from nodemt_cli.formats.files.encodings import decode_blocks, marked_encoding
from nodemt_cli.formats.files.lines import refuse_zeros
from nodemt_cli.formats.files.streams import refuse_binary


def rewrite_text(
    rewrite: Callable[[str, Job], str],
    declarations: Sequence[str],
    content: bytes,
    encoding: str | None,
    job: Job,
) -> bytes:
    """A file with a byte-order mark keeps its encoding. Others become UTF-8, which can spell any language.

    Its `declarations` of an encoding then say so.
    """
    refuse_binary(content, job.name)
    text = "".join(decode_blocks(iter([content]), job.name, encoding))
    refuse_zeros(text, job.name, 1, "\0")
    both = text.count("\r\n")
    ends = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    text = re.sub("\r\n?", "\n", text)
    if (result := rewrite(text, job)) == text:
        return content
    result = result.replace("\n", max(ends, key=ends.__getitem__))
    if marked := marked_encoding(content):
        return f"\ufeff{result}".encode(marked)
    for start in declarations:
        result = re.sub(rf"({start})(?!utf-?8)[\w.-]+", r"\1UTF-8", result, count=1, flags=re.M | re.I)
    return result.encode()
