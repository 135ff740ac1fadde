"""No flag is ignored in silence."""

import re
from pathlib import Path
from unittest import mock

import pytest
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.commands import generate, interactive
from nodemt_cli.training import train as loop


def warned_of(messages):
    return re.findall(r"(--[\w-]+|DATA) .* has no effect", messages)


@pytest.fixture
def warnings(nodemt):
    """The flags that a command warns of before it loads anything."""

    def warnings(command):
        with (
            mock.patch.object(loop, "open_trainer", side_effect=KeyboardInterrupt),
            mock.patch.object(generate.splits, "load_backend", side_effect=KeyboardInterrupt),
            mock.patch.object(generate, "load_translator", side_effect=KeyboardInterrupt),
            mock.patch.object(interactive, "load_translator", side_effect=KeyboardInterrupt),
        ):
            outcome = nodemt(*command.split())
        assert outcome.code == 130, outcome.err
        return warned_of(outcome.err)

    return warnings


@pytest.mark.parametrize(
    ("command", "flag", "needed"),
    [
        ("train -a gru-gru --optimizer adam", "--momentum 0.8", "--optimizer sgd"),
        ("train -a gru-gru --optimizer sgd", "--table-lr-scale 2", "--optimizer muon"),
        ("train -a gru-gru", "--max-halvings 2", "--lr-scheduler reload-halve"),
        ("train -a gru-gru --patience 2", "--lr-scheduler linear", "--max-epoch 9"),
        ("train -a gru-gru", "--valid-protocol hw5", "--best-checkpoint-metric bleu"),
        ("train -a gru-gru --finetune-from-model x", "--param-init 0.1", None),
        ("train -a gru-gru --param-init 0.1", "--torch-init", None),
        ("train -a gru-gru --dropout 0", "--dropout-ramp 2", "--dropout 0.1"),
        ("train -a lstm-attn", "--char-embed-dim 8", "--word-encoder highway"),
        ("train -a baseline", "--adjoint", "--word-encoder ode"),
        ("train -a node-t-concat", "--ode-rtol 0.1", "--ode-solver dopri5"),
        ("train -a node-t-concat --ode-solver dopri5", "--ode-steps 2", "--ode-solver rk4"),
        ("train -a node-t-concat", "--ode-depth 3", "--ode-field deep"),
        ("train -a node-deep --ode-depth 1", "--ode-depth-schedule grow", "--ode-depth 2"),
        ("generate --sampling", "--beam 5", "--no-sampling"),
        ("generate", "--seed 2", "--sampling"),
        ("generate --beam 1", "--lenpen 2", "--format jsonl"),
        ("generate --beam 1", "--temperature 2", "--beam 2"),
        ("generate --min-len 9", "--max-len-b 3", "--min-len 3"),
        ("generate", "--encoding cp1252", "--input x"),
        ("generate --input x", "--gen-subset valid", None),
        ("generate --input x", "--results-path y", None),
        ("generate --score-reference", "--results-path y", "--no-score-reference"),
        ("generate --score-reference", "--fast", "--no-score-reference"),
        ("generate --score-reference", "--nbest 2", "--no-score-reference"),
        ("interactive", "--seed 2", "--sampling"),
    ],
)
def test_a_flag_gets_a_warning_unless_it_has_what_it_needs(warnings, command, flag, needed):
    assert warnings(f"{command} {flag}") == [flag.split()[0]]
    if needed:  # in place of the command's own value
        name = needed.split()[0].replace("--no-", "--")
        command = re.sub(rf"{name}( [^-]\S*)?", "", command) + f" {flag} {needed}"
    assert warnings(command) == []


def test_a_data_folder_beside_an_input_file_gets_a_warning(warnings):
    assert warnings("generate my-data --input x") == ["DATA"]


def test_a_config_file_may_spell_out_a_default(warnings):
    Path("nodemt.toml").write_text("[generate]\nbeam = 5\n[interactive]\nbeam = 3\n")
    assert (warnings("generate --sampling"), warnings("interactive --sampling")) == ([], ["--beam"])


def test_flags_that_the_data_or_the_run_leave_unused(train, toy_text):
    flags = ["--trainpref", toy_text / "train", "--valid-size", 0, "--test-size", 0]
    succeed("preprocess", "-s", "es", "-t", "en", *flags, "--tokenizer", "sentencepiece", "--vocab-size", 300)
    settings = {"arch": "baseline", "data": "data-bin"}
    outcome = train(
        "--max-update", 1, "--validate-interval-updates", 1, "--char-decoder-sample", 1, **settings
    )
    assert warned_of(outcome.err) == ["--validate-interval-updates", "--char-decoder-sample"]
    assert warned_of(train("--max-update", 2, "--param-init", 0.1, **settings).err) == ["--param-init"]
    assert "--replace-unk has no effect" in succeed("interactive", "--replace-unk").err


def test_last_needs_a_folder_with_that_many(nodemt, toy_run):
    assert warned_of(succeed("average", toy_run / toy.LAST.name, "--last", 1, "-o", "a.pt").err) == ["--last"]
    assert "only 3 numbered" in succeed("average", toy_run, "--last", 9, "-o", "b.pt").err


def test_python_gets_the_same_warnings(toy_run, caplog):
    model = nodemt_cli.load(toy_run)
    model.translate(["uno"], seed=2)
    model.score_references(["uno"], ["one"], beam=2)
    assert warned_of(caplog.text) == ["--seed", "--beam"]
