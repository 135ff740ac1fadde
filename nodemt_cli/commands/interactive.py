"""nodemt interactive"""

import contextlib
import sys
from collections.abc import Iterator

from nodemt_cli.commands.console import as_text
from nodemt_cli.commands.decoding import DecodingOptions, load_translator, render, reporting_problems
from nodemt_cli.core.config import Unused
from nodemt_cli.core.options import MachineOptions
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request

COMMON_OPTIONS = (
    "path",
    "source_lang",
    "target_lang",
    "format",
    "beam",
    "nbest",
    "sampling",
    "as_is",
    "protect",
    "glossary",
    "device",
    "threads",
    "user_dir",
)


def _typed_lines(prompt: str) -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives input() editing and history)
    end_of_input = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
    print(f"Type a sentence and press Enter. {end_of_input} ends.", file=sys.stderr)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            if not sys.stdout.isatty():  # the prompt must stay out of redirected translations
                print(prompt, end="", file=sys.stderr, flush=True)
            yield input(prompt if sys.stdout.isatty() else "")
    print(file=sys.stderr)


def unused_options(options: DecodingOptions, search: TranslationOptions, machine: MachineOptions) -> Unused:
    yield from options.unused(search)
    if sys.stdin.isatty():
        yield ["encoding"], "is for piped input, not for the prompt"


def run(options: DecodingOptions, search: TranslationOptions, machine: MachineOptions) -> None:
    """Load a model once and translate line by line, at a prompt or in a pipe."""
    format = options.chosen_format(search)
    translator = load_translator(options.path, search, machine)
    lines = (
        _typed_lines(as_text(f"{translator.source.code}> "))
        if sys.stdin.isatty()
        else read_lines("-", options.encoding)
    )
    translations = translator.translate(map(Request, lines), window=1)
    for number, translation in enumerate(reporting_problems(translations, limit=None)):
        print(render(number, translation, format, search.nbest), end="", flush=True)
