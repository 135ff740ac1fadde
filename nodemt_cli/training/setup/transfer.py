"""Transfer learning (Zoph et al., 2016): starting a model for other languages from a trained parent."""

import logging
from typing import Any

import torch

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.routes import Route
from nodemt_cli.model.checkpoint import Record, stored_languages, stored_routes
from nodemt_cli.model.growing import extends, grown
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.text.languages import Direction
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.setup.folders import RunData
from nodemt_cli.training.setup.initialisation import MAX_CELLS, known_ids, log_frequencies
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


@torch.no_grad()
def child_of(parent: TranslationModel, corpus: Corpus) -> TranslationModel:
    """Return a model in the corpus's tokens. With new ones, its output bias starts from their frequencies."""
    child = grown(parent, *corpus.profiled_languages())
    if (bias := child.network.output.bias) is not None and not extends(child.target, parent.target):
        targets = known_ids(corpus.splits["train"].sample(MAX_CELLS).target, len(bias))
        bias.copy_(log_frequencies(targets, len(bias)))
    return child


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
