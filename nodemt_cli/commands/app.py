"""The `nodemt` command: finds the subcommand, and turns users' mistakes into one message."""

import io
import keyword
import logging
import os
import sys
from importlib import import_module
from types import ModuleType

import typer

from nodemt_cli import __version__
from nodemt_cli.commands.console import MessageHandler
from nodemt_cli.commands.flags import HELP_ALL, as_typer_command, refuse_contradictions, schema_of
from nodemt_cli.core.config import COMMANDS
from nodemt_cli.core.errors import NodemtError, explain

logger = logging.getLogger("nodemt_cli")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nodemt {__version__}")
        raise typer.Exit


def _nodemt(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Show the version."),
) -> None:
    """Neural machine translation: preprocess, train, generate, score."""


def command_module(name: str) -> ModuleType:
    return import_module(f"nodemt_cli.commands.{name}{'_' * keyword.iskeyword(name)}")


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_nodemt,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={
            "help_option_names": ["-h", "--help", *([HELP_ALL] if HELP_ALL in arguments else [])]
        },
    )
    chosen = [name for name in arguments[:1] if name in COMMANDS]
    for name in chosen or COMMANDS:
        module = command_module(name)
        # A command whose flags depend on its other flags gives its own schema.
        if hasattr(module, "schema"):
            schema = module.schema(arguments[1:] if chosen else ["--help"])
        else:
            schema = schema_of(module.run, getattr(module, "unused_options", None))
        # Options are hidden only from the short help, so shell completion offers them all.
        is_short_help = bool({"-h", "--help"} & set(arguments)) and HELP_ALL not in arguments
        shown = getattr(module, "COMMON_OPTIONS", None) if is_short_help else None
        epilog = f"These are the common options. {HELP_ALL} shows every one." if shown else None
        # A command that parses other commands' flags gets them among its arguments.
        settings = {"ignore_unknown_options": getattr(module, "TAKES_OTHER_FLAGS", False)}
        command = as_typer_command(name, module.run, schema, shown)
        app.command(name, epilog=epilog, context_settings=settings)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # On a busy machine, threads that spin while they wait take cores from those that work.
    # OpenMP reads this setting when torch is loaded.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # UTF-8, whatever the locale
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = MessageHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # some libraries give the root logger a handler of its own
    try:
        try:
            refuse_contradictions(arguments)
            build_app(arguments)(arguments, prog_name="nodemt")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
    except (NodemtError, OSError) as error:
        logger.error("%s", explain(error))
        sys.exit(2)
    except ModuleNotFoundError as error:  # a machine that only translates ONNX files has no torch
        if error.name not in ("torch", "torchdiffeq"):
            raise
        logger.error(
            "This needs %s, which is not installed. In nodemt's own folder, run: pip install .", error.name
        )
        sys.exit(2)
    except MemoryError:
        logger.error("Out of memory. Close other programs, or use a machine with more.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True
