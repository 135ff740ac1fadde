from pathlib import Path

import pytest
import torch
import toy
from running import succeed

import nodemt_cli

EXAMPLE = Path(__file__).parents[2] / "examples" / "user_dir"


@pytest.mark.parametrize(
    ("flags", "weight"),
    [
        (["--arch", "narrow-gru", "--width", 24], "encoder.rnn.weight_hh_l0"),
        (
            ["--arch", "node-vanilla", "--ode-field", "hamiltonian", "--energy-width", 24, "--adjoint"],
            "source_words.block.field.energy.2.weight",
        ),
    ],
)
def test_the_user_dir_example_trains_and_translates(nodemt, toy_data, forget_user_code, flags, weight):
    succeed("train", toy_data, "--user-dir", EXAMPLE, *flags, "--max-update", 1, "--batch-size", 8)
    assert toy.weights(toy.BEST)[weight].size(1) == 24
    forget_user_code()
    assert "give --user-dir" in nodemt("generate", toy_data).err
    file = "hamiltonian.py" if "hamiltonian" in flags else "my_models.py"
    assert succeed("generate", "--input", "-", "--user-dir", EXAMPLE / file, stdin=b"uno\n").out.strip()
    forget_user_code()
    assert len(nodemt_cli.load(toy.RUN, user_dir=EXAMPLE).translate(["uno", "dos"])) == 2


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "nodemt_cli.register_preset('baseline', 'gru-gru')",
            "line 2: The architecture 'baseline' is already",
        ),
        ("nodemt_cli.register_field('vanilla')(object)", "line 2: The vector field 'vanilla' is already"),
        ("nodemt_cli.register_architecture('mine')(lambda options: 0)", "Annotate the first parameter"),
        ("nodemt_cli.register_preset('mine', 'gru-gru', layrs=2)", "sets 'layrs', which is not an option"),
        ("1 / 0", "mine.py, line 2: ZeroDivisionError"),
    ],
)
def test_mistakes_in_a_users_file(nodemt, forget_user_code, code, message):
    Path("mine.py").write_text(f"import nodemt_cli\n{code}\n")
    outcome = nodemt("train", "--user-dir", "mine.py", "--arch", "mine")
    assert outcome.code == 2
    assert message in outcome.err


HAMILTONIAN = ["--user-dir", EXAMPLE, "--ode-field", "hamiltonian"]


def test_a_fields_options_are_flags_config_keys_and_keywords(train, toy_data, forget_user_code):
    def width(run):
        return toy.weights(Path(run, toy.BEST.name))["target_words.block.field.energy.0.weight"].size(0)

    assert "--energy-width" in succeed("train", "-a", "node-vanilla", *HAMILTONIAN, "--help-all").out
    Path("nodemt.toml").write_text(f"[train]\nuser-dir = '{EXAMPLE}'\nenergy-width = 5\nmax-update = 1\n")
    train("--ode-field", "hamiltonian", "--best-checkpoint-metric", "bleu", "--save-dir", "config")
    nodemt_cli.train(toy_data, arch="node-vanilla", ode_field="hamiltonian", energy_width=7, batch_size=2)
    assert (width("config"), width(toy.RUN)) == (5, 7)
    assert "'energy-width' does not apply" in train("--save-dir", "other").err


def test_mistakes_with_a_fields_options(train, forget_user_code):
    train(*HAMILTONIAN, "--energy-width", 5, "--max-update", 1)
    assert "--energy-width 5, not 6" in train(*HAMILTONIAN, "--energy-width", 6, code=2).err
    assert "--energy-width must be at least 1" in train(*HAMILTONIAN, "--energy-width", 0, code=2).err
    mistyped = train("--user-dir", EXAMPLE, "--ode-field", "hamilton", "--energy-width", 5, code=2)
    assert "Did you mean 'hamiltonian'" in mistyped.err


FIELD = """
from dataclasses import dataclass
import torch
from nodemt_cli import ModelOptions, option, register_field

{decorator}
class Own({base}):
    {name}: {kind} = option(1.0, "Speed.", adjustable=True)

@register_field("mine")
class Mine(torch.nn.Module):
    def __init__(self, dim, options{annotation}):
        super().__init__()
        self.speed = getattr(options, "speed", options.ode_depth)

    def forward(self, t, x):
        return self.speed * x
"""


def write_field(**changes):
    usual = {
        "name": "speed",
        "annotation": ": Own",
        "decorator": "@dataclass(frozen=True)",
        "base": "ModelOptions",
        "kind": "float",
    }
    Path("mine.py").write_text(FIELD.format(**usual | changes))
    return "--user-dir", "mine.py", "--ode-field", "mine"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "embed_dim"}, "Own declares --embed-dim, which the architecture has"),
        ({"name": "lr"}, "Own declares --lr, which train has"),
        ({"base": "object"}, "Derive Own from ModelOptions"),
        ({"kind": "list[int]"}, "Own.speed must be a bool, int"),
        ({"decorator": ""}, "Put @dataclass(frozen=True) above Own"),
    ],
)
def test_a_fields_options_must_be_its_own(train, forget_user_code, changes, message):
    assert message in train(*write_field(**changes), code=2).err
    train("--user-dir", "mine.py", "--max-update", 1)


@pytest.mark.parametrize("annotation", ["", ": ModelOptions", ": 'NotImported'"])
def test_a_field_need_declare_no_options(train, forget_user_code, annotation):
    train(*write_field(annotation=annotation), "--max-update", 1)


def test_a_fields_adjustable_option_may_change_within_a_run(train, forget_user_code):
    write_field(annotation=": 'Own', unused: 'NotImported' = None", kind="None | float")
    train("--user-dir", "mine.py", "--ode-field", "mine", "--speed", 0.5, "--max-update", 1)
    assert "Resuming" in train(*write_field(), "--speed", 0, "--max-update", 2).err
    start, end = nodemt_cli.load(toy.LAST).word_vectors(["uno"], times=[0, 1])[0]
    assert (start == end).all()


def test_the_callers_gradient_mode_does_not_matter(nodemt, toy_data, forget_user_code):
    options = {"arch": "node-vanilla", "ode_field": "hamiltonian", "embed_dim": 8, "batch_size": 2}
    with torch.inference_mode():
        run = nodemt_cli.train(toy_data, user_dir=EXAMPLE, max_update=1, **options)
        model = nodemt_cli.load(run)
    field = model.network.source_words.block.field
    field.kept = field.energy(torch.ones(8))  # a tensor that cannot be deep-copied
    assert len(model.translate(["uno"], ode_solver="euler", beam=None)) == 1
