"""nodemt generate"""

import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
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
from nodemt_cli.commands.shards import ShardOptions
from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.core.files import checksum, real_path
from nodemt_cli.core.folders import RESULTS
from nodemt_cli.core.options import MachineOptions, flag, option
from nodemt_cli.core.replacing import Claim, open_output
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.memory import files_of
from nodemt_cli.runs.folder import run_of
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.translator import Translator

if TYPE_CHECKING:
    from nodemt_cli.decoding.batched_backend import BatchedBackend

logger = logging.getLogger(__name__)

_SUBTITLES = re.compile(r"WEBVTT\b|\s*\d+\s*\n\d+:\d\d:\d\d[,.]\d+ *-->")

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


@dataclass(frozen=True)
class GenerateOptions(ShardOptions, DecodingOptions):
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

    @property
    def writes_results(self) -> bool:
        return not (self.input or self.score_reference or self.is_sharded)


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
        *_dependencies(options, search, machine),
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
            first, translations = _translate_file(load_translator(options.path, search, machine), options)
        else:
            first, translations = _translate_split(options, search, machine, results)
        # A split's plain translations are in the results folder; anything more is also printed.
        printed = not results or path or options.format or format != "text" or search.nbest > 1
        for number, translation in enumerate(reporting_problems(translations, first=first), first):
            if printed:
                output.write(render(number, translation, format, search.nbest))


def is_done(options: GenerateOptions, search: TranslationOptions, machine: MachineOptions) -> bool:
    """Whether the results folder holds this split already, from the same weights, files and options."""
    from nodemt_cli.data.corpus import read_manifest
    from nodemt_cli.runs.results import Provenance, read_origin

    origin = read_origin(options.results_path)
    if not (origin and all((options.results_path / name).exists() for name in RESULTS.needed)):
        return False
    made, files = (
        Provenance(**origin["provenance"]),
        [*options.checkpoints, *_dependencies(options, search, machine)],
    )
    return (
        (origin["subset"], made.options, made.nodemt) == (options.gen_subset, search.to_dict(), __version__)
        and made.fingerprint == read_manifest(options.data)["fingerprint"]
        and [*made.checkpoints.values(), *made.files.values()] == list(_checksums(files).values())
    )


def _dependencies(
    options: GenerateOptions, search: TranslationOptions, machine: MachineOptions
) -> list[Path]:
    """Return the files, besides the models, that the translations depend on."""
    code = (sorted(machine.user_dir.glob("*.py")) or [machine.user_dir]) if machine.user_dir else []
    memories = (file for path in search.memory for file in files_of(path))
    return [*filter(None, [options.target_prefix, search.glossary]), *code, *memories]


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


def _translate_file(translator: Translator, options: GenerateOptions) -> tuple[int, Iterator[Translation]]:
    """Return the number of the first line, and the translations from there on."""
    path, as_is = options.input, translator.options.as_is
    assert path

    def read() -> Iterable[Request]:
        lines: Iterable[str] = read_lines(path, options.encoding, "src", as_is=as_is)
        if not options.ref:
            return _requests(
                lines if as_is or str(path) != "-" else _refuse_subtitles(iter(lines)), repeat(None), options
            )
        lines, references = list(lines), list(read_lines(options.ref, options.encoding, "ref"))
        if len(lines) != len(references):
            raise InputError(
                f"{path} has {len(lines)} lines, but {options.ref} has {len(references)}. "
                "Give one reference for each line."
            )
        return map(Request, lines, references)

    first, requests = options.shard(
        read, can_reread=str(path) != "-" and path.is_file() and not (options.ref or options.target_prefix)
    )
    answer = translator.score_references if options.ref else translator.translate
    return first, _with_progress(
        answer(requests, first=first), None, bool(options.output) or not sys.stdout.isatty()
    )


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
    """Spell out the options, but for the beam and the direction, that can change the translations."""
    defaults = vars(TranslationOptions()) | {"target_prefix": None}
    given = vars(search) | {"target_prefix": options.target_prefix}
    return " ".join(
        flag(name) if item is True else f"{flag(name)} {item}"
        for name, value in given.items()
        if value != defaults[name]
        and name not in ("beam", "batch_size", "print_alignment", "source_lang", "target_lang")
        for item in (value if isinstance(value, tuple) else [value])
    )


def _load_with_checksums(
    options: GenerateOptions, search: TranslationOptions, machine: MachineOptions
) -> tuple["BatchedBackend", dict[str, str]]:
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


def _translate_split(
    options: GenerateOptions, search: TranslationOptions, machine: MachineOptions, results: Claim | None
) -> tuple[int, Iterator[Translation]]:
    """Translate or score a split, as `_translate_file` does a file. The results are saved at its end."""
    from nodemt_cli.data.corpus import Corpus
    from nodemt_cli.data.joining import facing
    from nodemt_cli.model.overlap import warn_if_trained_on
    from nodemt_cli.report.inspection import attention_maps
    from nodemt_cli.runs.results import Decoding, Provenance, save_results

    backend, checkpoints = _load_with_checksums(options, search, machine)
    files, subset = _checksums(_dependencies(options, search, machine)), options.gen_subset
    corpus = facing(Corpus(options.data), backend, search.source_lang, search.target_lang)
    if subset not in corpus.splits:
        raise UsageError(
            f"{options.data} has no {subset} split. Give --input FILE, or run preprocess with "
            f"--{subset}pref or --{subset}-size."
        )
    codes = corpus.source.code, corpus.target.code
    directed = replace(search, source_lang=codes[0], target_lang=codes[1]) if backend.routes else search
    translator = Translator(backend, directed)
    if held_out := subset != "train":
        warn_if_trained_on(backend.models, corpus, subset)
    # Raw text, through the model's own pipeline: the folder's ids may belong to another vocabulary.
    sources, references = map(list, corpus.raw(subset))
    first, requests = options.shard(lambda: _requests(sources, references, options), can_reread=False)
    answer = translator.score_references if options.score_reference else translator.translate

    def translations() -> Iterator[Translation]:
        began, hypotheses, kept = time.perf_counter(), [], []
        for translation in _with_progress(
            answer(requests, first=first), len(sources) // options.num_shards, True
        ):
            hypotheses.append(translation.text)
            if held_out:
                kept.append(translation)
            else:  # the training split is too large to keep in memory
                yield translation
        seconds = time.perf_counter() - began
        if results:
            words = sum(len(hypothesis.split()) for hypothesis in hypotheses)
            internals = attention_maps(backend, kept, directed), backend.word_paths()
            made = Provenance(
                checkpoints,
                files,
                str(options.data),
                corpus.fingerprint,
                search.to_dict(),
                __version__,
                "-".join(codes),
            )
            flags = _non_default_flags(search, options)
            decoding = Decoding(subset, search.beam, seconds, words, *internals, flags, made)
            run = run_of(options.checkpoints[0]) if held_out and len(options.checkpoints) == 1 else None
            save_results(results, run, sources, references, hypotheses, decoding)
            logger.info(
                "Translated %d lines in %.1f s, into %s.", len(sources), seconds, options.results_path
            )
        yield from kept

    return first, translations()
