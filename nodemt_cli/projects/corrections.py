"""Reading a reviewer's corrections from an output, and finding their segments in a new source."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from nodemt_cli.documents import Document, Result, Segment
from nodemt_cli.documents.segments import TOKEN
from nodemt_cli.projects.matching import groups, link
from nodemt_cli.projects.record import Draft, LostEdit, Row

_AS_SIGNS = str.maketrans("01", ",'")
_LOCAL_LINK = re.compile(rb"""(\][(:] *<?#|href=["']#)([^\s)>"']+)""")
_IDENTITIES: list[Callable[[Segment], Hashable]] = [
    lambda segment: (segment.key, segment.text, segment.original),
    lambda segment: (segment.key, segment.text, segment.plain),
    lambda segment: (segment.text, segment.plain),
    lambda segment: segment.text,
]


def wording(segment: Segment) -> str:
    """Reduce a segment to what a reviewer changes, and an editor does not by saving it.

    That is its words, and where its pairs of tags and its objects lie among them. Each such place is written
    in binary with punctuation for digits, since `groups` would count a number as a word.
    """
    line = TOKEN.sub(lambda token: "" if token[0].endswith("/>") else token[0][0], segment.text)
    places = [match.start() for match in re.finditer("[<{]", "".join(line.split()))]
    return " ".join([*segment.plain.split(), *(f"{place:b}".translate(_AS_SIGNS) for place in places)])


def with_corrections(draft: Draft, edited: Document) -> Draft:
    """Return the draft with the edits that were made in its translation."""
    if edited.content == draft.content:
        return replace(draft, rows=[row._replace(edited=None) for row in draft.rows])
    rows = dict(zip(draft.document.segments, (row._replace(edited=None) for row in draft.rows), strict=True))
    written, found = _by_key(draft.translated.segments), _by_key(edited.segments)
    for key, sources in _by_key(draft.document.segments).items():
        # An output may be cut into other segments than its source was, so it is compared with itself.
        translations = [
            " ".join(replace(source, pieces=source.restore(rows[source].text) or []).plain.split())
            for source in sources
        ]
        plain = [" ".join(segment.plain.split()) for segment in written[key]]
        origins = {
            written[key][index]: sources[olds.start : olds.stop]
            for olds, news in groups(translations, plain)
            for index in news
        }
        shares = Counter(source for own in origins.values() for source in own)
        for before, after in _edits(written[key], found[key], edited.format in ("markdown", "html")):
            own = list(dict.fromkeys(source for segment in before for source in origins[segment]))
            is_single = len(own) == len(before) == len(after) == shares[own[0]] == 1 if own else False
            if (
                is_single
                and (text := _in_tokens_of(rows[own[0]].text, before[0], after[0]))
                and own[0].restore(text)
            ):
                rows[own[0]] = Row(own[0].text, Result(text, "correction", [], 1.0, after[0].state))
                continue
            for source in own or (sources if key else []):
                rows[source] = rows[source]._replace(edited=" ".join(segment.plain for segment in after))
    return replace(draft, rows=list(rows.values()))


def with_links_to_corrected_headings(edited: Document, written: dict[str, str], draft: Draft) -> Document:
    """A reviewer who corrects a heading need not correct the links to it. `written` has the ids until now."""
    anchors = draft.job.anchors()
    ids = {written.get(source, source).encode(): new.encode() for source, new in anchors.items()}
    content = _LOCAL_LINK.sub(lambda link: link[1] + ids.get(link[2], link[2]), edited.content)
    return edited if content == edited.content else draft.read(content, edited.name)


def carried_rows(old: Draft, document: Document) -> tuple[dict[Segment, Row], list[LostEdit]]:
    """Return the old rows of the segments that a new source still has, and the corrections of the others."""
    before, after, links = old.document.segments, document.segments, dict[int, int]()
    for identity in _IDENTITIES:
        links = link(list(map(identity, before)), list(map(identity, after)), links)
    # A translation from a memory depends on the code and placeholders too.
    rows = {
        after[other]: old.rows[index]
        for index, other in links.items()
        if old.rows[index].is_corrected or before[index].objects == after[other].objects
    }
    gone = [index for index in range(len(before)) if index not in links]
    if not any(old.rows[index].is_corrected for index in gone):
        return rows, []
    successors = {
        index: next((after[other].text for other in news if after[other] not in rows), "")
        for olds, news in groups(*([f"{s.key} {s.plain}" for s in side] for side in (before, after)))
        for index in olds
    }
    lost = []
    for index in gone:
        if (row := old.rows[index]).is_corrected:
            change = "has changed" if successors[index] else "is gone"
            what = "a correction" if row.text else "a deletion"
            reason = f'the source of {what} {change}: "{before[index].plain}"'
            lost.append(LostEdit(row.text, reason, successors[index], row.source * (row.edited is None)))
    return rows, lost


def _by_key(segments: Sequence[Segment]) -> dict[str, list[Segment]]:
    entries = defaultdict(list)
    for segment in segments:
        entries[segment.key].append(segment)
    return entries


def _edits(
    written: list[Segment], found: list[Segment], by_spelling: bool
) -> Iterator[tuple[list[Segment], list[Segment]]]:
    """Yield the segments that were edited or approved, with what they became. A move is no edit.

    With `by_spelling`, a change inside markup counts too, such as a link's address.
    """

    def details(segment: Segment) -> tuple[object, ...]:
        pieces = segment.markup.values() if by_spelling else ()
        return segment.state, *(piece.raw for piece in pieces if not piece.nested)

    old, new, changed = list(map(wording, written)), list(map(wording, found)), []
    for olds, news in groups(old, new):
        joint = " " if written and written[0].key else "\n"  # a CAT tool may cut an entry into sentences
        if joint.join(old[olds.start : olds.stop]) != joint.join(new[news.start : news.stop]):
            changed.append((olds, news))
        elif olds and details(found[news[0]]) != details(written[olds[0]]):
            yield written[olds.start : olds.stop], found[news.start : news.stop]
    moved = {old[n] for olds, _ in changed for n in olds} & {new[n] for _, news in changed for n in news}
    for olds, news in changed:
        yield (
            [written[n] for n in olds if old[n] not in moved],
            [found[n] for n in news if new[n] not in moved],
        )


def _in_tokens_of(line: str, written: Segment, edited: Segment) -> str | None:
    """Spell an edited segment with the tokens of the line that it was written from.

    Tags that the reviewer added are left out. Return None if code or a placeholder was added.
    """
    tokens, own = TOKEN.findall(line), TOKEN.findall(written.text)
    if len(tokens) != len(own):
        return None
    original, free, wanted = dict(zip(own, tokens, strict=True)), _markup(written), _markup(edited)
    names: dict[str, str] = {}
    for depth in (2, 1):  # first the markup that is spelled the same, then any of the same kind
        for token, markup in wanted.items():
            match = next((other for other in free if free[other][:depth] == markup[:depth]), None)
            if match and token not in names:
                names[token] = original[match]
                names[token.replace("<", "</")] = original.get(match.replace("<", "</"), names[token])
                del free[match]
    if any(token not in names and kind == "object" for token, (kind, _) in wanted.items()):
        return None
    return TOKEN.sub(
        lambda token: names.get(token[0], " " * token[0].startswith(("<br", "<hr"))), edited.text
    )


def _markup(segment: Segment) -> dict[str, tuple[str, str]]:
    """Return the kind and the spelling of each token. A pair of tags is listed by its first."""
    pieces, markup = segment.markup, dict[str, tuple[str, str]]()
    for token, piece in pieces.items():
        if not token.startswith("</"):
            spelling = piece.raw + pieces.get(token.replace("<", "</"), piece).raw
            markup[token] = piece.kind, spelling if spelling and "\0" not in spelling else piece.value
    return markup
