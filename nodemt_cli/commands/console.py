"""The terminal. Markup is off everywhere, so that users' text stays text."""

import contextlib
import logging
import sys
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TimeRemainingColumn
from rich.text import Text


def _console(file: IO[str]) -> Console:
    # Ask the stream itself, since rich would also obey FORCE_COLOR, and put escape codes into a pipe.
    terminal = file.isatty()
    return Console(
        file=file,
        force_terminal=terminal,
        width=None if terminal else 160,
        markup=False,
        emoji=False,
        highlight=False,
    )


def as_text(message: str) -> str:
    """Escape control characters, since messages quote users' text and file names."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)


class _Description(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(as_text(task.description), no_wrap=True)


def stdout() -> Console:
    return _console(sys.stdout)


def stderr() -> Console:
    return _console(sys.stderr)


def progress(time_left: bool = True, shown: bool = True) -> Progress:
    """A live bar on standard error, drawn only on a terminal."""
    return Progress(
        _Description(),
        BarColumn(),
        *([TimeRemainingColumn()] if time_left else []),
        console=stderr(),
        disable=not (shown and sys.stderr.isatty()),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
    )


class MessageHandler(logging.Handler):
    """Shows the package's log on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        with contextlib.suppress(OSError):  # a closed terminal or pipe must not stop a run from saving
            print(as_text(prefix + record.getMessage()), file=sys.stderr, flush=True)
