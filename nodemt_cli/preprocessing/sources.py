"""Which files hold each split."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.formats.bilingual import read_bilingual
from nodemt_cli.formats.pairs import Pair
from nodemt_cli.formats.parallel import read_parallel
from nodemt_cli.preprocessing.options import InputOptions
from nodemt_cli.preprocessing.prefixes import files_of, labelled_files, wmt_file
from nodemt_cli.text.languages import Direction, LanguagesNotFoundError
from nodemt_cli.text.normalize import tidy

logger = logging.getLogger(__name__)

_DEFAULT_FOLDERS = (Path(), Path("data"))
_DEFAULT_NAMES = {"valid": ("dev", "valid", "val"), "test": ("test",)}


@dataclass(frozen=True)
class Source:
    """A pair of files, or one file with both languages."""

    split: str
    files: tuple[Path, ...]
    read: Callable[[], Iterator[Pair]]

    @property
    def name(self) -> str:
        return " and ".join(map(str, self.files))


def find_direction(options: InputOptions) -> Direction:
    source, target = options.source_lang, options.target_lang
    if not source or not target:
        found = _languages_found(options)
        example = found if len(found) > 1 else ["es", "en"]
        raise UsageError(
            (f"Found these languages: {', '.join(found)}. " if found else "")
            + f"Give the direction with -s/--source-lang and -t/--target-lang, as in -s {example[0]} "
            f"-t {example[1]}, or in nodemt.toml."
        )
    for code in (source, target):
        if not re.fullmatch(r"\w[\w.-]{0,39}", code):
            raise UsageError(
                f"{code!r} cannot be a language code. Use letters, digits, - and _, as in pt-BR."
            )
    if source.casefold() == target.casefold():
        raise UsageError(
            f"-s and -t are both {source}. Give the two sides different names, such as src and tgt."
        )
    return Direction(source, target)


def find_sources(options: InputOptions, direction: Direction) -> list[Source]:
    """The training sources, then the held-out ones."""
    columns = _columns(options)
    prefixes = {"valid": options.validpref, "test": options.testpref}
    corpora = {"valid": options.valid_corpus, "test": options.test_corpus}
    has_corpus = bool(options.corpus or any(corpora.values()))
    if columns and not has_corpus:
        raise UsageError(
            "--columns describes the table given to --corpus. Add --corpus FILE, or leave it out."
        )
    if options.delimiter and not has_corpus:
        logger.warning("--delimiter is for a table given to --corpus, so it has no effect.")
    if columns and not direction.is_among(columns):
        raise UsageError(
            f"--columns {options.columns} must name both {direction.source} and {direction.target}."
        )

    def parallel(split: str, prefix: Path) -> Source:
        if test_set := wmt_file(prefix, direction):
            return bilingual(split, test_set)
        files = files_of(prefix, direction, split)
        return Source(split, files, partial(read_parallel, *files, options.encoding))

    def bilingual(split: str, path: Path) -> Source:
        read = partial(read_bilingual, path, direction, columns, options.delimiter, options.encoding)
        return Source(split, (path,), read if split == "train" else lambda: _without_gaps(read()))

    sources = [parallel("train", Path(prefix)) for prefix in options.trainpref]
    sources += [bilingual("train", path) for path in options.corpus]
    found: dict[str, Path] = {}
    if not sources:
        folder = _default_folder(direction)
        sources, found = [parallel("train", folder / "train")], _default_held_out(folder, direction)
    for split, corpus in corpora.items():
        if corpus and prefixes[split]:
            raise UsageError(
                f"--{split}pref and --{split}-corpus both give the {split} split. Leave one out."
            )
        if corpus:
            sources.append(bilingual(split, corpus))
        elif prefix := prefixes[split] or found.get(split):
            sources.append(parallel(split, Path(prefix)))
    return sources


def _without_gaps(pairs: Iterator[Pair]) -> Iterator[Pair]:
    """A row that has not been translated is no reference. Unlike two files' lines, no other depends on it."""
    for number, source, target, problem in pairs:
        yield number, source, target, problem or ("" if tidy(source) and tidy(target) else "empty")


def _columns(options: InputOptions) -> list[str]:
    return [column.strip() or "-" for column in options.columns.split(",")] if options.columns else []


def _default_folder(direction: Direction) -> Path:
    labels = {folder: list(labelled_files(folder / "train").values()) for folder in _DEFAULT_FOLDERS}
    folders = [folder for folder in labels if direction.is_among(labels[folder])]
    folders += [folder for folder in labels if labels[folder]]
    if not folders:
        raise InputError(
            f"Found no train.{direction.source} and train.{direction.target} here or in data/. "
            "Name the input with --trainpref or --corpus."
        )
    return folders[0]


def _default_held_out(folder: Path, direction: Direction) -> dict[str, Path]:
    def has_a_side(prefix: Path) -> bool:  # one side alone is then reported, not passed over
        labels = list(labelled_files(prefix).values())
        return any(direction.is_among([*labels, code]) for code in (direction.source, direction.target))

    return {
        split: prefix
        for split, names in _DEFAULT_NAMES.items()
        if (prefix := next(filter(has_a_side, (folder / name for name in names)), None))
    }


def _languages_found(options: InputOptions) -> list[str]:
    found = [column for column in _columns(options) if column != "-"]
    for path in () if found else options.corpus:
        try:
            list(
                islice(
                    read_bilingual(path, Direction("", ""), (), options.delimiter, options.encoding), 100_000
                )
            )
        except LanguagesNotFoundError as error:
            found += error.found
    defaults = [] if options.corpus else [folder / "train" for folder in _DEFAULT_FOLDERS]
    for prefix in list(map(Path, options.trainpref)) or defaults:
        found += [
            label for label in labelled_files(prefix).values() if label not in ("py", "sh", "log", "txt")
        ]
    return list(dict.fromkeys(found))
