"""The Python functions give what the commands give."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from running import succeed

import nodemt_cli

TIMES = {"seconds", "cpu_seconds", "tokens_per_second"}


def timeless(log):
    return [{key: value for key, value in record.items() if key not in TIMES} for record in log]


@pytest.fixture
def train_small(nodemt, toy_data):
    def train_small(**options):
        return nodemt_cli.train(toy_data, **{"arch": "gru-gru", "hidden_size": 8, "batch_size": 20} | options)

    return train_small


def test_preprocess_writes_the_commands_folder_and_returns_its_report(nodemt, toy_text, capfd):
    Path("nodemt.toml").write_text("[preprocess]\nlowercase = true\n")
    flags = ["-s", "es", "-t", "en", "--trainpref", toy_text / "train", "--valid-size", 0.1, "--json"]
    printed = json.loads(succeed("preprocess", *flags, "--destdir", "command").out)
    report = nodemt_cli.preprocess(
        source_lang="es", target_lang="en", trainpref=toy_text / "train", valid_size=0.1, destdir="python"
    )
    assert report == printed
    assert capfd.readouterr() == ("", "")
    files = [
        {path.name: path.read_bytes() for path in Path(folder).iterdir()} for folder in ("command", "python")
    ]
    assert files[0] == files[1]
    assert b"Z" not in files[0]["rare.es.txt"]


def test_preprocess_loads_no_torch(toy_text, tmp_path):
    call = f"nodemt_cli.preprocess(source_lang='es', target_lang='en', trainpref='{toy_text}/train')"
    script = f"import sys, nodemt_cli; {call}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {"arch": "node-t-concat", "adjoint": True, "embed_dim": 16, "encoder_hidden_size": 8},
        {"arch": "transformer-tiny", "optimizer": "adam", "batch_size": 30, "encoder_layers": 1},
    ],
)
def test_train_gives_the_commands_run(nodemt, toy_data, options, capfd):
    Path("nodemt.toml").write_text("[train]\nmax-update = 3\nlog-interval = 2\nseed = 5\n")
    flags = [
        f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()
    ]
    succeed("train", toy_data, *flags)
    run = nodemt_cli.train(toy_data, **options, save_dir="python")
    assert capfd.readouterr() == ("", "")
    assert run.finished
    assert timeless(run.train_log) == timeless(toy.records(toy.LOG))
    assert len(run.train_log) == 2
    assert timeless(run.valid_log) == timeless(toy.records(toy.VALID))
    toy.assert_same_weights(run.checkpoint, toy.BEST)
    described = json.loads((toy.RUN / "run.json").read_text())
    assert run.options == described["training"] | described["model"] | {"save_dir": "python"}
    assert (run.checkpoint, run.last_checkpoint) == (run.path / toy.BEST.name, Path("python", toy.LAST.name))


def test_the_callback_sees_every_update_and_validation(train_small):
    seen = []
    run = train_small(max_update=4, log_interval=1, validate_interval_updates=2, callback=seen.append)
    assert [(each.update, each.loss, each.lr) for each in seen] == [
        (record["update"], record["loss"], record["lr"]) for record in run.train_log
    ]
    assert [each.validation for each in seen] == [None, run.valid_log[0], None, run.valid_log[1]]
    assert [each.fraction_done for each in seen] == [0.25, 0.5, 0.75, 1]
    torch.testing.assert_close(dict(seen[-1].network.state_dict()), toy.weights(run.last_checkpoint))


def test_the_best_checkpoint_is_there_when_the_callback_hears_of_it(train_small):
    train_small(
        max_update=1,
        callback=lambda status: torch.testing.assert_close(
            toy.weights(toy.BEST), dict(status.network.state_dict())
        ),
    )


def stop(status):
    status.stop()


def fail(status):
    raise ZeroDivisionError


def press_ctrl_c(status):
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize(
    ("action", "error"), [(stop, None), (fail, ZeroDivisionError), (press_ctrl_c, KeyboardInterrupt)]
)
def test_a_run_that_is_cut_short_is_saved_and_resumes_exactly(train_small, action, error):
    def callback(status):
        torch.rand(3)
        if status.update == 3:
            action(status)

    if error:
        with pytest.raises(error):
            train_small(max_update=6, callback=callback)
    else:
        assert not train_small(max_update=6, callback=callback).finished
    seen = []
    resumed, unbroken = (
        train_small(max_update=6, callback=seen.append),
        train_small(max_update=6, save_dir="other"),
    )
    assert [each.update for each in seen] == [4, 5, 6]
    assert resumed.finished
    toy.assert_same_weights(resumed.last_checkpoint, unbroken.last_checkpoint)


def test_train_leaves_its_host_as_it_was(train_small):
    def settings():
        tiny = (torch.tensor(1e-30) * 1e-10).item()
        return torch.get_num_threads(), torch.get_rng_state().tolist(), signal.getsignal(signal.SIGINT), tiny

    torch.set_flush_denormal(False)
    before, threads = settings(), []
    train_small(max_update=1, threads=3, callback=lambda status: threads.append(torch.get_num_threads()))
    assert settings() == before
    assert threads == [3]


def test_train_works_in_a_thread_and_takes_numpy_values(train_small):
    values = {"lr": np.float32(0.5), "max_update": np.int64(1), "arch": np.str_("gru-gru"), "patience": None}
    with ThreadPoolExecutor() as pool:
        run = pool.submit(train_small, **values).result()
    assert torch.load(run.last_checkpoint, weights_only=True)["training"]["options"]["lr"] == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_updates": 5}, "Did you mean 'max_update'"),
        ({"max_update": 1.5}, "--max-update must be a whole number"),
        ({"adjoint": True}, "'adjoint' is not an option"),
        ({"arch": "gru"}, "There is no architecture 'gru'"),
        ({"config": "absent.toml"}, "absent.toml"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(train_small, options, message):
    with pytest.raises(nodemt_cli.UsageError, match=message):
        train_small(**options)
    assert not toy.RUN.exists()
