import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import toy
from running import succeed

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.commands.app import command_module
from nodemt_cli.commands.flags import schema_of
from nodemt_cli.core.config import COMMANDS
from nodemt_cli.core.errors import UsageError, import_extra
from nodemt_cli.core.options import flag
from nodemt_cli.training import train


@pytest.fixture
def resolved(nodemt):
    """The options that a train command comes to."""

    def resolved(*flags):
        with mock.patch.object(train, "open_trainer", side_effect=KeyboardInterrupt) as opened:
            outcome = nodemt("train", *flags)
        assert opened.called, outcome.err
        (recipe,) = opened.call_args.args
        return recipe.model.to_dict() | recipe.training.to_dict()

    return resolved


def test_flags_beat_the_config_which_beats_the_preset(resolved):
    Path("nodemt.toml").write_text(
        '[train]\narch = "transformer-tiny"\nlr = 1\nembed-dim = 64\nbf16 = true\n'
    )
    options = resolved("--embed-dim", 32, "--no-bf16")
    assert [options[name] for name in ("embed_dim", "bf16", "lr", "encoder_layers")] == [32, False, 1.0, 4]
    Path("other.toml").write_bytes(b"\xef\xbb\xbf[train]\r\nseed = 7\r\n")
    options = resolved("--config", "other.toml", "-a", "gru-gru", "--layers", 2, "some-data")
    assert [options[name] for name in ("seed", "bf16", "layers", "data")] == [7, False, 2, "some-data"]


def test_defaults_follow_the_optimizer_and_the_batch_size(resolved):
    options = resolved("--arch", "transformer-tiny", "--optimizer", "adam", "--batch-size", 64)
    assert (options["lr"], options["max_tokens"]) == (0.001, None)


def test_a_config_may_hold_other_architectures_keys(resolved):
    Path("nodemt.toml").write_text("[train]\nadjoint = true\n")
    assert "adjoint" not in resolved("--arch", "gru-gru")


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        (
            "[train]\nmax-updates = 5",
            [],
            "nodemt.toml, [train]: unknown key 'max-updates'. Did you mean 'max-update'?",
        ),
        ("[train]\nmax-update = 'five'", [], "nodemt.toml, [train]: --max-update must be a whole number"),
        ("[train]\noptimizer = 'lion'", [], "one of muon, adam, sgd"),
        ("[trian]\nlr = 1", [], "Did you mean 'train'?"),
        ("lr = 1", [], "Put it under [train]"),
        ("[train]\n\nlr = ", [], "nodemt.toml is not valid TOML"),
        ("", ["--config", "absent.toml"], "absent.toml: No such file"),
        ("", ["--arch", "node-tconcat"], "Did you mean 'node-t-concat'?"),
        ("", ["--lr", "nan"], "--lr must be a finite number"),
        ("", ["--dropout", "2"], "--dropout must be at most"),
        ("", ["--arch", "gru-gru", "--adjoint"], "--adjoint"),
        ("", [], "data-bin"),
    ],
)
def test_a_mistake_exits_with_2_and_names_its_cause(nodemt, config, flags, message):
    Path("nodemt.toml").write_text(config)
    outcome = nodemt("train", "--arch", "baseline", *flags)
    assert outcome.code == 2
    assert message in outcome.err
    assert outcome.out == ""


def test_help_and_score_load_no_torch(tmp_path):
    (tmp_path / "text").write_text("a few words of text\n")
    runs = [
        ["--help"],
        *([name, "-h"] for name in COMMANDS),
        ["score", "--sys", "text", "--ref", "text", "--rouge"],
    ]
    script = f"""
import sys
from running import succeed
assert all(succeed(*arguments).out for arguments in {runs})
assert "torch" not in sys.modules
"""
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(toy.__file__).parent)])
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}
    )


def test_help_shows_an_architectures_own_flags():
    assert "--adjoint" in succeed("train", "-h").out
    assert "--pooling" not in succeed("train", "--help-all").out
    assert "--pooling" in succeed("train", "--arch", "transformer-gru-max", "--help-all").out


@pytest.mark.parametrize("name", COMMANDS)
def test_short_help_has_the_common_options_and_long_help_has_all(monkeypatch, name):
    def listed(help_flag):
        return set(re.findall(r"^│ (--[\w-]+)", succeed(name, help_flag).out, re.MULTILINE))

    monkeypatch.setenv("COLUMNS", "250")
    module = command_module(name)
    schema = module.schema(["-h"]) if hasattr(module, "schema") else schema_of(module.run)
    every = {flag(option.name) for option in schema.options if not option.positional}
    common = set(map(flag, getattr(module, "COMMON_OPTIONS", ()))) or every
    assert listed("-h") == common | {"--config", "--help"}
    assert len(listed("-h")) <= 25
    assert every <= listed("--help-all")


def test_archs():
    assert list(json.loads(succeed("archs", "--json").out)) == list(ARCHITECTURES.all())
    assert (
        json.loads(succeed("archs", "transformer-tiny", "--json").out)["options"]["--embed-dim"]["default"]
        == 128
    )
    assert "node-t-concat" in succeed("archs").out
    assert "--ode-depth" in succeed("archs", "node-deep").out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("nodemt trai", "train"), ("nodemt generate --bea", "--beam"), ("nodemt train --optimizer m", "muon")],
)
def test_shell_completion(monkeypatch, typed, offered):
    monkeypatch.setenv("_NODEMT_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", typed)
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
    assert succeed().out.split() == [offered]


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[tensorboard\]'"):
        import_extra("torch.utils.tensorboard", "tensorboard")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --seed 1 --seed 2", "--seed takes one value, but is given 1 and 2"),
        ("train -a gru-gru --arch=lstm-lstm", "--arch takes one value"),
        ("train --optimizer adam --optimizer sgd", "--optimizer takes one value"),
        ("train --augment --no-augment", "Both --augment and --no-augment"),
        ("score --results-path a --results-path b", "--results-path takes one value"),
        ("report -o a.html --output b.html", "--output takes one value"),
        ("score --config a.toml --config b.toml", "--config takes one value"),
    ],
)
def test_a_flag_with_two_values_is_refused(nodemt, command, message):
    outcome = nodemt(*command.split())
    assert outcome.code == 2
    assert message in outcome.err


def test_a_flag_may_repeat_its_value(resolved):
    assert resolved("--seed", 3, "--seed", 3)["seed"] == 3


def test_a_pattern_that_the_shell_left_is_expanded(nodemt):
    for name in ("a.txt", "b.txt", "[c].ref", "c.ref"):
        Path(name).write_text(f"a few words of text in {name}\n")
    scores = succeed("score", "--sys", "*.txt", "--ref", "[c].ref", "--chrf").out
    assert scores == succeed("score", "--sys", "a.txt", "--sys", "b.txt", "--ref", "[c].ref", "--chrf").out
    assert scores != succeed("score", "--sys", "*.txt", "--ref", "c.ref", "--chrf").out


@pytest.mark.parametrize(
    ("command", "settings", "name"),
    [
        ("preprocess", 'source-lang = "es"\ntarget-lang = "en"\ntrainpref = "train"', "train"),
        ("score", 'sys = ["dev.en"]\nref = ["dev.en"]', "dev.en"),
    ],
)
def test_a_path_of_a_config_in_another_folder_is_explained(nodemt, command, settings, name):
    toy.write_corpus(Path("other"))
    Path("other/nodemt.toml").write_text(f"[{command}]\n{settings}\n")
    outcome = nodemt(command, "--config", "other/nodemt.toml")
    assert outcome.code == 2
    assert f"looked for {Path.cwd() / name}. Write other/{name} there" in outcome.err
