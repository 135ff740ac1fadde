"""The terms of a TBX term base, in version 2 (<martif>) or 3 (<tbx>)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nodemt_cli.formats.inline_codes import plain_text
from nodemt_cli.formats.pairs import Pair, annotate
from nodemt_cli.formats.xml_stream import Element, stream_units
from nodemt_cli.text.languages import Direction

ROOTS = ("martif", "tbx", "TBX")

# The values that terminology tools export, TBX's "deprecatedTerm-admn-sts" among them.
FORBIDDEN = re.compile(
    r"forbid|prohibit|deprecat|supersed|obsolet|reject|bann|block|avoid|(do )?not|don.t", re.I
)
PREFERRED = re.compile(r"prefer|approv|recommend|standard", re.I)

_STATUS = re.compile(r"(administrative|usage|term)?[ _-]?status|normativeAuthorization", re.I)


class _Term(NamedTuple):
    line: int
    text: str
    status: str


def tbx_pairs(text: Iterable[str], direction: Direction, name: str, forbidden: bool) -> Iterator[Pair]:
    """Pair each source term of a concept with its preferred target term, or else its first.

    With `forbidden`, the target terms that must not be used are paired too, with that word as their note.
    """
    seen: dict[str, None] = {}
    for concept in stream_units(text, {"termEntry", "conceptEntry"}, name):
        terms: dict[str, list[_Term]] = defaultdict(list)
        for section in concept.children("langSet") + concept.children("langSec"):
            terms[section.attribute("lang")] += filter(None, map(_term, section))
        seen.update(dict.fromkeys(labels := list(terms)))
        if not (indices := direction.locate(labels, f"{name}, line {concept.line}")):
            yield concept.line, "", "", "missing_language"
            continue
        sources, targets = (terms[labels[index]] for index in indices)
        banned = [term for term in targets if FORBIDDEN.match(term.status)]
        allowed = sorted(
            set(targets) - set(banned), key=lambda t: (not PREFERRED.match(t.status), targets.index(t))
        )
        for source in sources:
            for target in allowed[:1]:
                yield target.line, source.text, target.text, ""
            for target in banned if forbidden else ():
                yield annotate(
                    (target.line, source.text, target.text, ""), ["status"], ["forbidden"], ["status"]
                )
    if not direction.is_among(list(seen)):
        raise direction.not_found(name, seen)


def _term(group: Element) -> _Term | None:
    """Read a <tig>, an <ntig> or a <termSec>. Version 3 may write a note as an element of its own name."""
    term = next((element for element in group.iter() if element.name == "term"), None)
    if not (term and (text := " ".join(plain_text(term).split()))):
        return None
    notes = {note.get("type") or note.name: (note.text or "").strip() for note in group.iter()}
    statuses = [value for kind, value in notes.items() if _STATUS.fullmatch(kind)]
    if notes.get("forbidden", "").lower() in ("true", "yes") or any(map(FORBIDDEN.match, statuses)):
        statuses = ["forbidden"]
    return _Term(term.line, text, next(iter(statuses), ""))
