"""Reading languages from the names of files, such as `train.en.gz` and `newstest2019-ende-ref.de.sgm`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nodemt_cli.formats.files.archives import files_in
from nodemt_cli.text.languages import Direction, language_of

_CODE = r"[a-z]{2,3}(?:_[a-z]+)?"
COMPRESSION = r"(?:\.(?:gz|bz2|xz|zstd?|zip))?"
ENDING = rf"(?i:(?:\.(?:sgml?|xml|txt|srt|vtt))?{COMPRESSION})"  # a format, a compression
LABEL = r"(?P<label>[\w-]+?)"
# Between a prefix and its language: WMT's -src or -ref, or a language pair.
_INFIX = rf"(?i:-src|-ref|\.(?P<pair>{_CODE}-{_CODE}))??"


def labelled_files(prefix: Path, direction: Direction | None = None) -> dict[Path, str]:
    """Map the files that a prefix may refer to onto their language labels, shortest names first.

    If no language follows the prefix, it may be a folder or a suffix, as in FLORES's `dev/eng_Latn.dev`.
    """
    name = re.escape(prefix.name.removesuffix("."))
    usual, reverse = rf"{name}{_INFIX}\.{LABEL}", rf"{LABEL}\.{name}"
    beside = matching(prefix.parent, usual, direction)
    if any(map(language_of, beside.values())):
        return beside
    for folder, pattern in [(prefix, reverse), (prefix, usual), (prefix, LABEL), (prefix.parent, reverse)]:
        files = matching(folder, pattern, direction)
        if found := {path: label for path, label in files.items() if language_of(label)}:
            return found
    return beside


def matching(folder: Path, pattern: str, direction: Direction | None) -> dict[Path, str]:
    paths = sorted(files_in(folder), key=lambda path: (len(path.name), path.name))
    return {
        path: match["label"]
        for path in paths
        if (match := re.fullmatch(pattern + ENDING, path.name)) and _has_pair(match, direction)
    }


def _has_pair(match: re.Match[str], direction: Direction | None) -> bool:
    """Check the language pair in a file's name, so `train.de-en.en` is not paired with `train.fr-en.fr`."""
    pair = match.groupdict().get("pair")
    return not (pair and direction) or direction.is_among(pair.split("-"))


def label_of(name: str) -> str | None:
    """Return the label with which a name ends, as `train.en.txt.gz` does, if that names a language."""
    match = re.fullmatch(rf".+?\.{LABEL}{ENDING}", name)
    return match["label"] if match and language_of(match["label"]) else None


def pair_by_language(names: Iterable[str], direction: Direction) -> list[tuple[str, str]]:
    """Pair the paths that differ only in their language and ending, as `es/a.txt` and `en/a.txt.gz` do.

    If several fit, the one with the shortest name is taken.
    """
    sources: dict[str, str] = {}
    targets: dict[str, str] = {}
    for name in sorted(names, key=lambda name: (len(name), name)):
        for pattern, label in _without_language(name, direction):
            if direction.is_among([label, direction.target]):
                sources.setdefault(pattern, name)
            if direction.is_among([direction.source, label]):
                targets.setdefault(pattern, name)
    pairs, used = [], set[str]()
    for pattern in filter(targets.__contains__, sources):
        pair = sources[pattern], targets[pattern]
        if pair[0] != pair[1] and used.isdisjoint(pair):
            pairs.append(pair)
            used.update(pair)
    return pairs


def _without_language(name: str, direction: Direction) -> Iterator[tuple[str, str]]:
    """Yield a path without each word or two that may name its language, and those words, last first."""
    stem = re.sub(r"-(src|ref)(?=\.)", "", re.sub(f"{ENDING}$", "", name, count=1), flags=re.I)
    start = stem.rindex(".") if label_of(name) else 0  # europarl.es-fr.fr is not in Spanish
    words = list(re.compile(r"[^\W_]+").finditer(stem, start))
    for first, last in reversed([(a, b) for at, a in enumerate(words) for b in words[at : at + 2]]):
        if first is last or (stem[first.end()] in "-_" and not direction.is_among([first[0], last[0]])):
            before, label, after = stem[: first.start()], stem[first.start() : last.end()], stem[last.end() :]
            yield f"{before}\0{after}", label
            if label in (folders := before.split("/"))[:-1]:  # as in es/news.es
                yield (
                    "/".join("\0" if folder == label else folder for folder in folders) + f"\0{after}",
                    label,
                )
