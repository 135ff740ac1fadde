"""The results folder that `generate` writes and `score` reads, and the run's copy of it for the report.

Several runs may share one results folder, so each run holds its own copy. Scores carry the digest of the
text that they were computed on, and are ignored if that text has changed.
"""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import FormatError, InputError, NodemtError, UsageError
from nodemt_cli.core.files import checksum, real_path, write_json
from nodemt_cli.core.folders import RESULTS, is_signed
from nodemt_cli.core.locks import Lock
from nodemt_cli.core.replacing import Claim
from nodemt_cli.data.migrations import SCORES_FORMAT, TRANSLATIONS_FORMAT, header, read_record
from nodemt_cli.metrics import Scores
from nodemt_cli.runs.folder import RUN_SCORES, RUN_TRANSLATIONS, RunFolder

logger = logging.getLogger(__name__)

SOURCES, REFERENCES, HYPOTHESES = "sources.txt", "references.txt", "hypotheses.txt"
ORIGIN, SCORES = RESULTS.marker, "scores.json"
_WAIT_SECONDS = 10


@dataclass(frozen=True)
class AttentionMap:
    """One sentence's attention: `weights` has a row for each target token, a column for each source token."""

    source: list[str]
    target: list[str]
    weights: list[list[float]]


@dataclass(frozen=True)
class Decoding:
    """How a split was translated. `word_paths` holds word vectors at evenly spaced t from 0 to 1."""

    subset: str
    beam: int
    seconds: float
    words: int
    attention: list[AttentionMap]
    word_paths: dict[str, list[list[float]]]
    flags: str = ""  # the other search options that were not at their defaults


@dataclass(frozen=True)
class Translations:
    """A run's copy of its latest results, with the scores recorded for them on each scale."""

    sources: list[str]
    references: list[str]
    hypotheses: list[str]
    decoding: Decoding
    scores: dict[str, Scores]
    trained_since: bool


def save_results(
    folder: Path | Claim,
    run: Path | None,
    sources: list[str],
    references: list[str],
    hypotheses: list[str],
    decoding: Decoding,
) -> None:
    """Write a translated split into `folder`, which may be claimed already, and a copy into `run`."""
    texts = {HYPOTHESES: hypotheses, REFERENCES: references, SOURCES: sources}
    with Claim(folder, RESULTS) if isinstance(folder, Path) else nullcontext(folder) as claim:
        if not len(sources) == len(references) == len(hypotheses):
            counts = ", ".join(f"{len(lines):,} for {name}" for name, lines in texts.items())
            raise InputError(f"Cannot write {claim.path}: the line counts differ ({counts}).")
        staging = claim.staging()
        for name, lines in texts.items():
            (staging / name).write_bytes(_encode(lines))
        origin = {
            "run": run and _path_from(claim.path, run),
            "seconds": decoding.seconds,
            "words": decoding.words,
            "checksums": {name: checksum(staging / name) for name in texts},
        }
        _write(staging / ORIGIN, RESULTS.format, origin)
        claim.commit()
    if run is not None:
        record = {
            "digest": _digest(_encode(references), _encode(hypotheses)),
            "log_bytes": _log_bytes(run),
            "sources": sources,
            "references": references,
            "hypotheses": hypotheses,
            "decoding": asdict(decoding),
        }
        try:
            with _replacing_record(run / RUN_TRANSLATIONS):
                _write(run / RUN_TRANSLATIONS, TRANSLATIONS_FORMAT, record)
        except (OSError, NodemtError) as error:
            logger.warning(f"Could not write to {run}, so its report will lack these translations: {error}")


def files_to_score(folder: Path) -> tuple[Path, Path]:
    """Return the paths of a results folder's hypotheses and references."""
    hypotheses, references = folder / HYPOTHESES, folder / REFERENCES
    for path in (hypotheses, references):
        if not path.exists():
            raise InputError(
                f"{path} does not exist, so {folder} holds no finished translations. "
                "Run `nodemt generate` first, or name files with --sys and --ref."
            )
    checksums = read_origin(folder).get("checksums", {})
    for path in filter(Path.exists, (hypotheses, references, folder / SOURCES)):
        if path.name in checksums and checksums[path.name] != checksum(path):
            logger.warning(
                f"{path} was changed or damaged after generate wrote it. Unless you edited it, run "
                "`nodemt generate` again."
            )
    return hypotheses, references


def read_origin(folder: Path) -> dict[str, Any]:
    """Read what `generate` recorded about the results, or nothing if it did not write the folder."""
    return read_record(folder / ORIGIN, RESULTS.format) if RESULTS.vouched_for(folder) else {}


def folder_digest(folder: Path) -> str:
    return _digest((folder / REFERENCES).read_bytes(), (folder / HYPOTHESES).read_bytes())


def record_scores(folder: Path, digest: str, scale: str, scores: Scores) -> None:
    """Save scores in the results folder, and in the run that made the text with this digest."""
    try:
        if folder_digest(folder) == digest:
            _add_scores(folder / SCORES, digest, scale, scores)
    except (OSError, NodemtError) as error:
        logger.warning(f"The scores were not saved in {folder}: {error}")
    try:
        if run := _run_holding(folder, digest):
            _add_scores(run / RUN_SCORES, digest, scale, scores)
    except (OSError, NodemtError) as error:
        logger.warning(f"The scores were not saved for the report: {error}")


def load_translations(run: Path) -> Translations | None:
    """Read a run's copy of its results, or return None if it has translated no split."""
    path = run / RUN_TRANSLATIONS
    if not path.exists():
        return None
    record = read_record(path, TRANSLATIONS_FORMAT)
    try:
        sources, references, hypotheses = record["sources"], record["references"], record["hypotheses"]
        if not len(sources) == len(references) == len(hypotheses):
            raise ValueError("unequal line counts")
        if _digest(_encode(references), _encode(hypotheses)) != record["digest"]:
            raise ValueError("its text was changed")
        maps = [AttentionMap(**fields) for fields in record["decoding"]["attention"]]
        decoding = Decoding(**{**record["decoding"], "attention": maps})
        scores = _read_scores(run / RUN_SCORES, record["digest"])
        trained_since = _log_bytes(run) > record["log_bytes"]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise FormatError(f"{path} is damaged ({error}). Run `nodemt generate` to write it again.") from error
    return Translations(sources, references, hypotheses, decoding, scores, trained_since)


def _run_holding(folder: Path, digest: str) -> Path | None:
    name = read_origin(folder).get("run")
    if not isinstance(name, str) or not (path := folder / name / RUN_TRANSLATIONS).exists():
        return None
    return path.parent if read_record(path, TRANSLATIONS_FORMAT).get("digest") == digest else None


def _read_scores(path: Path, digest: str) -> dict[str, Scores]:
    record = read_record(path, SCORES_FORMAT) if path.exists() else {}
    return dict(record.get("scales", {})) if record.get("digest") == digest else {}


def _add_scores(path: Path, digest: str, scale: str, scores: Scores) -> None:
    with _replacing_record(path):
        scales = _read_scores(path, digest)
        scales[scale] = scales.get(scale, {}) | scores
        _write(path, SCORES_FORMAT, {"digest": digest, "scales": scales})


@contextmanager
def _replacing_record(path: Path) -> Iterator[None]:
    """Lock a record for rewriting. Commands that run in parallel wait for each other."""
    with Lock.on_file(path, _WAIT_SECONDS):
        if path.exists() and not is_signed(path):
            raise UsageError(f"{path} is not known to be nodemt's. Move it away.")
        yield


def _write(path: Path, kind: str, fields: dict[str, Any]) -> None:
    write_json(path, header(kind) | fields)


def _encode(lines: list[str]) -> bytes:
    # A model with byte fallback can spell a line end, which would shift every later line.
    return "".join(line.replace("\r", " ").replace("\n", " ") + "\n" for line in lines).encode()


def _digest(references: bytes, hypotheses: bytes) -> str:
    return hashlib.sha256(hashlib.sha256(references).digest() + hypotheses).hexdigest()


def _log_bytes(run: Path) -> int:
    """Return the size of the training log, which shows later whether training has continued."""
    log = RunFolder(run).train_log
    return log.stat().st_size if log.exists() else 0


def _path_from(folder: Path, run: Path) -> str:
    """Return a relative path if possible, so that a project can be moved as a whole."""
    try:
        return os.path.relpath(real_path(run), real_path(folder))
    except ValueError:  # another drive
        return str(real_path(run))
