"""nodemt translate"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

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
from nodemt_cli.core.replacing import open_output, recorded_origin
from nodemt_cli.text.languages import Direction, bcp47
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request, Translation

if TYPE_CHECKING:
    from nodemt_cli.translation.translator import Translator

logger = logging.getLogger(__name__)

WINDOW = 512  # segments between two steps of the progress bar

COMMON_OPTIONS = (
    "path",
    "output",
    "format",
    "encoding",
    "force",
    "beam",
    "protect",
    "glossary",
    "device",
    "threads",
    "user_dir",
)


@dataclass(frozen=True)
class DocumentOptions(Options):
    """Models, input and output"""

    files: tuple[Path, ...] = option((), "The documents to translate.", positional=True)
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
    force: bool = option(False, "Replace an output that was edited, or is not nodemt's. Never an input.")


def unused_options(options: DocumentOptions, search: TranslationOptions, machine: MachineOptions) -> Unused:
    return unused_for_text(search)


def run(options: DocumentOptions, search: TranslationOptions, machine: MachineOptions) -> None:
    """Translate documents, each into a file of its own format."""
    files = list(dict.fromkeys(options.files))
    if not files:
        raise UsageError("Name the files to translate, as in: nodemt translate guide.md")
    if options.output and files[1:] and (options.output == "-" or Path(options.output).is_file()):
        raise UsageError("With several files, --output must name a folder.")
    session, failed = _Session(options, load_translator(options.path, search, machine)), 0
    for path in files:
        try:
            session.translate(path)
        except (NodemtError, OSError) as error:
            if not files[1:]:
                raise
            logger.error("%s", explain(error))
            failed += 1
    if failed:
        raise InputError(f"{failed} of {len(files)} files could not be translated.")


class _Session:
    """Translates several files, each distinct segment only once."""

    def __init__(self, options: DocumentOptions, translator: "Translator") -> None:
        self.options, self.translator = options, translator
        self.direction = Direction(translator.source.code, translator.target.code)
        self.inputs = [
            *(path for path in options.files if not self._is_own_output(path)),
            *checkpoints_in(options.path),
            *filter(None, [translator.options.glossary]),
        ]
        self.known: dict[tuple[str, bool, bool], Translation] = {}
        self.written: dict[Path, Path] = {}  # the input of each output

    def translate(self, path: Path) -> None:
        from nodemt_cli.documents import Job, names_language, read_document

        is_named_so = len(self.options.files) > 1 and names_language(path.name, self.direction.target)
        if self._is_own_output(path) or (
            is_named_so and not names_language(path.name, self.direction.source)
        ):
            logger.info("Skipped %s, which is a translation into %s.", path, bcp47(self.direction.target))
            return
        options = self.options
        document = read_document(
            path, self.direction.source, options.format, options.encoding, "; or give --format"
        )
        job = Job(document, self.direction)
        with self._output(path) as (output, file), console.progress() as bar:
            while requests := job.requests():
                new = [request for request in requests if _key(request) not in self.known]
                translations = bar.track(
                    self.translator.translate(new, WINDOW), len(new), description=path.name
                )
                self.known.update(zip(map(_key, new), translations, strict=True))
                job.accept(self.known[_key(request)] for request in requests)
            file.write(job.render())
        for problem in job.problems:
            logger.warning("%s, %s.", path, str(problem).removesuffix("."))
        if document.segments:
            logger.info("Translated %s into %s.", path, output)
        else:
            logger.warning("%s has nothing to translate, so %s is a copy.", path, output)

    @property
    def _origin(self) -> str:
        """The start of what an output's receipt records. The direction's source and the input follow."""
        return f"translate into {bcp47(self.direction.target)} from "

    def _is_own_output(self, path: Path) -> bool:
        return (recorded_origin(path) or "").startswith(self._origin)

    @contextmanager
    def _output(self, path: Path) -> Iterator[tuple[Path | str, IO[bytes]]]:
        """Open a file's output. An earlier translation of the same file is replaced, unless it was edited."""
        from nodemt_cli.documents import translated_name

        given = self.options.output
        if given == "-":
            yield "standard output", sys.stdout.buffer
            return
        output = Path(given) if given else path.parent
        is_folder = output.is_dir() or (given or "").endswith(("/", os.sep))
        looks_like_folder = path.suffix and not (output.suffix or output.exists())
        if is_folder or looks_like_folder or len(set(self.options.files)) > 1:
            output /= translated_name(path.name, self.direction)
        if other := self.written.get(real_path(output)):
            raise UsageError(f"{path} and {other} would both be written to {output}. Translate them apart.")
        source, folder = real_path(path), real_path(output).parent
        relative = os.path.relpath(source, folder) if source.anchor == folder.anchor else source
        origin = f"{self._origin}{bcp47(self.direction.source)}: {Path(relative).as_posix()}"
        with open_output(output, "wb", inputs=self.inputs, origin=origin, force=self.options.force) as file:
            yield output, file
        self.written[real_path(output)] = path


def _key(request: Request) -> tuple[str, bool, bool]:
    return request.text, request.keep_order, request.strict
