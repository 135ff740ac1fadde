"""The Slurm scripts, with stand-ins for the programs that they call; and the trackers, offline."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import toy

import nodemt_cli

STAND_INS = {
    "srun": 'exec "$@"',
    "scontrol": 'echo "$*"',
    "torchrun": 'while [ "$1" != --no-python ]; do shift; done; shift; "$@" || exit 1',
    "nodemt": '[ "$2" = "my data" ] && exit "$3"',
}


@pytest.mark.parametrize("script", ["one-node.sbatch", "several-nodes.sbatch"])
@pytest.mark.parametrize(("status", "expected"), [(0, 0), (75, 75), (2, 1)])
def test_only_an_unfinished_job_is_queued_again(checkout, tmp_path, script, status, expected):
    for name, code in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{code}\n")
        (tmp_path / name).chmod(0o755)
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "node", "SLURM_JOB_NUM_NODES": "2"}
    command = ["bash", checkout / "examples/cluster" / script, "my data", str(status)]
    environment = job | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == expected
    assert ("requeue 7" in done.stdout) == (status == 75)


@pytest.fixture
def track(nodemt, checkout, toy_data, tmp_path, monkeypatch):
    """Trains with TensorBoard's logs. Given a tracker, it sends that run with the example's script."""
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    folders = {f"WANDB_{kind}DIR": str(tmp_path) for kind in ("", "CACHE_", "CONFIG_", "DATA_")}
    for name, value in (offline | folders | {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/runs.db"}).items():
        monkeypatch.setenv(name, value)

    def run(tracker=None):
        if tracker:
            monkeypatch.setattr(sys, "argv", ["track.py", tracker, str(toy.RUN)])
            runpy.run_path(str(checkout / "examples/cluster/track.py"), run_name="__main__")
            return None
        options = {"arch": "gru-gru", "hidden_size": 8, "augment": False, "max_update": 2, "log_interval": 1}
        return nodemt_cli.train(toy_data, tensorboard_logdir="board", **options)

    return run


def test_mlflow_gets_the_metrics(track):
    mlflow = pytest.importorskip("mlflow")
    mlflow.pytorch.autolog(log_every_n_step=1)
    with mlflow.start_run():
        expected = {record["update"]: record["loss"] for record in track().train_log}
    mlflow.utils.autologging_utils.metrics_queue.flush_metrics_queue()  # as it would on exit
    mlflow.pytorch.autolog(disable=True)
    followed = mlflow.last_active_run()
    track("mlflow")
    for run in (followed, mlflow.last_active_run()):
        history = mlflow.MlflowClient().get_metric_history(run.info.run_id, "train/loss")
        assert {point.step: point.value for point in history} == pytest.approx(expected)


def test_wandb_gets_the_metrics(track):
    wandb = pytest.importorskip("wandb")
    with wandb.init(sync_tensorboard=True):
        loss = track().valid_log[-1]["loss"]
    track("wandb")
    wandb.teardown()
    records = [path.read_bytes() for path in Path("wandb").glob("offline-run-*/*.wandb")]
    assert [b"valid/loss" in record and str(loss)[:5].encode() in record for record in records] == [
        True,
        True,
    ]
