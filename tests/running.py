"""Running nodemt from tests."""

import contextlib
import io
import sys
import time
from dataclasses import dataclass
from unittest import mock

from nodemt_cli.commands.app import main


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


def succeed(*arguments, **settings):
    outcome = run_nodemt(*arguments, **settings)
    assert outcome.code == 0, outcome.err
    return outcome


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.005)
