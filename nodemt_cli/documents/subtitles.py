"""SubRip and WebVTT. A sentence that runs over lines or cues is translated whole, and shared out again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from html import escape, unescape

from nodemt_cli.documents.segments import Job, Piece, translated
from nodemt_cli.documents.wrapping import shared_out, unbreakable
from nodemt_cli.formats.subtitles import WrittenCue, written_cues

MOST_LINES, LONGEST_PAUSE = 8, 1500  # of a sentence that runs over cues; milliseconds

_MARKUP = re.compile(r"(<rt>[^<]*</rt>|<[^<> ][^<>]*>|\{\\[^{}]*\}|\{/?[biu]\}|\\[Nh])")
_TAG = re.compile(r"[<{](/?)([a-zA-Z]+)")
_STYLED_LINE = re.compile(r"((?:<(?:[biu]|c\.[^<>]*|font [^<>]*)>)++)([^<>]*+)((?:</\w+>)++)")
_NEW_SPEAKER = re.compile(r"(?:<[^<>]*>)*(?:[-–—♪]|>>|&gt;&gt;)|<v[ .]")
_SENTENCE_END = re.compile(r"[.!?。！？…।؟۔։።♪\])][\"'”’»」]*\Z")


def rewrite(text: str, job: Job) -> str:
    lines: dict[int, str] = dict(enumerate(text.split("\n"), 1))
    cues, webvtt = written_cues(lines.values(), job.name)
    first_lines = {min(cue.text) for cue in cues if cue.text}
    spell = partial(escape, quote=False) if webvtt else lambda speech: speech.replace("-->", "->")
    for numbers in _utterances(cues):
        opening, speech, closing = _unstyled(lines[number] for number in numbers)
        pieces = _pieces("\n".join(speech), webvtt)
        if (result := translated(pieces, job.translate, spell)) == pieces:
            continue
        lengths = [len(_MARKUP.sub("", lines[number])) for number in numbers]
        shown = "…"
        for number, part in zip(
            numbers, shared_out(unbreakable(result).replace("\n", " "), lengths), strict=True
        ):
            # An empty line would end its cue. A cue with no words left goes on showing the last ones.
            if part or number in first_lines:
                shown = part or shown
                lines[number] = opening + shown + closing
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


def _unstyled(lines: Iterable[str]) -> tuple[str, list[str], str]:
    """The tags that stand around each of the lines, as italics often do, and what is between them."""
    lines = [line.strip() for line in lines]
    matches = [match for line in lines if (match := _STYLED_LINE.fullmatch(line)) and match[2].strip()]
    if len(matches) < len(lines) or len({match.group(1, 3) for match in matches}) != 1:
        return "", lines, ""
    return matches[0][1], [match[2] for match in matches], matches[0][3]


def _runs_on(before: WrittenCue, cue: WrittenCue) -> bool:
    """Markup must stay in its cue, so cues that have any but a common style are not joined."""
    _, speech, _ = _unstyled([*before.text.values(), *cue.text.values()])
    first, second = " ".join(speech[: len(before.text)]), " ".join(speech[len(before.text) :])
    return (
        bool(first)
        and 0 <= cue.start - before.end <= LONGEST_PAUSE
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
