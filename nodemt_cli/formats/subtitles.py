"""SubRip and WebVTT files, and pairing their cues by time.

They are parsed here because pysubs2 takes WebVTT's notes and cue names, and any damaged time, for speech.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS, too_long
from nodemt_cli.formats.files.lines import HEAD_LINES
from nodemt_cli.formats.pairs import Pair
from nodemt_cli.text.normalize import tidy

_TIME = r"(?:([0-9]{1,4}):)?([0-9]{1,2}):([0-9]{1,2})[,.]([0-9]{1,3})"
_TIMES = re.compile(rf"{_TIME} ?--> ?{_TIME}(?: .*)?")
_START = re.compile(rf"\A(WEBVTT(?![^ \n])|\[Script Info\]$|{_TIME} ?-->)|^\d+\n+{_TIME} ?-->", re.M)
_BROKEN_TIMES = re.compile(r"\d:\d\d[,.]\d{3} ?[-–—]+>|--> ?\d+:\d|\d:\d\d:\d\d,\d{3}")
_NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(?![^ ])")
_SUBRIP_MARKUP = re.compile(r"</?(?:[bius]|font)(?: [^<>]*)?>|\{\\[^{}]*\}|\{/?[biu]\}", re.I)
_WEBVTT_MARKUP = re.compile(r"<rt>[^<]*|<[^<> ][^<>]*>|&#\d{20,};?")  # <rt> holds a reading aid
_BREAK = re.compile(r"<br ?/?>|\\[Nh]")
_MAX_DRIFT_MS = 200  # at each end of a cue
_SAME_MS = 50  # rounding to frames


class Cue(NamedTuple):
    start: int  # milliseconds
    end: int
    line: int
    text: str


class WrittenCue(NamedTuple):
    start: int
    end: int
    line: int
    text: dict[int, str]  # its lines, by their numbers


def is_subtitles(lines: Sequence[str]) -> bool:
    return bool(_START.search("\n".join(map(tidy, lines[:HEAD_LINES])).lstrip()))


def read_cues(lines: Iterable[str], name: str) -> list[Cue]:
    cues, webvtt = written_cues(lines, name)
    return [
        Cue(start, end, line, _speech(text.values(), webvtt, name, line)) for start, end, line, text in cues
    ]


def written_cues(lines: Iterable[str], name: str) -> tuple[list[WrittenCue], bool]:
    """Return the cues with their markup, and whether they are WebVTT."""
    timed: list[WrittenCue] = []
    webvtt = False
    for block in _blocks(lines):
        timings = [_TIMES.fullmatch(line) for _, line in block] + [None]
        webvtt = webvtt or block[0][1].startswith("WEBVTT")
        if webvtt and _NO_CUE.match(block[0][1]) and not any(timings):
            continue
        in_cue = False
        for place, (number, line) in enumerate(block):
            if times := timings[place]:
                timed.append(WrittenCue(*_span(times), number, {}))
                in_cue = True
            elif timings[place + 1] and (line.isdigit() or (webvtt and not in_cue)):
                continue  # the cue's number or name
            # People leave blank lines inside SubRip cues, but a number after one starts another cue.
            elif _BROKEN_TIMES.search(line) or (
                timed and not in_cue and (webvtt or (line.isdigit() and timed[-1].text))
            ):
                raise InputError(
                    f"{name}, line {number}: a cue's times are missing or damaged. "
                    "Write them as in 00:01:02,500 --> 00:01:04,000."
                )
            elif timed:  # anything before the first cue is a title
                timed[-1].text[number] = line
    if not timed:
        raise InputError(f"{name} has no SubRip or WebVTT cue. Save its subtitles in one of those formats.")
    return timed, webvtt


def _blocks(lines: Iterable[str]) -> Iterator[list[tuple[int, str]]]:
    """Yield the runs of lines between blank ones, with their numbers."""
    # YouTube begins a cue with a line of one space.
    pairs = enumerate(pairwise(chain([""], lines)), 1)
    kept = ((number, tidy(line)) for number, (before, line) in pairs if line != " " or "-->" not in before)
    runs = groupby(kept, lambda item: bool(item[1]))
    return (list(run) for filled, run in runs if filled)


def _span(times: re.Match[str]) -> tuple[int, int]:
    return _milliseconds(*times.groups()[:4]), _milliseconds(*times.groups()[4:])


def _milliseconds(hours: str | None, minutes: str, seconds: str, fraction: str) -> int:
    return ((int(hours or 0) * 60 + int(minutes)) * 60 + int(seconds)) * 1000 + int(fraction.ljust(3, "0"))


def _speech(lines: Iterable[str], webvtt: bool, name: str, number: int) -> str:
    text = _BREAK.sub(" ", " ".join(lines))
    if len(text) > MAX_LINE_CHARACTERS:
        raise too_long(name, number)
    return tidy(html.unescape(_WEBVTT_MARKUP.sub("", text)) if webvtt else _SUBRIP_MARKUP.sub("", text))


def pair_cues(sources: Sequence[Cue], targets: Sequence[Cue], name: str) -> list[Pair]:
    """Two cues are a pair if they are on screen together for most of their time, and with no other cue."""
    if [cue[:2] for cue in sources] == [cue[:2] for cue in targets]:
        return [(left.line, left.text, right.text, "") for left, right in zip(sources, targets, strict=True)]
    partners = dict(_matches(sources, targets))
    # When the files are timed for different cuts of a film, some cues meet by chance.
    if 2 * len(partners) <= min(len(sources), len(targets)) or _is_delayed(sources, targets, partners):
        raise InputError(
            f"{name} are timed differently, so their cues cannot be paired. "
            "Synchronise them in a subtitle editor, or align their text and give it one sentence a line."
        )
    paired = set(partners.values())
    return [
        (cue.line, cue.text, partners[cue].text, "") if cue in partners else (cue.line, "", "", "unaligned")
        for cue in sources
    ] + [(-cue.line, "", "", "unaligned") for cue in targets if cue not in paired]


def _matches(sources: Sequence[Cue], targets: Sequence[Cue]) -> Iterator[tuple[Cue, Cue]]:
    for group in _overlapping(sources, targets):
        if len(group[0]) == len(group[1]) == 1:
            (left,), (right,) = group
            together = min(left.end, right.end) - max(left.start, right.start)
            if 2 * together > max(left.end, right.end) - min(left.start, right.start):
                yield left, right


def _overlapping(*sides: Sequence[Cue]) -> Iterator[list[list[Cue]]]:
    """Yield the runs of cues that overlap by more than their edges, each sorted into its side."""
    spans = sorted(
        (cue.start + (edge := min(_MAX_DRIFT_MS, (cue.end - cue.start) // 10)), cue.end - edge, side, cue)
        for side, cues in enumerate(sides)
        for cue in cues
    )
    group: list[list[Cue]] = [[], []]
    reach = 0
    for start, end, side, cue in spans:
        if start >= reach:
            yield group
            group = [[], []]
        group[side].append(cue)
        reach = max(reach, end)
    yield group


def _is_delayed(sources: Sequence[Cue], targets: Sequence[Cue], partners: dict[Cue, Cue]) -> bool:
    """Whether one file has all the other's times, but so much later that cues meet their neighbours."""
    if len(sources) != len(targets):
        return False
    in_order = list(zip(sources, targets, strict=True))
    delays = [right.start - left.start for left, right in in_order]
    return max(delays) - min(delays) <= _SAME_MS and any(
        partners.get(left, right) != right for left, right in in_order
    )
