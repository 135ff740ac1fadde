"""Writing a run's folder: `RunWriter` handles its files, and `Checkpointer` decides what they hold."""

import hashlib
import logging
import math
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from nodemt_cli.architectures.registry import Resources
from nodemt_cli.core.errors import UsageError, import_extra
from nodemt_cli.core.folders import RUN, is_signed
from nodemt_cli.core.replacing import Claim
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.routes import routes_of
from nodemt_cli.model.checkpoint import Record, read_checkpoint, write_checkpoint
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.runs.folder import RunFolder, find_checkpoint
from nodemt_cli.runs.logs import append_to_log, read_log, rewind_log
from nodemt_cli.training.schedule import Progress
from nodemt_cli.training.step import TrainStep
from nodemt_cli.training.validation import mean_nll

logger = logging.getLogger(__name__)

_NOT_SCORES = ("update", "epoch", "seconds", "metric", "solver_times")


class RunWriter(ExitStack):
    """Writes the files of a run's folder, under its lock. Only the main process calls it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.folder = RunFolder(path)
        self._staged = False
        self._board: Any = None

    def lock(self, protected: Path | None) -> None:
        """Lock the folder, and refuse to replace the model at `protected`. Nothing changes yet."""
        inputs = [find_checkpoint(protected)] if protected else []
        self._claim = self.enter_context(Claim(self.folder.path, RUN, inputs))

    def open_logs(self, update: int, tensorboard_logdir: Path | None) -> None:
        """Continue the logs from `update`."""
        if tensorboard_logdir:
            self._board = self.enter_context(_open_tensorboard(tensorboard_logdir, self.folder.path, update))

    def rewind_logs(self, update: int) -> None:
        for log in self.folder.logs():
            rewind_log(log, update)

    def describe(self, description: Mapping[str, Any]) -> None:
        self._claim.check_in_place()
        self.folder.write_description(description)

    def stage(self) -> RunFolder:
        """Return a hidden folder for a new run's first files, which `commit` moves into place."""
        self._staged = True
        return RunFolder(self._claim.staging())

    def commit(self) -> None:
        """Replace any earlier run with the staged files, if that has not been done."""
        if self._staged:
            self._claim.commit()
            self._staged = False

    def log(self, path: Path, record: Mapping[str, Any]) -> None:
        self._claim.check_in_place()
        append_to_log(path, record)
        self._claim.restore_mode(path)
        if self._board:
            directions = record.get("directions", {})
            nested = {
                f"{name}/{key}": directions[name][key] for name in directions for key in directions[name]
            }
            for key, value in {**record, **nested}.items():
                if isinstance(value, int | float) and key != "update":
                    self._board.add_scalar(f"{path.stem}/{key}", value, record["update"])

    def save(self, path: Path, record: Record) -> None:
        self._claim.check_in_place()
        write_checkpoint(path, record)
        self._claim.restore_mode(path)

    def save_numbered(self, record: Record, update: int, keep: int) -> None:
        """Save a numbered checkpoint, and delete all but the latest `keep`."""
        path = self.folder.numbered(update)
        if path.exists() and not is_signed(path):
            logger.warning("%s was not written by nodemt, so it stays, and this update is not kept.", path)
            return
        self.save(path, record)
        for old in list(filter(is_signed, self.folder.numbered_checkpoints()))[:-keep]:
            with suppress(PermissionError):  # on Windows, while it is open elsewhere; the next save retries
                old.unlink()


class Checkpointer:
    """Saves and restores the model, the optimiser's state and the run's progress."""

    def __init__(
        self,
        model: TranslationModel,
        original: TranslationModel | None,
        step: TrainStep,
        writer: RunWriter,
        corpus: Corpus,
        resources: Resources,
    ) -> None:
        self.model, self.step, self.writer, self.corpus = model, step, writer, corpus
        self.original = original
        self.device = {"speed": resources.speed, "memory": resources.memory}
        self.options, self.replicas, self.folder = step.options, step.replicas, writer.folder
        self.saved = Progress()  # as checkpoint_last.pt has it
        self.resumed = False

    def resume(self, record: Record, progress: Progress) -> None:
        self.step.optimizer.load_moments(record["training"]["optimizer"])
        self.saved, self.resumed = replace(progress), True
        self.replicas.on_main(lambda: self.writer.rewind_logs(progress.update))

    def begin(self, progress: Progress, first_validation: Record | None) -> None:
        """Make the folder resumable. A model to fine-tune is the first best, and may have been validated.

        An earlier run in the folder stays until the new one has made an update.
        """
        self.writer.open_logs(progress.update, self.options.tensorboard_logdir)
        if self.resumed:
            self.writer.describe(self._description())
            return
        staged = self.writer.stage()
        staged.write_description(self._description())
        write_checkpoint(staged.last, self._record(progress, resumable=True))
        if first_validation:
            append_to_log(staged.valid_log, first_validation)
        if self.original:
            write_checkpoint(staged.best, self.original.to_record())
        if not self.folder.holds_models():
            self.writer.commit()

    def save_best(self, progress: Progress) -> None:
        """Under reload-halve, training goes back to the best checkpoint, so it needs the training state."""
        record = self._record(progress, resumable=self.options.reloads_best)
        record["provenance"]["validation"] = self._validation(progress)
        self.writer.save(self.folder.best, record)

    def save_last(self, progress: Progress, epoch: int, numbered: bool = False) -> None:
        """Save the run, unless its loss on a batch of `epoch` is no longer finite."""
        if self.replicas.on_main(lambda: self._write_last(progress, epoch, numbered)):
            self.saved = replace(progress)

    def restore_best(self) -> None:
        record = self.replicas.on_main(lambda: read_checkpoint(self.folder.best))
        self.model.load_weights(record, self.folder.best)
        if "training" in record:  # the original of a fine-tuned model has none
            self.step.optimizer.load_moments(record["training"]["optimizer"])

    def _write_last(self, progress: Progress, epoch: int, numbered: bool) -> bool:
        if not math.isfinite(mean_nll(self.model.network, [self.step.source.load(epoch, 0)])):
            return False
        if progress.best is None and not self.original:  # until a validation, the latest is the best
            self.writer.save(self.folder.best, self._record(progress))
        if numbered and (keep := self.options.keep_last_checkpoints):
            self.writer.save_numbered(self._record(progress), progress.update, keep)
        # This comes last: after a kill before it, the resumed run simply writes the others again.
        self.writer.save(self.folder.last, self._record(progress, resumable=True))
        return True

    def _record(self, progress: Progress, resumable: bool = False) -> Record:
        """Return the model's checkpoint. If `resumable`, it includes the training state."""
        record = self.model.to_record()
        validation = self._validation(progress)
        if validation.get("tuned_share", 1) < 1:  # it scored the blend that only the best checkpoint holds
            validation = {}
        record["provenance"] = record["provenance"] | {"update": progress.update, "validation": validation}
        if resumable:
            record["training"] = {
                "progress": asdict(progress),
                "optimizer": self.step.optimizer.moments,
                "options": self.options.to_dict(),
                "data": self.corpus.fingerprint,
                "device": self.device,
                "original": self.original and self.original.to_record(),
            }
        return record

    def _validation(self, progress: Progress) -> Record:
        """Return the scores of this update's validation, if it had one."""
        logged = read_log(self.folder.valid_log)[-1:] if progress.update else []
        latest = next((record for record in logged if record["update"] == progress.update), {})
        return {key: value for key, value in latest.items() if key not in _NOT_SCORES}

    def _description(self) -> Record:
        provenance = self.model.provenance or {}
        return {
            "arch": self.model.arch,
            "parameters": self.model.parameter_count,
            "source_lang": self.model.source.code,
            "target_lang": self.model.target.code,
            "directions": [[one.direction.source, one.direction.target] for one in routes_of(self.model)],
            "fingerprint": self.corpus.fingerprint,
            "model": self.model.options.to_dict(),
            "training": self.options.to_dict(),
            "given": provenance["given"],
            "changes": provenance["changes"],
            "code": {key: provenance[key] for key in ("nodemt", "torch", "plugins")},
            "device": self.device,
            "data_paths": [str(path.resolve()) for path in (*self.options.data, *self.corpus.folders[1:])],
        }


def _open_tensorboard(logdir: Path, run: Path, update: int) -> Any:
    """Give each run a subfolder, named after its own, so that several can share `logdir`."""
    if logdir.is_file():
        raise UsageError(f"--tensorboard-logdir {logdir} is a file. Name a folder.")
    board = import_extra("torch.utils.tensorboard", "tensorboard")
    run = run.resolve()
    logdir /= f"{run.name}-{hashlib.sha256(bytes(run)).hexdigest()[:6]}"
    try:
        return board.SummaryWriter(logdir, purge_step=update + 1)
    except UnicodeEncodeError as error:
        raise UsageError(f"TensorBoard needs a name in UTF-8, unlike {logdir}. Name another.") from error
