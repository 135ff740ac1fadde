"""Translating a split of a data folder, and recording what made its results."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nodemt_cli import __version__
from nodemt_cli.commands.decoding import load_backend
from nodemt_cli.commands.generate.lines import requests_for, with_progress
from nodemt_cli.commands.generate.options import GenerateOptions
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import checksum
from nodemt_cli.core.folders import RESULTS
from nodemt_cli.core.options import MachineOptions, flag_with
from nodemt_cli.core.replacing import Claim
from nodemt_cli.memory import files_of
from nodemt_cli.runs.folder import run_of
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Translation
from nodemt_cli.translation.translator import Translator

if TYPE_CHECKING:
    from nodemt_cli.decoding.batched_backend import BatchedBackend

logger = logging.getLogger(__name__)


def translate_split(
    options: GenerateOptions, search: TranslationOptions, machine: MachineOptions, results: Claim | None
) -> tuple[int, Iterator[Translation]]:
    """Translate or score a split, as `translate_file` does a file. The results are saved at its end."""
    from nodemt_cli.data.corpus import Corpus
    from nodemt_cli.data.joining import facing
    from nodemt_cli.model.overlap import warn_if_trained_on
    from nodemt_cli.report.inspection import attention_maps
    from nodemt_cli.runs.results import Decoding, Provenance, save_results

    backend, checkpoints = _load_with_checksums(options, search, machine)
    files, subset = _checksums(dependencies(options, search, machine)), options.gen_subset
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
    first, requests = options.shard(lambda: requests_for(sources, references, options), can_reread=False)
    answer = translator.score_references if options.score_reference else translator.translate

    def translations() -> Iterator[Translation]:
        began, hypotheses, kept = time.perf_counter(), [], []
        for translation in with_progress(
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


def is_done(options: GenerateOptions, search: TranslationOptions, machine: MachineOptions) -> bool:
    """Whether the results folder holds this split already, from the same weights, files and options."""
    from nodemt_cli.data.corpus import read_manifest
    from nodemt_cli.runs.results import Provenance, is_outdated, read_origin

    origin = read_origin(options.results_path)
    if not (origin and all((options.results_path / name).exists() for name in RESULTS.needed)):
        return False
    made = Provenance(**origin["provenance"])
    files = [*options.checkpoints, *dependencies(options, search, machine)]
    return (
        (origin["subset"], made.options, made.nodemt) == (options.gen_subset, search.to_dict(), __version__)
        and made.fingerprint == read_manifest(options.data)["fingerprint"]
        and [*made.checkpoints.values(), *made.files.values()] == list(_checksums(files).values())
        # A table leaves an outdated result out, even if the further training brought no new best.
        and not is_outdated(options.results_path)
    )


def dependencies(options: GenerateOptions, search: TranslationOptions, machine: MachineOptions) -> list[Path]:
    """Return the files, besides the models, that the translations depend on."""
    code = (sorted(machine.user_dir.glob("*.py")) or [machine.user_dir]) if machine.user_dir else []
    memories = (file for path in search.memory for file in files_of(path))
    return [*filter(None, [options.target_prefix, search.glossary]), *code, *memories]


def _non_default_flags(search: TranslationOptions, options: GenerateOptions) -> str:
    """Spell out the options, but for the beam and the direction, that can change the translations."""
    defaults = vars(TranslationOptions()) | {"target_prefix": None}
    given = vars(search) | {"target_prefix": options.target_prefix}
    return " ".join(
        flag_with(name, item)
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
