import contextlib
import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from nodemt_cli.commands.app import main

ROOT = Path(__file__).parent.parent

# The tests run side by side, and their models are too small to gain from threads.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["PYTHONPATH"] = str(ROOT)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def run_nodemt(*arguments, stdin=b""):
    """Run the command line in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    code = 0
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))),
    ):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit:
            code = exit.code or 0
    return Outcome(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


@pytest.fixture
def nodemt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return run_nodemt


@pytest.fixture
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public corpora are not in ../shared/data")
    return folder
