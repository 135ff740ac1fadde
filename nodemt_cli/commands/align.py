"""`nodemt align`."""

import logging
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodemt_cli.commands import console
from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.core.files import path_from
from nodemt_cli.core.options import Options, option
from nodemt_cli.core.replacing import open_output
from nodemt_cli.text.languages import Direction

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlignOptions(Options):
    """Input and output"""

    source: Path | None = option(None, "A document, or a folder of them.", positional=True)
    target: Path | None = option(None, "Its translation, or the folder of theirs.", positional=True)
    source_lang: str | None = option(None, "The language of SOURCE.", short="-s")
    target_lang: str | None = option(None, "The language of TARGET.", short="-t")
    output: Path = option(
        Path("pairs.tmx"), "A .tmx or .tsv file, or - for TSV on standard output.", short="-o"
    )
    encoder: str | None = option(
        None, "A multilingual sentence encoder, such as sentence-transformers/LaBSE."
    )
    format: Literal["text", "markdown", "html", "subtitles", "po", "xliff", "json", "docx"] | None = option(
        None, "Default: by each file's name."
    )
    encoding: str | None = option(None, "The files' encoding. Default: detected.")
    force: bool = option(False, "Replace an output that was edited or made from other documents.")


def run(options: AlignOptions) -> None:
    """Pair the sentences of documents with those of their translations."""
    from nodemt_cli.alignment.align import align_files, load_encoder
    from nodemt_cli.alignment.folders import find_documents
    from nodemt_cli.alignment.output import write_tmx, write_tsv

    source, target, direction = _inputs(options)
    output, is_piped = options.output, str(options.output) == "-"
    write = write_tsv if is_piped else {".tmx": write_tmx, ".tsv": write_tsv}.get(output.suffix.lower())
    if not write:
        raise UsageError(f"--output {output} must end in .tmx or .tsv.")
    files = find_documents(source, target, direction) if source.is_dir() else [(source, target)]
    origin = " ".join(
        ["align", *(path_from(output.parent, path) for path in (source, target)), str(direction)]
    )
    inputs = [path for pair in files for path in pair]
    with (
        nullcontext(sys.stdout)
        if is_piped
        else open_output(output, "w", inputs=inputs, origin=origin, force=options.force)
    ) as file:
        encoder = load_encoder(options.encoder) if options.encoder else None
        with console.progress(time_left=False) as progress:
            progress.add_task("Aligning", total=None)
            result = align_files(files, direction, options.format, options.encoding, encoder)
        problems = [*result.unreadable, *result.unrelated]
        if problems and len(files) == 1:
            raise problems[0]
        for problem in problems:
            logger.warning("Skipped: %s", problem)
        if not result.pairs:
            raise InputError(f"Found no pairs in {source} and {target}. Check that they are translations.")
        write(result.pairs, direction, file)
    counts = zip(result.paired, result.read, (direction.source, direction.target), strict=True)
    logger.info(
        "Wrote %s pairs to %s, from %s sentences.",
        f"{len(result.pairs):,}",
        "standard output" if is_piped else output,
        " and ".join(f"{paired:,} of {read:,} {code}" for paired, read, code in counts),
    )
    if result.unreadable:
        raise InputError(f"{len(result.unreadable)} of {len(files)} pairs of documents could not be read.")


def _inputs(options: AlignOptions) -> tuple[Path, Path, Direction]:
    from nodemt_cli.preprocessing.sources import checked_direction

    source, target = options.source, options.target
    if not (source and target and options.source_lang and options.target_lang):
        raise UsageError(
            "Name two documents or folders and their languages, as in: "
            "nodemt align guide.es.docx guide.en.docx -s es -t en"
        )
    for path in (source, target):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
    if source.is_dir() != target.is_dir():
        raise UsageError(f"Only one of {source} and {target} is a folder. Give two files or two folders.")
    return source, target, checked_direction(options.source_lang, options.target_lang)
