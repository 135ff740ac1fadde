"""Converting a Hugging Face translation model. transformers reads it, and none of its own code is run."""

from dataclasses import replace

import numpy as np
import torch

from nodemt_cli.core.devices import explaining_memory, release_freed_memory
from nodemt_cli.data.seen_pairs import SeenPairs
from nodemt_cli.model.checkpoint import MORE_MEMORY
from nodemt_cli.model.importing import weights
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.model.importing.prompts import choose_task
from nodemt_cli.model.importing.verification import Probe, check_tokenizer
from nodemt_cli.model.importing.vocabularies import read_sides
from nodemt_cli.model.translation_model import TranslationModel


@explaining_memory(MORE_MEMORY)
@torch.no_grad()
def import_model(name: str, source: str | None, target: str | None, prompt: str | None) -> TranslationModel:
    """Convert one direction of a model, and refuse it unless the result computes what the original does.

    The languages may be left out where the model has only one.
    """
    pretrained = Pretrained(name)
    task = choose_task(pretrained, source, target, prompt)
    sides = read_sides(pretrained, task)
    check_tokenizer(pretrained, task, *sides)
    del pretrained.tokenizer, pretrained.vocabulary
    release_freed_memory()

    # Each of these three steps maps the weights' file anew, and releases the pages that it read. So the
    # original embeddings, their reordered copy and the layers are never all in memory together.
    probe = Probe(pretrained, task, *sides)
    options, tables = weights.convert_tables(pretrained, task, *sides)
    layers = weights.convert_layers(pretrained)

    with torch.device("meta"):
        model = TranslationModel.build(pretrained.family, options, sides[0].language, sides[1].language)
    try:
        model.network.load_state_dict(tables | layers, assign=True)
    except RuntimeError as error:
        raise pretrained.unsupported(str(error).splitlines()[-1].strip()[:200]) from error
    if not probe.agrees_with(model.network):
        raise pretrained.unsupported("its layers compute something else than its family's")
    # Its training pairs are not known, so no test set can be checked against them.
    return replace(model, seen_pairs=SeenPairs(np.empty(0, np.uint64)))
