"""What keeps a long run from learning its corpus by heart."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import toy
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.vocabulary import PAD
from nodemt_cli.layers import cross_entropy as losses
from nodemt_cli.training.criterion import Criterion
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.schedule import Progress, Schedule, Stage


@pytest.fixture(scope="module")
def corpus(toy_subwords):
    return Corpus(toy_subwords)


@pytest.fixture(scope="module")
def batches(corpus):
    return Batches(corpus, "train", corpus.source, corpus.target, None, 10, copying=True)


def test_consistency_adds_the_divergence_of_two_passes(corpus, batches):
    network = toy.small_model("transformer-tiny", corpus, dropout=0.3).network
    batch = batches.load(np.arange(6))
    torch.manual_seed(0)
    loss = network(batch, Criterion(consistency=3))

    torch.manual_seed(0)
    twice, labels = batch.twice(), batch.target.ids[:, 1:]
    inputs = twice.target.with_ids(twice.target.ids[:, :-1])
    features = network.decoder(network.target_words(inputs), network.encode(twice.source))
    a, b = (each[labels != PAD] for each in network.output(features).log_softmax(dim=2).chunk(2))
    nll = sum(cross_entropy(each, labels[labels != PAD], reduction="sum") for each in (a, b))
    divergence = sum((p.detach().exp() * (p.detach() - q)).sum() for p, q in ((a, b), (b, a)))
    plain = (nll + 3 * divergence) / 2
    assert divergence > 1
    assert loss.tokens == len(a)
    assert_close((loss.total, loss.nll), (plain, nll / 2))
    gradients = (torch.autograd.grad(each, [*network.parameters()]) for each in (loss.total, plain))
    assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_without_dropout_two_passes_with_a_pointer_are_one(corpus, batches):
    network, batch = (
        toy.small_model("transformer-tiny", corpus, dropout=0, copy=True).network,
        batches.load(np.arange(11)),
    )
    assert_close(*(network(batch, Criterion(0.1, consistency=weight)).total for weight in (0, 3)))


def test_the_unfused_consistency_loss_is_the_fused_one(monkeypatch):
    torch.manual_seed(0)
    rows = losses.CHUNK_ROWS + 4
    x, weight, extra = (torch.randn(size, requires_grad=True) for size in ((rows, 4), (9, 4), (rows,)))
    arguments = x, weight, None, torch.randint(9, (rows,)), 0.1, torch.full((9,), 1 / 9), extra, 2
    fused, _ = losses.cross_entropy(*arguments)
    monkeypatch.setattr(torch, "is_grad_enabled", lambda: False)
    plain, _ = losses.cross_entropy(*arguments)
    results = ((each, *torch.autograd.grad(each, (x, weight, extra))) for each in (fused, plain))
    assert_close(*results, rtol=1e-4, atol=1e-3)


def test_word_dropout_drops_whole_vectors_on_both_sides(corpus, batches):
    network = toy.small_model("transformer-quick", corpus, word_dropout=0.5).network
    seen = []
    for side in (network.encoder, network.decoder):
        side.word_dropout.register_forward_hook(lambda _, given, result: seen.append(result / given[0]))
    network(batches.load(np.arange(40)), Criterion())
    assert len(seen) == 2
    for factors in seen:
        assert (factors == factors[..., :1]).all()
        assert set(factors.unique().tolist()) == {0, 2}


@pytest.mark.parametrize(("epoch", "expected"), [(1, Stage(0, 0)), (2, Stage(0.5, 0)), (3, Stage(1, 2))])
def test_consistency_starts_once_dropout_is_at_full_strength(epoch, expected):
    options = TrainOptions(max_update=100, dropout_ramp=2, consistency=2)
    assert Schedule(options, 10, 1).stage(replace(Progress(), epoch=epoch)) == pytest.approx(expected)


def test_consistency_reaches_the_update(train, toy_subwords):
    for folder, weight in (("plain", 0), ("other", 1)):
        flags = ["--max-update", 4, "--dropout-ramp", 0, "--consistency", weight]
        train(*flags, "--save-dir", folder, arch="gru-gru", data=toy_subwords)
    plain, other = (
        toy.records(toy.RUN.with_name(name) / toy.LOG.name)[0]["loss"] for name in ("plain", "other")
    )
    assert plain != other


def test_consistency_needs_teacher_forcing(train):
    assert "needs --teacher-forcing 1" in train("--consistency", 1, "--teacher-forcing", 0.5, code=2).err
