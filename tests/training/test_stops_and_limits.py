"""Signals, restarts and patience; and options that no machine could meet."""

import os
import signal
import threading
import time
from pathlib import Path
from unittest import mock

import pytest
import toy
from toy import BEST, LAST, LOG, VALID

from nodemt_cli.training import trainer, validation
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.schedule import Progress, Schedule
from nodemt_cli.training.setup import size_limit
from nodemt_cli.training.train import _Deadline


@pytest.fixture
def fit(train):
    return lambda *flags, code=0: train("--hidden-size", 8, "--no-augment", *flags, arch="gru-gru", code=code)


def signal_before(owner, name):
    function = getattr(owner, name)

    def signalled(*arguments):
        os.kill(os.getpid(), signal.SIGTERM)
        return function(*arguments)

    return mock.patch.object(owner, name, signalled)


@pytest.mark.parametrize(
    "moment", [(trainer.Trainer, "_update"), (validation, "mean_nll")], ids=["due", "begun"]
)
@pytest.mark.parametrize("updates", [1, 2])
def test_a_signal_saves_first_and_leaves_the_validation_to_the_resumed_run(fit, moment, updates):
    flags = ["--batch-size", 400, "--max-epoch", updates]
    with signal_before(*moment):
        assert f"Stopped at update 1. It is saved in {LAST}." in fit(*flags, code=143).err
    assert not VALID.exists()
    fit(*flags)
    fit(*flags, "--save-dir", "unbroken")
    for path in (LAST, BEST):
        toy.assert_same_weights(path, Path("unbroken", path.name))
    for path in (LOG, VALID):
        ours, unbroken = (
            [(record["update"], record["epoch"], record["loss"]) for record in toy.records(each)]
            for each in (path, Path("unbroken", path.name))
        )
        assert ours == unbroken
        assert len(ours) == updates


@pytest.mark.parametrize("slurm", [False, True])
def test_a_job_saves_in_time_and_resumes(fit, monkeypatch, slurm):
    fit("--max-update", 3, "--save-dir", "unbroken", "--job-minutes", 60)
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + (14 if slurm else -14)))
    flags = ["--max-update", 3, *([] if slurm else ["--job-minutes", 0])]
    for update in (1, 2):  # however short the job, it makes progress
        assert f"Stopped at update {update}." in fit(*flags, code=75).err
    assert "The run changes" not in fit("--max-update", 3, "--job-minutes", 60).err
    toy.assert_same_weights(LAST, Path("unbroken", LAST.name))


def test_a_jobs_limit_can_stop_it_between_updates():
    stopped = threading.Event()
    with mock.patch.object(time, "time", return_value=100), _Deadline(100.01) as deadline:
        deadline.enforce(stopped.set)
        assert stopped.wait(60)


def test_a_restart_by_torchrun_resumes_in_spite_of_force(fit, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "0")
    fit("--force", "--max-update", 1)
    assert "Resuming" not in fit("--force", "--max-update", 1).err
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "1")
    assert "at update 1." in fit("--force", "--max-update", 2).err


@pytest.mark.parametrize(
    ("size", "rank", "problem"), [("2", "", "RANK is not set"), ("2", "2", "RANK=2"), ("two", "0", "RANK=0")]
)
def test_a_world_that_torchrun_did_not_set_up_is_refused(fit, monkeypatch, size, rank, problem):
    for name, value in {
        "WORLD_SIZE": size,
        "RANK": rank,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "0",
    }.items():
        monkeypatch.setenv(name, value)
    assert f"WORLD_SIZE={size}, but {problem}" in fit(code=2).err


@pytest.mark.parametrize("options", [{"patience": 3}, {"lr_scheduler": "reload-halve"}], ids=str)
def test_with_no_limit_patience_or_the_halvings_decide(options):
    schedule, progress = Schedule(TrainOptions(**options), batches=100, batches_per_update=1), Progress()
    for epoch in range(1, 40):  # with gains so small that they would count as stalls
        progress.update, progress.epoch = 100 * epoch, epoch + 1
        schedule.note_validation(progress, 2 - epoch / 1000)
        assert schedule.reason_to_end(progress) is None
        assert schedule.learning_rate(progress) == TrainOptions.lr
    progress.misses, progress.halvings = 3, 5
    assert schedule.reason_to_end(progress)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--param-init", 1e39], "--param-init must be at most"),
        (["--lr", 1e39], "--lr must be at most"),
        (["--ode-max-steps", 9999999999], "--ode-max-steps must be at most"),
        (["--embed-dim", 10**15], "too large: lower --embed-dim"),
        (["--embed-dim", 10**30], "too large: lower --embed-dim"),
        (["--decoder-hidden-size", 10**4], "GiB. The model is too large: lower --decoder-hidden-size"),
        (["--ode-field", "deep", "--ode-depth", 10**9], "tensors. The model is too large: lower --ode-depth"),
    ],
)
def test_absurd_options_get_their_true_cause(train, monkeypatch, flags, message):
    monkeypatch.setattr(size_limit, "physical_memory", lambda: 2**24)
    monkeypatch.setattr(size_limit, "MAX_TENSORS", 100)
    assert message in train(*flags, code=2).err
    assert not list(Path().iterdir())


def test_the_rate_is_not_blamed_before_any_update(train, monkeypatch):
    monkeypatch.setattr(trainer, "MAX_SKIPPED_UPDATES", 1)
    message = train("--param-init", 1e12, code=2).err
    assert "Lower --param-init" in message
    assert "--lr" not in message
