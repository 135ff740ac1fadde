"""Every command keeps the rule for what may be replaced, and names the true cause of a bad path."""

import errno
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
import toy
from running import overridable, succeed
from toy import BEST, LAST, LOG, RUN

import nodemt_cli
from nodemt_cli.commands import console
from nodemt_cli.core.folders import DATA, RESULTS
from nodemt_cli.core.locks import Lock
from nodemt_cli.core.replacing import Claim
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.preprocessing import writer

SMALL = {"arch": "gru-gru", "hidden_size": 8, "batch_size": 20, "augment": False}
TRAIN = ["train", "--arch", "gru-gru", "--hidden-size", 8, "--no-augment", *overridable("--max-update", 1)]


@pytest.fixture
def project(nodemt):
    """A data folder, a run and its results, as an earlier release left them."""
    shutil.copytree(Path(__file__).parents[1] / "stored/v1", ".", dirs_exist_ok=True)
    shutil.copy(LAST, BEST)
    Path("in.es").write_text("uno\n")
    return nodemt


@pytest.fixture
def preprocess(nodemt, toy_text):
    return lambda *flags: nodemt(
        "preprocess", *toy.preprocess_flags(toy_text), "--tokenizer", "space", *flags
    )


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "output",
    [
        LAST,
        LOG,
        "checkpoints/run.json",
        "data-bin/dict.en.txt",
        "data-bin/test.en.txt",
        "results/references.txt",
        "link",
        "alone.pt",
        "nodemt.toml",
        "in.es",
        "test.en",
    ],
)
def test_generate_writes_over_nothing_stored_and_no_input(project, output):
    Path("link").symlink_to("results/references.txt")
    Path("nodemt.toml").write_text("[generate]\n")
    Path("test.en").write_text("one\n")
    shutil.copy(LAST, "alone.pt")
    before = files()
    outcome = project("generate", "--input", "in.es", "--output", output)
    assert (outcome.code, files()) == (2, before)
    assert str(output) in outcome.err


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (["generate", "--beam", 1, "--input", "in.es", "--output", "out"], "out"),
        (["generate", "--beam", 1], "results/hypotheses.txt"),
        (["average", LAST, BEST], "checkpoints/checkpoint_average.pt"),
        (["export"], "es-en.pt"),
        (["report"], "report.html"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_command_runs_twice_but_replaces_no_edit_without_force(project, command, output):
    succeed(*command)
    succeed(*command)
    Path(output).write_text("corrected\n")
    outcome = project(*command)
    assert outcome.code == 2
    assert "--force" in outcome.err
    assert Path(output).read_text() == "corrected\n"
    succeed(*command, "--force")
    assert Path(output).read_bytes() != b"corrected\n"


def test_preprocess_replaces_no_edited_split_without_force(preprocess):
    preprocess()
    Path("data-bin/test.en.txt").write_text("corrected\n")
    assert "test.en.txt was changed" in preprocess().err
    assert preprocess("--force").code == 0


@pytest.mark.parametrize(
    ("command", "models"),
    [
        (["export", "--path"], ["default.pt", "transformer.pt"]),
        (["average"], ["default.pt", "transformer.pt"]),
        (["export", "--format", "ctranslate2", "--path"], ["marian.pt", "m2m.pt"]),
    ],
    ids=["export", "average", "ctranslate2"],
)
def test_one_models_output_is_not_replaced_by_anothers(nodemt, command, models):
    first, second = (Path(__file__).parents[1] / "stored/v3/models" / name for name in models)
    succeed(*command, first, "-o", "out")
    succeed(*command, first, "-o", "out")
    before = files()
    assert "another model" in nodemt(*command, second, "-o", "out").err
    assert files() == before
    succeed(*command, second, "-o", "out", "--force")


def test_generate_writes_neither_its_output_nor_its_input_among_the_results(project):
    assert "the results" in project("generate", "--results-path", "new", "--output", "new/references.txt").err
    assert "the input" in project("generate", "--target-prefix", "results/hypotheses.txt").err
    succeed("generate", "--results-path", "new", "--output", "new/more.txt", "--beam", 1)
    assert Path("new/more.txt").read_text() == Path("new/hypotheses.txt").read_text()


@pytest.mark.parametrize(
    ("command", "marker"),
    [([*TRAIN, "--force", "--save-dir"], "run.json"), (["generate", "--results-path"], "origin.json")],
)
def test_a_folder_is_ours_only_if_its_marker_says_so(project, command, marker):
    Path("mine").mkdir()
    for name in (marker, "train.jsonl", "references.txt"):
        Path("mine", name).write_text('{"by": "me"}')
    before = files()
    assert "would be lost" in project(*command, "mine").err
    assert files() == before


def test_a_runs_foreign_translations_file_is_left_alone(project):
    (RUN / "translations.json").write_text("mine")
    assert "report will lack" in succeed("generate", "--beam", 1).err
    assert (RUN / "translations.json").read_text() == "mine"


def test_force_removes_only_the_earlier_data(preprocess, nodemt, toy_text):
    preprocess()
    mine = [Path("data-bin", name) for name in ("notes.txt", "test.fr.txt", "train.es.txt")]
    for path in mine:
        path.write_text("mine")
    manifest = Path("data-bin/data.json")
    manifest.write_bytes(manifest.read_bytes()[:-8])
    flags = ["-s", "es", "-t", "en", "--trainpref", toy_text / "train", "--valid-size", 0, "--test-size", 0]
    succeed("preprocess", *flags, "--force")
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert list(Corpus("data-bin").splits) == ["train"]
    assert not list(Path("data-bin").glob("valid.*"))


def test_preprocess_fills_a_mount_point_and_keeps_what_is_added_meanwhile(preprocess):
    Path("data-bin/lost+found").mkdir(parents=True)
    write_json, rename = writer.write_json, os.rename

    def add_a_file(*arguments):
        Path("data-bin/notes.txt").write_text("mine")
        write_json(*arguments)

    def busy(*paths):
        if any(Path(path).name == "data-bin" for path in paths):
            raise OSError(errno.EBUSY, "Device or resource busy")
        rename(*paths)

    with mock.patch.object(writer, "write_json", add_a_file), mock.patch.object(os, "rename", busy):
        assert preprocess().code == 0
    assert Path("data-bin/notes.txt").read_text() == "mine"
    assert len(Corpus("data-bin").splits) == 3


def test_each_command_refuses_a_destination_that_another_is_writing(project, preprocess):
    with Claim(Path("data-bin"), DATA), Claim(Path("results"), RESULTS), Lock.on_file(Path("out")):
        outcomes = [
            preprocess("--force"),
            project("generate"),
            project("generate", "--input", "in.es", "--output", "out"),
            project("average", LAST, "--output", "out"),
            project("report", "--output", "out"),
        ]
    assert all(outcome.code == 2 and "Another" in outcome.err for outcome in outcomes)


def test_force_keeps_the_old_run_until_the_new_one_has_made_an_update(project):
    (RUN / "notes.txt").write_text("mine")
    before = files()
    assert "is a file" in project(*TRAIN, "--force", "--tensorboard-logdir", "in.es").err
    with mock.patch.object(Seq2Seq, "forward", side_effect=MemoryError):
        assert "Out of memory" in project(*TRAIN, "--force").err
    assert files() == before
    for path in (LAST, BEST, LOG):
        path.chmod(0o600)
    succeed(*TRAIN, "--force")
    assert {path.stat().st_mode & 0o777 for path in (LAST, BEST, LOG)} == {0o600}
    assert [record["update"] for record in toy.records(LOG)] == [1]
    assert (RUN / "notes.txt").exists()
    assert not (RUN / "translations.json").exists()


def test_anothers_numbered_checkpoints_are_neither_replaced_nor_rotated_away(project):
    theirs = [RUN / f"checkpoint_{update}.pt" for update in (0, 1)]
    for path in theirs:
        path.write_text("mine")
    succeed(*TRAIN, "--force", "--max-update", 2, "--save-interval-updates", 1, "--keep-last-checkpoints", 1)
    assert [path.read_text() for path in theirs] == ["mine"] * 2
    assert (RUN / "checkpoint_2.pt").exists()


def test_a_checkpoint_copied_alone_still_resumes(project):
    Path("copy").mkdir()
    shutil.copy(LAST, "copy")
    assert "Resuming" in succeed("train", *toy.train_flags(), "--save-dir", "copy", "--max-update", 151).err


def test_a_run_keeps_the_data_that_it_opened(project, preprocess, toy_text):
    options = SMALL | {"max_update": 2, "validate_interval_updates": 1, "best_checkpoint_metric": "rouge"}
    expected = list(map(list, Corpus("data-bin").raw("valid")))
    corpus = Corpus("data-bin")

    def move_and_replace(status):
        if status.update == 1:
            preprocess("--validpref", toy_text / "test", "--force")
            Path("data-bin").rename("moved")

    run = nodemt_cli.train(save_dir="run", callback=move_and_replace, **options)
    assert len(run.valid_log) == 2
    assert list(map(list, corpus.raw("valid"))) == expected


@pytest.mark.parametrize("taken_again", [False, True])
def test_a_run_whose_folder_is_renamed_stops_and_resumes_there(project, taken_again):
    def rename(status):
        Path("run").rename("renamed")
        if taken_again:
            Path("run").mkdir()

    with pytest.raises(nodemt_cli.UsageError, match="run was moved or deleted.*--save-dir"):
        nodemt_cli.train(save_dir="run", callback=rename, max_update=1, **SMALL)
    assert not list(Path("run").glob("*"))
    assert nodemt_cli.train(save_dir="renamed", max_update=1, **SMALL).finished


@pytest.mark.parametrize(
    "command",
    [
        ["preprocess", "--destdir"],
        ["preprocess", "-s", "es", "-t", "en", "--trainpref"],
        TRAIN,
        [*TRAIN, "--save-dir"],
        [*TRAIN, "--user-dir"],
        ["generate", "--path"],
        ["generate", "--output"],
        ["score", "--results-path"],
        ["average"],
        ["report", "--output"],
    ],
    ids=lambda command: f"{command[0]} {command[-1]}",
)
def test_a_loop_of_links_is_named(nodemt, command):
    Path("loop").symlink_to("loop")
    assert "leads into a loop of symbolic links" in nodemt(*command, "loop/name").err


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9"), "red\x1b[31m"], ids=["latin-1", "escape"])
def test_any_name_works_and_is_shown_as_text(preprocess, name):
    outcomes = [
        preprocess("--destdir", f"{name}/data"),
        succeed(*TRAIN, f"{name}/data", "--save-dir", name),
        succeed("generate", f"{name}/data", "--path", name, "--beam", 1),
        succeed("score", "--chrf"),
    ]
    assert all(f"{each.out}{each.err}".replace("\n", "").isprintable() for each in outcomes)
    assert json.loads(Path(name, "translations.json").read_text())["results"][0]["scores"]
    bar = console.progress()
    bar.add_task(name)
    assert bar.columns[0].render(bar.tasks[0]).plain.isprintable()
