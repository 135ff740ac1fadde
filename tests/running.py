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


class Overridable(str):
    """A flag that a later one of the same name replaces. nodemt itself refuses a flag given twice."""


def _without_overridden(arguments):
    kept = list(arguments)
    for place in reversed(range(len(kept))):
        if isinstance(kept[place], Overridable) and kept[place] in kept[place + 2 :]:
            del kept[place : place + 2]
    return [str(argument) for argument in kept]


def overridable(*arguments):
    """Mark pairs of a flag and its value as defaults, which a test may override."""
    return [Overridable(argument) if str(argument).startswith("--") else argument for argument in arguments]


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
            main(_without_overridden(arguments))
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
