import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import toy
from running import _without_overridden, overridable, wait_until
from toy import LAST, LOG, RUN

from nodemt_cli.commands.app import main

FLAGS = ["--adjoint", *overridable("--ode-solver", "dopri5"), "--log-interval", 1, "--char-decoder-sample", 1]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def worker(rank, port, arguments, errors):
    """One rank, with the environment that torchrun would give it."""
    os.environ.update(RANK=str(rank), WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    with errors.open("w") as sys.stderr:
        main(arguments)


@pytest.fixture
def start_pair(nodemt, toy_data, tmp_path, forks):
    """Rank 1 is given a folder of its own, as on another machine, and must never make it."""

    def start_pair(*flags):
        port, processes = free_port(), []
        for rank, folder in enumerate([RUN.resolve(), tmp_path / "unused"]):
            arguments = ["train", toy_data, *toy.train_flags(), *FLAGS, "--save-dir", folder, *flags]
            processes.append(
                forks(worker, rank, port, _without_overridden(arguments), tmp_path / f"{rank}.err")
            )
        return processes

    yield start_pair
    assert not (tmp_path / "unused").exists()


def exit_codes(processes):
    for process in processes:
        process.join(timeout=120)
    return [process.exitcode for process in processes]


def test_under_torchrun_two_processes_give_the_update_of_the_joined_batch(train, toy_data):
    """Five batches: the ranks' shares are uneven, and the last rank has none in its last turn."""
    common = [
        "--max-update",
        "1",
        "--dropout",
        "0",
        "--optimizer",
        "sgd",
        "--ode-solver",
        "rk4",
        "--no-augment",
    ]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-port",
        str(free_port()),
    ]
    command = ["-m", "nodemt_cli", "train", toy_data, *toy.train_flags(), *FLAGS, *common]
    command = _without_overridden([*command, "--batch-size", 90, "--update-freq", 3])
    subprocess.run([*torchrun, *command], check=True, timeout=300)
    train(*FLAGS, *common, "--batch-size", 400, "--save-dir", "one")
    toy.assert_same_weights(LAST, Path("one", LAST.name), atol=1e-6)
    assert [record["tokens"] for record in toy.records(LOG)] == [
        toy.records(Path("one", LOG.name))[0]["tokens"]
    ]


def test_a_killed_worker_ends_the_job_which_then_resumes(train, start_pair):
    flags = ["--max-update", 16, "--save-interval-updates", 2, "--batch-size", 60, "--optimizer", "sgd"]
    leader, other = start_pair(*flags)
    wait_until(lambda: LOG.exists() and LOG.read_text().count("\n") >= 3, leader)
    other.kill()
    assert exit_codes([leader]) == [2]
    assert "Lost contact" in Path("0.err").read_text()
    assert exit_codes(start_pair(*flags)) == [0, 0]
    assert "Resuming" in Path("0.err").read_text()
    train(*FLAGS, *flags, "--update-freq", 2, "--save-dir", "one")
    toy.assert_same_weights(LAST, Path("one", LAST.name), atol=1e-4)


def test_a_signal_to_one_rank_stops_both_and_saves(start_pair):
    leader, other = start_pair("--max-update", 10**6)
    wait_until(LOG.exists, leader)
    other.terminate()
    assert exit_codes([leader, other]) == [143, 143]
    assert f"Stopped at update {toy.records(LOG)[-1]['update']}." in Path("0.err").read_text()


@pytest.mark.parametrize(
    ("flags", "code", "ending"),
    [
        (["--max-minutes", 0.02], 0, "the schedule is complete"),
        (["--lr", 0, "--patience", 1, "--validate-interval-updates", 1], 0, "no new best"),
        (["--batch-size", 400, "--max-update", 1], 0, "the schedule is complete"),  # rank 1 has no batch
        (["--lr", 1e6, "--ode-max-steps", 8], 2, "Training diverged"),
    ],
)
def test_all_ranks_agree_on_when_to_skip_and_stop(start_pair, flags, code, ending):
    assert exit_codes(start_pair(*flags)) == [code, code]
    assert ending in Path("0.err").read_text()
