"""Translating the lines of a file or of standard input."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat

from nodemt_cli.commands import console
from nodemt_cli.commands.generate.options import GenerateOptions
from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.translation.request import Request, Translation
from nodemt_cli.translation.translator import Translator

_SUBTITLES = re.compile(r"WEBVTT\b|\s*\d+\s*\n\d+:\d\d:\d\d[,.]\d+ *-->")


def translate_file(translator: Translator, options: GenerateOptions) -> tuple[int, Iterator[Translation]]:
    """Return the number of the first line, and the translations from there on."""
    path, as_is = options.input, translator.options.as_is
    assert path

    def read() -> Iterable[Request]:
        lines: Iterable[str] = read_lines(path, options.encoding, "src", as_is=as_is)
        if not options.ref:
            return requests_for(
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
    return first, with_progress(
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


def requests_for(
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


def with_progress(
    translations: Iterable[Translation], total: int | None, shown: bool
) -> Iterator[Translation]:
    with console.progress(shown=shown) as bar:
        task = bar.add_task("Translating", total=total)
        for count, translation in enumerate(translations, 1):
            bar.update(task, completed=count, description=f"Translated {count:,} lines")
            yield translation
