"""What a run remembers of an output. It is stored in a hidden folder beside that file."""

import base64
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from nodemt_cli.core.errors import FormatError
from nodemt_cli.core.files import atomic_write, real_path, write_json
from nodemt_cli.core.replacing import HIDDEN
from nodemt_cli.data.migrations import DRAFT_FORMAT, header, read_record
from nodemt_cli.documents import Document, Job, Result, Segment
from nodemt_cli.projects.matching import link
from nodemt_cli.text.languages import Direction

FOLDER = f"{HIDDEN}drafts"


class Row(NamedTuple):
    """A segment's translation."""

    source: str
    result: Result
    edited: str | None = None  # the output's words, after an edit that `result` cannot express

    @property
    def is_corrected(self) -> bool:
        return self.result.origin == "correction" or self.edited is not None

    @property
    def text(self) -> str:
        return self.result.text if self.edited is None else self.edited


class LostEdit(NamedTuple):
    """An edit that could not be carried over. It is listed for review as long as `copy` exists."""

    text: str
    reason: str
    successor: str = ""  # the source segment that took the place of the corrected one
    source: str = ""  # the corrected one, if the edit can be used again should that come back
    copy: str = ""  # the name of the edited file's copy in the hidden folder


@dataclass
class Draft:
    """A source with a row for each of its segments."""

    document: Document
    direction: Direction
    rows: list[Row]
    links: dict[str, str]  # what its links to the headings of other files become

    @cached_property
    def job(self) -> Job:
        job = Job(self.document, self.direction, lambda link: self.links.get(link, link))
        for segment, row in zip(self.document.segments, self.rows, strict=True):
            if not job.offer(segment, row.result):
                job.offer(segment, _untranslated(segment).result)
        return job

    @cached_property
    def content(self) -> bytes:
        return self.job.render()

    @cached_property
    def translated(self) -> Document:
        return self.read(self.content, self.document.name)

    def read(self, content: bytes, name: str) -> Document:
        """Parse a translation of the source."""
        return Document(content, name, self.document.format, targets=True)


@dataclass
class Record:
    origin: str  # the direction and the source's path from the output, as in the output's receipt
    settings: str  # a checksum of all that the model's translations depend on
    checksum: str  # of the output as it was written
    source: dict[str, Any]
    rows: list[Row]
    lost: list[LostEdit]
    links: dict[str, str]  # as in `Draft`
    anchors: dict[str, str]  # the new id of each translated heading

    def draft(self, direction: Direction, name: str) -> Draft:
        content = zlib.decompress(base64.b64decode(self.source["content"]))
        name = str(Path(name).with_name(self.source["name"]))
        document = Document(content, name, self.source["format"], self.source["encoding"])
        # A later release may cut the same source into other segments.
        links = link([segment.text for segment in document.segments], [row.source for row in self.rows])
        rows = [
            self.rows[links[index]] if index in links else _untranslated(segment)
            for index, segment in enumerate(document.segments)
        ]
        return Draft(document, direction, rows, self.links)


def stored_source(document: Document) -> dict[str, Any]:
    return {
        "name": Path(document.name).name,
        "format": document.format,
        "encoding": document.encoding,
        "checksum": digest(document.content),
        "content": base64.b64encode(zlib.compress(document.content)).decode(),
    }


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def hidden_folder(output: Path) -> Path:
    return (real_path(output) if output.is_symlink() else output).parent / FOLDER


def copies_folder(output: Path) -> Path:
    return hidden_folder(output) / "edited"


def record_path(output: Path) -> Path:
    return hidden_folder(output) / f"{real_path(output).name}.json"


def read_records(output: Path) -> list[Record]:
    """Return an output's record, if it has one. There are two if a run stopped while replacing the output."""
    if not (path := record_path(output)).exists():
        return []
    try:
        records = [Record(**fields) for fields in read_record(path, DRAFT_FORMAT)["drafts"]]
        for record in records:
            record.rows = [Row(source, Result(*result), edited) for source, result, edited in record.rows]
            record.lost = [LostEdit(*edit) for edit in record.lost]
            if (
                digest(zlib.decompress(base64.b64decode(record.source["content"])))
                != record.source["checksum"]
            ):
                raise ValueError("wrong checksum")
    except (LookupError, TypeError, ValueError, zlib.error) as error:
        raise FormatError(f"{path} is damaged ({error!r}). Copy it again, or delete it.") from error
    return records


def write_records(output: Path, records: Sequence[Record]) -> None:
    _make_folder(output)
    write_json(record_path(output), header(DRAFT_FORMAT) | {"drafts": list(map(vars, records))})


def keep_copy(output: Path, content: bytes) -> Path:
    """Keep an edited output that is about to be replaced."""
    path = copies_folder(output) / f"{output.stem}.{digest(content)[:8]}{output.suffix}"
    _make_folder(output)
    with atomic_write(path, "wb") as file:
        file.write(content)
    return path


def _make_folder(output: Path) -> None:
    """Only its owner may read the folder, since the sources in it may be private."""
    hidden_folder(output).mkdir(mode=0o700, parents=True, exist_ok=True)


def _untranslated(segment: Segment) -> Row:
    return Row(segment.text, Result(segment.text, "source", []))
