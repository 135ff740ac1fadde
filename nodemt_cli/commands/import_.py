"""nodemt import"""

import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import Options, option
from nodemt_cli.core.replacing import open_output

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportOptions(Options):
    """Importing"""

    name: str | None = option(
        None, "The model's name on the Hugging Face hub, or its folder.", positional=True
    )
    source_lang: str | None = option(
        None, "Language to translate from, if the model has several.", short="-s"
    )
    target_lang: str | None = option(None, "Language to translate into, likewise.", short="-t")
    prompt: str | None = option(None, "For T5, the words before each sentence. Default: the model's own.")
    output: Path | None = option(None, "The checkpoint to write. Default: NAME.SOURCE-TARGET.pt.", short="-o")
    force: bool = option(False, "Replace an --output that is not an import of the same model.")


def run(options: ImportOptions) -> None:
    """Turn a pretrained OPUS-MT, M2M-100, NLLB or T5 model into a checkpoint."""
    if not options.name:
        raise UsageError("Name a model or its folder, as in: nodemt import google-t5/t5-small -t de")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from nodemt_cli.model.card import imported_card
    from nodemt_cli.model.checkpoint import dump_checkpoint
    from nodemt_cli.model.importing import import_model

    model = import_model(options.name, options.source_lang, options.target_lang, options.prompt)
    folder, direction = Path(options.name).absolute(), f"{model.source.code}-{model.target.code}"
    output = options.output or Path(f"{folder.name}.{direction}.pt")
    inputs = [path for path in folder.glob("*") if path.suffix != ".pt"]
    origin = f"import {model.fingerprint()}"
    with open_output(output, "wb", inputs=inputs, origin=origin, force=options.force) as file:
        record = model.to_record()
        card = imported_card(record, options.name, model.parameter_count)
        dump_checkpoint(record | {"imported": card["imported"], "card": card}, file)
    logger.info("Wrote %s: %s, %s parameters.", output, direction, f"{model.parameter_count:,}")
