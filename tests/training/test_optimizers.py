import copy

import pytest
import torch
import toy

from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.training.criterion import Criterion
from nodemt_cli.training.optimizers import MAX_FIELD_GAIN, Optimizer, hidden_matrices, orthogonalise
from nodemt_cli.training.options import OptimizerOptions


def test_under_muon_a_vector_follows_adamw_with_a_shorter_memory(toy_data):
    network = toy.small_model("gru-gru", Corpus(toy_data)).network
    ours, theirs = network.output.bias, network.output.bias.detach().clone()
    optimizer = Optimizer(network, OptimizerOptions(optimizer="muon", clip_norm=0, weight_decay=0.1))
    plain = torch.optim.AdamW([theirs], lr=0.1, betas=(0.9, 0.98), weight_decay=0.1)
    for size in (1.0, 0.1, 0.01):
        ours.grad, theirs.grad = torch.full_like(ours, size), torch.full_like(ours, size)
        optimizer.step(0.1)
        plain.step()
    torch.testing.assert_close(ours.detach(), theirs)


@pytest.mark.parametrize("arch", ["transformer-quick", "lstm-attn"])
def test_kept_gradients_of_tables_equal_plain_ones_in_every_update(toy_data, arch):
    corpus = Corpus(toy_data)
    model = toy.small_model(arch, corpus)
    batches = Batches(corpus, "train", model.source, model.target, None, 2)
    networks = model.network.eval(), copy.deepcopy(model.network)
    optimizers = [Optimizer(network, OptimizerOptions()) for network in networks]
    optimizers[0].keep_table_gradients(networks[0])
    for pairs in batches.plan()[:3]:
        for network, optimizer in zip(networks, optimizers, strict=True):
            optimizer.zero_grad()
            torch.manual_seed(0)
            Criterion(softmax_sample=4)(network, batches.load(pairs)).total.backward()
        torch.testing.assert_close(*([p.grad for p in network.parameters()] for network in networks))
    assert networks[0].output.weight.grad is optimizers[0].kept_gradients[networks[0].output.weight]


@pytest.mark.parametrize("rank", [1, 8, 64])
def test_orthogonalising_in_bf16_is_close_to_float32(rank):
    torch.manual_seed(0)
    matrices = torch.randn(2, 64, rank) @ torch.randn(2, rank, 192)
    plain = orthogonalise(matrices)
    assert (orthogonalise(matrices.bfloat16()) - plain).norm() < 0.15 * plain.norm()


@pytest.mark.parametrize(
    ("name", "start", "expected"), [("muon", 0.5, MAX_FIELD_GAIN), ("muon", 4, 4), ("adam", 0.5, None)]
)
def test_muon_stops_the_growth_of_a_vector_field_and_of_nothing_else(toy_data, name, start, expected):
    network = toy.small_model("node-t-concat", Corpus(toy_data)).network
    optimizer = Optimizer(network, OptimizerOptions(optimizer=name, weight_decay=0))
    field = network.ode_blocks[0].field.first.weight
    other = next(weight for weight in hidden_matrices(network) if weight not in optimizer.field_weights)

    def gain(matrix):
        return float(matrix.detach().square().sum(dim=1).mean().sqrt())

    for matrix in (field, other):
        matrix.data *= start / gain(matrix)
    for _ in range(50):
        for matrix in (field, other):
            matrix.grad = -matrix.detach()
        optimizer.step(0.5)
    assert gain(other) > 8
    assert gain(field) == pytest.approx(expected) if expected else gain(field) > 8
