"""Computes the attention maps that `generate` stores for the report."""

from collections.abc import Sequence

from nodemt_cli.data.routes import choose_route
from nodemt_cli.data.vocabulary import EOS, SPECIALS
from nodemt_cli.decoding.batched_backend import BatchedBackend
from nodemt_cli.runs.results import AttentionMap
from nodemt_cli.translation.options import DirectionOptions
from nodemt_cli.translation.request import Translation

MAPS, MAP_LENGTH = 3, 9


def attention_maps(
    backend: BatchedBackend, translations: Sequence[Translation], options: DirectionOptions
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
