"""nodemt average"""

import logging
from dataclasses import dataclass
from pathlib import Path

from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import checksum, real_path
from nodemt_cli.core.options import Options, option
from nodemt_cli.core.replacing import open_output
from nodemt_cli.runs.folder import AVERAGE, RunFolder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AverageOptions(Options):
    """Averaging"""

    inputs: tuple[Path, ...] = option(
        (Path("checkpoints"),), "Checkpoints, or a run's folder for its numbered ones.", positional=True
    )
    output: Path | None = option(None, "Default: checkpoint_average.pt beside the first input.", short="-o")
    last: int | None = option(None, "Use only this many of a folder's newest checkpoints.", minimum=1)
    force: bool = option(False, "Replace an --output that is not an average of the same run or checkpoints.")


def unused_options(options: AverageOptions) -> Unused:
    if not any(map(Path.is_dir, options.inputs)):
        yield ["last"], "picks from a run's folder, and none is named"


def run(options: AverageOptions) -> None:
    """Average the weights of several checkpoints of one model."""
    from nodemt_cli.model.averaging import average_checkpoints
    from nodemt_cli.model.checkpoint import dump_checkpoint

    paths = []
    for given in options.inputs:
        found = RunFolder(given).numbered_checkpoints()[-(options.last or 0) :] if given.is_dir() else [given]
        if not found:
            raise UsageError(f"{given} has no numbered checkpoints. Train with --keep-last-checkpoints 5.")
        if given.is_dir() and len(found) < (options.last or 0):
            logger.warning(
                "%s has only %d numbered checkpoints, not --last %d.", given, len(found), options.last
            )
        paths += found
    output = options.output or paths[0].with_name(AVERAGE)
    # A run's own average follows the run, as its best checkpoint does. Any other is a model of its own.
    in_run = (
        all(real_path(path).parent == real_path(output).parent for path in paths) and output.name == AVERAGE
    )
    origin = " ".join(["average", *([] if in_run else sorted(map(checksum, filter(Path.is_file, paths))))])
    with open_output(output, "wb", inputs=paths, origin=origin, force=options.force) as file:
        dump_checkpoint(average_checkpoints(paths), file)
    logger.info("Averaged %d checkpoints into %s.", len(paths), output)
