"""The report of what preprocess read, kept and dropped."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nodemt_cli.data.language import Language
from nodemt_cli.preprocessing.filters import overlap
from nodemt_cli.preprocessing.spool import Rows, Spool, TokenizedSide

DROPPED_FILE = "dropped.txt"
_LINES_SHOWN = 10


def build_report(
    spool: Spool, sides: Sequence[TokenizedSide], languages: Sequence[Language], splits: Mapping[str, Rows]
) -> dict[str, Any]:
    """Build the report. A dropped pair counts for its file's split, and a held-out pair for its new one."""
    report: dict[str, Any] = {"splits": {}, "vocabulary": {}}
    for split, rows in splits.items():
        dropped = dropped_counts(spool, split)
        entry: dict[str, Any] = {
            "read": len(rows) + sum(dropped.values()),
            "kept": len(rows),
            "dropped": dropped,
        }
        if split == "train" or dropped:
            entry["dropped_lines"] = {reason: _first_lines(spool, split, reason) for reason in dropped}
        if fixed := int(np.isin(spool.fixed, rows).sum()):
            entry["mended"] = fixed
        if split == "train" and (corpora := spool.corpora(rows))[1:]:
            entry["corpora"] = [
                {"name": source.label, "kept": pairs} | ({"lexicon": True} if source.lexicon else {})
                for source, pairs in corpora
            ]
        if split != "train":
            entry["overlap"] = {
                part: int(hit.sum()) for part, hit in overlap(spool, rows, splits["train"]).items()
            }
        entry["tokens"], entry["unknown"] = {}, {}
        for side, language in zip(sides, languages, strict=True):
            counts = side.counts(rows)
            entry["tokens"][language.code] = counts.total()
            entry["unknown"][language.code] = sum(
                n for token, n in counts.items() if token not in language.words
            )
        report["splits"][split] = entry
    for language in languages:
        sizes = {"words": len(language.words.ordinary), "characters": len(language.characters.ordinary)}
        report["vocabulary"][language.code] = sizes
    return report


def dropped_counts(spool: Spool, split: str = "train") -> dict[str, int]:
    counts = np.bincount(spool.reason_ids[spool.rows_read(split)], minlength=len(spool.reasons)).tolist()
    return {reason: count for reason, count in zip(spool.reasons, counts, strict=True) if reason and count}


def dropped_lines(spool: Spool) -> Iterator[str]:
    reason_ids = spool.reason_ids
    for span in spool.spans:
        for row in span.start + np.flatnonzero(reason_ids[span.start : span.stop]):
            file, line = spool.origin(int(row), span)
            yield f"{file}:{line}: {spool.reasons[reason_ids[row]]}"


def _first_lines(spool: Spool, split: str, reason: str) -> dict[str, list[int]]:
    """Return the first few line numbers that were dropped for a reason, by file."""
    lines: dict[str, list[int]] = {}
    rows = spool.rows_read(split)
    for row in rows[spool.reason_ids[rows] == spool.reasons.index(reason)][:_LINES_SHOWN]:
        file, line = spool.origin(row, next(span for span in spool.spans if row < span.stop))
        lines.setdefault(str(file), []).append(line)
    return lines
