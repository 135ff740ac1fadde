"""--compile changes the speed, and nothing else."""

import functools
from pathlib import Path
from unittest import mock

import pytest
import torch
import toy

from nodemt_cli.layers.dropout import Dropout
from nodemt_cli.training import compiling

NO_CHANCE = ["--dropout", 0, "--no-augment", "--no-bf16", "--optimizer", "sgd", "--max-update", 4]
ONE_LAYER = ["--encoder-layers", 1, "--decoder-layers", 1]


@pytest.fixture
def graphs():
    """Those that were traced. No kernels are built, which takes minutes: `make gpu-check` does that."""
    traced = []

    def backend(graph, inputs, **_):
        traced.append(graph)
        return graph.forward

    torch.compiler.reset()
    with mock.patch("torch.compile", functools.partial(torch.compile, backend=backend)):
        yield traced


def test_a_compiled_run_gives_the_plain_runs_weights(train, device, graphs):
    flags = [*NO_CHANCE, *ONE_LAYER, "--device", device]
    train(*flags, "--save-dir", "plain", arch="transformer-quick")
    assert not graphs
    train(*flags, "--compile", arch="transformer-quick")
    toy.assert_same_weights(toy.LAST, Path("plain") / toy.LAST.name, rtol=1e-3, atol=1e-4)
    assert graphs


def test_each_half_is_compiled_once_whatever_the_shapes_and_the_dropout(train, device, graphs):
    flags = ["--max-epoch", 3, "--dropout-ramp", 2, "--max-tokens", 2000, "--device", device]
    train(*ONE_LAYER, *flags, "--compile", arch="transformer-quick")
    assert len(graphs) == 2


@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_dropout_takes_its_strength_from_a_tensor_too(strength):
    dropout = Dropout(0.4)
    dropout.strength = torch.tensor(strength)
    result = dropout(torch.ones(100_000, dtype=torch.bfloat16))
    assert result.dtype == torch.bfloat16
    assert float(result.float().mean()) == pytest.approx(1, abs=0.02)
    assert float((result == 0).float().mean()) == pytest.approx(0.4 * strength, abs=0.01)


def test_batches_are_padded_a_little_and_to_few_sizes():
    sizes = {size: size + compiling._padding(size) for size in range(1, 513)}
    assert all(size <= padded <= max(size + 3, 1.25 * size) for size, padded in sizes.items())
    assert len(set(sizes.values())) <= 24


@pytest.mark.parametrize("arch", ["gru-gru", "node-t-concat"])
def test_a_recurrent_model_says_that_it_is_not_compiled(train, arch):
    with mock.patch("torch.compile", side_effect=AssertionError):
        assert "--compile" in train("--compile", "--max-update", 1, arch=arch).err
