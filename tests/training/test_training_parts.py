import copy
from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch import nn

from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.cutting import cut_batches
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.training.optimizers import Optimizer, hidden_matrices, orthogonalise
from nodemt_cli.training.options import OptimizerOptions, TrainOptions
from nodemt_cli.training.schedule import Progress, Schedule


@pytest.mark.parametrize("shape", [(3, 8, 40), (2, 40, 8), (1, 16, 16)])
def test_orthogonalise_keeps_the_singular_vectors_and_flattens_their_values(shape, device):
    left, values, right = torch.linalg.svd(
        torch.randn(shape, generator=torch.Generator().manual_seed(0)), False
    )
    values = 1e-4 * torch.logspace(0, -1.6, values.size(1)).expand_as(values)
    result = orthogonalise((left * values[:, None] @ right).to(device)).cpu()
    flattened = left.mT @ result @ right.mT
    diagonal = flattened.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(flattened, diagonal.diag_embed(), rtol=0, atol=1e-3)
    assert 0.7 < diagonal.min() < diagonal.max() < 1.25


def test_orthogonalise_adds_nothing_to_a_matrix_of_low_rank():
    assert not orthogonalise(torch.zeros(2, 8, 40)).any()
    values = torch.linalg.svdvals(orthogonalise(torch.ones(1, 512, 512))[0])
    assert 1 < values[0] < 1.25
    assert values[1] < 1e-3


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(
        OrderedDict(table=nn.Embedding(5, 4), hidden=nn.Linear(4, 4), output=OutputLayer(4, 5))
    )


@pytest.mark.parametrize(("name", "reference"), [("sgd", torch.optim.SGD), ("adam", torch.optim.AdamW)])
def test_sgd_and_adam_are_torchs(name, reference):
    ours, theirs = small_network(), small_network()
    optimizer = Optimizer(ours, OptimizerOptions(optimizer=name, clip_norm=0.5, weight_decay=0.1))
    plain = reference(theirs.parameters(), lr=0.1, weight_decay=0.1)
    for _ in range(3):
        for network, each in ((ours, optimizer), (theirs, plain)):
            each.zero_grad()
            network(torch.arange(4)).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        optimizer.step(0.1)
        plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_muon_takes_hidden_matrices_only():
    network = small_network()
    assert hidden_matrices(network) == {network[1].weight}


def test_a_gradient_that_is_not_finite_changes_nothing():
    network = small_network()
    optimizer = Optimizer(network, OptimizerOptions())
    before = copy.deepcopy((network.state_dict(), optimizer.moments))
    network(torch.arange(4)).sum().backward()
    network[1].bias.grad[0] = torch.inf
    assert not optimizer.step(0.1)
    torch.testing.assert_close((network.state_dict(), optimizer.moments), before)


def schedule(**settings):
    return Schedule(TrainOptions(lr=1.0, warmup_updates=10, **settings), batches=100, batches_per_update=1)


@pytest.mark.parametrize(
    ("settings", "progress", "rate"),
    [
        ({"max_update": 100}, {"update": 0}, 0.1),
        ({"max_update": 100}, {"update": 40}, 1.0),
        ({"max_update": 100}, {"update": 70}, 0.5),
        ({"max_update": 1000, "max_minutes": 10}, {"update": 70, "seconds": 510}, 0.25),
        ({"max_epoch": 2}, {"update": 140, "epoch": 2, "batch": 40}, 0.5),
        ({"lr_scheduler": "inverse-sqrt"}, {"update": 39}, 0.5),
        ({"lr_scheduler": "reload-halve"}, {"update": 99, "halvings": 2}, 0.25),
        ({"lr_scheduler": "fixed", "max_update": 100}, {"update": 99}, 1.0),
    ],
)
def test_learning_rates(settings, progress, rate):
    assert schedule(**settings).learning_rate(Progress(**progress)) == pytest.approx(rate)


def test_without_a_limit_a_stall_starts_the_cool_down():
    plan, progress = schedule(), Progress()
    for progress.update, loss in [(100, 3.0), (200, 2.0), (300, 1.999), (400, 2.1)]:
        assert plan.learning_rate(progress) == 1
        progress.epoch += 1
        plan.note_validation(progress, loss)
    assert plan.learning_rate(progress) < 0.5
    assert plan.reason_to_end(progress) is None
    progress.update = 500
    assert plan.reason_to_end(progress)


@pytest.mark.parametrize(("result", "epochs"), [(2.0, [1] * 6), (-0.0, range(1, 7))])
def test_frequent_validation_or_a_score_of_zero_is_no_stall(result, epochs):
    plan, progress = schedule(), Progress(update=50)
    for progress.epoch in epochs:
        plan.note_validation(progress, result)
    assert progress.horizon is None


def test_a_run_shorter_than_its_warm_up_still_cools_down():
    plan = Schedule(
        TrainOptions(lr=1.0, warmup_updates=400, max_update=300), batches=100, batches_per_update=1
    )
    assert [plan.learning_rate(Progress(update=update)) for update in (99, 282)] == pytest.approx([0.25, 0.1])


def test_dropout_rises_over_the_first_epochs():
    strengths = [
        schedule(dropout_ramp=2).stage(Progress(epoch=epoch)).dropout_strength for epoch in (1, 2, 3, 4)
    ]
    assert strengths == [0, 0.5, 1, 1]
    assert schedule(dropout_ramp=0).stage(Progress()).dropout_strength == 1


def test_batches_keep_both_limits_and_a_long_sentence_goes_alone():
    lengths = np.array([1, 1, 1, 1, 3, 3, 4, 20, 2])
    assert [lengths[cut].tolist() for cut in cut_batches(lengths, 9, 3)] == [
        [1, 1, 1],
        [1, 3, 3],
        [4],
        [20],
        [2],
    ]


def test_each_epoch_holds_every_pair_once_in_a_new_order(toy_data):
    corpus = Corpus(toy_data)
    batches = Batches(corpus, "train", corpus.source, corpus.target, 60, None)
    first, again, second = (np.concatenate(batches.plan(1, epoch)).tolist() for epoch in (1, 1, 2))
    assert first == again != second
    assert sorted(first) == sorted(second) == list(range(400))
    for pairs in batches.plan():
        batch = batches.load(pairs)
        assert batch.source.ids.numel() <= 60
        assert batch.source.mask.float().mean() > 0.65
