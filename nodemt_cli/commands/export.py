"""nodemt export"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodemt_cli.commands.decoding import DEFAULT_PATH
from nodemt_cli.core.errors import UsageError, import_extra
from nodemt_cli.core.folders import EXPORT
from nodemt_cli.core.options import Options, option
from nodemt_cli.core.replacing import Claim, open_output
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.data.routes import Routed, routes_of
from nodemt_cli.runs.folder import find_checkpoint
from nodemt_cli.text.languages import bcp47

logger = logging.getLogger(__name__)

SUFFIXES = {"checkpoint": ".pt", "onnx": ".onnx", "ctranslate2": ""}


@dataclass(frozen=True)
class ExportOptions(Options):
    """Exporting"""

    path: Path = option(Path(DEFAULT_PATH), "A checkpoint or a run's folder.")
    format: Literal["checkpoint", "onnx", "ctranslate2"] | None = option(
        None,
        "A small checkpoint; a file that translates fast without torch; or a folder for CTranslate2. "
        "Default: onnx for an --output that ends in .onnx, or else checkpoint.",
    )
    quantize: Literal["float16", "int8"] | None = option(
        None, "Store the weights in a half or a quarter of the size. In ONNX, int8 is faster too."
    )
    output: Path | None = option(
        None, "Default: SOURCE-TARGET.pt, SOURCE-TARGET.onnx, or the folder SOURCE-TARGET.", short="-o"
    )
    force: bool = option(False, "Replace an --output that is not an export of the same model.")
    user_dir: Path | None = option(None, "Your Python file or folder that registers the architecture.")

    @property
    def chosen_format(self) -> str:
        is_onnx = self.output and self.output.suffix.lower() == SUFFIXES["onnx"]
        return self.format or ("onnx" if is_onnx else "checkpoint")


def run(options: ExportOptions) -> None:
    """Write a copy of a model to hand over: a small checkpoint, an ONNX file, or a CTranslate2 folder."""
    from nodemt_cli.model.card import card_of, exported_card
    from nodemt_cli.model.checkpoint import read_checkpoint
    from nodemt_cli.model.exporting import checkpoint, ctranslate2
    from nodemt_cli.model.translation_model import TranslationModel

    import_user_dir(options.user_dir)
    path, format = find_checkpoint(options.path), options.chosen_format
    model = TranslationModel.from_record(record := read_checkpoint(path), path)
    card = exported_card(card_of(record, path), format, options.quantize)
    output, origin = options.output or _default_output(model, format, path), f"export {model.fingerprint()}"
    if format == "ctranslate2":
        spec = ctranslate2.specification(model, path)
        with Claim(output, EXPORT, [path], options.force, origin) as claim:
            ctranslate2.write_folder(model, spec, options.quantize, claim.staging(), origin, card)
            size = sum(file.stat().st_size for file in claim.staging().iterdir())
            claim.commit()
    else:
        exported = checkpoint.exported
        if format == "onnx":
            import_extra("onnx", "onnx")
            from nodemt_cli.model.exporting.onnx import exported

            origin = f"{origin} onnx"
        with open_output(output, "wb", inputs=[path], origin=origin, force=options.force) as file:
            size = file.write(exported(model, card, options.quantize))
    logger.info("Wrote %s: %.1f MB, from %.1f MB.", output, size / 1e6, path.stat().st_size / 1e6)


def _default_output(model: Routed, format: str, path: Path) -> Path:
    directions = [route.direction for route in routes_of(model)]
    codes = dict.fromkeys(bcp47(code) for one in directions for code in (one.source, one.target))
    name = "-".join(codes) if model.routes else f"{bcp47(model.source.code)}-{bcp47(model.target.code)}"
    if Path(name).name != name:
        raise UsageError(f"The languages of {path} give no file name. Give --output.")
    return Path(name + SUFFIXES[format])
