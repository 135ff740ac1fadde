"""Checks on each corpus as a whole: swapped sides, lines that are not pairs, and tokenised text."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from nodemt_cli.core.errors import InputError
from nodemt_cli.preprocessing.sources import align_command, corpus_flag
from nodemt_cli.preprocessing.spool import Mask, Rows, Span, Spool
from nodemt_cli.preprocessing.swaps import looks_swapped
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.tokenised import sign_of_tokenizing
from nodemt_cli.text.words import WORD_OR_SIGN

logger = logging.getLogger(__name__)

_OVERRIDE = "If the pairs are right as they are, add --skip-checks."

_SAMPLE_WINDOWS = 30
_FULL_LINE, _MIN_FULL_SHARE, _MIN_WRAPPED_WORDS = 0.85, 0.75, 3
_MIN_WRAPPED_SHARE, _MIN_CONTINUED_SHARE, _MIN_STOP_SHARE = 0.35, 0.4, 0.1
_FINAL_STOP = regex.compile(r"[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\p{Pi}\"' ]*$")
_INNER_STOP = regex.compile(r"\p{L}{2}\p{Sentence_Terminal}\W{0,2} \W?\p{Lu}|[。！？]\p{L}")

_MAX_FACING_BLANK = 0.1  # share of each side's lines
_LARGE = 100  # pairs
_MIN_SPREAD, _MIN_MEAN_LENGTH, _MIN_OVERALL_CORRELATION = 0.25, 15, 0.3
_LENGTH_VARIANCE = 6.8  # for each character (Gale and Church, 1993)

_WINDOW = 32  # pairs
_OFFSETS = [sign * distance for distance in range(1, 21) for sign in (1, -1)]
_MIN_CORRELATION, _MIN_CORRELATION_GAIN = 0.6, 0.35


_SAMPLE_PAIRS = 500  # from the start of each source


@dataclass(frozen=True)
class Shift:
    """From about pair `start` on, source i belongs with target i + `offset`."""

    start: int
    offset: int


def refuse_misaligned(spool: Spool) -> None:
    """Raise an error for the first source whose lines are not translations of each other."""
    direction = Direction(spool.source.pipeline.lang, spool.target.pipeline.lang)
    for span in spool.spans:
        source = span.source
        if looks_swapped(astuple(direction), [list(side.text(_sample(span))) for side in spool.sides]):
            names = "the files' names" if len(source.files) > 1 else "them in --columns, or in the file"
            raise InputError(
                f"{source.name}: the sides look swapped. The text taken for {direction.source} reads as "
                f"{direction.target}, or the other way round. Exchange {names}. {_OVERRIDE}"
            )
        if problem := _wrapping(spool, span) or _misalignment(spool, span):
            raise InputError(
                f"{source.name}: {problem} To pair the sentences of two documents, run "
                f"{align_command(source.files, direction)} and give pairs.tmx to "
                f"{corpus_flag(source.split)}. {_OVERRIDE}"
            )


def _wrapping(spool: Spool, span: Span) -> str:
    """Describe a side that is hard-wrapped, if there is one."""
    starts = np.arange(span.start, span.stop, max(_WINDOW, (span.stop - span.start) // _SAMPLE_WINDOWS))
    rows = (starts[:, None] + np.arange(_WINDOW)).ravel()
    rows = rows[rows < span.stop]
    numbers = np.asarray(spool.line_numbers)[rows]
    for side in spool.sides:
        if (index := find_wrapping(list(side.text(rows)), np.diff(numbers) == 1)) is not None:
            return (
                f"the {side.pipeline.lang} text is hard-wrapped, so its lines are not sentences. "
                f"Line {numbers[index]} continues on the next line."
            )
    return ""


def find_wrapping(lines: Sequence[str], adjacent: Iterable[bool]) -> int | None:
    """Return the index of the first wrapped line, if these lines are hard-wrapped prose.

    A wrapped line is nearly as wide as the widest, and stops in mid-sentence. `adjacent` says whether each
    line is directly followed by the next one in its file.
    """
    lines = [line.strip() for line in lines]
    if not (widths := [len(line) for line in lines if line]):
        return None
    full = _FULL_LINE * np.quantile(widths, 0.9, method="higher")
    # For each line that stops in mid-sentence, its width with the next word added.
    open_lines = {
        index: len(line) + 1 + len(word[0])
        for index, ((line, following), is_next) in enumerate(zip(pairwise(lines), adjacent, strict=True))
        if is_next and line and (word := WORD_OR_SIGN.match(following)) and not _FINAL_STOP.search(line)
    }
    wrapped = [
        index
        for index, width in open_lines.items()
        if width >= full and len(WORD_OR_SIGN.findall(lines[index])) >= _MIN_WRAPPED_WORDS
    ]
    # Captions, labels and transcripts have no final stops either, but they are not prose that runs on.
    continued = sum(not lines[index + 1][0].isupper() for index in wrapped)
    inner_stops = sum(bool(_INNER_STOP.search(line)) for line in lines)
    stops = inner_stops + sum(bool(_FINAL_STOP.search(line)) for line in lines)
    is_wrapped = (
        len(wrapped) >= max(2 if inner_stops else 8, _MIN_WRAPPED_SHARE * len(widths))
        and len(wrapped) >= _MIN_FULL_SHARE * len(open_lines)
        and continued >= _MIN_CONTINUED_SHARE * len(wrapped)
        and stops >= _MIN_STOP_SHARE * len(widths)
    )
    return wrapped[0] if is_wrapped else None


def _misalignment(spool: Spool, span: Span) -> str:
    """Describe how the lengths of the two sides' lines disagree, if they do."""
    source, target = (side.characters[span.start : span.stop] for side in spool.sides)
    if shift := find_shift(source, target):
        line = spool.line_numbers[span.start + shift.start]
        distance = f"{abs(shift.offset)} {'below' if shift.offset > 0 else 'above'}"
        return (
            f"the two sides look shifted from near line {line}. After it, {spool.source.pipeline.lang} lines "
            f"fit the {spool.target.pipeline.lang} lines {distance} better than their own. "
            "Look there for a lost or added line."
        )
    facing_blank = min(np.sum((source > 0) & (target == 0)), np.sum((source == 0) & (target > 0)))
    if facing_blank >= max(3, _MAX_FACING_BLANK * len(source)):
        return "the two sides have their blank lines in different places, so their lines are not pairs."
    if lengths_disagree(source, target):
        return "the lengths of the two sides' lines do not match, so they are not pairs."
    return ""


def lengths_disagree(source_lengths: NDArray[np.integer], target_lengths: NDArray[np.integer]) -> bool:
    """Return whether lines that face each other differ in length as unrelated lines do."""
    both = (source_lengths > 0) & (target_lengths > 0)
    if (count := int(both.sum())) < 3:
        return False
    source, target = source_lengths[both], target_lengths[both]
    logs = np.log(source), np.log(target)
    is_varied = min(map(np.std, logs)) > _MIN_SPREAD and min(source.mean(), target.mean()) > _MIN_MEAN_LENGTH
    if count >= _LARGE:
        return bool(is_varied and np.corrcoef(*logs)[0, 1] < _MIN_OVERALL_CORRELATION)

    # Too few lines for a correlation. But paragraphs are long, so each mismatch is strong evidence.
    ratio = np.exp(np.median(logs[1] - logs[0]))
    source, target = source * max(1, ratio), target * max(1, 1 / ratio)

    def mismatches(offset: int) -> Mask:
        other = np.roll(target, -offset)
        return np.asarray(np.abs(source - other) > 3 * np.sqrt(_LENGTH_VARIANCE * (source + other) / 2))

    wrong = mismatches(0)
    # The stretches in which every line fits a neighbour of its partner.
    stretches = [part[1:] for offset in (1, -1, 2, -2) for part in _split_at(wrong, mismatches(offset))]
    is_shifted = any(part.sum() >= max(3, len(part) / 4) and len(part) >= count / 4 for part in stretches)
    return is_shifted or bool(wrong.sum() >= max(2, count / 2))


def _split_at(values: Mask, boundaries: Mask) -> list[Mask]:
    """Split values before each boundary. The first part gets a dummy value in place of one."""
    return np.split(np.append(False, values), np.flatnonzero(boundaries) + 1)


def find_shift(source_lengths: NDArray[np.integer], target_lengths: NDArray[np.integer]) -> Shift | None:
    """Find where lines were lost or added on one side.

    A sentence's length predicts its translation's. A shift is reported at the first two consecutive windows
    in which the lengths correlate clearly better at one offset than line by line.
    """
    if len(source_lengths) < 2 * _WINDOW:
        return None
    source, target = np.log1p(source_lengths, dtype=np.float32), np.log1p(target_lengths, dtype=np.float32)
    windows = _standardized_windows(source)

    def correlations(offset: int) -> NDArray[np.float32]:
        return np.asarray((windows * _standardized_windows(np.roll(target, -offset))).sum(1))

    needed = np.maximum(_MIN_CORRELATION, correlations(0) + _MIN_CORRELATION_GAIN)
    found = []
    for offset in _OFFSETS:
        better = correlations(offset) > needed
        if len(twice := np.flatnonzero(better[:-1] & better[1:])):
            found.append((int(twice[0]), abs(offset), offset))
    if not found:
        return None
    window, _, offset = min(found)
    return Shift(_change_point(source, target, offset, (window + 2) * _WINDOW), offset)


def _standardized_windows(values: NDArray[np.float32]) -> NDArray[np.float32]:
    windows = values[: len(values) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    windows = windows - windows.mean(1, keepdims=True)
    return np.asarray(windows / (np.linalg.norm(windows, axis=1, keepdims=True) + 1e-3))


def _change_point(source: NDArray[np.float32], target: NDArray[np.float32], offset: int, stop: int) -> int:
    """Return the index that best separates an aligned stretch from a shifted one that lasts to `stop`."""
    aligned, shifted = (source - target)[:stop], (source - np.roll(target, -offset))[:stop]
    usual = source.mean() - target.mean()
    gain = np.abs(aligned - usual) - np.abs(shifted - usual)
    return int(np.argmax(np.cumsum(gain[::-1])[::-1]))


def warn_if_tokenised(spool: Spool) -> None:
    for span in spool.spans:
        rows, files = _sample(span), span.source.files
        for file, side in zip((files[0], files[-1]), spool.sides, strict=True):
            if found := sign_of_tokenizing([line.decode() for line in side.raw(rows)]):
                sign, indices = found
                logger.warning(
                    f"{file} looks tokenised already: line {spool.line_numbers[rows[indices[0]]]} {sign}. "
                    "Give the raw text, or keep these tokens with --tokenizer space."
                )
                break


def _sample(span: Span) -> Rows:
    return np.arange(span.start, min(span.stop, span.start + _SAMPLE_PAIRS))
