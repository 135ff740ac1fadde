"""`--corpus FOLDER`: finding every corpus in a folder, and saying why any other file is not read."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.core.files import real_path
from nodemt_cli.core.folders import KINDS
from nodemt_cli.formats.files.archives import explain_errors
from nodemt_cli.formats.pairs import Pair
from nodemt_cli.preprocessing.file_names import COMPRESSION, label_of, pair_by_language
from nodemt_cli.text.languages import Direction, LanguagesNotFoundError

logger = logging.getLogger(__name__)

Files = tuple[Path, ...]  # one for each language, or one with both
Reader = Callable[[Path, Sequence[str]], Iterator[Pair]]  # of a file with both languages, given its columns

_NAMES_SHOWN = 20
_CLUTTER = re.compile(r"(\.|~\$).*|__MACOSX|(readme|licen[cs]e)(\.txt|\.md)?|thumbs\.db|desktop\.ini", re.I)
_BILINGUAL = re.compile(
    rf"\.(tsv|csv|xlsx|jsonl|ndjson|parquet|tmx|(sdl)?xliff|xlf|tbx|po){COMPRESSION}$", re.I
)
_MAYBE_BILINGUAL = re.compile(rf"(^[^.]*|\.(txt|tab|json|xml|zip)){COMPRESSION}$", re.I)
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "devset", "devel", "val", "valid", "validation"], "valid"),
    **dict.fromkeys(["test", "testset", "testing", "tst", "devtest", "eval", "evaluation"], "test"),
    **dict.fromkeys(["heldout", "holdout"], "test"),
}
# Such as newstest2013 and dev2010. Old test sets often serve as training data.
_NUMBERED_SET = re.compile(r"(test|dev|tst|valid)(set)?\d|(?<![a-z])news(test|dev)", re.I)


class Found(NamedTuple):
    split: str
    files: Files
    columns: Sequence[str] = ()


def list_files(folder: Path) -> list[Path]:
    """List the files in and below a folder, without clutter and the folders that nodemt wrote."""
    files, visited = [], set[Path]()

    def refuse(error: OSError) -> None:
        with explain_errors(error.filename):
            raise error

    for name, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        place = Path(name)
        if real_path(place) in visited or any(kind.vouched_for(place) for kind in KINDS):
            folders.clear()
            continue
        visited.add(real_path(place))
        folders[:] = sorted(name for name in folders if not _CLUTTER.fullmatch(name))
        files += [place / name for name in sorted(names) if not _CLUTTER.fullmatch(name)]
    return files


def find_corpora(
    folder: Path, direction: Direction, columns: Sequence[str], read: Reader, taken: Collection[Path]
) -> list[Found]:
    """Return a folder's corpora, by name. `taken` are files and folders that other options name.

    A corpus with the name of a held-out set belongs to that split, and is never for training.
    """
    files = [file for file in list_files(folder) if not any(map(real_path(file).is_relative_to, taken))]
    names = {file: file.relative_to(folder).as_posix() for file in files}
    sides = {name: file for file, name in names.items() if not _BILINGUAL.search(name)}
    pairs = [(sides[source], sides[target]) for source, target in pair_by_language(sides, direction)]
    found: dict[Files, Sequence[str]] = dict.fromkeys(pairs, ())  # with their columns
    unread = defaultdict(list)
    for file in sorted(set(files).difference(*pairs)):
        try:
            found[file,] = _columns_of(file, columns, read)
        except _NotACorpusError as error:
            unread[str(error)].append(names[file])
    for reason, group in unread.items():
        logger.warning(f"Not read from {folder}, {reason.format(direction)}: {listed(group)}.")

    result = [Found(_split_of(names[files[0]]), files, found[files]) for files in sorted(found)]
    numbered = [one for one in result if one.split == "train" and _NUMBERED_SET.search(names[one.files[0]])]
    if len(numbered) < sum(one.split == "train" for one in result):
        return [one._replace(split="unknown") if one in numbered else one for one in result]
    if not numbered:
        held_out = f", only held-out sets: {listed([names[one.files[0]] for one in result])}" * bool(result)
        raise InputError(
            f"{folder} holds no training corpus from {direction}{held_out}. Put in it files such as "
            f"news.{direction.source} and news.{direction.target}, or name them with --trainpref."
        )
    shown = listed([names[one.files[0]] for one in numbered])
    logger.warning(
        f"{folder} has no other corpus, so these are trained on, though named as test sets: {shown}."
    )
    return result


def choose_held_out(found: Sequence[Found], given: Collection[str]) -> list[Found]:
    """Return the set for each split that is not `given`, if one is clearly meant, and report the others."""
    chosen = []
    for split in ("valid", "test"):
        sets = [one for one in found if one.split == split and split not in given]
        plain = [one for one in sets if one.files[0].name.lower().partition(".")[0] in _SPLIT_WORDS]
        if len(plain or sets) == 1:
            chosen += plain or sets
            logger.info(f"The {split} split is {chosen[-1].files[0]}.")
    if others := [str(one.files[0]) for one in found if one.split != "train" and one not in chosen]:
        logger.warning(
            f"Not used, since they are named as held-out sets: {listed(others)}. To use one, give it to "
            "--validpref, --testpref or --trainpref, or to the same option for a file with both languages."
        )
    return chosen


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)


class _NotACorpusError(Exception):
    """Its message is the reason, with {} for the direction."""


def _columns_of(file: Path, columns: Sequence[str], read: Reader) -> Sequence[str]:
    """Return the columns with which a file gives pairs: none if it names its languages, else `columns`."""
    is_bilingual = _BILINGUAL.search(file.name)
    is_one_side = "-" not in (label_of(file.name) or "-")  # a label such as en-es may name both
    if not (is_bilingual or (file.is_file() and _MAYBE_BILINGUAL.search(file.name) and not is_one_side)):
        raise _NotACorpusError("as they have no partner that makes a corpus from {}")
    for attempt in [(), columns] if columns else [()]:
        try:
            if any(source for _, source, _, _ in read(file, attempt)):
                return attempt
        except InputError as error:
            if is_bilingual and not (attempt or isinstance(error, LanguagesNotFoundError)):
                raise
    raise _NotACorpusError("as they give no pairs from {} (a table without a header needs --columns)")


def _split_of(name: str) -> str:
    """Return the split that a path names last, or else `train`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(h[eo]ld)[-_ ]out", r"\1out", name.lower()))
    return next((_SPLIT_WORDS[word] for word in reversed(words) if word in _SPLIT_WORDS), "train")
