"""SubRip and WebVTT. A sentence that runs over lines or cues is translated whole, and split again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from html import escape
from itertools import accumulate

import regex
from turbohtml import unescape

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents.html import new_language
from nodemt_cli.documents.segments import Edit, Piece, Reader, Segment, raw_of
from nodemt_cli.documents.wrapping import split_like, unbreakable
from nodemt_cli.formats.subtitles import WrittenCue, written_cues
from nodemt_cli.text.words import SENTENCE_ENDS

MAX_LINES = 8  # of a sentence that runs over several cues
MAX_PAUSE_MS = 1500  # between two such cues

_MARKUP = re.compile(r"(<rt>[^<]*</rt>|<[^<> ][^<>]*>|\{\\[^{}]*\}|\{/?[biu]\}|\\[Nh])")
_TAG = re.compile(r"[<{](/?)([a-zA-Z]+)")
_STYLED_LINE = re.compile(r"((?:<(?:[biu]|c\.[^<>]*|font [^<>]*)>)++)([^<>]*+)((?:</\w+>)++)")
_DASH = "[-‐–—−]"
_LINE_START = rf"^(?:<[^<>]*+>|\{{\\[^{{}}]*+\}}|{_DASH}| |>>|&gt;&gt;){{0,10}}"
_NAME = r"\p{Lu}[\w.'-]*+(?: [\p{Lu}\d#]\w*+){0,2}"
_NEW_SPEAKER = regex.compile(
    r"(?:<[^<>]*+>|\{\\[^{}]*+\})*"
    rf"(?:{_DASH}|[♪♫\[]|# |>>|&gt;&gt;|<v[ .]|{_NAME}(?: ?\([^()]*+\))?\s?:(?!\S))"
)
# These stay where they are: a speaker's dash or name in capitals, notes, and the brackets around a sound.
_SOUND_START = rf"(?:{_LINE_START}|\p{{Lu}}{{2}} ?)\("
_FIXED = regex.compile(
    rf"[\[\]♪♫]|(?<![^\s>])#(?![^\s<])|{_DASH}(?<={_LINE_START}|[.!?…] +.)(?!\d)"
    rf"|(?=\p{{Lu}}{{2}})(?<={_LINE_START}|[.!?] )[\p{{Lu}}\p{{M}}\p{{Zs}}\d#.'-]{{2,30}}+"
    r"(?::(?=\s.{0,200}?\p{Ll}|\n|\Z)|(?=\([^()]*+\):))"
    rf"|\((?<={_SOUND_START})|\)(?<={_SOUND_START}[^()]{{1,80}}\)):?"
)
_LANGUAGE = re.compile(r"WEBVTT.*\n(?:(?!.*-->).+\n)*?Language: *([\w-]+)")
_TIMES = "00:00:00.000 --> 00:00:01.000"
_SENTENCE_END = re.compile(rf"[{SENTENCE_ENDS}♪♫\])][\"'”’»」]*\Z")


def parse(text: str, reader: Reader) -> list[Edit]:
    lines = dict(enumerate(text.split("\n"), 1))
    starts = dict(enumerate(accumulate((len(line) + 1 for line in lines.values()), initial=0), 1))
    cues, webvtt = written_cues(lines.values(), reader.name)
    first_lines = {min(cue.text) for cue in cues if cue.text}
    spell = partial(escape, quote=False) if webvtt else lambda speech: speech.replace("-->", "->")

    def write(numbers: list[int], opening: str, closing: str, pieces: list[Piece]) -> str | None:
        written = {number: lines[number] for number in range(numbers[0], numbers[-1] + 1)}
        lengths = [len(_MARKUP.sub("", lines[number])) for number in numbers]
        parts, shown = split_like(unbreakable(pieces).replace("\n", " "), lengths, _MARKUP), "…"
        for number, part in zip(numbers, parts, strict=True):
            # An empty line would end its cue. A cue with no words left goes on showing the last ones.
            if part or number in first_lines:
                shown = part or shown
                written[number] = opening + shown + closing
            else:
                del written[number]
        tags = raw_of(piece for piece in pieces if piece.kind != "text" and _MARKUP.fullmatch(piece.raw))
        is_same = "".join(_MARKUP.findall(raw_of(pieces))) == tags and _is_speech(filter(None, parts))
        return "\n".join(written.values()) if is_same else None

    language = _LANGUAGE.match(text)
    edits: list[Edit] = [(*language.span(1), partial(new_language, language[1], True))] if language else []
    for numbers in _utterances(cues):
        start, end = starts[numbers[0]], starts[numbers[-1] + 1] - 1
        opening, speech, closing = _unstyled(lines[number] for number in numbers)
        pieces, writer = _pieces("\n".join(speech), webvtt), partial(write, numbers, opening, closing)
        segment = Segment(pieces, f"line {numbers[0]}", text[start:end], writer, spell)
        edits.append((start, end, reader.add(segment)))
    return edits


def _is_speech(lines: Iterable[str]) -> bool:
    """Whether the parser takes each of these lines for a cue's text."""
    lines = list(lines)
    try:
        cues, _ = written_cues([_TIMES, *lines], "")
    except InputError:
        return False
    return len(cues[0].text) == len(lines)


def _utterances(cues: Sequence[WrittenCue]) -> Iterator[list[int]]:
    """Yield the numbers of the lines that are translated together."""
    last_lines = [_MARKUP.sub("", cue.text[max(cue.text)]) for cue in cues if cue.text]
    is_punctuated = 2 * sum(bool(_SENTENCE_END.search(line)) for line in last_lines) >= len(last_lines)
    numbers, previous = list[int](), ""
    for before, cue in zip([None, *cues], cues, strict=False):
        for index, (number, line) in enumerate(cue.text.items()):
            speech = _MARKUP.sub("", line).strip()
            if index:
                goes_on = speech[:1].islower() or not _SENTENCE_END.search(previous)
            else:
                goes_on = bool(before and _continues(before, cue, is_punctuated))
            ends_note = previous.endswith(("]", "♪", "♫"))
            if numbers and (
                ends_note or _NEW_SPEAKER.match(line) or not goes_on or len(numbers) >= MAX_LINES
            ):
                yield numbers
                numbers = []
            numbers.append(number)
            previous = speech
    if numbers:
        yield numbers


def _unstyled(lines: Iterable[str]) -> tuple[str, list[str], str]:
    """Split off the tags that surround every one of the lines, as italics often do."""
    lines = [line.strip() for line in lines]
    matches = [match for line in lines if (match := _STYLED_LINE.fullmatch(line)) and match[2].strip()]
    if len(matches) < len(lines) or len({match.group(1, 3) for match in matches}) != 1:
        return "", lines, ""
    return matches[0][1], [match[2] for match in matches], matches[0][3]


def _continues(before: WrittenCue, cue: WrittenCue, is_punctuated: bool) -> bool:
    """Whether a sentence runs from one cue into the next.

    In a file that ends its sentences with punctuation, it may continue with a name. Markup must stay in its
    cue, so cues are joined only if they have none but a shared style.
    """
    _, speech, _ = _unstyled([*before.text.values(), *cue.text.values()])
    first, second = " ".join(speech[: len(before.text)]), " ".join(speech[len(before.text) :])
    return (
        bool(first)
        and 0 <= cue.start - before.end <= MAX_PAUSE_MS
        and (second[:1].islower() or (is_punctuated and (first[-1].islower() or first[-1] == ",")))
        and not (_SENTENCE_END.search(first) or _MARKUP.search(first + second))
    )


def _pieces(text: str, webvtt: bool) -> list[Piece]:
    pieces: list[Piece] = []
    fixed = dict(match.span() for match in _FIXED.finditer(text))
    tags = dict(match.span() for match in _MARKUP.finditer(text))
    position = 0
    for start, end in sorted([*(fixed | tags).items(), (len(text), len(text))]):
        if start >= position:
            speech, raw = text[position:start], text[start:end]
            pieces.append(Piece("text", speech, unescape(speech) if webvtt else speech))
            pieces.append(_markup(raw) if start in tags else Piece("break", raw))
            position = end
    return [piece for piece in pieces if piece.raw]


def _markup(raw: str) -> Piece:
    tag = _TAG.match(raw)
    if raw == "\\N" or (tag and tag[2].lower() == "br"):
        return Piece("newline", raw)
    if tag and tag[2] == "v":  # a speaker
        return Piece("break", raw)
    return Piece("close" if tag[1] else "open", raw, tag[2].lower()) if tag else Piece("mark", raw)
