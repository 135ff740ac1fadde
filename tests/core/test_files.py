import os
from pathlib import Path

import pytest

from nodemt_cli.core.files import atomic_write


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write("half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out", "old")]


def test_what_killed_writers_left_is_swept(tmp_path):
    (tmp_path / ".out.123.partial").write_text("half")
    with atomic_write(tmp_path / "out"):
        pass
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["out"]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with atomic_write(tmp_path / "link") as file:
        file.write("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_a_pipe_is_written_to_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write(path) as file:
        file.write("new")
    assert os.read(reader, 9) == b"new"
    assert Path(path).is_fifo()
    os.close(reader)
