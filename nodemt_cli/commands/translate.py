"""nodemt translate"""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from nodemt_cli.commands import console
from nodemt_cli.commands.decoding import (
    DEFAULT_PATH,
    PATH_HELP,
    checkpoints_in,
    load_translator,
    unused_for_text,
)
from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import InputError, NodemtError, UsageError, explain
from nodemt_cli.core.files import real_path
from nodemt_cli.core.options import MachineOptions, Options, option
from nodemt_cli.core.replacing import open_output
from nodemt_cli.text.languages import Direction
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation

if TYPE_CHECKING:
    from nodemt_cli.projects.project import Outcome, Project
    from nodemt_cli.translation.translator import Translator

logger = logging.getLogger(__name__)

WINDOW = 512  # segments between two steps of the progress bar

COMMON_OPTIONS = (
    "path",
    "source_lang",
    "target_lang",
    "output",
    "format",
    "encoding",
    "force",
    "beam",
    "protect",
    "glossary",
    "memory",
    "review",
    "device",
    "threads",
    "user_dir",
)


@dataclass(frozen=True)
class DocumentOptions(Options):
    """Models, input and output"""

    files: tuple[Path, ...] = option((), "The documents to translate, or a folder of them.", positional=True)
    path: str = option(DEFAULT_PATH, PATH_HELP)
    output: str | None = option(
        None,
        "A file, a folder/, or - for standard output. Default: NAME.LANG.EXT beside each input.",
        short="-o",
    )
    format: Literal["text", "markdown", "html", "subtitles", "po", "xliff", "json", "docx"] | None = option(
        None, "Default: by the file's name."
    )
    encoding: str | None = option(None, "The input's encoding, if it is not UTF-8 or UTF-16.")
    review: Path | None = option(None, "List the segments in this .csv or .html file, worst first.")
    force: bool = option(
        False, "Replace an output that is not nodemt's, or an edited review. Never an input."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.review and self.review.suffix.lower() not in (".csv", ".html"):
            raise UsageError(f"--review {self.review} must end in .csv or .html.")


def unused_options(options: DocumentOptions, search: TranslationOptions, machine: MachineOptions) -> Unused:
    return unused_for_text(search)


def run(options: DocumentOptions, search: TranslationOptions, machine: MachineOptions) -> None:
    """Translate documents or folders, each file into its own format. Corrections in an output are kept."""
    from nodemt_cli.memory import files_of
    from nodemt_cli.projects import review
    from nodemt_cli.projects.folders import check_output, find_files
    from nodemt_cli.projects.project import Project, is_translation

    paths = list(dict.fromkeys(options.files))
    check_output(paths, options.output)
    translator = load_translator(options.path, search, machine)
    direction = Direction(translator.source.code, translator.target.code)
    memories = [file for path in search.memory for file in files_of(path, direction)]
    others = [*checkpoints_in(options.path), *memories, *filter(None, [search.glossary])]
    outputs = list(map(Path, filter(None, [options.output, options.review])))
    files = list(find_files(paths, options.output, direction, [*others, *outputs], bool(options.format)))
    if not files and any(map(Path.is_dir, paths)):
        raise InputError(f"{paths[0]} has no file to translate. Name another folder, or give --format.")
    if options.review and real_path(options.review) in (real_path(output) for _, output in files):
        raise UsageError(f"{options.review} is the place of a translation. Name another --review.")

    def translate(requests: list[Request], name: str) -> Iterator[Translation]:
        with console.progress() as bar:
            yield from bar.track(translator.translate(requests, WINDOW), len(requests), description=name)

    named = [path for path in paths if not is_translation(path, direction.target)]
    inputs = [*others, *named, *(source for source, _ in files)]
    settings = _settings(options, translator, machine)
    project = Project(translate, direction, settings, inputs, options.format, options.encoding, options.force)
    with ExitStack() as stack:
        if options.review:  # opened first, so that it is refused before any work is done
            listing = open_output(
                options.review, "w", inputs=inputs, origin=review.ORIGIN, force=options.force, flag="--review"
            )
            file = stack.enter_context(listing)
        items, errors = list[review.Item](), list[Exception]()
        for outcome in _translate_all(project, files, options, errors):
            if options.review:
                items += review.items(outcome, translator.memory)
        if options.review:
            write = review.write_csv if options.review.suffix.lower() == ".csv" else review.write_html
            write(items, direction, file)
            logger.info("Listed %s rows for review in %s.", f"{len(items):,}", options.review)
    if errors:
        raise InputError(f"{len(errors)} of {len(files)} files could not be translated.")


def _settings(options: DocumentOptions, translator: "Translator", machine: MachineOptions) -> str:
    from nodemt_cli.projects.project import settings_digest

    values = translator.options.to_dict() | {"format": options.format, "encoding": options.encoding}
    values |= {"memory": translator.memory.digest, "glossary": None}
    values |= {"source_lang": translator.source.code, "target_lang": translator.target.code}
    files = [*checkpoints_in(options.path), translator.options.glossary, machine.user_dir]
    return settings_digest(values, filter(None, files))


def _translate_all(
    project: "Project", files: list[tuple[Path, Path]], options: DocumentOptions, errors: list[Exception]
) -> Iterator["Outcome"]:
    """Yield each file's outcome. Of several files, one that fails does not stop the others."""
    sources, current = dict[Path, Path](), 0
    for source, output in files:
        try:
            if (other := sources.setdefault(real_path(output), source)) != source:
                raise UsageError(
                    f"{source} and {other} would both be written to {output}. Translate them apart."
                )
            if options.output == "-":
                outcome = project.draft(project.read(source), source)
                sys.stdout.buffer.write(outcome.content)
            elif not options.review and project.is_current(source, output):
                current += 1
                continue
            else:
                outcome = project.update(source, output)
        except (NodemtError, OSError) as error:
            if not files[1:]:
                raise
            logger.error("%s", explain(error))
            errors.append(error)
            continue
        current += not outcome.is_written
        if outcome.is_written:
            _report(source, "standard output" if options.output == "-" else output, outcome)
        yield outcome
    if options.output != "-":
        project.update_links()
    if current:
        logger.info("%s up to date.", "1 file is" if current == 1 else f"{current:,} files are")


def _report(source: Path, output: Path | str, outcome: "Outcome") -> None:
    for problem in outcome.draft.job.problems:
        logger.warning("%s, %s.", source, str(problem).removesuffix("."))
    rows = outcome.draft.rows
    counts = {
        "from the memory": sum(row.result.origin == "memory" and not row.is_corrected for row in rows),
        "as corrected": sum(row.is_corrected for row in rows),
    }
    shares = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    if rows:
        logger.info("Translated %s into %s%s.", source, output, shares and f", {shares} of {len(rows):,}")
    else:
        logger.warning("%s has nothing to translate, so %s is a copy.", source, output)
