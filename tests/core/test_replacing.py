"""The rule for what may be replaced, on folders of each kind and on single files."""

import errno
import itertools
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import atomic_write, write_json
from nodemt_cli.core.folders import KINDS, RESULTS, RUN
from nodemt_cli.core.replacing import RECEIPTS, Claim, open_output, recorded_origin


@pytest.fixture(params=KINDS, ids=lambda kind: kind.name)
def kind(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "folder"


def stage(claim, text):
    write_json(claim.staging() / claim.kind.marker, {"format": claim.kind.format, "text": text})
    for name in claim.kind.listed(""):
        (claim.staging() / name).write_text(text)


def write(folder, kind, text):
    with Claim(folder, kind) as claim:
        stage(claim, text)
        claim.commit()


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def mode(path):
    return path.stat().st_mode & 0o777


def test_a_new_folder_appears_only_when_it_is_whole(folder, kind):
    with Claim(folder / "inner", kind) as claim:
        stage(claim, "half")
        assert not (folder / "inner").exists()
    assert not list(folder.parent.iterdir())


def test_the_folder_its_modes_and_other_files_stay(folder, kind):
    write(folder, kind, "old")
    own = folder / min(kind.listed(""))
    folder.chmod(0o700), own.chmod(0o600)
    before = folder.stat()
    with Claim(folder, kind) as claim:
        stage(claim, "new")
        (folder / "notes.txt").write_text("mine")
        assert list(folder.parent.iterdir()) == [folder]  # a mount's parent may be read-only
        claim.commit()
    assert os.path.samestat(before, folder.stat())
    assert (mode(folder), mode(own)) == (0o700, 0o600)
    assert (own.read_text(), (folder / "notes.txt").read_text()) == ("new", "mine")
    assert not list(folder.glob(".*"))


def test_a_name_alone_makes_no_file_ours(folder, kind):
    folder.mkdir()
    for name in (kind.marker, *kind.listed("")):
        (folder / name).write_text('{"format": "mine"}')
        with pytest.raises(UsageError, match=f"{name} is not known to be nodemt's.*{kind.flag}"):
            write(folder, kind, "new")
        assert [path.read_text() for path in folder.iterdir()] == ['{"format": "mine"}']
        (folder / name).unlink()


@pytest.mark.parametrize(("kind", "name"), [(RUN, "checkpoint_3.pt"), (RESULTS, "scores.json")])
def test_files_that_can_be_signed_must_be(folder, kind, name):
    write(folder, kind, "old")
    (folder / name).write_text("mine")
    write(folder, kind, "new")
    assert (folder / name).read_text() == "mine"


def test_a_file_that_takes_one_of_our_names_meanwhile_is_kept(folder):
    with pytest.raises(UsageError, match="would be lost"), Claim(folder, RESULTS) as claim:
        stage(claim, "new")
        folder.mkdir()
        (folder / "references.txt").write_text("mine")
        claim.commit()
    assert contents(folder) == {"references.txt": "mine"}


@pytest.mark.parametrize("made", ["before", "between", "never"])
def test_a_second_writer_is_refused_and_harms_nothing(folder, kind, made):
    if made == "before":
        folder.mkdir()
    with Claim(folder, kind) as claim:
        stage(claim, "first")
        if made == "between":
            folder.mkdir()
        with pytest.raises(UsageError, match=f"Another 'nodemt {kind.command}' is running"):
            write(folder, kind, "second")
        claim.commit()
        with pytest.raises(UsageError, match="Another"):
            write(folder, kind, "third")
    assert all("first" in text for text in contents(folder).values())
    assert len(contents(folder)) > 1
    assert list(folder.parent.iterdir()) == [folder]


def test_at_any_move_an_error_is_undone_and_a_kill_can_be_recovered_from(folder, kind, tmp_path):
    write(folder, kind, "old")
    before, move = contents(folder), shutil.move
    for failing in range(2 * len(before)):
        calls, killed = itertools.count(), tmp_path / f"killed-{failing}"

        def fail_once(source, target, calls=calls, failing=failing, killed=killed):
            if next(calls) == failing:
                shutil.copytree(folder, killed)
                raise OSError(errno.ENOSPC, "No space left on device")
            move(source, target)

        with mock.patch.object(shutil, "move", fail_once), pytest.raises(OSError):
            write(folder, kind, "new")
        assert contents(folder) == before
        assert len({"new" in text for text in contents(killed).values()}) <= 1
        write(killed, kind, "again")
        assert names(killed) == sorted(before)


def replace(path, inputs=(), origin="a test", force=False):
    return open_output(path, "w", inputs=inputs, origin=origin, force=force)


def write_output(path, text, **settings):
    with replace(path, **settings) as file:
        file.write(text)


def test_an_unchanged_output_is_replaced_even_after_its_folder_moves(folder, tmp_path):
    write_output(folder / "out", "old")
    moved = folder.rename(tmp_path / "moved")
    write_output(moved / "out", "new")
    assert contents(moved) == {"out": "new"}


@pytest.mark.parametrize(
    ("change", "origin", "cause"),
    [
        (lambda path: path.write_text("odd"), "a test", "was changed"),
        (lambda path: None, "another model", "another model or source"),
        (lambda path: shutil.rmtree(path.parent / RECEIPTS), "a test", "no record"),
        (lambda path: (path.parent / RECEIPTS / "out.json").write_text("[1"), "a test", "no record"),
    ],
    ids=["edited", "other origin", "no receipt", "damaged receipt"],
)
def test_an_output_that_cannot_be_made_again_needs_force(tmp_path, change, origin, cause):
    write_output(path := tmp_path / "out", "old")
    change(path)
    before = path.read_text()
    with pytest.raises(UsageError, match=f"{cause}.*--force"):
        write_output(path, "new", origin=origin)
    assert path.read_text() == before
    write_output(path, "new", origin=origin, force=True)
    assert (path.read_text(), recorded_origin(path)) == ("new", origin)


def test_a_file_keeps_its_mode_and_has_one_writer(tmp_path):
    write_output(path := tmp_path / "out", "old")
    path.chmod(0o600)
    (tmp_path / "link").symlink_to(path)
    with replace(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
        with pytest.raises(UsageError, match="Another nodemt command"), replace(tmp_path / "link"):
            pass
        file.write("new")
    assert (path.read_text(), mode(path), names(tmp_path)) == ("new", 0o600, [RECEIPTS, "link", "out"])


def test_only_force_replaces_anothers_file_and_nothing_replaces_an_input(tmp_path):
    path = tmp_path / "out"
    with pytest.raises(UsageError, match="no record of writing it.*--force"), replace(path):
        path.write_text("mine")
    os.link(path, tmp_path / "input")
    with pytest.raises(UsageError, match="the input"), replace(path, [tmp_path / "input"], force=True):
        pass
    assert path.read_text() == "mine"
    with replace(path, force=True) as file:
        file.write("new")
    assert path.read_text() == "new"


def test_a_file_that_is_a_mount_point_is_written_to(tmp_path):
    (path := tmp_path / "out").write_text("old")
    busy = OSError(errno.EBUSY, "Device or resource busy")
    with mock.patch.object(Path, "replace", side_effect=busy), atomic_write(path) as file:
        file.write("new")
    assert contents(tmp_path) == {"out": "new"}


@pytest.mark.parametrize("refusals", [2, 1000], ids=["briefly", "for good"])
def test_a_file_that_another_windows_program_holds_is_replaced(tmp_path, refusals):
    (path := tmp_path / "out").write_text("old")
    before, calls, rename = path.stat(), itertools.count(), Path.replace

    def refuse_at_first(partial, target):
        if next(calls) < refusals:
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = 5
            raise error
        rename(partial, target)

    with (
        mock.patch.object(Path, "replace", refuse_at_first),
        mock.patch("time.sleep"),
        atomic_write(path) as file,
    ):
        file.write("new")
    assert contents(tmp_path) == {"out": "new"}
    assert os.path.samestat(before, path.stat()) == (refusals == 1000)  # only then is it written in place


def test_a_name_that_is_not_utf8_reads_back_from_json(tmp_path):
    record = {"format": "x", "version": 1, "name": os.fsdecode(b"caf\xe9\\")}
    write_json(tmp_path / "record.json", record)
    assert json.loads((tmp_path / "record.json").read_bytes()) == record
