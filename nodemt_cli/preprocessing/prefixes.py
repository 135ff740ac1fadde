"""From a prefix to the file of each language."""

import re
from pathlib import Path

from nodemt_cli.core.errors import InputError
from nodemt_cli.core.files import check_path
from nodemt_cli.formats.files.archives import files_in
from nodemt_cli.formats.wmt_xml import is_wmt_xml
from nodemt_cli.text.languages import Direction, language_of

_CODE = r"[a-z]{2,3}(?:_[a-z]+)?"
_ENDING = r"(?i:(?:\.(?:sgml?|xml|txt|srt|vtt))?(?:\.(?:gz|bz2|xz|zstd?|zip))?)"  # a format, a compression
_LABEL = r"(?P<label>[\w-]+?)"
# Between a prefix and its language: WMT's -src or -ref, or a language pair.
_INFIX = rf"(?i:-src|-ref|\.(?P<pair>{_CODE}-{_CODE}))??"


def labelled_files(prefix: Path, direction: Direction | None = None) -> dict[Path, str]:
    """The files that a prefix may mean, each with its language. The plainest names come first.

    If no language follows it, it may be a folder or an ending, as in FLORES's `dev/eng_Latn.dev`.
    """
    name = re.escape(prefix.name.removesuffix("."))
    usual, reverse = rf"{name}{_INFIX}\.{_LABEL}", rf"{_LABEL}\.{name}"
    beside = _matching(prefix.parent, usual, direction)
    if any(map(language_of, beside.values())):
        return beside
    for folder, pattern in [(prefix, reverse), (prefix, usual), (prefix, _LABEL), (prefix.parent, reverse)]:
        files = _matching(folder, pattern, direction)
        if found := {path: label for path, label in files.items() if language_of(label)}:
            return found
    return beside


def files_of(prefix: Path, direction: Direction, split: str) -> tuple[Path, Path]:
    source, target = Path(f"{prefix}.{direction.source}"), Path(f"{prefix}.{direction.target}")
    for path in (source, target):
        check_path(path)
    if source.exists() and target.exists():
        return source, target
    files = labelled_files(prefix, direction)
    labels = list(dict.fromkeys(files.values()))
    places = direction.locate(labels, f"{prefix}.*")
    if places is None:
        missing = " and ".join(str(path) for path in (source, target) if not path.exists())
        raise InputError(f"Cannot find {missing}. {_remedy(prefix, split)}")
    source, target = (next(path for path in files if files[path] == labels[place]) for place in places)
    return source, target


def wmt_file(prefix: Path, direction: Direction) -> Path | None:
    """The WMT test set, with both languages in it, that a prefix means if it has no file for each."""
    found = [path for path in (prefix, Path(f"{prefix}.xml")) if path.is_file() and is_wmt_xml(path)]
    return found[0] if found and not direction.is_among(list(labelled_files(prefix).values())) else None


def _matching(folder: Path, pattern: str, direction: Direction | None) -> dict[Path, str]:
    paths = sorted(files_in(folder), key=lambda path: (len(path.name), path.name))
    return {
        path: match["label"]
        for path in paths
        if (match := re.fullmatch(pattern + _ENDING, path.name)) and _has_pair(match, direction)
    }


def _has_pair(match: re.Match[str], direction: Direction | None) -> bool:
    """`train.de-en.en` must not be set against `train.fr-en.fr`."""
    pair = match.groupdict().get("pair")
    return not (pair and direction) or direction.is_among(pair.split("-"))


def _remedy(prefix: Path, split: str) -> str:
    corpus_flag = "--corpus" if split == "train" else f"--{split}-corpus"
    files = list(labelled_files(prefix))
    if prefix.is_file():
        return f"{prefix} is a file: leave its language off the prefix, or give it to {corpus_flag}."
    if files:
        names = ", ".join(path.name for path in files[:20]) + ", ..." * (len(files) > 20)
        return f"That prefix has {names}. Check -s and -t, or give a file with both to {corpus_flag}."
    if prefix.is_dir():
        return f"{prefix} is a folder: add the name that the files share, as in {prefix / split}."
    return "A prefix is the files' path without .LANG: data/train for data/train.en."
