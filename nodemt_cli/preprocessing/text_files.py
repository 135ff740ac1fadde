"""`--write-text`: the pairs that were kept, as a text file for each split and language."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import astuple
from itertools import zip_longest
from pathlib import Path

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import atomic_write
from nodemt_cli.core.replacing import refuse_overwriting
from nodemt_cli.data.corpus import SPLITS
from nodemt_cli.formats.files.archives import file_on_disk
from nodemt_cli.preprocessing.spool import Rows, Spool
from nodemt_cli.text.languages import Direction


class TextFiles:
    """Text bears no mark, so without --force a file that is there must hold the very same lines."""

    def __init__(self, folder: Path, force: bool, direction: Direction, inputs: Sequence[Path]) -> None:
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"--write-text {folder} is a file. Name a folder.")
        self._force = force
        self._paths = {split: [folder / f"{split}.{code}" for code in astuple(direction)] for split in SPLITS}
        refuse_overwriting(sum(self._paths.values(), []), map(file_on_disk, inputs))

    def write(self, spool: Spool, splits: Mapping[str, Rows]) -> None:
        files = [
            (path, side, rows)
            for split, rows in splits.items()
            for path, side in zip(self._paths[split], spool.sides, strict=True)
        ]
        for path, side, rows in files:
            if path.exists() and not (self._force or _holds(path, side.raw(rows))):
                raise UsageError(f"{path} holds other text. Name another --write-text, or add --force.")
        # Its pairs may now be in another split.
        stale = [
            path for split in self._paths.keys() - splits for path in self._paths[split] if path.exists()
        ]
        if stale and not self._force:
            raise UsageError(
                f"{min(stale)} is no split of this data. Name another --write-text, or add --force."
            )
        with ExitStack() as stack:  # no file takes its place until all are written
            for path, side, rows in files:
                file = stack.enter_context(atomic_write(path, "wb"))
                file.writelines(side.raw(rows))
                file.flush()
        for path in stale:
            path.unlink()


def _holds(path: Path, lines: Iterator[bytes]) -> bool:
    with path.open("rb") as file:
        return all(old == new for old, new in zip_longest(file, lines))
