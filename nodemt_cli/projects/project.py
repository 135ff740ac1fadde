"""Bringing the translations of files up to date."""

import logging
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from nodemt_cli.core import __version__
from nodemt_cli.core.errors import FormatError, InputError, UsageError
from nodemt_cli.core.files import checksum, path_from, real_path
from nodemt_cli.core.replacing import open_output, recorded_origin
from nodemt_cli.documents import Document, Job, Result, Segment, read_document
from nodemt_cli.documents.segments import TOKEN
from nodemt_cli.projects.corrections import carried_rows, with_corrections, with_links_to_corrected_headings
from nodemt_cli.projects.merging import distance, merge
from nodemt_cli.projects.record import (
    Draft,
    LostEdit,
    Record,
    Row,
    copies_folder,
    digest,
    keep_copy,
    read_records,
    stored_source,
    write_records,
)
from nodemt_cli.text.languages import Direction, bcp47
from nodemt_cli.translation.request import Request, Translation

logger = logging.getLogger(__name__)

MIN_SHARED_SEGMENTS = 0.5  # for a file in another place to count as a new version of an output's source


@dataclass
class Outcome:
    """One file's translation, in which `content` is the draft with the edits that were carried over."""

    output: Path
    draft: Draft
    content: bytes
    lost: list[LostEdit] = field(default_factory=list)
    is_written: bool = True


class _Last(NamedTuple):
    """An output as it is now. `edited` is None if it is missing or cannot be read."""

    record: Record
    draft: Draft  # with the corrections of single segments
    content: bytes
    edited: Document | None


class _Unchanged(Exception):
    """Leaves `open_output` without replacing the file."""


def settings_digest(options: Mapping[str, Any], paths: Iterable[Path]) -> str:
    """Hash what translations depend on. Files count by their content, so that they can be moved."""
    files = (file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path]))
    contents = [checksum(file) if file.is_file() else uuid.uuid4().hex for file in files]  # never a pipe's
    return digest(repr([__version__, sorted(options.items()), contents]).encode())


def is_translation(path: Path, language: str) -> bool:
    """Whether `translate` wrote this file in this language."""
    return (recorded_origin(path) or "").startswith(f"translate into {bcp47(language)} from ")


@dataclass
class Project:
    """Translates files, each distinct segment only once. `translate` also gets the name of the file."""

    translate: Callable[[list[Request], str], Iterable[Translation]]
    direction: Direction
    settings: str
    inputs: Collection[Path] = ()
    format: str | None = None
    encoding: str | None = None
    force: bool = False

    def __post_init__(self) -> None:
        self._known: dict[str, Translation] = {}
        self._links: dict[tuple[Path, Path], dict[str, str]] = {}  # of each source with its output
        self._anchors: dict[Path, dict[str, str]] = {}  # of each output
        self._inputs = {_identity(path): path for path in self.inputs if path.is_file()}

    def is_current(self, source: Path, output: Path) -> bool:
        """Tell, without parsing either file, that nothing has changed since the last run."""
        if not (source.is_file() and output.is_file()) or _identity(output) in self._inputs:
            return False
        now = self._origin(source, output), self.settings, checksum(source), checksum(output)
        records = self._records(output)
        then = [(old.origin, old.settings, old.source["checksum"], old.checksum) for old in records]
        if then == [now]:
            self._links[source, output] = records[0].links
        return then == [now]

    def read(self, source: Path) -> Document:
        return read_document(source, self.direction.source, self.format, self.encoding, "; or give --format")

    def draft(self, document: Document, output: Path, rows: Mapping[Segment, Row] = {}) -> Outcome:
        """Translate the segments that have no row, or whose row no longer fits."""
        links: dict[str, str] = {}
        job = Job(document, self.direction, lambda link: links.setdefault(link, self._relinked(output, link)))
        kept = {segment: row for segment, row in rows.items() if job.offer(segment, row.result)}
        while requests := job.requests():
            new = [request for request in requests if repr(request) not in self._known]
            if new:
                self._known.update(zip(map(repr, new), self.translate(new, document.name), strict=True))
            job.accept(self._known[repr(request)] for request in requests)
        results = [
            kept.get(segment) or Row(segment.text, job.results[segment]) for segment in document.segments
        ]
        draft = Draft(document, self.direction, results, links)
        draft.job = job
        return Outcome(output, draft, draft.content)

    def update(self, source: Path, output: Path) -> Outcome:
        """Write a file's translation, with the edits that were made in its last one.

        While the output is being replaced, the records of both its versions are on disk.
        """
        document, origin = self.read(source), self._origin(source, output)
        records = [record for record in self._records(output) if self._continues(record, document, output)]
        same_file = self._inputs.get(_identity(output)) if output.exists() else None
        # The record vouches for an output with edits. Its receipt must not, in case the record is lost.
        receipt, force = origin + ", and edits" * bool(records), self.force or bool(records)
        writing = open_output(
            output, "wb", inputs=[same_file] if same_file else [], origin=receipt, force=force
        )
        with suppress(_Unchanged), writing as file:
            existing = output.read_bytes() if output.is_file() else b""
            last = self._last(records, document.name, output, existing) if records else None
            outcome = self._revise(document, output, last) if last else self.draft(document, output)
            record = self._record(origin, outcome)
            if output.is_file() and output.read_bytes() != existing:
                raise UsageError(f"{output} was edited during its translation. Run the command again.")
            if output.is_file() and outcome.content == existing:
                outcome.is_written = False
                raise _Unchanged
            if last or not output.exists():
                write_records(output, [last.record, record] if last and last.edited else [record])
            file.write(outcome.content)
        if output.is_file() and self._records(output) != [record]:
            write_records(output, [record])
        self._anchors[real_path(output)] = record.anchors
        if source.is_file() and output.is_file():
            self._links[source, output] = record.links
        return outcome

    def update_links(self) -> None:
        """Write again the files that link to a heading which was translated after them."""
        for (source, output), links in list(self._links.items()):
            if any(self._relinked(output, old) != new for old, new in links.items()):
                self.update(source, output)
                logger.info("Updated the links in %s.", output)

    def _last(self, records: list[Record], name: str, output: Path, content: bytes) -> _Last:
        """Read an output's edits. Of two records, the output is of the one that it is closer to."""
        drafts = [(record, record.draft(self.direction, name)) for record in records]
        record, draft = drafts[0]
        if edited := self._read_output(draft, output, content):
            if drafts[1:]:
                distances = [distance(draft.translated, edited) for _, draft in drafts]
                record, draft = drafts[distances.index(min(distances))]
            draft = with_corrections(draft, edited)
            edited = with_links_to_corrected_headings(edited, record.anchors, draft)
        before, now = (sum(row.edited == "" for row in rows) for rows in (record.rows, draft.rows))
        if now > before:
            logger.warning("%s lacks %d of its segments, which count as deleted on purpose.", output, now)
        return _Last(replace(record, rows=draft.rows), draft, content, edited)

    def _revise(self, document: Document, output: Path, last: _Last) -> Outcome:
        """Translate a new version, and keep a copy of the output unless all of it is accounted for."""
        folder = copies_folder(output)
        earlier = [edit for edit in last.record.lost if (folder / edit.copy).exists()]
        rows, lost = carried_rows(last.draft, document)
        if last.edited:
            rows = dict(_returning(earlier, document)) | rows
        else:
            rows = {segment: row for segment, row in rows.items() if not row.is_corrected}
            had_edits = last.content or any(row.is_corrected for row in last.draft.rows)
            lost = [LostEdit("", "the file was translated anew, without its corrections")] * bool(had_edits)
        outcome = self._merged(document, output, last, rows)
        listed = {_words(edit.text) for edit in lost}
        lost += [edit for edit in outcome.lost if _words(edit.text) not in listed]
        if lost or last.content not in (b"", outcome.content, last.draft.content):
            copy = keep_copy(output, last.content or last.draft.content)
            lost = [edit._replace(copy=copy.name) for edit in lost]
            _report(output, copy, lost, document.format)
        corrected = {row.source for row in outcome.draft.rows if row.is_corrected}
        unsettled = [edit for edit in earlier if not corrected & {edit.successor, edit.source}]
        outcome.lost = list(dict.fromkeys([*unsettled, *lost]))
        return outcome

    def _merged(self, document: Document, output: Path, last: _Last, rows: dict[Segment, Row]) -> Outcome:
        """An edited segment keeps its old translation, but only if the edit can be carried over."""
        is_fresh = last.record.settings == self.settings
        rows = {segment: row for segment, row in rows.items() if row.is_corrected or is_fresh}
        outcome = self.draft(document, output, rows)
        if not last.edited:
            return outcome
        new = outcome.draft
        outcome.content, outcome.lost = merge(last.draft, last.edited, new)
        found = with_corrections(new, new.read(outcome.content, str(output))).rows
        freed = {}
        for segment, row, now in zip(document.segments, new.rows, found, strict=True):
            if row.edited is not None and now == row._replace(edited=None):
                freed[segment] = now
            elif segment in rows and rows[segment].is_corrected and not row.is_corrected:
                reason = "a correction does not fit the new markup of its source"
                outcome.lost.append(LostEdit(rows[segment].text, reason, segment.text))
        return self._merged(document, output, last, rows | freed) if freed else outcome

    def _record(self, origin: str, outcome: Outcome) -> Record:
        draft, written = outcome.draft, digest(outcome.content)
        source = stored_source(draft.document)
        return Record(
            origin, self.settings, written, source, draft.rows, outcome.lost, draft.links, draft.job.anchors()
        )

    def _read_output(self, draft: Draft, output: Path, content: bytes) -> Document | None:
        """Return None for an output that was deleted or emptied, or that is broken and may be replaced."""
        try:
            return draft.read(content, str(output)) if content else None
        except InputError as error:
            if self.force:
                return None
            raise InputError(f"{error} Or give --force to translate it anew, without its edits.") from error

    def _relinked(self, output: Path, link: str) -> str:
        """Point a link to the heading of another file at that heading's translation."""
        name, _, anchor = link.partition("#")
        if name.startswith(("/", "\\")):  # only the site knows where its root is
            return link
        with suppress(OSError, ValueError, FormatError):
            path = real_path(output.parent / (unquote(name) + ".md" * (not Path(name).suffix)))
            if path not in self._anchors:
                self._anchors[path] = next((record.anchors for record in read_records(path)), {})
            return f"{name}#{self._anchors[path].get(unquote(anchor), anchor)}"
        return link

    def _records(self, output: Path) -> list[Record]:
        try:
            return read_records(output)
        except FormatError:
            if self.force:
                return []
            raise

    def _origin(self, source: Path, output: Path) -> str:
        path, folder = real_path(source), real_path(output).parent
        relative = Path(path_from(folder, path)).as_posix()
        return (
            f"translate into {bcp47(self.direction.target)} from {bcp47(self.direction.source)}: {relative}"
        )

    def _continues(self, record: Record, document: Document, output: Path) -> bool:
        """Whether a record is of this source, which may have been moved, or copied for a new release."""
        origin = self._origin(Path(document.name), output)
        direction, _, path = record.origin.partition(": ")
        if not origin.startswith(f"{direction}: ") or record.source["format"] != document.format:
            return False
        texts = {segment.text for segment in document.segments}
        return (
            origin == record.origin
            or not (real_path(output).parent / path).exists()
            or sum(row.source in texts for row in record.rows) >= MIN_SHARED_SEGMENTS * len(record.rows)
        )


def _returning(lost: list[LostEdit], document: Document) -> Iterator[tuple[Segment, Row]]:
    """Yield the corrections whose source was removed or changed, and has come back."""
    texts = {edit.source: edit.text for edit in lost}
    for segment in document.segments:
        if segment.text in texts:
            yield segment, Row(segment.text, Result(texts[segment.text], "correction", [], 1.0))


def _report(output: Path, copy: Path, lost: list[LostEdit], format: str) -> None:
    for edit in lost:
        logger.warning("%s: %s", output, edit.reason)
    if lost:
        logger.warning("%s has what could not be carried over. --review lists it.", copy)
    elif format == "docx":
        logger.warning(
            "%s keeps its edited text. Any comments and changes of layout are in %s.", output, copy
        )


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", TOKEN.sub(" ", text)))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
