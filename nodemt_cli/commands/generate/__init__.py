"""nodemt generate"""

import sys
from contextlib import ExitStack

from nodemt_cli.commands.decoding import load_translator, render, reporting_problems
from nodemt_cli.commands.generate.lines import translate_file
from nodemt_cli.commands.generate.options import GenerateOptions
from nodemt_cli.commands.generate.splits import dependencies, translate_split
from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import real_path
from nodemt_cli.core.folders import RESULTS
from nodemt_cli.core.options import MachineOptions
from nodemt_cli.core.replacing import Claim, open_output
from nodemt_cli.translation.options import TranslationOptions

COMMON_OPTIONS = (
    "path",
    "source_lang",
    "target_lang",
    "format",
    "encoding",
    "gen_subset",
    "results_path",
    "input",
    "output",
    "force",
    "beam",
    "nbest",
    "lenpen",
    "as_is",
    "protect",
    "glossary",
    "memory",
    "device",
    "threads",
    "user_dir",
)


def unused_options(options: GenerateOptions, search: TranslationOptions, machine: MachineOptions) -> Unused:
    yield from options.unused(search, options.score_reference)
    if options.input:
        yield ["gen_subset", "results_path"], "is for a split, and --input names a file"
        yield ["data"], "holds the splits, and --input names a file"
    elif not options.target_prefix:
        yield ["encoding"], "is for --input, and a data folder is always in UTF-8"
    if options.score_reference:
        yield ["results_path"], "is for translations, and --score-reference makes none"
    if options.is_sharded:
        yield ["results_path"], "is for a whole split, and a shard is printed"


def run(options: GenerateOptions, search: TranslationOptions, machine: MachineOptions) -> None:
    """Translate the test split, or a file, with a trained model."""
    format = options.chosen_format(search, options.score_reference)
    if bool(options.ref) != bool(options.input and options.score_reference):
        raise UsageError("To score a file's references, give all of --input, --ref and --score-reference.")
    if options.score_reference and (
        options.target_prefix or search.glossary or search.memory or search.protect
    ):
        raise UsageError(
            "--score-reference scores lines as they are: it takes no prefix, glossary, memory or pattern."
        )
    inputs = [
        *options.checkpoints,
        *dependencies(options, search, machine),
        *filter(None, [options.input, options.ref, machine.user_dir]),
    ]
    path = options.output
    with ExitStack() as stack:
        results, output = None, sys.stdout
        if options.writes_results:
            _refuse_output_among_results(options)
            results = stack.enter_context(Claim(options.results_path, RESULTS, inputs, force=options.force))
        if path and str(path) != "-":
            output = stack.enter_context(
                open_output(path, "w", inputs=inputs, origin="generate", force=options.force)
            )
        if options.input:
            first, translations = translate_file(load_translator(options.path, search, machine), options)
        else:
            first, translations = translate_split(options, search, machine, results)
        # A split's plain translations are in the results folder; anything more is also printed.
        printed = not results or path or options.format or format != "text" or search.nbest > 1
        for number, translation in enumerate(reporting_problems(translations, first=first), first):
            if printed:
                output.write(render(number, translation, format, search.nbest))


def _refuse_output_among_results(options: GenerateOptions) -> None:
    output, results = options.output and real_path(options.output), real_path(options.results_path)
    if output and (output == results or (output.parent == results and output.name in RESULTS.needed)):
        raise UsageError(f"Writing {options.output} would overwrite the results. Name another --output.")
