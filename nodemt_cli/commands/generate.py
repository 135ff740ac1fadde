"""nodemt generate"""

import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from nodemt_cli import __version__
from nodemt_cli.commands import console
from nodemt_cli.commands.decoding import (
    DecodingOptions,
    load_backend,
    load_translator,
    render,
    reporting_problems,
)
from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.core.files import checksum, real_path
from nodemt_cli.core.folders import RESULTS, RUN
from nodemt_cli.core.options import MachineOptions, flag, option
from nodemt_cli.core.replacing import Claim, open_output
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.memory import files_of
from nodemt_cli.text.languages import Direction
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.translator import Translator

if TYPE_CHECKING:
    from nodemt_cli.decoding.torch_backend import TorchBackend

logger = logging.getLogger(__name__)

_SUBTITLES = re.compile(r"WEBVTT\b|\s*\d+\s*\n\d+:\d\d:\d\d[,.]\d+ *-->")

COMMON_OPTIONS = (
    "path",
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


@dataclass(frozen=True)
class GenerateOptions(DecodingOptions):
    """Models, input and output"""

    data: Path = option(Path("data-bin"), "The folder that preprocess wrote.", positional=True)
    gen_subset: Literal["test", "valid", "train"] = option(
        "test", "The split to translate into --results-path."
    )
    results_path: Path = option(Path("results"), "The folder for a split's translations, which score reads.")
    input: Path | None = option(None, "Translate this file instead; - is standard input.")
    output: Path | None = option(None, "Write to this file, not to standard output.")
    force: bool = option(
        False, "Replace --output or results even if they are not unedited output of generate."
    )
    target_prefix: Path | None = option(None, "A file whose nth line is the start of the nth translation.")
    score_reference: bool = option(False, "Score the references instead of translating.")
    ref: Path | None = option(None, "The references of --input, for --score-reference.")


def unused_options(options: GenerateOptions, search: TranslationOptions, machine: MachineOptions) -> Unused:
    yield from options.unused(search, options.score_reference)
    if options.input:
        yield ["gen_subset", "results_path"], "is for a split, and --input names a file"
        yield ["data"], "holds the splits, and --input names a file"
    elif not options.target_prefix:
        yield ["encoding"], "is for --input, and a data folder is always in UTF-8"
    if options.score_reference:
        yield ["results_path"], "is for translations, and --score-reference makes none"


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
    code = (sorted(machine.user_dir.glob("*.py")) or [machine.user_dir]) if machine.user_dir else []
    dependencies = [*filter(None, [options.target_prefix, search.glossary]), *code]
    dependencies += [file for path in search.memory for file in files_of(path)]
    inputs = [
        *options.checkpoints,
        *dependencies,
        *filter(None, [options.input, options.ref, machine.user_dir]),
    ]
    path = options.output
    with ExitStack() as stack:
        results, output = None, sys.stdout
        if not (options.input or options.score_reference):
            _refuse_output_among_results(options)
            results = stack.enter_context(Claim(options.results_path, RESULTS, inputs, force=options.force))
        if path and str(path) != "-":
            output = stack.enter_context(
                open_output(path, "w", inputs=inputs, origin="generate", force=options.force)
            )
        if options.input:
            translations = _translate_file(load_translator(options.path, search, machine), options)
        else:
            translations = _translate_split(options, search, machine, dependencies, results)
        # A split's plain translations are in the results folder; anything more is also printed.
        printed = options.input or path or options.format or format != "text" or search.nbest > 1
        for number, translation in enumerate(reporting_problems(translations)):
            if printed:
                output.write(render(number, translation, format, search.nbest))


def _refuse_output_among_results(options: GenerateOptions) -> None:
    output, results = options.output and real_path(options.output), real_path(options.results_path)
    if output and (output == results or (output.parent == results and output.name in RESULTS.needed)):
        raise UsageError(f"Writing {options.output} would overwrite the results. Name another --output.")


def _with_progress(
    translations: Iterable[Translation], total: int | None, shown: bool
) -> Iterator[Translation]:
    with console.progress(shown=shown) as bar:
        task = bar.add_task("Translating", total=total)
        for count, translation in enumerate(translations, 1):
            bar.update(task, completed=count, description=f"Translated {count:,} lines")
            yield translation


def _translate_file(translator: Translator, options: GenerateOptions) -> Iterator[Translation]:
    assert options.input
    lines: Iterable[str] = read_lines(options.input, options.encoding, "src", as_is=translator.options.as_is)
    if str(options.input) == "-" and not (translator.options.as_is or options.ref):
        lines = _refuse_subtitles(iter(lines))
    if options.ref:
        lines, references = list(lines), list(read_lines(options.ref, options.encoding, "ref"))
        if len(lines) != len(references):
            raise InputError(
                f"{options.input} has {len(lines)} lines, but {options.ref} has {len(references)}. "
                "Give one reference for each line."
            )
        translations = translator.score_references(map(Request, lines, references))
    else:
        translations = translator.translate(_requests(lines, repeat(None), options))
    return _with_progress(translations, None, shown=bool(options.output) or not sys.stdout.isatty())


def _refuse_subtitles(lines: Iterator[str]) -> Iterator[str]:
    """Check standard input, whose format `read_lines` cannot check because it must not read ahead."""
    first = list(islice(lines, 2))
    if _SUBTITLES.match("\n".join(first)):
        raise InputError(
            "Standard input holds subtitles, and generate reads lines of sentences. "
            "Use 'nodemt translate', or give --as-is."
        )
    return chain(first, lines)


def _requests(
    lines: Iterable[str], references: Iterable[str | None], options: GenerateOptions
) -> Iterable[Request]:
    if not options.target_prefix:
        return map(Request, lines, references)
    lines, prefixes = list(lines), list(read_lines(options.target_prefix, options.encoding))
    if len(prefixes) != len(lines):
        raise InputError(
            f"--target-prefix {options.target_prefix} has {len(prefixes)} lines, but there are "
            f"{len(lines)} to translate. Give a line for each, and leave it empty where there is no prefix."
        )
    return map(Request, lines, references, prefixes)


def _non_default_flags(search: TranslationOptions, options: GenerateOptions) -> str:
    """Spell out the options, other than --beam, that can make the translations differ from the default's."""
    defaults = vars(TranslationOptions()) | {"target_prefix": None}
    given = vars(search) | {"target_prefix": options.target_prefix}
    return " ".join(
        flag(name) if item is True else f"{flag(name)} {item}"
        for name, value in given.items()
        if value != defaults[name] and name not in ("beam", "batch_size", "print_alignment")
        for item in (value if isinstance(value, tuple) else [value])
    )


def _load_with_checksums(
    options: GenerateOptions, search: TranslationOptions, machine: MachineOptions
) -> tuple["TorchBackend", dict[str, str]]:
    """Load the models and checksum their files. Start again if training replaced a file in between."""

    def versions() -> list[int]:
        return [path.stat().st_mtime_ns for path in options.checkpoints if path.exists()]

    while True:
        before = versions()
        backend = load_backend(options.path, search, machine)
        checksums = _checksums(options.checkpoints)
        if versions() == before:
            return backend, checksums


def _checksums(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): checksum(path) for path in paths if path.is_file()}


def _run_of(checkpoints: list[Path]) -> Path | None:
    """Return the run that wrote this one checkpoint. A model that was merely put in its folder has none."""
    first = real_path(checkpoints[0])
    is_own = len(checkpoints) == 1 and RUN.vouched_for(first.parent) and first in RUN.own_files(first.parent)
    return first.parent if is_own else None


def _translate_split(
    options: GenerateOptions,
    search: TranslationOptions,
    machine: MachineOptions,
    dependencies: list[Path],
    results: Claim | None,
) -> Iterator[Translation]:
    """Translate or score a split. `dependencies` are the other files that the translations depend on."""
    from nodemt_cli.data.corpus import Corpus
    from nodemt_cli.model.overlap import warn_if_trained_on
    from nodemt_cli.report.inspection import attention_maps, word_paths
    from nodemt_cli.runs.results import Decoding, Provenance, save_results

    backend, checkpoints = _load_with_checksums(options, search, machine)
    translator, files = Translator(backend, search), _checksums(dependencies)
    corpus, subset = Corpus(options.data), options.gen_subset
    if subset not in corpus.splits:
        raise UsageError(
            f"{options.data} has no {subset} split. Give --input FILE, or run preprocess with "
            f"--{subset}pref or --{subset}-size."
        )
    directions = [translator.direction, Direction(corpus.source.code, corpus.target.code)]
    if not directions[0].matches(directions[1]):
        raise UsageError(
            f"{options.path} translates {directions[0]}, but {options.data} is {directions[1]}. "
            "Name another data folder, or give --input FILE."
        )
    if held_out := subset != "train":
        warn_if_trained_on(backend.models, corpus, subset)
    # Raw text, through the model's own pipeline: the folder's ids may belong to another vocabulary.
    sources, references = map(list, corpus.raw(subset))
    began = time.perf_counter()
    answer = translator.score_references if options.score_reference else translator.translate
    hypotheses, translations = [], []
    for translation in _with_progress(answer(_requests(sources, references, options)), len(sources), True):
        hypotheses.append(translation.text)
        if held_out:
            translations.append(translation)
        else:  # the training split is too large to keep in memory
            yield translation
    seconds = time.perf_counter() - began
    if results:
        words = sum(len(hypothesis.split()) for hypothesis in hypotheses)
        internals = attention_maps(backend, translations), word_paths(backend)
        provenance = Provenance(
            checkpoints, files, str(options.data), corpus.fingerprint, search.to_dict(), __version__
        )
        flags = _non_default_flags(search, options)
        decoding = Decoding(subset, search.beam, seconds, words, *internals, flags, provenance)
        run = _run_of(options.checkpoints) if held_out else None
        save_results(results, run, sources, references, hypotheses, decoding)
        logger.info("Translated %d lines in %.1f s, into %s.", len(sources), seconds, options.results_path)
    yield from translations
