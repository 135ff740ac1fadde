"""Computes the attention maps and word trajectories that `generate` stores for the report."""

from collections.abc import Sequence

import torch

from nodemt_cli.data.routes import choose_route
from nodemt_cli.data.vocabulary import EOS, SPECIALS
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.layers.words import CharacterWords
from nodemt_cli.ode.block import OdeBlock
from nodemt_cli.runs.results import AttentionMap
from nodemt_cli.translation.options import DirectionOptions
from nodemt_cli.translation.request import Translation

MAPS, MAP_LENGTH = 3, 9
PATH_WORDS, PATH_STEPS = 12, 10


def attention_maps(
    backend: TorchBackend, translations: Sequence[Translation], options: DirectionOptions
) -> list[AttentionMap]:
    """Return the attention of a few sentences that plot well. The choice depends only on the sources."""
    tags = choose_route(backend, options.source_lang, options.target_lang).tags
    longest = backend.max_source_len - len(tags)
    fitting = (line for line in translations if 0 < len(line.source_tokens) <= longest)
    maps = []
    for translation in sorted(fitting, key=lambda line: abs(len(line.source.split()) - MAP_LENGTH))[:MAPS]:
        source, target = translation.source_tokens, translation.hypotheses[0].tokens
        if (weights := backend.decoder.attention([*tags, *source], target)) is not None:
            labels = [
                [*(language.pipeline.decode([token]) for token in tokens), SPECIALS[EOS]]
                for language, tokens in ((backend.source, source), (backend.target, target))
            ]
            maps.append(AttentionMap(labels[0], labels[1], weights[:, len(tags) :].tolist()))
    return maps


@torch.inference_mode()
def word_paths(backend: TorchBackend) -> dict[str, list[list[float]]]:
    """Return the states of frequent source words from t = 0 to 1, or nothing if the model has no ODE."""
    model = backend.decoder.ensemble.steppers[0].model
    encoder, words = model.network.source_words, model.source.words
    if not (isinstance(encoder, CharacterWords) and isinstance(encoder.block, OdeBlock)):
        return {}
    chosen = [word for word in words.ordinary if word.isalpha() and len(word) > 3][:PATH_WORDS]
    chosen = chosen or words.ordinary[:PATH_WORDS]
    if not chosen:
        return {}
    paths = encoder.block.fine_path(
        encoder.cnn(encoder.spellings[[words.index(word) for word in chosen]]), PATH_STEPS
    )
    return dict(zip(chosen, paths.tolist(), strict=True))
