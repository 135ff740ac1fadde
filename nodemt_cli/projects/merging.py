"""A three-way merge, for the edits that belong to no single segment.

Such edits merge, split, add or delete paragraphs, or change code, markup and comments. Files are compared in
chunks: a paragraph or entry, or a line outside of those. An edit is applied only to chunks that the new draft
has unchanged, and only if the result parses to the expected segments.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import Document
from nodemt_cli.formats.files.encodings import marked_encoding
from nodemt_cli.projects import word_body
from nodemt_cli.projects.corrections import wording
from nodemt_cli.projects.matching import groups, link
from nodemt_cli.projects.record import Draft, LostEdit

MAX_SINGLE_TRIES = 50  # edits that are tried one by one, if together they fail the check

_CUE_NUMBER = re.compile(r"(?m)^\d+(?= *\n.*-->)")
_XLIFF_NOISE = re.compile(r' (?:state-qualifier|subState|origin)="[^"]*"|(?:^|\n)\s*(?=<)')


class Chunk(NamedTuple):
    key: str  # what is compared
    text: str
    tail: str = ""  # the white space after it

    @property
    def ends_block(self) -> bool:
        return self.tail.count("\n") > 1


class _Edit(NamedTuple):
    place: range  # in the new draft's chunks
    chunks: list[Chunk]
    description: LostEdit | None  # None for a change of layout


def distance(first: Document, second: Document) -> int:
    """Count the chunks that only one of two files has."""
    ours, theirs = (Counter(chunk.key for chunk in _chunks(document)) for document in (first, second))
    return ((ours - theirs) + (theirs - ours)).total()


def merge(old: Draft, edited: Document, new: Draft) -> tuple[bytes, list[LostEdit]]:
    """Make the edits that lead from the old draft to `edited` in the new one. List those that do not fit."""
    if old.content in (new.content, edited.content):
        return edited.content if old.content == new.content else new.content, []
    before, after, target = map(_chunks, (old.translated, edited, new.translated))
    links = link([chunk.key for chunk in before], [chunk.key for chunk in target])
    edits, lost = list[_Edit](), []
    for olds, news in groups([chunk.key for chunk in before], [chunk.key for chunk in after]):
        was, now = before[olds.start : olds.stop], after[news.start : news.stop]
        if [(chunk.key, chunk.tail) for chunk in was] == [(chunk.key, chunk.tail) for chunk in now]:
            continue
        description, place = _describe(was, now, edited.format), _place(olds, links)
        if not was and olds.start and before[olds.start - 1].ends_block and not now[-1].ends_block:
            place = _block_start(olds.start, before, target, links)
        fitted = None if place is None else _fitted(was, now, target[place.start : place.stop], edited.format)
        if place is None or fitted is None:
            lost.append(description)
        else:
            edits.append(_Edit(place, fitted, description))

    added, removed = (_segments(a) - _segments(b) for a, b in pairwise([edited, old.translated, edited]))
    expected, most = _segments(new.translated), _entries(new.translated) | _entries(edited)

    def is_sound(chosen: list[_Edit]) -> bool:
        try:
            merged = new.read(_apply(chosen, target, new.translated), edited.name)
        except InputError:
            return False
        found = _segments(merged)
        return not (found - expected - added or expected - found - removed or _entries(merged) - most)

    if edits and not is_sound(edits):
        tried, edits = edits, []
        for edit in tried:
            if len(tried) <= MAX_SINGLE_TRIES and is_sound([*edits, edit]):
                edits.append(edit)
            else:
                lost.append(edit.description)
    content = _apply(edits, target, new.translated) if edits else new.content
    if edited.format == "docx":  # its headers and notes have no chunks
        missing = added - _segments(new.read(content, edited.name))
        lost += [
            LostEdit(segment.plain, f"an edit in {segment.place} does not fit the new draft")
            for segment in edited.segments
            if (segment.key, wording(segment)) in missing and not segment.place.startswith(word_body.PART)
        ]
    return content, list(filter(None, lost))


def _segments(document: Document) -> Counter[tuple[str, str]]:
    return Counter((segment.key, wording(segment)) for segment in document.segments)


def _entries(document: Document) -> Counter[str]:
    return Counter(segment.key for segment in document.segments if segment.key)


def _place(olds: range, links: dict[int, int]) -> range | None:
    """Find old chunks in the new draft. An addition goes after its old neighbour, or else before the next."""
    if olds:
        start = links.get(olds.start, -2)
        is_whole = all(links.get(index) == other for other, index in enumerate(olds, start))
        return range(start, start + len(olds)) if is_whole else None
    if olds.start - 1 in links or not olds.start:
        return range(start := links.get(olds.start - 1, -1) + 1, start)
    return range(links[olds.start], links[olds.start]) if olds.start in links else None


def _block_start(index: int, before: list[Chunk], target: list[Chunk], links: dict[int, int]) -> range | None:
    """Find the place for an addition that opens a block, such as a comment on an entry."""
    while index not in links:
        if index == len(before) or before[index].ends_block:
            return None
        index += 1
    start = links[index]
    while start and not target[start - 1].ends_block:
        start -= 1
    return range(start, start)


def _fitted(was: list[Chunk], now: list[Chunk], replaced: list[Chunk], format: str) -> list[Chunk] | None:
    """Adapt edited chunks to their new place."""
    if format != "docx":
        keeps_tail = was and now and was[-1].tail == now[-1].tail
        return [*now[:-1], now[-1]._replace(tail=replaced[-1].tail)] if keeps_tail else now
    text = word_body.fitted(_joined(now), _joined(replaced))
    return None if text is None else [Chunk("", text)]


def _describe(was: list[Chunk], now: list[Chunk], format: str) -> LostEdit | None:
    if len({re.sub(r'[\s"]', "", "".join(chunk.key for chunk in side)) for side in (was, now)}) == 1:
        return None
    old, new = (
        " ".join(word_body.run_text(chunk.text) if format == "docx" else chunk.text for chunk in side).strip()
        for side in (was, now)
    )
    what = f'{"an edit" if new else "the deletion"} of "{old}"' if old else "an addition"
    return LostEdit(new, f"{what} does not fit the new draft")


def _apply(edits: Sequence[_Edit], target: list[Chunk], document: Document) -> bytes:
    chunks, position = list[Chunk](), 0
    for place, new, _ in sorted(edits, key=lambda edit: (edit.place.start, edit.place.stop)):
        chunks += [*target[position : place.start], *new]
        position = max(position, place.stop)
    chunks += target[position:]
    if document.format == "docx":
        return word_body.with_body(document.content, _joined(chunks))
    if document.format == "json":
        for index, (chunk, following) in enumerate(pairwise(chunks)):
            if chunk.text[-1:] not in "{[:" and following.text.lstrip()[:1] not in "}],:":
                chunks[index] = chunk._replace(tail=f",{chunk.tail}")
    text = _joined(chunks).rstrip(" \t\n") + document.text[len(document.text.rstrip(" \t\n")) :]
    if document.format == "subtitles":
        first = _CUE_NUMBER.search(document.text)
        numbers = count(int(first[0][:9]) if first else 1)
        text = _CUE_NUMBER.sub(lambda _: str(next(numbers)), text)
    return _encoded_like(document, text)


def _encoded_like(document: Document, text: str) -> bytes:
    """A line that the document has keeps its line end, and any other gets the most common one."""
    encoding = marked_encoding(document.content)
    ends = re.findall(r"\r\n?|\n", document.content.decode(encoding or "utf-8", "replace"))
    usual = Counter(ends or ["\n"]).most_common(1)[0][0]
    *lines, last = text.split("\n")
    links = link(lines, document.text.split("\n")[: len(ends)])
    text = "".join(line + (ends[links[n]] if n in links else usual) for n, line in enumerate(lines)) + last
    return ("\ufeff" * bool(encoding) + text).encode(encoding or "utf-8")


def _joined(chunks: Sequence[Chunk]) -> str:
    return "".join(chunk.text + chunk.tail for chunk in chunks)


def _chunks(document: Document) -> list[Chunk]:
    """JSON's commas and the numbers of cues are left out, since they depend on what lies around them."""
    if document.format == "docx":
        return [Chunk(key, xml) for key, xml in word_body.chunks(document)]
    text, cuts, position = document.text, [0], 0
    for start, end in [*document.ranges, (len(text), len(text))]:
        inner = text[start:end]
        start, end = end - len(inner.lstrip()), start + len(inner.rstrip())
        lines = [position + match.end() for match in re.finditer("\n", text[position:start])]
        cuts += lines or [start] * (0 < position <= start < len(text))
        position = max(position, start, end)
    cuts = [0, *(start for start, end in pairwise([*cuts[1:], len(text)]) if text[start:end].strip())]
    chunks = []
    for start, end in pairwise([*cuts, len(text)]):
        body = text[start:end].rstrip(" \t\n" + "," * (document.format == "json"))
        tail = text[start + len(body) : end].replace(",", "") if end < len(text) else "\n\n"
        if document.format == "subtitles":
            body = "0" if _CUE_NUMBER.match(text, start) else _CUE_NUMBER.sub("0", body)
        chunks.append(Chunk(_XLIFF_NOISE.sub("", body) if document.format == "xliff" else body, body, tail))
    return chunks
