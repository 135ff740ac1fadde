"""Sentence pairs, and picking them from units that name their languages."""

from collections.abc import Collection, Iterable, Iterator

from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS, too_long
from nodemt_cli.text.languages import Direction

# Line number, source, target, and the reason for dropping the pair ("" to keep it). With two files, the line
# is in the source file, or in the target file if the number is negative.
Pair = tuple[int, str, str, str]
# Line number, the text under each language label, and the reason for dropping the unit.
Unit = tuple[int, dict[str, str], str]


class AnnotatedPair(Pair):
    """A pair from a table, with the cell of one further column."""

    note: str


def annotate(pair: Pair, labels: Iterable[str], cells: Iterable[str], headings: Collection[str]) -> Pair:
    """Attach the first cell whose label is one of `headings`, which are in lower case."""
    annotated = AnnotatedPair(pair)
    notes = (cell for label, cell in zip(labels, cells, strict=False) if label.strip().lower() in headings)
    annotated.note = next(notes, "").strip()
    return annotated


def pairs_of_units(
    units: Iterable[Unit], direction: Direction, name: str, remedy: str = "", extra: Collection[str] = ()
) -> Iterator[Pair]:
    """Pick two languages from each unit. A file in which no unit has both is refused."""
    seen: dict[str, None] = {}
    found = False
    labels: tuple[str, ...] = ()
    indices = None
    for number, texts, problem in units:
        if tuple(texts) != labels:
            labels = tuple(texts)
            indices = direction.locate(labels, f"{name}, line {number}")
        if indices:
            found = True
            source, target = texts[labels[indices[0]]], texts[labels[indices[1]]]
            if len(source) > MAX_LINE_CHARACTERS or len(target) > MAX_LINE_CHARACTERS:
                raise too_long(name, number)
            pair = (number, "", "", problem) if problem else (number, source, target, "")
            yield annotate(pair, labels, texts.values(), extra) if extra else pair
        else:
            if len(seen) < 100:
                seen.update(dict.fromkeys(labels))
            yield number, "", "", problem or ("missing_language" if any(texts.values()) else "empty")
    if not found:
        raise direction.not_found(name, seen, remedy)
