"""The runs that a sweep's flags describe. Nothing is trained here."""

from pathlib import Path

import pytest
import toy_languages

from nodemt_cli.commands.trials import Sweep
from nodemt_cli.sweeps import pool
from nodemt_cli.sweeps.arguments import as_arguments
from nodemt_cli.training.options import TrainOptions


@pytest.fixture
def grid(nodemt, toy_data):
    def trials(*vary, flags="", data=(toy_data,)):
        found = Sweep([*map(str, data), *flags.split()], vary, Path("sweep"), None, None).trials
        return {trial.name: trial for trial in found}

    return trials


def test_a_value_may_bring_flags_and_names_do_not_depend_on_the_order_of_the_flags(grid):
    models, rates = "arch=baseline,node-t-concat --adjoint --dropout 0", "--lr=1e-3"
    trials = grid("seed=1, 2", models, rates, flags="--dropout=0.3 --no-augment")
    assert set(trials) == set(grid(rates, models, "seed=2,1"))
    plain, ode = (
        trials["baseline_lr-0.001_seed-2"],
        trials["node-t-concat_adjoint_dropout-0.0_lr-0.001_seed-1"],
    )
    assert (plain.train["dropout"], plain.train["seed"], plain.train["augment"]) == (0.3, 2, False)
    assert {"--adjoint", "--dropout=0.0", "--no-augment"} <= set(as_arguments("train", ode.train))


def test_combinations_that_would_train_the_same_model_are_one_run(grid):
    trials = grid(
        "arch=gru-gru,baseline,node-t-concat", "ode-solver=euler,dopri5", "ode-steps=1,2", "beam=1,5"
    )
    solvers = ["euler_ode-steps-1", "euler_ode-steps-2", "dopri5"]
    assert list(trials) == ["gru-gru", "baseline", *(f"node-t-concat_ode-solver-{one}" for one in solvers)]
    assert list(trials["baseline"].evaluations) == ["results_beam-1", "results_beam-5"]


def test_any_value_gives_a_plain_and_distinct_name(grid):
    names = grid("""corpus-weights="1,5",'1, 5'""", "tensorboard-logdir=../a,'my dir/..'")
    assert len(names) == 4
    assert not set("".join(names)) & set("/, ")


def test_each_direction_is_evaluated(grid):
    folders = [toy_languages.folder("data", "es", code) for code in ("en", "de")]
    (trial,) = grid(flags="--two-way", data=folders).values()
    assert list(trial.evaluations) == [f"results_{one}" for one in ("es-en", "en-es", "es-de", "de-es")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vary", "sed=1,2"], "Did you mean '--seed'?"),
        (["--vary", "seed=1,x"], "--seed must be a whole number, not 'x'"),
        (["--vary", "seed"], "lists no values"),
        (["--vary", "seed=1 2"], "put a comma between 1 and 2"),
        (["--vary", "seed='1"], "not closed"),
        (["--vary", "arch=baseline,basline"], "Did you mean 'baseline'?"),
        (["--vary", "ode-solver=rk4,rk5", "-a", "node-t-concat"], "rk5"),
        (["--vary", "adjoint=true,maybe", "-a", "node-t-concat"], "must be true or false"),
        (["--vary", "beam=1,0"], "--beam must be at least 1"),
        (["--vary", "seed=1,2", "--seed", 3], "--seed is given twice"),
        (["--vary", "seed=1", "--vary", "seed=2"], "--seed is given twice"),
        (["--vary", "lr=1 --seed 1", "--vary", "seed=2"], "Two --vary set --seed"),
        (["--lr", 1, "--lr", 2], "--lr takes one value"),
        (["--vary", "save-dir=a,b"], "cannot be varied"),
        (["--vary", "ode-steps=1,2", "-a", "baseline"], "would change no run"),
        (["--adjoint", "-a", "gru-gru"], "--adjoint is not an option of gru-gru"),
        (["--glossary", "absent.csv"], "absent.csv does not exist"),
        (["absent"], "absent does not exist"),
        (["--lr"], "--lr needs a value"),
        ([f"--vary={name}={','.join(map(str, range(22)))}" for name in ("seed", "lr", "min-len")], "10,648"),
    ],
)
def test_a_mistake_anywhere_is_refused_before_any_run(nodemt, toy_data, flags, message):
    outcome = nodemt("sweep", toy_data, *flags)
    assert outcome.code == 2
    assert message in outcome.err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("gpus", "runs", "jobs", "expected"),
    [
        (0, [{}] * 9, None, [{"threads": 1}] * 8),
        (0, [{}] * 3, None, [{"threads": 2}] * 3),
        (0, [{"threads": 4}] * 9, None, [{}] * 2),
        (2, [{}] * 9, 3, [{"threads": 2, "device": f"cuda:{number}"} for number in (0, 1, 0)]),
        (2, [{"device": "cuda:1"}] * 9, None, [{"threads": 8}]),
        (2, [{"device": "cpu"}] * 2, None, [{"threads": 4}] * 2),
    ],
)
def test_the_machine_is_shared_equally(monkeypatch, gpus, runs, jobs, expected):
    monkeypatch.setattr(pool, "usable_threads", lambda: 8)
    monkeypatch.setattr(pool.torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(pool.torch.backends.mps, "is_available", lambda: False)
    assert pool.divide_machine([TrainOptions(**run) for run in runs], jobs) == expected
