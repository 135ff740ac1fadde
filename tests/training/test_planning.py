"""transformer-quick chooses what the user leaves open, and nothing else."""

import json
from pathlib import Path
from unittest import mock

import pytest
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.architectures.quick_plan import plan
from nodemt_cli.architectures.registry import Resources
from nodemt_cli.training.setup import resources

CAPTIONS, MILLION_PAIRS = 450_000, 25_000_000  # tokens


def chosen(tokens, cores=2, gpu=False, speed=None, **given):
    return plan(
        Resources(tokens, cores, bf16=not gpu, gpu=gpu, speed=speed or (1e6 if gpu else 14_000)), given
    )


@pytest.mark.parametrize(
    ("tokens", "settings", "width"),
    [
        (CAPTIONS, {}, 128),
        (CAPTIONS, {"gpu": True, "max_minutes": 600}, 128),
        (MILLION_PAIRS, {"max_minutes": 5}, 128),
        (MILLION_PAIRS, {"max_minutes": 600}, 256),
        (MILLION_PAIRS, {"gpu": True, "max_minutes": 600}, 512),
        (MILLION_PAIRS, {"max_minutes": 25}, 256),
        (2_000_000, {"max_minutes": 25}, 256),
        (2_000_000, {"max_minutes": 5}, 128),
        (MILLION_PAIRS, {"gpu": True, "max_minutes": 10, "speed": 20_000}, 128),
        (MILLION_PAIRS, {"gpu": True, "max_minutes": 600, "max_update": 100}, 128),
    ],
)
def test_a_larger_model_needs_both_the_corpus_and_the_time(tokens, settings, width):
    assert chosen(tokens, **settings)["embed_dim"] == width


def test_a_settled_shape_sets_the_pace_of_the_run():
    wide = chosen(CAPTIONS, max_minutes=30, embed_dim=512, encoder_layers=6)
    assert (wide["embed_dim"], wide["ffn_embed_dim"], wide["encoder_layers"]) == (512, 2048, 6)
    assert wide["dropout"] < chosen(CAPTIONS, max_minutes=30)["dropout"]


def test_fine_tuning_takes_a_time_limit_though_it_times_nothing(nodemt, toy_data):
    parent = nodemt_cli.train(toy_data, embed_dim=16, max_update=1)
    options = {"finetune_from_model": parent.checkpoint, "max_minutes": 0.001, "save_dir": "tuned"}
    assert nodemt_cli.train(toy_data, **options).finished


def test_dropout_rises_with_the_number_of_epochs():
    dropouts = [chosen(CAPTIONS, max_minutes=minutes)["dropout"] for minutes in (2, 10, 30)]
    assert dropouts == sorted(set(dropouts))


def test_a_run_without_a_limit_takes_half_an_hour_unless_its_corpus_is_large():
    assert chosen(CAPTIONS)["max_minutes"] <= 30 < chosen(MILLION_PAIRS)["max_minutes"]
    assert chosen(1000)["max_update"] == 400 < chosen(30_000)["max_update"] < chosen(CAPTIONS)["max_update"]


def test_every_worker_has_a_core_and_enough_to_do():
    assert [chosen(CAPTIONS, cores)["workers"] for cores in (1, 2, 64)] == [1, 2, 8]
    assert chosen(CAPTIONS, max_tokens=100)["workers"] == 1


def resolved(folder=toy.RUN):
    described = json.loads(Path(folder, "run.json").read_text())
    return described["model"] | described["training"]


def test_the_log_says_what_was_chosen_and_the_users_own_options_stay(nodemt, toy_data):
    Path("nodemt.toml").write_text("[train]\ndropout = 0.15\n")  # as the preset has it
    said = succeed("train", toy_data, "--max-update", 1, "--embed-dim", 64, "--no-bf16").err
    (line,) = (line for line in said.splitlines() if line.startswith("Chosen"))
    assert "--ffn-embed-dim 128 " in line
    assert "--attention-heads 1 " in line
    assert "no effect" not in said
    assert not {"--dropout", "--embed-dim", "--bf16", "--max-update", "--max-minutes"} & set(line.split())
    names = ("dropout", "ffn_embed_dim", "bf16", "max_minutes")
    assert [resolved()[name] for name in names] == [0.15, 128, False, None]


def test_it_chooses_nothing_that_goes_against_them(nodemt, toy_data):
    options = {"embed_dim": 16, "optimizer": "adam", "batch_size": 8, "patience": 1, "teacher_forcing": 0.5}
    run = nodemt_cli.train(toy_data, callback=lambda status: status.stop(), own_subwords=False, **options)
    names = ("lr", "max_tokens", "max_update", "max_minutes", "validate_interval_updates")
    assert [run.options[name] for name in names] == [0.001, None, None, None, None]


def test_a_resumed_or_fine_tuned_model_keeps_its_shape_and_subwords(nodemt, toy_data):
    succeed(
        "train", toy_data, "--max-update", 1, "--embed-dim", 16, "--encoder-layers", 1, "--vocab-size", 330
    )
    succeed("train", toy_data, "--max-update", 2, "--vocab-size", 330)
    said = succeed(
        "train", toy_data, "--max-update", 1, "--finetune-from-model", toy.LAST, "--save-dir", "tuned"
    ).err
    assert "Learned" not in said
    assert "no effect" not in said
    for folder in (toy.RUN, "tuned"):
        assert (resolved(folder)["embed_dim"], resolved(folder)["encoder_layers"]) == (16, 1)


def test_a_run_whose_limit_is_raised_keeps_the_metric_that_it_began_with(nodemt, toy_data):
    assert chosen(CAPTIONS, max_epoch=10)["best_checkpoint_metric"] == "chrf"
    nodemt_cli.train(toy_data, embed_dim=16, max_update=1)
    run = nodemt_cli.train(toy_data, embed_dim=16, max_epoch=10, callback=lambda status: status.stop())
    assert (run.options["best_checkpoint_metric"], run.options["max_epoch"]) == ("loss", 10)


def test_a_presets_own_values_are_not_planned_away(nodemt, toy_data, forget_user_code):
    nodemt_cli.register_preset("narrow", "transformer-quick", embed_dim=16, dropout=0.4)
    options = nodemt_cli.train(toy_data, arch="narrow", max_update=1).options
    assert (options["embed_dim"], options["ffn_embed_dim"], options["dropout"]) == (16, 32, 0.4)


def test_a_timed_run_is_planned_by_the_measured_speed_and_resumes_with_it(nodemt, toy_data):
    def one_update(speed, **options):
        with mock.patch.object(resources, "measure_speed", return_value=speed) as measure:
            run = nodemt_cli.train(toy_data, embed_dim=16, callback=lambda status: status.stop(), **options)
        return run.options["dropout"], measure.call_count

    assert one_update(10, max_minutes=10, save_dir="slow") == (0.1, 1)
    assert one_update(1000, max_minutes=10) == (0.25, 1)
    assert one_update(10, max_minutes=10) == (0.25, 0)
    assert one_update(10, max_minutes=11) == (0.25, 0)
    assert json.loads((toy.RUN / "run.json").read_text())["device"] == {"speed": 1000, "memory": None}
    assert one_update(1000, max_update=1, save_dir="counted") == (0.1, 0)


def test_a_resumed_run_keeps_its_plan_until_its_limit_changes(nodemt, toy_data):
    def dropout(**options):
        run = nodemt_cli.train(toy_data, embed_dim=16, callback=lambda status: status.stop(), **options)
        return run.options["dropout"]

    with mock.patch("nodemt_cli.architectures.quick_plan._dropout", return_value=0.123):
        assert dropout(max_update=5) == 0.123
    assert dropout(max_update=5) == 0.123
    assert dropout(max_update=6) == 0.1


def test_a_limit_of_updates_is_counted_in_the_batches_that_are_chosen():
    planned = chosen(MILLION_PAIRS, gpu=True, max_update=100_000)
    assert planned == chosen(MILLION_PAIRS, gpu=True, max_update=100_000, max_tokens=planned["max_tokens"])
    assert planned["embed_dim"] == 512


def test_a_small_batch_size_gets_no_workers():
    assert chosen(CAPTIONS, cores=4, batch_size=2)["workers"] == 1


def test_help_gives_no_number_for_a_planned_option(nodemt):
    assert "1500" not in succeed("train", "-h").out
    assert "1500" not in succeed("train", "-a", "transformer-quick", "-h").out
    assert "1500" in succeed("train", "-a", "transformer-tiny", "-h").out


@pytest.mark.parametrize(("valid_tokens", "interval"), [(15_000, 400), (120_000, 3200)])
def test_large_validation_sets_are_read_less_often(valid_tokens, interval):
    given = Resources(CAPTIONS, 2, bf16=True, gpu=False, valid_tokens=valid_tokens)
    assert plan(given, {"max_update": 3200})["validate_interval_updates"] == interval
