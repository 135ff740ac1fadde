"""Finding the files to translate, and where each one's translation goes."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import real_path
from nodemt_cli.core.replacing import HIDDEN, recorded_origin
from nodemt_cli.documents import SUFFIXES, names_language, translated_name
from nodemt_cli.projects.project import is_translation
from nodemt_cli.projects.record import FOLDER
from nodemt_cli.text.languages import Direction, bcp47, same_language

logger = logging.getLogger(__name__)


def find_files(
    paths: Sequence[Path], output: str | None, direction: Direction, others: Collection[Path], any_name: bool
) -> Iterator[tuple[Path, Path]]:
    """Yield each source with its output, and name what is skipped.

    In a folder, the command's `others` files are skipped, and so are unknown formats unless `any_name`.
    """
    excluded = set(map(real_path, others))
    for path in paths:
        if path.is_dir():
            root = Path(output or "") / (real_path(path).name if paths[1:] else "")
            yield from _mirrored(path, root, direction, excluded, any_name)
        elif reason := _why_translation(path, direction, by_name=len(paths) > 1):
            logger.info("Skipped %s, which is %s.", path, reason)
        else:
            place = Path(output) if output else path.parent
            is_folder = place.is_dir() or (output or "").endswith(("/", os.sep)) or paths[1:]
            looks_like_folder = path.suffix and not (place.suffix or place.exists())
            yield (
                path,
                place / translated_name(path.name, direction) if is_folder or looks_like_folder else place,
            )


def check_output(paths: Sequence[Path], output: str | None) -> None:
    if not paths:
        raise UsageError("Name the files or the folder to translate, as in: nodemt translate guide.md")
    is_single = output == "-" or Path(output or "").is_file()
    if (folder := next(filter(Path.is_dir, paths), None)) and (is_single or not output):
        raise UsageError(f"{folder} is a folder, so --output must name a folder for its translation.")
    if paths[1:] and is_single:
        raise UsageError("With several files, --output must name a folder.")


def _mirrored(
    folder: Path, root: Path, direction: Direction, excluded: set[Path], any_name: bool
) -> Iterator[tuple[Path, Path]]:
    """Files keep their names, so that links between them hold, unless a name has the source's language."""
    is_beside, names = real_path(folder) == real_path(root), set()
    for path in sorted(folder.iterdir()):
        if HIDDEN in path.name or (path.is_dir() and real_path(path) in excluded):
            continue
        if reason := _why_skipped(path, direction, excluded, any_name):
            logger.info("Skipped %s, which is %s.", path, reason)
        elif path.is_dir():
            yield from _mirrored(path, root / path.name, direction, excluded, any_name)
        else:
            name = path.name
            if is_beside or names_language(name, direction.source):
                name = translated_name(name, direction)
            elif path.suffix.lower() == ".pot":
                name = f"{path.stem}.po"
            names.add(name)
            yield path, root / name
    for record in sorted((root / FOLDER).glob("*.json")):
        output = root / record.stem
        if output.name not in names and output.exists() and is_translation(output, direction.target):
            logger.info("Left %s, which has no source in %s.", output, folder)


def _why_skipped(path: Path, direction: Direction, excluded: set[Path], any_name: bool) -> str | None:
    if path.name.startswith((".", "~$")):  # Word's lock files start with ~$
        return "hidden"
    if path.is_dir():
        return "a link to a folder" if path.is_symlink() else None
    if not path.is_file():
        return "not a regular file"
    if real_path(path) in excluded:
        return "given to another option"
    if not (any_name or path.suffix.lower() in SUFFIXES or same_language(direction.source, path.suffix[1:])):
        return "not of a known format"
    is_ours = recorded_origin(path) and not is_translation(path, direction.source)
    return _why_translation(path, direction, by_name=True) or ("an output of nodemt" if is_ours else None)


def _why_translation(path: Path, direction: Direction, by_name: bool) -> str | None:
    is_named_so = names_language(path.name, direction.target) and not names_language(
        path.name, direction.source
    )
    if is_translation(path, direction.target) or (by_name and is_named_so):
        return f"a translation into {bcp47(direction.target)}"
    return None
