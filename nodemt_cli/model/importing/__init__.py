"""A Hugging Face translation model as one of ours. transformers reads it, and runs none of its code."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from nodemt_cli.core.devices import explaining_memory
from nodemt_cli.data.batching import Batch
from nodemt_cli.data.seen_pairs import SeenPairs
from nodemt_cli.data.vocabulary import EOS
from nodemt_cli.model.checkpoint import MORE_MEMORY, is_checkpoint_with
from nodemt_cli.model.importing import weights
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.model.importing.prompts import Task, choose_task
from nodemt_cli.model.importing.vocabularies import Side, read_sides
from nodemt_cli.model.translation_model import TranslationModel

PROBE = "Tom has 12 cats, and Ana has none."


@explaining_memory(MORE_MEMORY)
@torch.no_grad()
def import_model(name: str, source: str | None, target: str | None, prompt: str | None) -> TranslationModel:
    """The languages may be left out where the model has only one."""
    pretrained = Pretrained(name)
    task = choose_task(pretrained, source, target, prompt)
    sides = read_sides(pretrained, task)
    options, state = weights.converted(pretrained, task, *sides)
    with torch.random.fork_rng(devices=[]):
        model = TranslationModel.build(pretrained.family, options, sides[0].language, sides[1].language)
    try:
        model.network.load_state_dict(state)
    except RuntimeError as error:
        raise pretrained.unusual(str(error).splitlines()[-1].strip()[:200]) from error
    _check_same_function(model, pretrained, task, *sides)
    # What it was pretrained on is not known, so no test set can be checked against that.
    return replace(model, seen_pairs=SeenPairs(np.empty(0, np.uint64)))


def is_import(path: Path) -> bool:
    return is_checkpoint_with("imported", path)


def _check_same_function(
    model: TranslationModel, pretrained: Pretrained, task: Task, source: Side, target: Side
) -> None:
    """Families have variants. One that we would get wrong must be refused, not translate badly."""
    pair = model.source.pipeline.encode(PROBE), model.target.pipeline.encode(PROBE)
    batch, network = Batch.of([pair], model.source, model.target), model.network.eval()
    source_ids = task.source_prompt + source.ids[batch.source.known_ids(len(source.ids))[0]].tolist()
    if source_ids != pretrained.tokenizer(f"{task.text} {PROBE}".lstrip())["input_ids"]:
        raise pretrained.unusual("its tokenizer does more than its SentencePiece model")

    inputs = batch.target.with_ids(batch.target.ids[:, :-1])
    target_ids = task.target_prompt + target.ids[inputs.known_ids(len(target.ids))[0]].tolist()
    ours = network.output(network.decoder(network.target_words(inputs), network.encode(batch.source)))[0]
    theirs = pretrained.model(
        input_ids=torch.tensor([source_ids]), decoder_input_ids=torch.tensor([target_ids]), use_cache=False
    ).logits[0, len(task.target_prompt) :, target.ids]
    # The ids before EOS are never written.
    if not torch.allclose(ours[:, EOS:], theirs[:, EOS:], atol=1e-3 * float(theirs.abs().max())):
        raise pretrained.unusual("its layers compute something else than its family's")
