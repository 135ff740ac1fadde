"""ONNX files as users meet them: exported, used by every command, stored, damaged and foreign."""

import configparser
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
from running import succeed

import nodemt_cli
from nodemt_cli.decoding import onnx_network
from nodemt_cli.model.onnx_file import RECORD, read_onnx_file

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests/stored/v5/onnx"
SAMPLE, CHECKPOINT = SAMPLES / "default.onnx", ROOT / "tests/stored/v3/models/default.pt"
WITHOUT_TORCH = (
    "import sys; sys.modules.update(torch=None, onnx=None)\nfrom nodemt_cli.commands.app import main; main()"
)


def translating(nodemt, path, *flags):
    return nodemt("interactive", "--path", path, *flags, stdin=b"uno dos\n")


def rewritten(name, change, compression=zipfile.ZIP_STORED):
    """Copy the sample with one member changed, or left out if `change` gives None."""
    with zipfile.ZipFile(SAMPLE) as sample, zipfile.ZipFile("changed", "w", compression) as copy:
        for member in sample.namelist():
            if (
                content := change(sample.read(member)) if member == name else sample.read(member)
            ) is not None:
                copy.writestr(member, content)
    return "changed"


def as_npy(array):
    np.save(stored := io.BytesIO(), array)
    return stored.getvalue()


def assert_refused(outcome, reason):
    assert outcome.code == 2
    assert reason in outcome.err
    assert not outcome.out


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.onnx")), ids=lambda path: path.stem)
def test_each_stored_sample_translates_as_it_did(nodemt, path):
    flags = ["--input", SAMPLES / "sources.txt", "--as-is", "--beam", 2, "--max-len-a", 1, "--max-len-b", 12]
    assert succeed("generate", "--path", path, *flags).out == path.with_suffix(".txt").read_text()


def test_an_export_translates_a_split_as_its_checkpoint_does_and_has_its_card(nodemt, toy_data, copying_run):
    succeed("export", "--path", copying_run, "--format", "onnx")
    first = Path("es-en.onnx").read_bytes()
    succeed("export", "--path", copying_run, "--format", "onnx")
    assert Path("es-en.onnx").read_bytes() == first
    assert read_onnx_file(Path("es-en.onnx")).card["exported"] == "onnx, float32"

    succeed("generate", toy_data, "--path", "es-en.onnx")
    expected = nodemt_cli.load(copying_run).translate(Path("results/sources.txt").read_text().splitlines())
    assert Path("results/hypotheses.txt").read_text().splitlines() == expected
    assert (
        "another command"
        in nodemt("export", "--path", copying_run, "--format", "checkpoint", "-o", "es-en.onnx").err
    )


def test_the_outputs_name_chooses_the_format(nodemt):
    succeed("export", "--path", CHECKPOINT, "-o", "model.onnx")
    assert read_onnx_file(Path("model.onnx")).card["exported"] == "onnx, float32"


def test_an_export_offers_every_direction_to_python_and_the_server(nodemt):
    checkpoint = ROOT / "tests/stored/v5/multilingual/checkpoints/checkpoint_last.pt"
    succeed("export", "--path", checkpoint, "--format", "onnx")
    model = nodemt_cli.load("es-en-de.onnx", source_lang="es", target_lang="de")
    assert sorted(model.directions) == [("de", "es"), ("en", "es"), ("es", "de"), ("es", "en")]
    assert model.translate(["uno dos"]) == ["eins zwei"]
    assert model.translate(["uno dos"], target_lang="en") == ["one two"]
    with mock.patch("nodemt_cli.serving.server.serve") as serve:
        succeed("serve", "--path", "es-en-de.onnx", "--port", 0)
    served = [translator.direction for translator in serve.call_args.args[0]]
    assert [(one.source, one.target) for one in served] == model.directions


def test_the_commands_work_without_torch(nodemt, toy_data):
    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_TORCH, *map(str, arguments)]
        return subprocess.run(command, input="uno dos\n", capture_output=True, text=True)

    Path("page.html").write_text("<p>Unas niñas llaman al <b>abuelo</b> rico.</p>", encoding="utf-8")
    Path("terms.tsv").write_text("es\ten\nrico\twealthy\n")
    assert not run("translate", "page.html", "--path", SAMPLE, "--glossary", "terms.tsv").returncode
    assert Path("page.en.html").read_text() == "<p>Some girls call the wealthy <b>grandfather</b>.</p>"
    assert not run("generate", toy_data, "--path", SAMPLE).returncode
    assert "needs torch" in run("interactive", "--path", CHECKPOINT).stderr
    assert "There is no model at checkpoints" in run("interactive").stderr


def test_the_install_for_translating_has_all_but_torch():
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    extras = setup["options.extras_require"]
    listed = "\n".join([setup["options"]["install_requires"], extras["serve"], extras["onnx"]]).splitlines()
    needed = {line for line in listed if line and not line.startswith(("torch", "onnx>"))}
    assert {
        line for line in (ROOT / "requirements-translate.txt").read_text().splitlines() if line[0] != "#"
    } == needed


def test_the_runtime_is_told_not_to_report_to_its_maker(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    monkeypatch.setattr(
        onnx_network, "import_extra", lambda *_: sys.exit(os.environ["ORT_DISABLE_TELEMETRY"])
    )
    with pytest.raises(SystemExit, match="1"):
        nodemt_cli.load(SAMPLE)


@pytest.mark.parametrize(
    ("arch", "flags", "reason"),
    [
        ("gru-gru", [], "the layer RnnDecoder"),
        ("node-t-concat", ["--ode-solver", "dopri5"], "the solver dopri5"),
        ("node-t-concat", ["--ode-field", "hamiltonian"], "the layer Hamiltonian"),
    ],
)
def test_other_models_are_refused(nodemt, train, forget_user_code, arch, flags, reason):
    plugin = ["--user-dir", ROOT / "examples/user_dir/hamiltonian.py"]
    train(*plugin, *flags, "--max-update", 1, arch=arch)
    assert_refused(nodemt("export", *plugin, "--format", "onnx"), reason)
    assert not Path("es-en.onnx").exists()


@pytest.mark.parametrize(
    ("path", "flags", "reason"),
    [
        (SAMPLE, ["--device", "cuda"], "runs on the CPU"),
        (SAMPLE, ["--ode-steps", 4], "Leave out --ode-steps"),
        (f"{SAMPLE}:{CHECKPOINT}", [], "cannot mix"),
        ("missing.onnx", [], "There is no model at missing.onnx"),
    ],
    ids=["device", "solver", "mixed", "missing"],
)
def test_what_a_file_cannot_do_is_refused(nodemt, path, flags, reason):
    assert_refused(translating(nodemt, path, *flags), reason)


def test_a_command_that_needs_a_checkpoint_does_not_call_the_file_damaged(nodemt, toy_data):
    for command in (
        ["export", "--path"],
        ["average", CHECKPOINT],
        ["train", toy_data, "--finetune-from-model"],
    ):
        assert_refused(nodemt(*command, SAMPLE), "is an ONNX file, which only translates")


def test_python_says_that_a_file_has_no_network():
    with pytest.raises(nodemt_cli.UsageError, match="checkpoint"):
        nodemt_cli.load(SAMPLE).word_vectors(["uno"])


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("cut", [True, False], ids=["truncated", "flipped"])
def test_damaged_bytes_are_noticed(nodemt, share, cut):
    content = bytearray(SAMPLE.read_bytes())
    content[at := int(share * len(content))] ^= 1
    Path("model.onnx").write_bytes(content[:at] if cut else content)
    assert_refused(translating(nodemt, "model.onnx"), "model.onnx is truncated, damaged or not")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("step.onnx", lambda _: None),
        ("step.onnx", lambda _: b"\xff\xff"),
        ("output.onnx", lambda _: zipfile.ZipFile(SAMPLES / "ode.onnx").read("output.onnx")),
        ("target_vectors.npy", lambda _: as_npy(np.zeros((3, 3), np.float32))),
        ("source_vectors.npy", lambda _: as_npy(np.array([print], object))),
        (RECORD, lambda record: json.dumps(json.loads(record) | {"source": 1})),
    ],
    ids=["missing", "not a graph", "another model's", "small table", "pickle", "record"],
)
def test_parts_that_do_not_fit_are_noticed(nodemt, name, change):
    assert_refused(translating(nodemt, rewritten(name, change)), "changed is truncated, damaged or not")


def test_compressed_newer_and_foreign_files_are_refused(nodemt):
    assert_refused(translating(nodemt, rewritten(RECORD, bytes, zipfile.ZIP_DEFLATED)), "damaged or not")
    newer = rewritten(RECORD, lambda record: json.dumps(json.loads(record) | {"version": 99}))
    assert_refused(translating(nodemt, newer), "Upgrade nodemt")
    Path("foreign.onnx").write_bytes(zipfile.ZipFile(SAMPLE).read("step.onnx"))
    assert_refused(translating(nodemt, "foreign.onnx"), "not a file of 'nodemt export --format onnx'")


def read_from_a_file(model):
    tensor = model.graph.initializer[0]
    Path("other").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, "other")
    tensor.ClearField("raw_data")


@pytest.mark.parametrize(
    "change",
    [
        read_from_a_file,
        lambda model: setattr(model.graph.node[0], "domain", "ai.onnx.contrib"),
        lambda model: model.graph.node[0].attribute.add().g.CopyFrom(onnx.GraphProto(name="inner")),
        lambda model: model.graph.node[0].attribute.add().t.CopyFrom(model.graph.initializer[0]),
        lambda model: model.functions.add(name="f"),
        lambda model: model.metadata_props.add(key="ort_config", value="{}"),
    ],
    ids=["external data", "custom operator", "subgraph", "tensor attribute", "function", "settings"],
)
def test_a_graph_that_could_reach_outside_the_file_is_not_loaded(nodemt, change):
    def changed(graph):
        change(model := onnx.ModelProto.FromString(graph))
        return model.SerializeToString()

    assert_refused(translating(nodemt, rewritten("step.onnx", changed)), "so it was not loaded")
