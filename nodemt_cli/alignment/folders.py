"""Finding the pairs of documents in two folders, by their names."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import SUFFIXES
from nodemt_cli.text.languages import Direction, same_language

logger = logging.getLogger(__name__)

_NAMES_SHOWN = 10
# Where a language may be named: as a whole name, at its end with or without a region, or at its start.
_LABELS = [
    re.compile(pattern)
    for pattern in (
        r"^([a-z]+(?:[_-][A-Z]\w+)?)$",
        r"(?i)[._-]([a-z]+)$",
        r"(?i)[._-]([a-z]+[_-][a-z0-9]+)$",
        r"(?i)^([a-z]+)(?:[._-]|$)",
    )
]


def find_documents(source: Path, target: Path, direction: Direction) -> list[tuple[Path, Path]]:
    """Pair the files whose paths are equal apart from their languages and suffixes."""
    by_name: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    languages: dict[Path, str | None] = {}
    for side, (folder, other, code) in enumerate(
        [(source, target, direction.source), (target, source, direction.target)]
    ):
        for path in _files(folder, other):
            name, languages[path] = _split_name(path.relative_to(folder), direction)
            is_document = path.suffix.lower() in SUFFIXES or same_language(code, path.suffix[1:])
            if is_document and languages[path] in (code, None):
                by_name[name][side].append(path)
    pairs: list[tuple[Path, Path]] = []
    for sides in by_name.values():
        # A file that names its language is preferred to one that does not.
        pairs += _match(*([path for path in paths if languages[path]] or paths for paths in sides))
    if not pairs:
        raise InputError(
            f"No document in {source} has a translation in {target}. Give the two the same name, apart from "
            f"the language, as in guide.{direction.source}.md and guide.{direction.target}.md."
        )
    if left_out := sorted(languages.keys() - {path for pair in pairs for path in pair}):
        names = ", ".join(map(str, left_out[:_NAMES_SHOWN])) + ", ..." * (len(left_out) > _NAMES_SHOWN)
        logger.warning(
            f"Files without a translation or a known format are left out ({len(left_out):,}): {names}"
        )
    return pairs


def _files(folder: Path, other: Path) -> Iterator[Path]:
    """Yield the visible files in a tree, except those of the other folder if that lies inside it."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")):  # Word's lock files start with ~$
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path.is_symlink() or path.samefile(other)):
            yield from _files(path, other)


def _split_name(path: Path, direction: Direction) -> tuple[str, str | None]:
    """Split a path into a name and a language: `guide` and `es` for `guide.es.md` or `es/guide.docx`."""
    names, language = [], None
    for part in (path.with_suffix("") if path.suffix.lower() in SUFFIXES else path).parts:
        labels = (
            (match, code)
            for pattern in _LABELS
            if (match := pattern.search(part))
            for code in (direction.source, direction.target)
            if same_language(code, match[1])
        )
        if label := next(labels, None):
            match, language = label
            part = part[: match.start()] + part[match.end() :]
        names.append(part)
    return "/".join(filter(None, names)), language


def _match(sources: list[Path], targets: list[Path]) -> Iterator[tuple[Path, Path]]:
    """Pair files of one name. If there are several, their suffixes must match too."""
    for source in sources:
        options = [target for target in targets if target != source]
        if len(sources) > 1 or len(options) > 1:
            options = [target for target in options if target.suffix == source.suffix]
        if len(options) == 1:
            yield source, options[0]
