import json
import math
from pathlib import Path
from unittest import mock

import pytest
import torch
import toy
from running import succeed
from toy import BEST, LAST, LOG, RUN, VALID

from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.training import trainer, validator
from nodemt_cli.training.setup import model


@pytest.fixture
def train_only(nodemt, toy_text):
    succeed(
        "preprocess",
        "-s",
        "es",
        "-t",
        "en",
        "--trainpref",
        toy_text / "train",
        "--valid-size",
        0,
        "--test-size",
        0,
    )
    return Path("data-bin")


def validation_losses(*losses):
    results = [{"loss": loss, "ppl": math.exp(loss), "metric": "loss"} for loss in losses]
    return mock.patch.object(validator, "validate_directions", side_effect=results)


def test_the_log_holds_the_contracts_fields_and_the_last_update(train):
    outcome = train("--adjoint", "--max-update", 7, "--log-interval", 3)
    log = toy.records(LOG)
    assert [record["update"] for record in log] == [3, 6, 7]
    assert {"epoch", "seconds", "loss", "ppl", "tokens_per_second"} <= log[0].keys()
    solver = [log[0][key] for key in ("nfe", "nfe_forward", "nfe_backward", "t_min", "t_max")]
    assert solver == [12, 6, 6, 0, 1]
    assert 0 < toy.records(VALID)[-1]["solver_error"] < 0.01
    assert outcome.out == ""
    assert "tokens/s" in outcome.err
    assert "\x1b" not in outcome.err


def test_a_coarse_solver_gets_a_warning(train):
    assert "Raise --ode-steps" in train("--ode-solver", "euler", "--ode-steps", 1, "--max-update", 1).err


def test_accumulation_gives_the_update_of_the_joined_batch(train):
    common = ["--max-update", 1, "--dropout", 0, "--optimizer", "sgd", "--warmup-updates", 0, "--no-augment"]
    train(*common, "--batch-size", 400, "--save-dir", "whole", arch="gru-gru")
    train(*common, "--batch-size", 90, "--update-freq", 5, arch="gru-gru")
    toy.assert_same_weights(LAST, Path("whole", LAST.name), atol=1e-6)


def test_paper_2s_sgd_is_the_same_with_sparse_tables(train):
    recipe = ["--optimizer", "sgd", "--lr", 0.01, "--clip-norm", 0, "--weight-decay", 0, "--batch-size", 1]
    recipe += ["--loss-scale", "sentence", "--teacher-forcing", 0.5, "--max-update", 12]
    train(*recipe, arch="gru-gru-attn")
    with mock.patch.object(model, "_use_sparse_tables") as dense:
        train(*recipe, "--save-dir", "dense", arch="gru-gru-attn")
    dense.assert_called_once()
    toy.assert_same_weights(LAST, Path("dense", LAST.name), atol=1e-6)


def test_the_sentence_scale_is_the_token_scale_times_the_mean_length(train):
    common = [
        "--max-update",
        1,
        "--optimizer",
        "sgd",
        "--clip-norm",
        0,
        "--weight-decay",
        0,
        "--batch-size",
        400,
    ]
    train(*common, "--lr", 1, "--loss-scale", "sentence", arch="gru-gru")
    train(*common, "--lr", toy.records(LOG)[0]["tokens"] / 400, "--save-dir", "tokens", arch="gru-gru")
    toy.assert_same_weights(LAST, Path("tokens", LAST.name), atol=1e-6)


@pytest.mark.parametrize(("metric", "key"), [("bleu", "bleu"), ("rouge", "rouge1")])
def test_validation_by_translating_each_epoch(train, metric, key):
    train("--max-epoch", 3, "--best-checkpoint-metric", metric, "--lr", 0.03, arch="gru-gru-attn")
    log = toy.records(VALID)
    assert [record["epoch"] for record in log] == [1, 2, 3]
    assert log[-1][key] > log[0][key]


def test_early_stopping_keeps_the_best(train):
    with validation_losses(3, 2, 2.5, 2.1):
        train(
            "--patience",
            2,
            "--validate-interval-updates",
            2,
            "--max-update",
            99,
            "--keep-last-checkpoints",
            3,
        )
    assert sorted(path.name for path in RUN.glob("checkpoint_?.pt")) == [
        f"checkpoint_{n}.pt" for n in (4, 6, 8)
    ]
    toy.assert_same_weights(BEST, RUN / "checkpoint_4.pt")
    assert "already ended" in train("--patience", 2, "--max-update", 99, "--validate-interval-updates", 2).err


def test_reload_and_halve(train):
    flags = ["--lr-scheduler", "reload-halve", "--patience", 1, "--max-halvings", 2, "--warmup-updates", 0]
    with validation_losses(3, 2, 4, 5):
        train(*flags, "--optimizer", "adam", "--validate-interval-updates", 1, "--log-interval", 1)
    assert [record["lr"] for record in toy.records(LOG)] == [0.001, 0.001, 0.001, 0.0005]
    toy.assert_same_weights(LAST, BEST)


def test_with_no_limit_training_ends_by_itself(train):
    with validation_losses(*[1.0] * 9):
        train(arch="gru-gru")
    assert toy.records(LOG)[-1]["update"] == 150  # the second stall, at update 120, and the cool-down


def test_max_minutes_fits_the_schedule_to_the_time(train):
    clock = iter(range(10**6))
    with mock.patch.object(trainer, "time", mock.Mock(monotonic=lambda: next(clock), process_time=lambda: 0)):
        train("--max-minutes", 2, "--log-interval", 1, "--lr", 0.01, arch="gru-gru")
    log = toy.records(LOG)
    assert log[-2]["seconds"] < 120 <= log[-1]["seconds"]
    assert max(record["lr"] for record in log) == 0.01
    assert log[-1]["lr"] < 0.001


def test_training_without_a_validation_split(train, train_only):
    train("--max-update", 3, data=train_only)
    toy.assert_same_weights(BEST, LAST)
    assert "--patience needs a validation split" in train("--patience", 1, data=train_only, code=2).err


@pytest.mark.parametrize("arch", ["node-t-concat", "gru-gru", "lstm-attn", "ode-transformer-tiny"])
def test_any_family_trains_and_translates_on_subwords(train, toy_subwords, arch):
    train("--max-update", 2, arch=arch, data=toy_subwords)
    out = succeed("generate", "--input", "-", "--max-len-b", 5, stdin="uno 日本\n".encode()).out
    assert out.count("\n") == 1
    assert "▁" not in out
    assert "<unk>" not in out


def test_a_fixed_length_model_warns_of_long_sources(train, toy_subwords, tmp_path):
    Path("long.es").write_text("uno " * 20 + "\n")
    Path("long.en").write_text("one " * 20 + "\n")
    succeed("preprocess", "-s", "es", "-t", "en", "--trainpref", "long", "--valid-size", 0, "--test-size", 0)
    assert "reads 15 positions" in train("--max-update", 1, arch="transformer-gru-conv", data="data-bin").err
    outcome = succeed("generate", "--input", "long.es", "--as-is")
    assert outcome.out.count("\n") == 1
    assert "2 pieces" in outcome.err


def test_finetuning_keeps_the_models_vocabulary_on_new_data(train, toy_run, tmp_path):
    succeed("preprocess", *toy.preprocess_flags(toy.write_corpus(tmp_path / "new", seed=5)))
    start = ["--finetune-from-model", toy_run / LAST.name, "--max-update", 1]
    train(*start, "--lr", 0, data="data-bin")
    toy.assert_same_weights(LAST, toy_run / LAST.name)
    assert toy.records(VALID)[0]["loss"] < 0.5
    assert "do not fit 'gru-gru'" in train(*start, "--force", arch="gru-gru", code=2).err
    assert LAST.exists()


def test_a_huge_validation_line_is_left_out_of_the_loss(train, toy_text):
    for lang in ("es", "en"):
        Path(f"dev.{lang}").write_text("a b\n" + "a " * 50_000 + "\n")
    succeed("preprocess", *toy.preprocess_flags(toy_text), "--validpref", "dev")
    assert "leaves out 1 pairs" in train("--max-update", 1, data="data-bin").err


def test_ode_flags_without_an_ode_get_a_warning(train):
    outcome = train("--max-update", 1, "--ode-steps", 4, arch="ode-transformer-tiny")
    assert "--ode-steps is for ODE word encoders" in outcome.err


def test_one_bad_update_is_skipped(train):
    forward, calls = Seq2Seq.forward, iter(range(99))

    def poisoned(*arguments):
        loss = forward(*arguments)
        return loss._replace(total=loss.total * math.nan) if next(calls) == 2 else loss

    with mock.patch.object(Seq2Seq, "forward", poisoned):
        assert "Skipped update 3" in train("--max-update", 5).err
    assert toy.records(LOG)[-1]["update"] == 5
    assert math.isfinite(toy.records(LOG)[-1]["loss"])


# Muon limits the field, so fixed steps stay finite under it.
@pytest.mark.parametrize(("solver", "optimizer"), [("rk4", "adam"), ("dopri5", "adam"), ("dopri5", "muon")])
@pytest.mark.parametrize("updates", [3, 50])
def test_divergence_stops_with_its_cause_and_the_checkpoint_intact(train, solver, optimizer, updates):
    flags = ["--adjoint", "--ode-solver", solver, "--save-interval-updates", 1, "--ode-max-steps", 8]
    flags += ["--optimizer", optimizer]
    train(*flags, "--max-update", 2)
    good = LAST.read_bytes(), BEST.read_bytes()
    message = train(*flags, "--max-update", updates, "--lr", 1e6, code=2).err
    assert "lower --lr" in message
    assert f"{LAST}, from update 2" in message
    assert (LAST.read_bytes(), BEST.read_bytes()) == good
    train(*flags, "--max-update", 4)


@pytest.mark.parametrize("error", [MemoryError(), torch.OutOfMemoryError("CUDA out of memory.")])
def test_out_of_memory_names_the_flag(train, error):
    with mock.patch.object(Seq2Seq, "forward", side_effect=error):
        assert "Lower --max-tokens" in train(code=2).err


def test_tensorboard(train):
    from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

    runs = [Path("one/run"), Path("two/run")]
    for seed, run in enumerate(runs):
        flags = ["--seed", seed, "--save-dir", run, "--log-interval", 2, "--tensorboard-logdir", "board"]
        train(*flags, "--max-update", 4, arch="gru-gru")
    board = EventMultiplexer().AddRunsFromDirectory("board").Reload()
    shown = [
        [(event.step, event.value) for event in board.Scalars(run, "train/loss")] for run in board.Runs()
    ]
    assert len(shown) == 2
    for run in runs:
        assert [
            (record["update"], pytest.approx(record["loss"])) for record in toy.records(run / LOG.name)
        ] in shown


def test_bf16_on_each_device(train, device):
    train("--bf16", "--adjoint", "--max-update", 2, "--device", device)
    train("--max-update", 3)
    assert json.loads((RUN / "run.json").read_text())["version"] == 3
    assert {weight.dtype for weight in toy.weights(LAST).values()} == {torch.float32}
