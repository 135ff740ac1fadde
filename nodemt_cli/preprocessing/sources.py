"""Finding the input files of each split, from prefixes, corpus files or the default names."""

import logging
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.core.files import check_path, real_path
from nodemt_cli.formats.bilingual import read_bilingual
from nodemt_cli.formats.files.kinds import MARKDOWN, SUBTITLES, Kind, WrongKindError
from nodemt_cli.formats.files.lines import one_line, read_lines
from nodemt_cli.formats.pairs import Pair
from nodemt_cli.formats.parallel import read_parallel
from nodemt_cli.formats.wmt_xml import is_wmt_xml
from nodemt_cli.preprocessing.corpus_folders import Found, choose_held_out, find_corpora, list_files
from nodemt_cli.preprocessing.file_names import ENDING, LABEL, label_of, labelled_files, matching
from nodemt_cli.preprocessing.options import InputOptions
from nodemt_cli.text.languages import Direction, LanguagesNotFoundError, same_language
from nodemt_cli.text.normalize import tidy

logger = logging.getLogger(__name__)

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
_DEFAULT_FOLDERS = (Path(), Path("data"))
_DEFAULT_NAMES = {"valid": ("dev", "valid", "val"), "test": ("test",)}


@dataclass(frozen=True)
class Source:
    """One input: a pair of files, or one file with both languages."""

    split: str
    files: tuple[Path, ...]
    read: Callable[[], Iterator[Pair]]
    lexicon: bool = False  # whether it is a word list

    @property
    def name(self) -> str:
        return " and ".join(map(str, self.files))

    @property
    def label(self) -> str:
        """The name of the corpus in a data folder."""
        return one_line(str(self.files[0]))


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
    return checked_direction(source, target)


def checked_direction(source: str, target: str) -> Direction:
    """Return the direction of -s and -t, which must be different and usable in file names."""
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


def find_sources(options: InputOptions, direction: Direction, outputs: Iterable[Path] = ()) -> list[Source]:
    """Return the training sources, followed by the held-out ones. None is looked for in `outputs`."""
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

    def read_file(path: Path, columns: Sequence[str]) -> Iterator[Pair]:
        return read_bilingual(path, direction, columns, options.delimiter, options.encoding)

    def source_of(split: str, files: tuple[Path, ...], columns: Sequence[str] = columns) -> Source:
        if len(files) == 2:
            read = partial(read_parallel, files[0], files[1], options.encoding)
        else:
            read = partial(read_file, files[0], columns)
        read = partial(_explained, read, files, direction, split)
        keeps_all = split == "train" or len(files) == 2
        return Source(split, files, read if keeps_all else lambda: _drop_untranslated(read()))

    def at_prefix(split: str, prefix: Path) -> Source:
        with suppress(WrongKindError):  # explained below
            if test_set := _wmt_file(prefix, direction):
                return source_of(split, (test_set,))
        return source_of(split, _parallel_files(prefix, direction, split))

    sources = [at_prefix("train", Path(prefix)) for prefix in options.trainpref]
    defaults: dict[str, Path] = {}
    if not (sources or options.corpus):
        folder = _default_folder(direction)
        sources, defaults = [at_prefix("train", folder / "train")], _default_held_out(folder, direction)
    held_out = []
    for split, corpus in corpora.items():
        if corpus and prefixes[split]:
            raise UsageError(
                f"--{split}pref and --{split}-corpus both give the {split} split. Leave one out."
            )
        if corpus:
            held_out.append(source_of(split, (corpus,)))
        elif prefix := prefixes[split] or defaults.get(split):
            held_out.append(at_prefix(split, Path(prefix)))

    named = [file for source in sources + held_out for file in source.files]
    named += [*filterfalse(Path.is_dir, options.corpus), *options.lexicon, *outputs]
    found: list[Found] = []
    for path in options.corpus:
        if path.is_dir():
            taken = [place for place in map(real_path, named) if not real_path(path).is_relative_to(place)]
            found += find_corpora(path, direction, columns, read_file, taken)
        else:
            found.append(Found("train", (path,), columns))
    sources += [source_of(*one) for one in found if one.split == "train"]
    held_out += [source_of(*one) for one in choose_held_out(found, [source.split for source in held_out])]
    return sources + sorted(held_out, key=lambda source: source.split == "test")


def align_command(files: Sequence[Path], direction: Direction) -> str:
    """Return the command that pairs the sentences of two documents, for a message."""
    names = map(str, files) if len(files) == 2 else ["SOURCE", "TARGET"]
    flags = ["-s", direction.source, "-t", direction.target, "-o", "pairs.tmx"]
    return shlex.join(["nodemt", "align", *names, *flags])


def corpus_flag(split: str) -> str:
    return "--corpus" if split == "train" else f"--{split}-corpus"


def _explained(
    read: Callable[[], Iterator[Pair]], files: Sequence[Path], direction: Direction, split: str
) -> Iterator[Pair]:
    """Yield a source's pairs. If a file is of the wrong kind, say how preprocess can use it."""
    try:
        yield from read()
    except WrongKindError as error:
        raise WrongKindError(
            error.name, error.kind, _how_to_use(error.kind, files, direction, split)
        ) from error
    except LanguagesNotFoundError as error:
        if files[0].suffix.lower() in _MARKDOWN_SUFFIXES:
            remedy = _how_to_use(MARKDOWN, files, direction, split)
            raise WrongKindError(str(files[0]), MARKDOWN, remedy) from error
        match = re.fullmatch(rf"(?P<prefix>.+?)\.{LABEL}{ENDING}", str(files[0]))
        if match and match["label"] in (direction.source, direction.target) and not error.found:
            remedy = f"If it holds only {match['label']}, give {match['prefix']} to --{split}pref."
            raise InputError(f"{error} {remedy}") from error
        raise


def _how_to_use(kind: Kind, files: Sequence[Path], direction: Direction, split: str) -> str:
    if kind.content == "corpus":
        return f"Give the file itself to {corpus_flag(split)}, neither piped nor compressed."
    if kind.content == "other":
        return "Give text instead: a file for each language, or a table with both."
    command = align_command(files if kind.translatable else [], direction)
    steps = f"with those of its translation, and give pairs.tmx to {corpus_flag(split)}: {command}"
    if kind == SUBTITLES:
        return f"Give the prefix of one for each language to --{split}pref. Or pair its sentences {steps}"
    return (
        f"Pair its sentences {steps}" if kind.translatable else f"Save it as text, pair its sentences {steps}"
    )


def _drop_untranslated(pairs: Iterator[Pair]) -> Iterator[Pair]:
    """Drop a held-out table's untranslated rows. Unlike lines of two files, rows are independent."""
    for number, source, target, problem in pairs:
        yield number, source, target, problem or ("" if tidy(source) and tidy(target) else "empty")


def _columns(options: InputOptions) -> list[str]:
    return [column.strip() or "-" for column in options.columns.split(",")] if options.columns else []


def _default_folder(direction: Direction) -> Path:
    labels = {folder: list(labelled_files(folder / "train").values()) for folder in _DEFAULT_FOLDERS}
    folders = [folder for folder in labels if direction.is_among(labels[folder])]
    folders += [folder for folder in labels if labels[folder]]
    if not folders:
        for folder in _DEFAULT_FOLDERS:
            _refuse_other_formats(folder / "train", direction, "train")
        raise InputError(
            f"Found no train.{direction.source} and train.{direction.target} here or in data/. "
            "Name the input with --trainpref or --corpus."
        )
    return folders[0]


def _default_held_out(folder: Path, direction: Direction) -> dict[str, Path]:
    def has_a_side(prefix: Path) -> bool:  # so that a missing side is reported, not ignored
        labels = list(labelled_files(prefix).values())
        return any(direction.is_among([*labels, code]) for code in (direction.source, direction.target))

    return {
        split: prefix
        for split, names in _DEFAULT_NAMES.items()
        if (prefix := next(filter(has_a_side, (folder / name for name in names)), None))
    }


def _languages_found(options: InputOptions) -> list[str]:
    """List the languages of the input, for the message that asks for -s and -t."""
    found = [column for column in _columns(options) if column != "-"]
    for path in () if found else filterfalse(Path.is_dir, options.corpus):
        try:
            pairs = read_bilingual(path, Direction("", ""), (), options.delimiter, options.encoding)
            list(islice(pairs, 100_000))
        except LanguagesNotFoundError as error:
            found += error.found
        except WrongKindError:
            continue  # reported once the direction is known
    for folder in filter(Path.is_dir, options.corpus):
        found += filter(None, (label_of(file.name) for file in list_files(folder)))
    defaults = [] if options.corpus else [folder / "train" for folder in _DEFAULT_FOLDERS]
    for prefix in list(map(Path, options.trainpref)) or defaults:
        found += [
            label for label in labelled_files(prefix).values() if label not in ("py", "sh", "log", "txt")
        ]
    return list(dict.fromkeys(found))


def _parallel_files(prefix: Path, direction: Direction, split: str) -> tuple[Path, Path]:
    """Return the source and target files of a prefix."""
    source, target = Path(f"{prefix}.{direction.source}"), Path(f"{prefix}.{direction.target}")
    for path in (source, target):
        check_path(path)
    if source.exists() and target.exists():
        return source, target
    files = labelled_files(prefix, direction)
    labels = list(dict.fromkeys(files.values()))
    indices = direction.locate(labels, f"{prefix}.*")
    if indices is None:
        _refuse_other_formats(prefix, direction, split)
        missing = " and ".join(str(path) for path in (source, target) if not path.exists())
        raise InputError(f"Cannot find {missing}. {_remedy(prefix, split)}")
    source, target = (next(path for path in files if files[path] == labels[index]) for index in indices)
    return source, target


def _refuse_other_formats(prefix: Path, direction: Direction, split: str) -> None:
    """Raise an error that names the format of the files at a prefix, such as `guide.es.docx`."""
    pattern = rf"{re.escape(prefix.name)}(?:[._-]{LABEL})?(?:\.\w+)?"
    found = matching(prefix.parent, pattern, None)
    sides = [
        next((path for path, label in found.items() if label and same_language(code, label)), None)
        for code in (direction.source, direction.target)
    ]
    files = list(filter(None, sides)) or [path for path in found if prefix in (path, path.with_suffix(""))]
    for path in files:
        if kind := _kind_of(path):
            raise WrongKindError(
                str(path), kind, _how_to_use(kind, files if all(sides) else [], direction, split)
            )


def _kind_of(path: Path) -> Kind | None:
    try:
        next(read_lines(path, subtitles=True), None)
    except InputError as error:
        return error.kind if isinstance(error, WrongKindError) else None
    return MARKDOWN if path.suffix.lower() in _MARKDOWN_SUFFIXES else None


def _wmt_file(prefix: Path, direction: Direction) -> Path | None:
    """Return the bilingual WMT test set that a prefix refers to, unless each language has its own file."""
    found = [path for path in (prefix, Path(f"{prefix}.xml")) if path.is_file() and is_wmt_xml(path)]
    return found[0] if found and not direction.is_among(list(labelled_files(prefix).values())) else None


def _remedy(prefix: Path, split: str) -> str:
    files = list(labelled_files(prefix))
    if prefix.is_file():
        return f"{prefix} is a file: leave its language off the prefix, or give it to {corpus_flag(split)}."
    if files:
        names = ", ".join(path.name for path in files[:20]) + ", ..." * (len(files) > 20)
        return f"That prefix has {names}. Check -s and -t, or give a file with both to {corpus_flag(split)}."
    if prefix.is_dir():
        return f"{prefix} is a folder: add the name that the files share, as in {prefix / split}."
    return "A prefix is the files' path without .LANG: data/train for data/train.en."
