"""A run says what made it, and is never presented as the result of other settings or code."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.data.corpus import Corpus


def described():
    return json.loads((toy.RUN / "run.json").read_text())


def files():
    return {path.name: path.read_bytes() for path in toy.RUN.iterdir()}


def test_a_finished_run_asked_for_with_other_options_is_refused(train):
    train("--max-update", 2, "--label-smoothing", 0.2)
    before, same = files(), ["--label-smoothing", 0.2, "--max-update", 2]
    for flags, note in [
        ([*same, "--ode-solver", "euler"], "--ode-solver was heun3, and is now euler"),
        ([*same, "--lr", 0.5], "and is now 0.5"),
        ([*same, "--bf16"], "--bf16 was False"),
        (same[2:], "--label-smoothing was 0.2, and is now 0.1"),
        ([*same[:3], 1], "--max-update was 2, and is now 1"),
    ]:
        message = train(*flags, code=2).err
        assert "holds a finished run with other settings" in message
        assert note in message
    assert "already ended" in train(*same, "--log-interval", 7, "--threads", 1).err
    assert files() == before


def test_a_change_on_resuming_is_announced_and_recorded_with_its_update(train):
    train("--max-update", 1, "--lr", 0.01)
    said = train("--max-update", 2, "--lr", 0.02).err
    assert "The run changes from update 1 on" in said
    assert "--lr was 0.01, and is now 0.02" in said
    train("--max-update", 3, "--lr", 0.02)
    changes = [
        {"update": 1, "changed": {"lr": [0.01, 0.02], "max_update": [1, 2]}},
        {"update": 2, "changed": {"max_update": [2, 3]}},
    ]
    assert described()["changes"] == changes
    assert torch.load(toy.LAST)["provenance"]["changes"] == changes


def test_a_checkpoint_says_what_made_it_and_holds_no_path(train, toy_data, tmp_path):
    train("--max-update", 2, "--lr", 0.01, "--save-dir", tmp_path / toy.RUN)
    provenance = torch.load(toy.BEST)["provenance"]
    assert provenance["data"] == [Corpus(toy_data).fingerprint]
    assert (provenance["nodemt"], provenance["torch"]) == (nodemt_cli.__version__, torch.__version__)
    assert (provenance["update"], provenance["options"]["lr"]) == (2, 0.01)
    succeed("export", "--path", toy.BEST, "-o", "export.pt")
    for path in (toy.BEST, Path("export.pt")):
        assert bytes(tmp_path.parent) not in path.read_bytes()


def test_a_finished_fine_tuning_is_not_passed_off_as_that_of_a_newer_model(train, toy_run):
    flags = ["--finetune-from-model", "parent.pt", "--max-update", 1]
    shutil.copy(toy_run / toy.BEST.name, "parent.pt")
    train(*flags)
    assert "already ended" in train(*flags).err
    shutil.copy(toy_run / toy.LAST.name, "parent.pt")
    assert "began from another model than the one now at parent.pt" in train(*flags, code=2).err


FIELD = """
import torch
from nodemt_cli import register_field
from .constants import SPEED

@register_field("mine")
class Mine(torch.nn.Module):
    def __init__(self, dim, options):
        super().__init__()

    def forward(self, t, x):
        return SPEED * x
"""


@pytest.mark.parametrize(
    ("file", "old", "new"), [("__init__.py", "* x", "* x.tanh()"), ("constants.py", "1", "0.5")]
)
def test_an_edited_plugin_is_noticed(train, forget_user_code, file, old, new):
    def edit(old, new):
        Path("mine", file).write_text(Path("mine", file).read_text().replace(old, new))
        forget_user_code()

    def translating():
        return succeed("generate", "--user-dir", "mine", "--input", "-", "--max-len-b", 2, stdin=b"uno\n").err

    Path("mine").mkdir()
    Path("mine/__init__.py").write_text(FIELD)
    Path("mine/constants.py").write_text("SPEED = 1\n")
    flags = ["--user-dir", "mine", "--ode-field", "mine", "--max-update"]
    train(*flags, 1)
    edit("\n", "  # a comment\n")
    assert "edited" not in translating()
    edit(old, new)
    assert f"{file} has been edited since" in translating()
    assert f"the code of {file} has been edited" in train(*flags, 1, code=2).err
    tuning = ["--finetune-from-model", toy.BEST, "--save-dir", "tuned"]
    assert f"{file} has been edited since" in train(*flags, 1, *tuning).err
    assert f"the code of {file} has been edited" in train(*flags, 2).err
    assert f"code of {file}" in described()["changes"][0]["changed"]
