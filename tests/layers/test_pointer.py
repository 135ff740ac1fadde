"""The pointer's loss and its distribution, against the formula written plainly."""

from dataclasses import replace

import pytest
import torch
import toy
from torch.testing import assert_close

from nodemt_cli.data.batching import Batch
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.tokens import OpenVocabulary
from nodemt_cli.data.vocabulary import BOS, EOS, UNK
from nodemt_cli.decoding.ensemble import Ensemble
from nodemt_cli.text.factors import factors_of
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.placeholders import TermToken, placeholder_token
from nodemt_cli.training.criterion import Criterion

PAIRS = [
    (
        ["▁uno", "▁Zeta", "▁two", "▁Zeta", placeholder_token(0)],
        ["▁one", "▁Zeta", "▁two", placeholder_token(0), "▁Omega"],
    ),
    (["▁Omega", "b", "k", TermToken("▁six")], ["▁six", "▁Omega", "b", "k", "▁Zeta"]),
]
LATER_PIECES = {"b", "k"}


@pytest.fixture(params=["lstm-attn", "transformer-tiny"])
def model(request, toy_subwords):
    model = toy.small_model(request.param, Corpus(toy_subwords), copy=True, dropout=0)
    for weight in model.network.pointer.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    return model


def plain_choice(pointer, feature, memory, source, written):
    query, keys = pointer.queries(feature), pointer.keys(memory)
    scores = [query[67]]
    for position, (word, key) in enumerate(zip(source, keys, strict=False)):
        follows = position > 0 and written[-1:] == [source[position - 1]]
        hints = torch.tensor([follows, follows and word in LATER_PIECES, word in written])
        scores.append(query[:64] @ key[:64] / 8 + 4 * (hints * (query[64:67] + key[64:67])).sum())
    return torch.stack(scores).softmax(dim=0)


def plain_features(network, batch, memory, source, target):
    pointer, vectors = network.pointer, list(network.target_words(batch.target)[0, :-1])
    values = pointer.values(pointer.keys(memory.values[0])) + 4 * pointer.copied_factors(
        batch.source.factors[0]
    )
    for position, word in enumerate(target, 1):
        if places := [n for n, token in enumerate(source) if token == word]:
            vectors[position] = vectors[position] + values[places].mean(dim=0)
    return network.decoder(torch.stack(vectors)[None], memory)[0]


def plain_loss(model, source, target, smoothing):
    network, batch = model.network, Batch.of([(source, target)], model.source, model.target, copying=True)
    memory, total = network.encode(batch.source), 0
    for position, feature in enumerate(plain_features(network, batch, memory, source, target)):
        word = [*target, None][position]
        generate, *copy = plain_choice(network.pointer, feature, memory.values[0], source, target[:position])
        copied = sum(p for p, token in zip(copy, source, strict=True) if token == word)
        log_probs, id_ = (
            network.output(feature).log_softmax(dim=0),
            model.target.words.index(word) if word else EOS,
        )
        if id_ == UNK and word in source:
            total = total - (1 - smoothing) * copied.log()
        else:
            likelihood = generate * log_probs[id_].exp() + copied
            total = total - (1 - smoothing) * likelihood.log() - smoothing * log_probs.mean()
    return total


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_loss_and_its_gradients_are_the_plain_ones(model, smoothing):
    network, batch = model.network, Batch.of(PAIRS, model.source, model.target, copying=True)
    ours, plain = (
        network(batch, Criterion(smoothing)),
        sum(plain_loss(model, *pair, smoothing) for pair in PAIRS),
    )
    assert_close(ours.total, plain)
    assert_close(ours.nll, sum(plain_loss(model, *pair, 0) for pair in PAIRS))
    assert_close(
        *(torch.autograd.grad(x, list(network.parameters())) for x in (ours.total, plain)),
        rtol=1e-3,
        atol=1e-4,
    )
    with torch.no_grad():
        assert_close(network(batch, Criterion(smoothing)).total, plain)


@torch.no_grad()
def test_decoding_gives_a_distribution_in_which_only_a_sentences_own_words_can_be_copied(model):
    ensemble, vocabulary = Ensemble([model]), OpenVocabulary(model.target)
    ensemble.target = replace(model.target, pipeline=TextPipeline("en"))  # so that <unk> keeps its share
    state = ensemble.start([source for source, _ in PAIRS], vocabulary).select(torch.tensor([0, 0, 1, 1]))
    log_probs, _ = ensemble.step(torch.tensor([BOS] * 4), state)
    assert_close(log_probs.exp().sum(dim=1), torch.ones(4))
    assert log_probs[:, vocabulary.find("▁Zeta")].isfinite().tolist() == [True, True, False, False]


@torch.no_grad()
def test_factors_reach_the_encoder(model):
    def memory(token):
        return model.network.encode(Batch.of([([token], [])], model.source, model.target, True).source).values

    model.network.pointer.source_factors.weight[0] = 0
    assert not torch.allclose(memory("uno"), memory(TermToken("uno")))
    assert not torch.allclose(memory("unseen"), memory(placeholder_token(0)))
    assert_close(memory("unseen"), memory("unheard"))


def test_factors_tell_a_subwords_place_in_its_word():
    tokens = [
        "▁¿",
        "V",
        "io",
        "▁a",
        "▁",
        "<0xC3>",
        "<0x96>",
        "z",
        placeholder_token(0),
        "s",
        TermToken("▁x"),
        "?",
    ]
    assert factors_of(tokens, subwords=True) == [0, 3, 5, 0, 3, 4, 4, 5, 1, 0, 2, 0]
    assert factors_of(["a", "b"], subwords=False) == [0, 0]
