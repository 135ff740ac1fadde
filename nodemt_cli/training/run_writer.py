"""All that training reads from its run folder and writes there. Only rank 0 does either."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import UsageError, import_extra
from nodemt_cli.core.folders import RUN, is_signed
from nodemt_cli.core.options import flag
from nodemt_cli.core.replacing import Claim
from nodemt_cli.model.checkpoint import Record, difference, read_checkpoint, write_checkpoint
from nodemt_cli.runs.folder import LAST, RunFolder, find_checkpoint
from nodemt_cli.runs.logs import append_to_log, rewind_log
from nodemt_cli.training.options import TrainOptions

logger = logging.getLogger(__name__)

FIXED_FOR_A_RUN = (
    "finetune_from_model",
    "seed",
    "optimizer",
    "best_checkpoint_metric",
    "valid_protocol",
    "vocab_size",
)


class RunWriter(ExitStack):
    def __init__(self, options: TrainOptions) -> None:
        super().__init__()
        self.options = options
        self.folder = RunFolder(options.save_dir)
        self._force, self._staged = options.force, False
        self._board: Any = None

    def claim(self, restarted: bool) -> None:
        """Take the folder. Nothing in it changes yet."""
        if restarted and self._force:
            logger.warning("torchrun has restarted the command, so --force no longer holds.")
            self._force = False
        original = self.options.finetune_from_model
        inputs = [find_checkpoint(original)] if self._force and original else []
        self._claim = self.enter_context(Claim(self.folder.path, RUN, inputs))

    def earlier_settings(self) -> Record | None:
        """The options and the two languages of the run that will be resumed, if there is one."""
        if not self.resumes():
            return None
        record = read_checkpoint(self.folder.last)
        languages = {side: record[side] for side in ("source", "target")}
        return record.get("training", {}).get("options", {}) | record["options"] | languages

    def model_to_finetune(self) -> tuple[Path, Record]:
        """Once the run has a checkpoint of its own, the original model is no longer needed."""
        original = self.options.finetune_from_model
        assert original
        path = self.folder.last if self.resumes() and not original.exists() else find_checkpoint(original)
        return path, read_checkpoint(path)

    def open(self, model: Record, fingerprint: str) -> Record | None:
        """Return the checkpoint to resume from, if there is one."""
        folder, resumed, update = self.folder, None, 0
        if not self._force and self._holds_models():
            resumed = read_checkpoint(folder.last) if folder.last.exists() else None
            if cause := self._obstacle_to_resuming(resumed, model, fingerprint):
                raise UsageError(
                    f"{folder.path} holds a run that cannot be resumed with this command: it has {cause}. "
                    "Give another --save-dir, or --force to delete it."
                )
        if resumed:
            update = resumed["training"]["progress"]["update"]
            for log in folder.logs():
                rewind_log(log, update)
        if logdir := self.options.tensorboard_logdir:
            self._board = self.enter_context(_open_board(logdir, update))
        return resumed

    def begin(
        self,
        description: Mapping[str, Any],
        first_checkpoint: Record,
        original: tuple[Record, Record] | None = None,
    ) -> None:
        """From here on the folder can always be resumed. An earlier run stays until `replace_earlier_run`.

        `original` is the validation and the checkpoint of a model to fine-tune, which is the first best.
        """
        if self.resumes():
            self._claim.check_in_place()
            self.folder.write_description(description)
            return
        staged = RunFolder(self._claim.staging())
        staged.write_description(description)
        write_checkpoint(staged.last, first_checkpoint)
        if original:
            append_to_log(staged.valid_log, original[0])
            write_checkpoint(staged.best, original[1])
        self._staged = True
        if not self._holds_models():
            self.replace_earlier_run()

    def replace_earlier_run(self) -> None:
        if self._staged:
            self._claim.commit()
            self._staged = False

    def log(self, path: Path, record: Mapping[str, Any]) -> None:
        self._claim.check_in_place()
        append_to_log(path, record)
        self._claim.restore_mode(path)
        if self._board:
            for key, value in record.items():
                if isinstance(value, int | float) and key != "update":
                    self._board.add_scalar(f"{path.stem}/{key}", value, record["update"])

    def save(self, path: Path, record: Record) -> None:
        self._claim.check_in_place()
        write_checkpoint(path, record)
        self._claim.restore_mode(path)

    def keep_numbered(self, record: Record, update: int) -> None:
        count, path = self.options.keep_last_checkpoints, self.folder.numbered(update)
        if count and path.exists() and not is_signed(path):
            logger.warning(
                "%s is not known to be nodemt's, so it stays, and this update's is not kept.", path
            )
        elif count:
            self.save(path, record)
            for old in list(filter(is_signed, self.folder.numbered_checkpoints()))[:-count]:
                old.unlink()

    def resumes(self) -> bool:
        return not self._force and self.folder.last.exists()

    def _holds_models(self) -> bool:
        return any(path.suffix == ".pt" for path in RUN.own_files(self.folder.path))

    def _obstacle_to_resuming(self, saved: Record | None, model: Record, fingerprint: str) -> str | None:
        if saved is None or "progress" not in saved.get("training", {}):
            return f"no {LAST} with a training state"
        before, now = saved["training"]["options"], self.options.to_dict()
        if name := next((name for name in FIXED_FOR_A_RUN if before[name] != now[name]), None):
            return f"no {flag(name)}" if before[name] is None else f"{flag(name)} {before[name]}"
        other_data = saved["training"]["data"] != fingerprint
        return difference(saved, model) or (f"other data than {self.options.data}" if other_data else None)


def _open_board(logdir: Path, update: int) -> Any:
    if logdir.is_file():
        raise UsageError(f"--tensorboard-logdir {logdir} is a file. Name a folder.")
    board = import_extra("torch.utils.tensorboard", "tensorboard")
    try:
        return board.SummaryWriter(logdir, purge_step=update + 1)
    except UnicodeEncodeError as error:
        raise UsageError(f"TensorBoard needs a name in UTF-8, unlike {logdir}. Name another.") from error
