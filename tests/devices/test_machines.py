"""What is chosen for a container, for many cores and for a card, and what happens when memory runs out."""

from unittest import mock

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import nodemt_cli
from nodemt_cli.architectures.quick_plan import plan
from nodemt_cli.architectures.registry import Resources
from nodemt_cli.core.devices import free_memory, has_fast_bf16, tuned_for_a_while
from nodemt_cli.decoding import batch_decoder
from nodemt_cli.training.parallel.workers import can_fork
from nodemt_cli.training.setup import resources

GB = 2**30


@pytest.mark.parametrize(("given", "threads"), [(None, 2), (3, 3)])
def test_a_containers_quota_is_the_default_number_of_threads(given, threads):
    with tuned_for_a_while(8), mock.patch("joblib.cpu_count", return_value=2), tuned_for_a_while(given):
        assert torch.get_num_threads() == threads


@pytest.mark.skipif(not can_fork(), reason="workers need Linux, and no GPU")
@pytest.mark.parametrize(
    ("options", "workers"),
    [
        ({}, 2),
        ({"threads": 1}, 1),
        ({"workers": 1}, 1),
        ({"batch_size": 8}, 1),
        ({"hidden_size": 260}, 1),
        ({"callback": lambda status: None}, 1),
    ],
)
def test_workers_are_chosen_where_they_pay(nodemt, toy_data, options, workers):
    options = {"arch": "gru-gru", "hidden_size": 16, "threads": 2, "max_update": 1} | options
    assert nodemt_cli.train(toy_data, **options).options["workers"] == workers


def on_a_card(tokens, memory, **given):
    chosen = plan(Resources(tokens, 1, bf16=True, gpu=True, speed=1e6, memory=memory), given)
    return chosen["embed_dim"], chosen["max_tokens"]


def test_the_model_and_its_batches_fit_the_card_and_the_corpus():
    assert on_a_card(25e6, 80 * GB, max_minutes=600) == (512, 12_000)
    assert on_a_card(25e6, 4 * GB, max_minutes=600) == (512, 5000)
    assert on_a_card(25e6, 1 * GB, max_minutes=600) == (256, 3000)
    assert on_a_card(30e3, 80 * GB) == (128, 1500)


def test_each_card_is_asked_about_itself():
    cards = [torch.device("cuda", index) for index in (0, 1)]
    with (
        mock.patch("torch.cuda.get_device_capability", lambda card: [(7, 5), (8, 6)][card.index]),
        mock.patch("torch.cuda.mem_get_info", lambda card: ((1 + card.index) * GB, 8 * GB)),
    ):
        assert list(map(has_fast_bf16, cards)) == [False, True]
        assert list(map(free_memory, cards)) == [GB, 2 * GB]


def test_the_memory_of_mps_is_limited_too():
    with mock.patch.multiple(
        torch.mps, recommended_max_memory=lambda: 5 * GB, driver_allocated_memory=lambda: GB
    ):
        assert free_memory(torch.device("mps")) == 4 * GB


def test_the_speed_follows_the_timing_in_coarse_steps(device):
    def speed(seconds):
        with mock.patch.object(resources, "_time_a_batch", return_value=seconds):
            return resources.measure_speed(device)

    assert speed(0.056) == speed(0.06) == 4 * speed(0.224)


def test_timing_a_device_leaves_the_random_numbers_alone(device):
    before = torch.get_rng_state()
    assert resources.measure_speed(device) > 0
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("arch", ["transformer-quick", "transformer-tiny"])
def test_attention_needs_no_unfused_kernel(train, device, arch):
    fused = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]
    with sdpa_kernel(fused):
        assert "Done after 2" in train("--max-update", 2, "--device", device, arch=arch).err


def test_decoding_goes_on_in_smaller_batches_when_memory_runs_out(nodemt, toy_data, toy_run):
    def generate():
        outcome = nodemt("generate", "--path", toy_run, "--input", toy_data.parent / "test.es")
        assert outcome.code == 0, outcome.err
        return outcome

    def search(stepper, bounds, options):
        if len(bounds) > 5:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return whole(stepper, bounds, options)

    whole, expected = batch_decoder.beam_search, generate().out
    with mock.patch.object(batch_decoder, "beam_search", search):
        outcome = generate()
    assert outcome.out == expected
    assert len(expected.splitlines()) == 30
    assert "Out of memory, so batches now have at most 4" in outcome.err
