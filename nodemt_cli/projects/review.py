"""The list of segments for a reviewer, worst first, as CSV or as a page."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from typing import IO, NamedTuple

from nodemt_cli.documents import Segment
from nodemt_cli.formats.tables.delimited import text_cell
from nodemt_cli.memory import Memory
from nodemt_cli.projects.project import Outcome
from nodemt_cli.projects.record import LostEdit, copies_folder
from nodemt_cli.text.languages import Direction

ORIGIN = "review"  # in the file's receipt

_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Review</title>
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #8886; padding: .4em .6em; text-align: start; vertical-align: top }
th { background: Canvas; position: sticky; top: 0 }
td { overflow-wrap: break-word; white-space: pre-wrap }
.failed { background: #f802 }
</style>
<h1>Review</h1>
"""


class Item(NamedTuple):
    """One row of the list. The two texts have their markup as tokens, such as <x1> and {x2}."""

    file: str
    place: str
    source: str
    target: str
    origin: str
    confidence: float
    checks: str
    close_match: str = ""
    earlier_edit: str = ""
    placeholders: str = ""


def items(outcome: Outcome, memory: Memory) -> Iterator[Item]:
    """Yield an item for each segment, and for each problem and lost edit that belongs to none."""
    file, document = str(outcome.output), outcome.draft.document
    lost, shown = defaultdict[str, list[LostEdit]](list), set[tuple[str, str]]()
    for edit in outcome.lost:
        reason = f"{edit.reason} (see {copies_folder(outcome.output) / edit.copy})"
        lost[edit.successor].append(edit._replace(reason=reason))
    for segment, row in zip(document.segments, outcome.draft.rows, strict=True):
        problems, edits = list(map(segment.without_tokens, row.result.problems)), lost.pop(segment.text, [])
        shown.update((segment.place, problem) for problem in problems)
        origin, confidence = row.result.origin.replace("source", "model"), row.result.confidence
        if row.edited is not None:
            origin, confidence, problems = (
                "correction",
                1.0,
                [] if row.edited else ["deleted from the output"],
            )
        match = memory.closest(segment.text, segment.objects) if memory and origin != "memory" else None
        yield Item(
            file,
            segment.place,
            segment.text,
            row.text,
            origin,
            confidence,
            "; ".join([*(edit.reason for edit in edits), *problems]),
            f"{match.score:.0%}: {match.source} → {match.target}" if match else "",
            "\n".join(edit.text for edit in edits),
            _placeholders(segment),
        )
    for edit in (edit for edits in lost.values() for edit in edits):
        yield Item(file, "", "", "", "correction", 0.0, edit.reason, earlier_edit=edit.text)
    for problem in outcome.draft.job.problems:
        if problem not in shown:
            yield Item(file, problem.place, "", "", "model", 0.0, problem.message)


def write_csv(rows: Iterable[Item], direction: Direction, file: IO[str]) -> None:
    """`draft` repeats the translation, so that --memory can tell the rows that were edited."""
    file.write("\ufeff")  # for Excel, which would not read UTF-8 otherwise
    writer = csv.writer(file)
    writer.writerow([*_headings(direction), "draft"])
    for item in _worst_first(rows):
        writer.writerow(map(text_cell, [*_cells(item), item.target]))


def write_html(rows: Iterable[Item], direction: Direction, file: IO[str]) -> None:
    rows = _worst_first(rows)
    used = [index for index in range(len(Item._fields)) if index < 7 or any(item[index] for item in rows)]
    headings = "".join(f"<th>{escape(_headings(direction)[index])}</th>" for index in used)
    failed = sum(bool(item.checks) for item in rows)
    file.write(f"{_PAGE}<p>{len(rows):,} rows, worst first. {failed:,} failed a check.</p>\n")
    file.write(f"<table>\n<tr>{headings}</tr>\n")
    for item in rows:
        cells = _cells(item)
        row = "".join(f'<td dir="auto">{escape(cells[index])}</td>' for index in used)
        file.write(f'<tr class="{"failed" if item.checks else "passed"}">{row}</tr>\n')
    file.write("</table>\n</html>\n")


def _worst_first(rows: Iterable[Item]) -> list[Item]:
    return sorted(rows, key=lambda item: (not item.checks, item.confidence))


def _headings(direction: Direction) -> list[str]:
    languages = {"source": direction.source, "target": direction.target}
    return [languages.get(name, name.replace("_", " ")) for name in Item._fields]


def _cells(item: Item) -> list[str]:
    cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in item)
    return [cell.encode(errors="backslashreplace").decode() for cell in cells]


def _placeholders(segment: Segment) -> str:
    return ", ".join(f"{token} is {text}" for token, text in segment.objects.items() if text)
