"""Reading pairs from two files, one for each language."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.lines import peek_lines, read_lines
from nodemt_cli.formats.pairs import Pair
from nodemt_cli.formats.subtitles import is_subtitles, pair_cues, read_cues
from nodemt_cli.text.normalize import tidy

# IWSLT's train.tags files have these lines among the sentences of each talk.
_TALK_METADATA = re.compile(r"<(url|keywords|speaker|talkid|title|description|reviewer|translator)[ >]")


def read_parallel(source: Path, target: Path, encoding: str | None = None) -> Iterator[Pair]:
    """Pair subtitles by time, and any other files line by line."""
    (source_head, sources), (target_head, targets) = (
        peek_lines(read_lines(path, encoding, subtitles=True)) for path in (source, target)
    )
    timed = is_subtitles(source_head), is_subtitles(target_head)
    if all(timed):
        cues = read_cues(sources, str(source)), read_cues(targets, str(target))
        yield from pair_cues(*cues, f"{source} and {target}")
    elif any(timed):
        subtitles, other = (source, target) if timed[0] else (target, source)
        raise InputError(
            f"{subtitles} holds subtitles, and {other} does not start as subtitles do. "
            "Give both as subtitles, or both with one sentence a line, or pair them with 'nodemt align'."
        )
    elif source_head and source_head[0].startswith("<url>"):
        for number, left, right, _ in _pair_lines(sources, targets, source, target):
            is_metadata = _TALK_METADATA.match(left) or _TALK_METADATA.match(right)
            yield (number, "", "", "not_translatable") if is_metadata else (number, left, right, "")
    else:
        yield from _pair_lines(sources, targets, source, target)


def _pair_lines(sources: Iterator[str], targets: Iterator[str], source: Path, target: Path) -> Iterator[Pair]:
    """Pair the lines of two files of equal length, ignoring extra blank lines at the end."""
    shorter = last_text = 0
    source_is_longer = False
    for number, (left, right) in enumerate(zip_longest(sources, targets), 1):
        if left is not None and right is not None:
            shorter = number
            yield number, left, right, ""
        elif tidy(left or right or ""):
            last_text, source_is_longer = number, right is None
    if last_text:
        counts = (last_text, shorter) if source_is_longer else (shorter, last_text)
        raise InputError(
            f"{source} has {counts[0]} lines but {target} has {counts[1]}, so they cannot be paired. "
            "Line N of one must translate line N of the other: restore the missing lines. If these are "
            "documents, pair their sentences with 'nodemt align'."
        )
