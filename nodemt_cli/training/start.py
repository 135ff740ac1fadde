"""What a run starts from: nothing, its own last checkpoint, or another model."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodemt_cli.core.errors import NodemtError, UsageError
from nodemt_cli.data.migrations import Record
from nodemt_cli.runs.folder import LAST, RunFolder, find_checkpoint


@dataclass(frozen=True)
class Fresh:
    """Train a new model."""

    fine_tunes = False


@dataclass(frozen=True)
class _FromCheckpoint:
    path: Path
    record: Record

    @property
    def data(self) -> list[str | None]:
        """The fingerprints of the data folders that the model has learned. None stands for unknown data."""
        from nodemt_cli.data.joining import folder_fingerprints  # help needs no NumPy

        if provenance := self.record["provenance"]:
            return provenance["data"]
        fingerprint = self.description().get("fingerprint")
        return [*folder_fingerprints(fingerprint)] if fingerprint else [None]

    def description(self) -> Record:
        """Return the run.json beside the checkpoint. It is empty if there is none that can be read."""
        with suppress(NodemtError, OSError):
            return RunFolder(self.path.resolve().parent).read_description()
        return {}


class Finetune(_FromCheckpoint):
    """Start a new run from the weights of the checkpoint at `path`."""

    fine_tunes = True


class Transfer(Finetune):
    """Start a model for other directions from those weights. Nothing of the parent's data is kept."""

    fine_tunes = False

    @property
    def data(self) -> list[str | None]:
        return []


class Resume(_FromCheckpoint):
    """Continue the run whose last checkpoint is at `path`. It may be a fine-tuning or a transfer."""

    @property
    def transfers(self) -> bool:
        return bool(self.record["provenance"] and self.record["provenance"]["transfer"])

    @property
    def fine_tunes(self) -> bool:
        return bool(self.options["finetune_from_model"]) and not self.transfers

    @property
    def options(self) -> Record:
        """The training and model options with which the run was last saved."""
        return self.record["training"]["options"] | self.record["options"]

    @property
    def given(self) -> set[str]:
        """The names of those options that the user set, if they were recorded."""
        return set(self.record["provenance"]["given"] if self.record["provenance"] else ())


Start = Fresh | Finetune | Resume


class CheckpointCache(dict[object, Record]):
    """The checkpoints that one command has read, so that parsing its options and training share one read."""

    def read(self, path: Path) -> Record:
        from nodemt_cli.model.checkpoint import read_checkpoint

        # Options are parsed before the run's folder is locked, so the file may have been replaced since.
        key = (path, path.is_file() and (path.stat().st_ino, path.stat().st_mtime_ns))
        if key not in self:
            self[key] = read_checkpoint(path)
        return self[key]


def find_start(save_dir: Path, force: bool, original: Path | None, checkpoints: CheckpointCache) -> Start:
    """Resume the run in `save_dir` unless `force` is set. Otherwise fine-tune `original`, or start afresh."""
    folder = RunFolder(save_dir)
    if not force and (folder.last.exists() or folder.holds_models()):
        if not (folder.last.exists() and "training" in (record := checkpoints.read(folder.last))):
            raise cannot_resume(save_dir, f"no {LAST} with a training state")
        return Resume(folder.last, record)
    if original:
        path = find_checkpoint(original)
        return Finetune(path, checkpoints.read(path))
    return Fresh()


def cannot_resume(save_dir: Path, cause: str) -> UsageError:
    return UsageError(
        f"{save_dir} holds a run that cannot be resumed with this command: it has {cause}. "
        "Give another --save-dir, or --force to delete it."
    )
