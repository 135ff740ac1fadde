"""Whole sweeps, in their own processes."""

import os
import signal
from pathlib import Path

import pytest
import toy
from running import overridable, succeed

SMALL = overridable(
    "--arch", "gru-gru", "--hidden-size", 8, "--batch-size", 20, "--max-update", 2, "--device", "cpu"
)
FAULTY = """
import os, signal
from dataclasses import dataclass
from pathlib import Path
import nodemt_cli
from nodemt_cli import parts

@dataclass(frozen=True)
class Options(nodemt_cli.ModelOptions):
    fault: str = nodemt_cli.option("none", "What goes wrong.")

@nodemt_cli.register_architecture("faulty")
def faulty(options: Options, source, target):
    from nodemt_cli.architectures import ARCHITECTURES
    base = ARCHITECTURES.get("gru-gru")
    network = base.build(base.options.pick({**base.preset, "hidden_size": 8}), source, target)

    def fail(*_):
        if options.fault == "error":
            raise RuntimeError("no good")
        if options.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if options.fault == "signal" and Path("pid").exists():
            os.kill(int(Path("pid").read_text()), signal.SIGUSR1)
            Path("pid").unlink()

    if options.fault == "late":
        from nodemt_cli.training.trainer import Trainer
        run = Trainer.run
        Trainer.run = lambda *arguments: (run(*arguments), signal.raise_signal(signal.SIGTERM))

    network.encoder.register_forward_hook(fail)
    return network
"""


@pytest.fixture
def sweep(nodemt, toy_data):
    def run(*flags, base=SMALL, code=0):
        outcome = nodemt("sweep", toy_data, *base, "--no-augment", "--max-len-b", 3, *flags)
        assert outcome.code == code, outcome.err
        return outcome

    return run


def files():
    return {path: path.stat().st_mtime_ns for path in Path("sweep").glob("*/**/*") if path.is_file()}


def test_a_sweep_equals_the_commands_and_repeats_no_finished_work(sweep, toy_data):
    table = sweep("--vary", "seed=1,2", "--vary", "lr=0.02,0.01", "--jobs", 2).out
    assert [line.split()[1:4:2] for line in table.splitlines()[2:4]] == [["lr-0.02", "2"], ["lr-0.01", "2"]]
    assert succeed("report", "sweep", "--table", "table.md").out == table
    succeed("train", toy_data, *SMALL, "--no-augment", "--seed", 2, "--lr", 0.01, "--threads", 1)
    toy.assert_same_weights(toy.BEST, Path("sweep/lr-0.01_seed-2", toy.BEST.name))

    before, one = files(), ("--vary", "lr=0.01", "--vary", "seed=2")
    sweep(*one)
    assert files() == before
    assert "chrF++" in sweep(*one, "--chrf-word-order", 2).out
    changed = {path.name for path, time in files().items() if time != before[path]}
    assert changed == {"scores.json", "translations.json", "sweep.log"}
    sweep(*one, "--beam", 1)
    changed = {path.name for path, time in files().items() if time != before[path]}
    assert "hypotheses.txt" in changed
    assert toy.BEST.name not in changed

    message = sweep("--vary", "lr=0.01", "--vary", "seed=3,2", "--dropout", 0.4, code=2).err
    assert "holds a finished run with other settings" in message
    assert not Path("sweep/lr-0.01_seed-3").exists()


def test_a_run_that_trains_further_without_a_new_best_stays_in_the_table(sweep):
    sweep("--lr", 0)
    assert "Left out" not in sweep("--lr", 0, "--max-update", 3).out


def test_a_model_that_cannot_be_built_is_found_before_any_run(sweep):
    base = ["--arch", "transformer-tiny", "--embed-dim", 8, "--max-update", 1]
    assert "attention-heads-3: " in sweep("--vary", "attention-heads=2,3", base=base, code=2).err
    assert not Path("sweep").exists()


@pytest.fixture
def faulty(forget_user_code, nodemt):
    Path("faulty.py").write_text(FAULTY)
    return ["--user-dir", "faulty.py", "--arch", "faulty", "--batch-size", 20, "--jobs", 1]


def test_a_sweep_goes_on_after_failures_and_reports_them(sweep, faulty):
    outcome = sweep("--vary", "fault=error,kill,none", "--max-update", 1, base=faulty, code=1)
    assert "fault-error failed: RuntimeError: no good" in outcome.err
    assert "fault-kill failed: its process was killed" in outcome.err
    assert "fault-none" in outcome.out
    report = succeed("report", *Path("sweep").glob("f*"), "--table", "table.md")
    assert "Left out: fault-error" in report.out


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="Windows has no such signal")
def test_a_stopped_sweep_saves_and_resumes(sweep, faulty):
    flags = ["--vary", "fault=signal,none", "--max-update"]
    assert "2 of 2 runs are not finished" in sweep(*flags, 1, "--job-minutes", 0, base=faulty, code=75).err
    Path("pid").write_text(str(os.getpid()))
    sweep(*flags, 10**6, base=faulty, code=128 + signal.SIGUSR1)
    assert "Stopped at update" in Path("sweep/fault-signal/sweep.log").read_text()
    assert not Path("sweep/fault-none").exists()
    updates = toy.records(Path("sweep/fault-signal/train.jsonl"))[-1]["update"]
    sweep("--vary", "fault=signal", "--max-update", updates + 1, base=faulty)
    assert (
        f"at update {updates}." in Path("sweep/fault-signal/sweep.log").read_text().partition("Resuming")[2]
    )


def test_a_signal_at_the_very_end_of_training_stops_the_run_before_it_translates(sweep, faulty):
    outcome = sweep("--vary", "fault=late", "--max-update", 1, base=faulty, code=75)
    assert "fault-late: stopped" in outcome.err
    assert "$ nodemt generate" not in Path("sweep/fault-late/sweep.log").read_text()
