"""transformer-quick computes what its plain version does, with each part on and off."""

from collections import Counter

import pytest
import torch
import toy
from plain_models import BOS, EOS, MARKS, attention, index, norm, part, project, with_positions
from torch import cat, sigmoid, stack

from nodemt_cli.data.batching import Batch
from nodemt_cli.data.language import Language
from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.layers.interfaces import Decoder
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.text.pipeline import TextPipeline

PARTS = {
    "rotary": True,
    "neighbours": True,
    "gated": False,
    "shortcuts": True,
    "ngrams": True,
    "macaron": False,
}
WORDS = ["▁casa", "▁Casas", "casa", "▁la", "la", "▁roja", "▁house"]
LANGUAGE = Language("es", TextPipeline("es"), Vocabulary(WORDS), Vocabulary("a"))
PAIRS = [
    (["▁la", "▁Casas", "rare", "▁roja", "casa"], ["▁house", "la"]),
    (["▁casa"], ["la", "▁la", "casa", "la"]),
]
DIM, HEADS = toy.SMALL["embed_dim"], toy.SMALL["attention_heads"]


def ngrams_of(token):
    token = token.lower()
    parts = {token[i:j] for i in range(len(token)) for j in range(i + 3, min(i + 5, len(token)) + 1)}
    return [" " + token.lstrip("▁"), *sorted(parts)]


def rotated(x):
    """Channels 2i and 2i + 1 of a head turn by the position times 100^(-2i / the head's size)."""
    size, columns = DIM // HEADS, []
    for first in range(0, DIM, 2):
        angle = torch.arange(len(x)) * 100 ** -(first % size / size)
        a, b = x[:, first], x[:, first + 1]
        columns += [a * angle.cos() - b * angle.sin(), a * angle.sin() + b * angle.cos()]
    return stack(columns, dim=1)


def plain_features(weights, on, source, read):
    def embed(tokens):
        return weights["target_words.table.weight"][[index(LANGUAGE.words, token) for token in tokens]]

    def ngram_sum(token):
        shared = [
            ngram for ngram, n in Counter(g for word in WORDS for g in ngrams_of(word)).items() if n > 1
        ]
        own = [shared.index(g) + 1 for g in ngrams_of(token) if g in shared and token not in MARKS]
        return weights["source_words.bag.weight"][own].sum(dim=0) / max(1, len(own)) ** 0.5

    def feed_forward(layer, name, x):
        hidden = project(layer, f"{name}.into", norm(layer, f"{name}.norm", x))
        gate, value = hidden.chunk(2, dim=1)
        return x + project(
            layer, f"{name}.out", gate * sigmoid(gate) * value if on["gated"] else hidden.relu()
        )

    def self_attention(layer, x, causal):
        x = feed_forward(layer, "half_step", x) if on["macaron"] else x
        h = norm(layer, "attention.norm", x)
        if on["neighbours"]:
            padded, mix = cat([0 * h[:1], 0 * h[:1], h, 0 * h[:1]]), part(layer, "attention.neighbours")
            h = h + mix["previous"] * padded[1:-2] + mix["other"] * (padded[:-3] if causal else padded[3:])
        queries, keys, values = project(layer, "attention.into", h).chunk(3, dim=1)
        queries, keys = (rotated(queries), rotated(keys)) if on["rotary"] else (queries, keys)
        return x + project(layer, "attention.out", attention(queries, keys, values, HEADS, causal))

    words = embed(source) + (stack(list(map(ngram_sum, source))) if on["ngrams"] else 0)
    y, x = with_positions(words), with_positions(embed(read))
    for layer in (part(weights, f"encoder.layers.{n}") for n in range(2)):
        y = feed_forward(layer, "feed_forward", self_attention(layer, y, causal=False))
    for layer in (part(weights, f"decoder.layers.{n}") for n in range(2)):
        x = self_attention(layer, x, causal=True)
        queries = project(layer, "cross.into", norm(layer, "cross.norm", x))
        keys, values = project(layer, "cross.memory", norm(weights, "encoder.norm", y)).chunk(2, dim=1)
        values = values + DIM**0.5 * words * layer["cross.shortcut"] if on["shortcuts"] else values
        x = x + project(layer, "cross.out", attention(queries, keys, values, HEADS))
        x = feed_forward(layer, "feed_forward", x)
    return norm(weights, "decoder.norm", x)


def build(**changes):
    options = toy.small_options("transformer-quick", **changes)
    return TranslationModel.build("transformer-quick", options, LANGUAGE, LANGUAGE).network.eval()


@pytest.mark.parametrize("changes", [{}, *({name: not on} for name, on in PARTS.items())], ids=str)
@torch.no_grad()
def test_training_and_the_cache_both_give_the_plain_features(changes):
    torch.manual_seed(0)
    network = build(**changes)
    for weight in network.parameters():
        weight.normal_(std=weight.size(1) ** -0.5 if weight.ndim > 1 else 0.5)
    batch = Batch.of(PAIRS, LANGUAGE, LANGUAGE)
    inputs = network.target_words(batch.target), network.encode(batch.source)
    for features in (network.decoder(*inputs), Decoder.forward(network.decoder, *inputs)):
        for row, (source, target) in zip(features, PAIRS, strict=True):
            expected = plain_features(network.state_dict(), PARTS | changes, [*source, EOS], [BOS, *target])
            torch.testing.assert_close(row[: len(expected)], expected, rtol=1e-4, atol=1e-4)


def test_only_cross_attention_adds_anything_at_the_start():
    outputs = {name: weight for name, weight in build().state_dict().items() if name.endswith(".out.weight")}
    assert len(outputs) == 10
    for name, weight in outputs.items():
        assert torch.equal(weight, torch.eye(DIM) / 2) if "cross" in name else not weight.any()
