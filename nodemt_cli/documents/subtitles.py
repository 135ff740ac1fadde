"""SubRip and WebVTT. A sentence that runs over lines or cues is translated whole, and shared out again."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from html import escape, unescape

from nodemt_cli.documents.segments import Job, Piece, translated
from nodemt_cli.documents.wrapping import shared_out, unbreakable
from nodemt_cli.readers.subtitles import WrittenCue, written_cues

MOST_LINES, LONGEST_PAUSE = 8, 1500  # of a sentence that runs over cues; milliseconds

_MARKUP = re.compile(r"(<rt>[^<]*</rt>|<[^<> ][^<>]*>|\{\\[^{}]*\}|\{/?[biu]\}|\\[Nh])")
_TAG = re.compile(r"[<{](/?)([a-zA-Z]+)")
_NEW_SPEAKER = re.compile(r"(?:<[^<>]*>)*(?:[-–—♪]|>>|&gt;&gt;)|<v[ .]")
_SENTENCE_END = re.compile(r"[.!?。！？…।؟۔։።♪\])][\"'”’»」]*\Z")


def rewrite(text: str, job: Job) -> str:
    lines: dict[int, str] = dict(enumerate(text.split("\n"), 1))
    cues, webvtt = written_cues(lines.values(), job.name)
    first_lines = {min(cue.text) for cue in cues if cue.text}
    spell = partial(escape, quote=False) if webvtt else lambda speech: speech.replace("-->", "->")
    for numbers in _utterances(cues):
        pieces = _pieces("\n".join(lines[number].strip() for number in numbers), webvtt)
        if (result := translated(pieces, job.translate, spell)) == pieces:
            continue
        lengths = [len(_MARKUP.sub("", lines[number])) for number in numbers]
        shown = "…"
        for number, part in zip(
            numbers, shared_out(unbreakable(result).replace("\n", " "), lengths), strict=True
        ):
            # An empty line would end its cue. A cue with no words left goes on showing the last ones.
            if part or number in first_lines:
                lines[number] = shown = part or shown
            else:
                del lines[number]
    return "\n".join(lines.values())


def _utterances(cues: Sequence[WrittenCue]) -> Iterator[list[int]]:
    """The numbers of the lines that are translated together."""
    numbers: list[int] = []
    for before, cue in zip([None, *cues], cues, strict=False):
        for number, line in cue.text.items():
            is_first = number == min(cue.text)
            goes_on = before and len(numbers) < MOST_LINES and _runs_on(before, cue) if is_first else True
            if numbers and (_NEW_SPEAKER.match(line) or not goes_on):
                yield numbers
                numbers = []
            numbers.append(number)
    if numbers:
        yield numbers


def _runs_on(before: WrittenCue, cue: WrittenCue) -> bool:
    """Markup must stay in its cue, so cues that have any are not joined."""
    first, second = " ".join(before.text.values()), " ".join(cue.text.values())
    return (
        bool(first)
        and 0 <= cue.start - before.end <= LONGEST_PAUSE
        and second[0].islower()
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
