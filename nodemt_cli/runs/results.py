"""The results folder that `generate` writes and `score` reads, and the run's copies of it for the report.

A results folder holds the latest translations. A run keeps one result for each checkpoint, test set and set
of decoding options. Scores carry the digest of the text that they were computed on, and apply only to it.
"""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import FormatError, InputError, NodemtError, UsageError
from nodemt_cli.core.files import checksum, path_from, real_path, write_json
from nodemt_cli.core.folders import RESULTS, is_signed
from nodemt_cli.core.locks import Lock
from nodemt_cli.core.replacing import Claim
from nodemt_cli.data.migrations import SCORES_FORMAT, TRANSLATIONS_FORMAT, header, read_record
from nodemt_cli.metrics import Scores
from nodemt_cli.metrics.inputs import read_aligned
from nodemt_cli.runs.folder import RUN_TRANSLATIONS, RunFolder
from nodemt_cli.runs.logs import read_log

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
class Provenance:
    """What made a result. A field is empty if it is not known."""

    checkpoints: dict[str, str] = field(default_factory=dict)  # path -> SHA-256
    files: dict[str, str] = field(default_factory=dict)  # the same for a glossary, prefixes and user code
    data: str = ""  # the data folder
    fingerprint: str = ""  # of its content
    options: dict[str, Any] = field(default_factory=dict)  # every decoding option
    nodemt: str = ""  # the version
    direction: str = ""  # such as es-en


@dataclass(frozen=True)
class Decoding:
    """How a split was translated. `word_paths` holds word vectors at evenly spaced t from 0 to 1."""

    subset: str
    beam: int
    seconds: float
    words: int
    attention: list[AttentionMap]
    word_paths: dict[str, list[list[float]]]
    flags: str = ""  # the other decoding options that were not at their defaults
    provenance: Provenance = field(default_factory=Provenance)


@dataclass(frozen=True)
class Translations:
    """One of a run's results, with the scores recorded for it on each scale."""

    sources: list[str]
    references: list[str]
    hypotheses: list[str]
    decoding: Decoding
    updates: int  # how far the run had trained
    scores: dict[str, Scores] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return _digest(_encode(self.references), _encode(self.hypotheses))

    def repeats(self, other: "Translations") -> bool:
        """Whether both come from the same weights, code, text and options, wherever their files were."""

        def inputs(result: Translations) -> list[object]:
            decoding, made = result.decoding, result.decoding.provenance
            checksums = [*made.checkpoints.values(), *made.files.values()]
            return [result.sources, result.references, decoding.beam, decoding.flags, checksums, made.nodemt]

        return inputs(self) == inputs(other)


def save_results(
    claim: Claim,
    run: Path | None,
    sources: list[str],
    references: list[str],
    hypotheses: list[str],
    decoding: Decoding,
) -> None:
    """Write a translated split into a claimed results folder, and a copy into `run`."""
    texts = {HYPOTHESES: hypotheses, REFERENCES: references, SOURCES: sources}
    if not len(sources) == len(references) == len(hypotheses):
        counts = ", ".join(f"{len(lines):,} for {name}" for name, lines in texts.items())
        raise InputError(f"Cannot write {claim.path}: the line counts differ ({counts}).")
    staging = claim.staging()
    for name, lines in texts.items():
        (staging / name).write_bytes(_encode(lines))
    origin = {
        "run": run and path_from(claim.path, run),
        **{key: getattr(decoding, key) for key in ("subset", "beam", "flags", "seconds", "words")},
        "provenance": asdict(decoding.provenance),
        "checksums": {name: checksum(staging / name) for name in texts},
    }
    _write(staging / ORIGIN, RESULTS.format, origin)
    claim.commit()
    if run is None:
        return
    new = Translations(sources, references, hypotheses, decoding, _updates_of(run))
    try:
        with _editing_results(run) as results:
            new.scores.update(next((old.scores for old in results if old.digest == new.digest), {}))
            results[:] = [*(old for old in results if not new.repeats(old)), new]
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


def describe_origin(folder: Path) -> str:
    """Say in one sentence what made a results folder, or return nothing if that is not known."""
    origin = read_origin(folder)
    made = Provenance(**origin.get("provenance", {}))
    if not made.checkpoints:
        return ""
    options = f"--beam {origin['beam']} {origin['flags']}".strip()
    models = " and ".join(made.checkpoints)
    return (
        f"{folder} holds the {origin['subset']} split of {made.data}, translated by {models} with {options}."
    )


def folder_digest(folder: Path) -> str:
    return _digest((folder / REFERENCES).read_bytes(), (folder / HYPOTHESES).read_bytes())


def recorded_scores(folder: Path) -> dict[str, Scores]:
    """Return the scores, on each scale, of the text that a results folder now holds."""
    record = read_record(folder / SCORES, SCORES_FORMAT) if is_signed(folder / SCORES) else {}
    return record.get("scales", {}) if record.get("digest") == folder_digest(folder) else {}


def load_results(folder: Path) -> tuple[Translations, Path | None]:
    """Read a results folder, and find the run that made it, if that still has the same result.

    The three text files are enough, so the folder may come from another toolkit.
    """
    paths = [folder / SOURCES, *reversed(files_to_score(folder))]
    sources, references, hypotheses = read_aligned(paths, {}).values()
    unknown: dict[str, Any] = {"subset": "test", "beam": 0, "seconds": 0, "words": 0, "flags": ""}
    origin = read_origin(folder)
    facts = {key: origin.get(key, value) for key, value in unknown.items()}
    provenance = Provenance(**origin.get("provenance", {}))
    decoding = Decoding(attention=[], word_paths={}, provenance=provenance, **facts)
    result = Translations(sources, references, hypotheses, decoding, 0, recorded_scores(folder))
    with suppress(NodemtError):
        run = real_path(folder / origin["run"]) if origin.get("run") else None
        for kept in load_translations(run) if run else []:
            if kept.digest == result.digest and kept.repeats(result):
                return replace(kept, scores=kept.scores | result.scores), run
    return result, None


def is_outdated(folder: Path) -> bool:
    """Whether the run that made a results folder has trained further since."""
    result, run = load_results(folder)
    return run is not None and result.updates < _updates_of(run)


def record_scores(folder: Path, digest: str, scale: str, scores: Scores) -> None:
    """Save scores in the results folder, and in the run that made the text with this digest."""
    try:
        if folder_digest(folder) == digest:
            with _replacing_record(path := folder / SCORES):
                scales = recorded_scores(folder)
                scales.setdefault(scale, {}).update(scores)
                _write(path, SCORES_FORMAT, {"digest": digest, "scales": scales})
    except (OSError, NodemtError) as error:
        logger.warning(f"The scores were not saved in {folder}: {error}")
    try:
        run = read_origin(folder).get("run")
        if isinstance(run, str) and (folder / run / RUN_TRANSLATIONS).exists():
            with _editing_results(folder / run) as results:
                for result in results:
                    if result.digest == digest:
                        result.scores.setdefault(scale, {}).update(scores)
    except (OSError, NodemtError) as error:
        logger.warning(f"The scores were not saved for the report: {error}")


def load_translations(run: Path) -> list[Translations]:
    """Read a run's results, oldest first."""
    path = run / RUN_TRANSLATIONS
    if not path.exists():
        return []
    record = read_record(path, TRANSLATIONS_FORMAT)
    try:
        return [_from_record(**fields) for fields in record["results"]]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise FormatError(f"{path} is damaged ({error}). Delete it, and run `nodemt generate`.") from error


def _updates_of(run: Path) -> int:
    return max((record["update"] for record in read_log(RunFolder(run).train_log)), default=0)


def _from_record(digest: str, decoding: dict[str, Any], **fields: Any) -> Translations:
    maps = [AttentionMap(**attention) for attention in decoding["attention"]]
    nested: dict[str, Any] = {"attention": maps, "provenance": Provenance(**decoding["provenance"])}
    result = Translations(decoding=Decoding(**decoding | nested), **fields)
    if not len(result.sources) == len(result.references) == len(result.hypotheses):
        raise ValueError("unequal line counts")
    if result.digest != digest:
        raise ValueError("its text was changed")
    return result


@contextmanager
def _editing_results(run: Path) -> Iterator[list[Translations]]:
    """Yield a run's results under a lock, and write the list back."""
    with _replacing_record(path := run / RUN_TRANSLATIONS):
        yield (results := load_translations(run))
        records = [{"digest": result.digest, **asdict(result)} for result in results]
        _write(path, TRANSLATIONS_FORMAT, {"results": records})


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
