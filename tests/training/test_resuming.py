"""A run survives signals, kills and a full disk, and is never taken for another."""

import errno
import itertools
import os
import random
import shutil
import signal
import threading
import time
from pathlib import Path
from unittest import mock

import pytest
import toy
from running import succeed, wait_until
from toy import LAST, LOG, RUN

from nodemt_cli.commands.app import main
from nodemt_cli.training.trainer import Trainer

FLAGS = ["--adjoint", "--teacher-forcing", "0.8", "--log-interval", "1", "--dropout-ramp", "1"]


@pytest.fixture
def start(nodemt, toy_data, forks):
    def start(*flags, through=(main,)):
        arguments = ["train", toy_data, *toy.train_flags(), *FLAGS, "--save-dir", RUN.resolve(), *flags]
        return forks(*through, list(map(str, arguments)))

    return start


def assert_equals_an_unbroken_run(train, *flags):
    train(*FLAGS, *flags, "--save-dir", "unbroken")
    for name in ("checkpoint_last.pt", "checkpoint_best.pt"):
        toy.assert_same_weights(RUN / name, Path("unbroken", name))
    broken, unbroken = (
        [(r["update"], r["loss"]) for r in toy.records(p)] for p in (LOG, Path("unbroken", LOG.name))
    )
    assert broken == unbroken


@pytest.mark.parametrize("extra", [[], ["--optimizer", "adam", "--ode-solver", "dopri5"]])
def test_ten_updates_and_ten_more_are_twenty(train, extra):
    flags = [*extra, "--warmup-updates", 100, "--batch-size", 50]
    train(*FLAGS, *flags, "--max-update", 10)
    assert "Resuming" in train(*FLAGS, *flags, "--max-update", 20).err
    assert_equals_an_unbroken_run(train, *flags, "--max-update", 20)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_saves_and_stops(train, start, number):
    if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("under nohup, train ignores SIGHUP too")
    process = start("--max-update", 40)
    wait_until(LOG.exists, process)
    os.kill(process.pid, number)
    process.join()
    assert process.exitcode == 128 + number
    stopped = toy.records(LOG)[-1]["update"]
    assert stopped < 40
    assert f"at update {stopped}." in train(*FLAGS, "--max-update", 40).err
    assert_equals_an_unbroken_run(train, "--max-update", 40)


def die_in_a_write(count, arguments):
    """Killed with its `count`th file written but not yet in place."""
    calls = itertools.count(1)
    os.fsync = lambda descriptor: next(calls) < count or os.kill(os.getpid(), signal.SIGKILL)
    main(arguments)


def die_after_a_while(share, arguments):
    """Killed at any instruction: after three updates, and this share of the time that two take."""
    update, began = Trainer._update, []

    def counted(trainer):
        began.append(time.monotonic())
        if len(began) == 4:
            threading.Timer(share * (began[3] - began[1]), os.kill, (os.getpid(), signal.SIGKILL)).start()
        if len(began) == 9:
            time.sleep(60)  # so that no life gets further than eight updates
        return update(trainer)

    Trainer._update = counted
    main(arguments)


def test_kills_at_random_moments_change_nothing(train, start):
    """NODEMT_KILLS=30 runs the long version."""
    kills, moments = int(os.environ.get("NODEMT_KILLS", 4)), random.Random(0)
    flags = ["--max-update", 9 * kills, "--save-interval-updates", 2, "--validate-interval-updates", 3]
    for kill in range(kills):
        death = (die_in_a_write, moments.randint(1, 4)) if kill % 2 else (die_after_a_while, moments.random())
        process = start(*flags, through=death)
        process.join()
        assert process.exitcode == -signal.SIGKILL
    train(*FLAGS, *flags)
    assert not list(RUN.glob(".*.partial"))
    assert_equals_an_unbroken_run(train, *flags)


def test_a_torn_log_line_is_dropped(train):
    train(*FLAGS, "--max-update", 2)
    LOG.write_text(LOG.read_text() + '{"update": 3}\n{"upd')
    train(*FLAGS, "--max-update", 4)
    assert [record["update"] for record in toy.records(LOG)] == [1, 2, 3, 4]


def test_a_full_disk_leaves_the_earlier_checkpoint(train):
    train("--max-update", 2)
    before = {path.name: path.read_bytes() for path in RUN.glob("*.pt")}
    replace = Path.replace

    def full_for_checkpoints(path, target):
        if target.suffix == ".pt":
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    with mock.patch.object(Path, "replace", full_for_checkpoints):
        message = train("--max-update", 4, code=2).err
    assert ".pt: No space left on device" in message
    assert {path.name: path.read_bytes() for path in RUN.iterdir() if ".pt" in path.name} == before
    assert "at update 2." in train("--max-update", 4).err


def test_a_second_train_on_the_same_folder_is_refused(train, start):
    process = start("--max-update", 10**6)
    wait_until(LOG.exists, process)
    assert "Another 'nodemt train' is running" in train("--force", code=2).err
    assert process.is_alive()


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_a_corpus_named_like_a_log_is_not_lost(train, flags):
    Path("train.jsonl").write_text('{"es": "uno", "en": "one"}\n')
    assert "would be lost" in train("--save-dir", ".", *flags, code=2).err
    assert "uno" in Path("train.jsonl").read_text()


def test_a_finetuned_run_resumes_without_its_original(train, toy_run):
    start = ["--finetune-from-model", shutil.copy(toy_run / LAST.name, "original.pt")]
    train(*start, "--max-update", 1)
    Path("original.pt").unlink()
    assert "at update 1." in train(*start, "--max-update", 2).err


def test_another_run_is_neither_resumed_nor_overwritten_without_force(train, toy_text, tmp_path):
    train("--max-update", 1)
    before = LAST.read_bytes()
    dictionaries = ["--srcdict", toy_text / "words/dict.es.txt", "--tgtdict", toy_text / "words/dict.en.txt"]
    succeed("preprocess", *toy.preprocess_flags(toy.write_corpus(tmp_path / "new", seed=5)), *dictionaries)
    assert "--arch node-t-concat, not baseline" in train(arch="baseline", code=2).err
    assert "--embed-dim 32, not 8" in train("--embed-dim", 8, code=2).err
    assert "--optimizer muon" in train("--optimizer", "sgd", code=2).err
    assert "--seed 1" in train("--seed", 2, code=2).err
    assert "other data" in train(data="data-bin", code=2).err
    assert "would overwrite the input" in train("--force", "--finetune-from-model", LAST, code=2).err
    assert "no --finetune-from-model" in train("--finetune-from-model", LAST, code=2).err
    assert LAST.read_bytes() == before
    assert "Resuming" in train("--max-update", 2, "--ode-steps", 3, "--dropout", 0, "--lr", 0.001).err
    LAST.unlink()
    assert "--force" in train(code=2).err
    (RUN / "translations.json").write_text("{}")
    train("--max-update", 2, "--force", arch="baseline")
    assert not (RUN / "translations.json").exists()
    assert [record["update"] for record in toy.records(LOG)] == [2]
