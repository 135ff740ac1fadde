"""Workers give the update of one process, resume exactly, and leave no process behind."""

import os
import signal
from pathlib import Path

import pytest
import torch
import toy

import nodemt_cli
from nodemt_cli.core.errors import TrainingError, UsageError
from nodemt_cli.training.parallel.workers import Workers, can_fork

pytestmark = pytest.mark.skipif(not can_fork(), reason="workers need Linux, and no GPU")

NO_CHANCE = ["--dropout", 0, "--no-augment", "--softmax-sample", 0, "--log-interval", 1, "--max-update", 4]


def children():
    return set(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())


@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        ("transformer-tiny", []),
        ("gru-gru", ["--batch-size", 2, "--update-freq", 2, "--optimizer", "sgd", "--clip-norm", 0.1]),
        ("node-t-concat", ["--adjoint", "--char-decoder-sample", 1, "--optimizer", "sgd"]),
    ],
)
def test_workers_give_the_update_of_one_process(train, arch, flags):
    train(*NO_CHANCE, *flags, "--save-dir", "alone", arch=arch)
    train(*NO_CHANCE, *flags, "--workers", 3, arch=arch)
    toy.assert_same_weights(toy.LAST, Path("alone") / toy.LAST.name, rtol=1e-3, atol=1e-4)
    for ours, alone in zip(toy.records(toy.LOG), toy.records(Path("alone/train.jsonl")), strict=True):
        assert (ours["tokens"], ours["loss"]) == (alone["tokens"], pytest.approx(alone["loss"], rel=1e-4))


def test_a_run_with_workers_resumes_exactly_and_with_any_number(train):
    flags = ["--workers", 2, "--dropout-ramp", 0, "--consistency", 1, "--max-update"]
    train(*flags, 6, "--save-dir", "whole", arch="transformer-tiny")
    train(*flags, 3, arch="transformer-tiny")
    train(*flags, 6, arch="transformer-tiny")
    toy.assert_same_weights(toy.LAST, Path("whole") / toy.LAST.name)
    assert "Done after 8 updates" in train("--max-update", 8, arch="transformer-tiny").err


def signalling(number):
    """A callback that sends the signal to the new workers, after the second update."""
    before = children()

    def callback(status):
        for process in children() - before if status.update == 2 else ():
            os.kill(int(process), number)

    return callback


def test_a_worker_that_dies_ends_the_run_which_can_be_resumed(nodemt, toy_data):
    before, threads = children(), torch.get_num_threads()
    options = {"arch": "gru-gru", "hidden_size": 8, "workers": 3, "max_update": 4, "save_interval_updates": 1}
    with pytest.raises(TrainingError, match="worker has died"):
        nodemt_cli.train(toy_data, callback=signalling(signal.SIGKILL), **options)
    assert (children(), torch.get_num_threads()) == (before, threads)
    assert torch.load(toy.LAST)["training"]["progress"]["update"] in (1, 2)
    assert nodemt_cli.train(toy_data, **options).finished


def test_workers_outlast_ctrl_c_so_that_the_update_can_finish(nodemt, toy_data):
    before, options = children(), {"arch": "gru-gru", "hidden_size": 8, "workers": 2, "max_update": 4}
    assert nodemt_cli.train(toy_data, callback=signalling(signal.SIGINT), **options).finished
    assert children() == before


class Host:
    def __init__(self):
        self.workers = Workers(self, 2)

    def fail_in_the_fork(self):
        if self.workers.rank:
            raise UsageError("It is wrong.")


def test_an_error_in_a_worker_is_raised_as_it_was():
    workers = Host().workers
    with workers.running(), pytest.raises(UsageError, match="It is wrong"):
        workers.call(Host.fail_in_the_fork)


def test_workers_are_refused_where_they_cannot_run(train, monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert "--workers needs Linux" in train("--workers", 2, code=2).err
