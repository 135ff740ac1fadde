import itertools
import math
from unittest import mock

import pytest
import torch

import nodemt_cli
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.training import trainer, validator


@pytest.fixture
def fit(toy_data, tmp_path):
    def fit(**options):
        small = {"arch": "gru-gru", "hidden_size": 8, "batch_size": 20, "device": "cpu"}
        return nodemt_cli.train(toy_data, save_dir=tmp_path, **small | options)

    return fit


def test_skipped_updates_end_a_run_only_if_they_come_in_a_row(fit):
    forward, poisons = Seq2Seq.forward, itertools.cycle([math.nan, 1])

    def every_other_one_fails(network, *arguments):
        loss = forward(network, *arguments)
        return loss._replace(total=loss.total * next(poisons)) if network.training else loss

    with mock.patch.object(Seq2Seq, "forward", every_other_one_fails):
        run = fit(max_update=trainer.MAX_SKIPPED_UPDATES + 1)
    assert run.finished
    assert run.train_log[-1]["update"] == trainer.MAX_SKIPPED_UPDATES + 1


def test_resuming_with_fewer_batches_than_were_done_begins_the_next_epoch(fit):
    fit(max_update=3)
    last = fit(max_update=4, batch_size=200).train_log[-1]
    assert (last["update"], last["epoch"]) == (4, 2)


def test_halving_goes_back_to_the_best_checkpoints_moments_too(fit):
    results = [{"loss": loss, "metric": "loss"} for loss in (2, 3, 4)]
    halving = {"lr_scheduler": "reload-halve", "patience": 2, "max_halvings": 1}
    with mock.patch.object(validator, "validate_directions", side_effect=results):
        run = fit(optimizer="adam", validate_interval_updates=1, **halving)
    state = torch.load(run.last_checkpoint, weights_only=True)["training"]
    assert state["progress"]["update"] == 3
    assert {int(moments["steps"]) for moments in state["optimizer"].values()} == {1}


def test_each_epoch_draws_new_random_numbers(fit):
    forward, draws = Seq2Seq.forward, []

    def drawing(network, *arguments):
        if network.training:
            draws.append(torch.rand(()).item())
        return forward(network, *arguments)

    with mock.patch.object(Seq2Seq, "forward", drawing):
        fit(batch_size=200, max_epoch=2)
    assert len(draws) == len(set(draws)) == 4
