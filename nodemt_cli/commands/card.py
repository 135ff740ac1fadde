"""nodemt card"""

import json
from dataclasses import dataclass
from pathlib import Path

from nodemt_cli.commands.console import stdout
from nodemt_cli.core.errors import FormatError, UsageError
from nodemt_cli.core.folders import EXPORT
from nodemt_cli.core.options import Options, option
from nodemt_cli.model.card import Card, card_of
from nodemt_cli.model.onnx_file import is_onnx_file, read_onnx_file
from nodemt_cli.report.card import card_as_markdown
from nodemt_cli.runs.folder import find_checkpoint


@dataclass(frozen=True)
class CardOptions(Options):
    """Model card"""

    model: Path = option(Path("checkpoints"), "A checkpoint, a run's folder or an export.", positional=True)
    json: bool = option(False, "Print JSON.")


def run(options: CardOptions) -> None:
    """Print a model's card as Markdown: its languages, corpora, options, versions, scores and limits."""
    try:
        card = _read_card(options.model)
        text = json.dumps(card, indent=2) if options.json else card_as_markdown(card)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise FormatError(f"The card of {options.model} is damaged ({error!r}). Copy it again.") from error
    stdout().out(text, highlight=False)


def _read_card(path: Path) -> Card:
    if EXPORT.vouched_for(path):
        if card := json.loads((path / EXPORT.marker).read_bytes()).get("card"):
            return card
        raise UsageError(f"{path} was exported without a card. Name its checkpoint, or export it again.")
    if is_onnx_file(path):
        return read_onnx_file(path).card
    from nodemt_cli.model.checkpoint import read_checkpoint

    path = find_checkpoint(path)
    return card_of(read_checkpoint(path), path)
