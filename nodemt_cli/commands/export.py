"""nodemt export"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodemt_cli.commands.decoding import DEFAULT_PATH
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.folders import EXPORT
from nodemt_cli.core.options import Options, option
from nodemt_cli.core.replacing import Claim, open_output
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.runs.folder import find_checkpoint
from nodemt_cli.text.languages import bcp47

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportOptions(Options):
    """Exporting"""

    path: Path = option(Path(DEFAULT_PATH), "A checkpoint or a run's folder.")
    format: Literal["checkpoint", "ctranslate2"] = option(
        "checkpoint", "One file for nodemt, or a folder that CTranslate2 runs without it."
    )
    quantize: Literal["float16", "int8"] | None = option(
        None, "Store the weights in a half or a quarter of the size."
    )
    output: Path | None = option(None, "Default: SOURCE-TARGET.pt, or the folder SOURCE-TARGET.", short="-o")
    force: bool = option(False, "Replace an --output that is not an export of the same model.")
    user_dir: Path | None = option(None, "Your Python file or folder that registers the architecture.")


def run(options: ExportOptions) -> None:
    """Write a small copy of a model, for nodemt or for CTranslate2."""
    from nodemt_cli.model.exporting import checkpoint, ctranslate2
    from nodemt_cli.model.translation_model import TranslationModel

    import_user_dir(options.user_dir)
    path = find_checkpoint(options.path)
    model = TranslationModel.load(path)
    name = f"{bcp47(model.source.code)}-{bcp47(model.target.code)}"
    if Path(name).name != name and not options.output:
        raise UsageError(f"The languages of {path} give no file name. Give --output.")
    origin = f"export {model.fingerprint()}"
    if options.format == "checkpoint":
        output = options.output or Path(f"{name}.pt")
        with open_output(output, "wb", inputs=[path], origin=origin, force=options.force) as file:
            size = file.write(checkpoint.exported(model, options.quantize))
    else:
        output, spec = options.output or Path(name), ctranslate2.specification(model, path)
        with Claim(output, EXPORT, [path], options.force, origin) as claim:
            ctranslate2.write_folder(model, spec, options.quantize, claim.staging(), origin)
            size = sum(file.stat().st_size for file in claim.staging().iterdir())
            claim.commit()
    logger.info("Wrote %s: %.1f MB, from %.1f MB.", output, size / 1e6, path.stat().st_size / 1e6)
