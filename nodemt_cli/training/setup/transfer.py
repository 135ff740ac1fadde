"""Transfer learning (Zoph et al., 2016): starting a model for other languages from a trained parent."""

import logging
from typing import Any

import torch

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import trained_directions
from nodemt_cli.data.routes import Route
from nodemt_cli.model.checkpoint import Record, stored_languages, stored_routes
from nodemt_cli.model.growing import extends, grown
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.text.languages import Direction
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.setup.folders import RunData
from nodemt_cli.training.setup.initialisation import (
    MAX_CELLS,
    known_ids,
    log_frequencies,
    move_towards_translations,
)
from nodemt_cli.training.start import Finetune, Transfer

logger = logging.getLogger(__name__)

LR_SHARE = 0.7  # of the learning rate that a new model would get


def fine_tune_or_transfer(start: Finetune, data: RunData, options: TrainOptions) -> Finetune:
    """Fine-tune if the data has one direction, which the model has too. Anything else is a transfer."""
    source, target = stored_languages(start.record)
    routes = stored_routes(start.record)
    known = [route.direction for route in routes] or [Direction(source.code, target.code)]
    wanted, *others = data.directions
    fitting = [direction for direction in known if direction == wanted] or list(filter(wanted.matches, known))
    if fitting and not others:
        if len(routes) < 2:
            return start
        logger.info("Of the directions of %s, the fine-tuned model will have only %s.", start.path, wanted)
        return Finetune(start.path, _in_one_direction(start.record, routes[known.index(fitting[0])]))
    if options.mix_data:
        raise UsageError(
            f"--mix-data is for a new domain in one direction of {start.path}, and this run is a transfer. "
            f"To keep training on {options.mix_data}, name it as another data folder."
        )
    logger.info(
        "Transferring from %s to a model of %s. It keeps only what its data folders teach it.",
        *(start.path, ", ".join(map(str, data.offered))),
    )
    return Transfer(start.path, start.record)


def transfer_defaults(lr: float) -> dict[str, Any]:
    """Return what a child changes in the plan of a new model, which has this learning rate."""
    return {"lr": float(f"{LR_SHARE * lr:.2g}")}


def child_of(parent: TranslationModel, corpus: Corpus) -> TranslationModel:
    """Return a model in the corpus's tokens, with the parent's weights wherever they apply."""
    child = grown(parent, *corpus.profiled_languages())
    if not extends(child.target, parent.target):
        _initialise_new_tokens(child, parent, corpus)
    return child


@torch.no_grad()
def _initialise_new_tokens(child: TranslationModel, parent: TranslationModel, corpus: Corpus) -> None:
    """Set the output's bias from the new text, and start each new subword near its likely translations."""
    network, size = child.network, len(child.target.words)
    if network.output.bias is not None:
        targets = known_ids(corpus.splits["train"].sample(MAX_CELLS).target, size)
        network.output.bias.copy_(log_frequencies(targets, size))
    tables = {id(weight) for weight in network.source_words.parameters()}
    if not (id(table := network.output.weight) in tables and parent.source.words == parent.target.words):
        return
    is_new = torch.tensor([token not in parent.target.words for token in child.target.words.ordinary])
    is_new = torch.nn.functional.pad(is_new, (size - len(is_new), 0))
    for direction in trained_directions(corpus):
        sample = direction.splits["train"].sample(MAX_CELLS)
        sources, targets = known_ids(sample.source, size), known_ids(sample.target, size)
        for moving, fixed in ((targets, sources), (sources, targets)):
            moved = table.clone()
            move_towards_translations(moved, table, moving, fixed)
            table[is_new] = moved[is_new]


def _in_one_direction(record: Record, route: Route) -> Record:
    """Return a multilingual checkpoint as one of this route alone, with that route's data as its old data."""
    source, target = route.languages(*stored_languages(record))
    return record | {
        "source": source.to_dict(),
        "target": target.to_dict(),
        "profiles": route.to_dict()["profiles"],
        "routes": [route.to_dict()],
        "provenance": record["provenance"] and record["provenance"] | {"data": list(route.data)},
    }
