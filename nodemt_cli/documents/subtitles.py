"""SubRip and WebVTT. A sentence that runs over lines or cues is translated whole, and split again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from html import escape
from itertools import accumulate

from turbohtml import unescape

from nodemt_cli.documents.segments import Edit, Piece, Reader, Segment
from nodemt_cli.documents.wrapping import split_like, unbreakable
from nodemt_cli.formats.subtitles import WrittenCue, written_cues

MAX_LINES = 8  # of a sentence that runs over several cues
MAX_PAUSE_MS = 1500  # between two such cues

_MARKUP = re.compile(r"(<rt>[^<]*</rt>|<[^<> ][^<>]*>|\{\\[^{}]*\}|\{/?[biu]\}|\\[Nh])")
_TAG = re.compile(r"[<{](/?)([a-zA-Z]+)")
_STYLED_LINE = re.compile(r"((?:<(?:[biu]|c\.[^<>]*|font [^<>]*)>)++)([^<>]*+)((?:</\w+>)++)")
_NEW_SPEAKER = re.compile(r"(?:<[^<>]*>)*(?:[-–—♪]|>>|&gt;&gt;)|<v[ .]")
_SENTENCE_END = re.compile(r"[.!?。！？…।؟۔։።♪\])][\"'”’»」]*\Z")


def parse(text: str, reader: Reader) -> list[Edit]:
    lines = dict(enumerate(text.split("\n"), 1))
    starts = dict(enumerate(accumulate((len(line) + 1 for line in lines.values()), initial=0), 1))
    cues, webvtt = written_cues(lines.values(), reader.name)
    first_lines = {min(cue.text) for cue in cues if cue.text}
    spell = partial(escape, quote=False) if webvtt else lambda speech: speech.replace("-->", "->")

    def write(numbers: list[int], opening: str, closing: str, pieces: list[Piece]) -> str:
        written = {number: lines[number] for number in range(numbers[0], numbers[-1] + 1)}
        lengths = [len(_MARKUP.sub("", lines[number])) for number in numbers]
        parts, shown = split_like(unbreakable(pieces).replace("\n", " "), lengths), "…"
        for number, part in zip(numbers, parts, strict=True):
            # An empty line would end its cue. A cue with no words left goes on showing the last ones.
            if part or number in first_lines:
                shown = part or shown
                written[number] = opening + shown + closing
            else:
                del written[number]
        return "\n".join(written.values())

    edits: list[Edit] = []
    for numbers in _utterances(cues):
        start, end = starts[numbers[0]], starts[numbers[-1] + 1] - 1
        opening, speech, closing = _unstyled(lines[number] for number in numbers)
        pieces, writer = _pieces("\n".join(speech), webvtt), partial(write, numbers, opening, closing)
        segment = Segment(pieces, f"line {numbers[0]}", text[start:end], writer, spell)
        edits.append((start, end, reader.add(segment)))
    return edits


def _utterances(cues: Sequence[WrittenCue]) -> Iterator[list[int]]:
    """Yield the numbers of the lines that are translated together."""
    numbers: list[int] = []
    for before, cue in zip([None, *cues], cues, strict=False):
        for number, line in cue.text.items():
            is_first = number == min(cue.text)
            goes_on = before and len(numbers) < MAX_LINES and _runs_on(before, cue) if is_first else True
            if numbers and (_NEW_SPEAKER.match(line) or not goes_on):
                yield numbers
                numbers = []
            numbers.append(number)
    if numbers:
        yield numbers


def _unstyled(lines: Iterable[str]) -> tuple[str, list[str], str]:
    """Split off the tags that surround every one of the lines, as italics often do."""
    lines = [line.strip() for line in lines]
    matches = [match for line in lines if (match := _STYLED_LINE.fullmatch(line)) and match[2].strip()]
    if len(matches) < len(lines) or len({match.group(1, 3) for match in matches}) != 1:
        return "", lines, ""
    return matches[0][1], [match[2] for match in matches], matches[0][3]


def _runs_on(before: WrittenCue, cue: WrittenCue) -> bool:
    """Markup must stay in its cue, so cues are joined only if they have none but a shared style."""
    _, speech, _ = _unstyled([*before.text.values(), *cue.text.values()])
    first, second = " ".join(speech[: len(before.text)]), " ".join(speech[len(before.text) :])
    return (
        bool(first)
        and 0 <= cue.start - before.end <= MAX_PAUSE_MS
        and second[:1].islower()
        and not (_SENTENCE_END.search(first) or _MARKUP.search(first + second))
    )


def _pieces(text: str, webvtt: bool) -> list[Piece]:
    return [
        _markup(part) if n % 2 else Piece("text", part, unescape(part) if webvtt else part)
        for n, part in enumerate(_MARKUP.split(text))
        if part
    ]


def _markup(raw: str) -> Piece:
    tag = _TAG.match(raw)
    if raw == "\\N" or (tag and tag[2].lower() == "br"):
        return Piece("break", raw)
    return Piece("close" if tag[1] else "open", raw, tag[2].lower()) if tag else Piece("mark", raw)
