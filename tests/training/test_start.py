"""A run starts fresh, resumed or fine-tuned, and reads the checkpoint that it starts from once."""

import shutil
from unittest import mock

import pytest
import torch
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.core.options import flag
from nodemt_cli.training.start import CheckpointCache


def by_command(data, **options):
    succeed("train", data, *(f"{flag(name)}={value}" for name, value in options.items()))


@pytest.mark.parametrize("train", [by_command, nodemt_cli.train])
def test_each_checkpoint_is_read_once(nodemt, toy_data, train):
    def reads(**options):
        with mock.patch.object(torch, "load", wraps=torch.load) as load:
            train(toy_data, batch_size=50, **options)
        return [call.args[0].name for call in load.call_args_list]

    tuning = {"finetune_from_model": toy.RUN, "save_dir": "tuned", "best_checkpoint_metric": "loss"}
    assert reads(arch="gru-gru", hidden_size=8, max_update=1) == []
    assert reads(hidden_size=8, max_update=2) == [str(toy.LAST)]
    assert reads(max_update=1, **tuning) == [str(toy.BEST)]
    assert reads(max_update=2, **tuning) == ["tuned/checkpoint_last.pt"]


def test_a_checkpoint_that_was_replaced_is_read_again(toy_run, tmp_path):
    checkpoints, path = CheckpointCache(), tmp_path / "model.pt"
    shutil.copy(toy_run / toy.BEST.name, path)
    assert "training" not in checkpoints.read(path)
    shutil.move(shutil.copy(toy_run / toy.LAST.name, tmp_path), path)
    assert "training" in checkpoints.read(path)
