"""The one rule for what a command may replace.

Without --force, a command replaces only what it can show that it made, unchanged since, and can make again.
It never replaces an input. It writes under a lock, keeps file modes, and replaces nothing until the new
result is complete. `open_output` applies the rule to one file, and `Claim` to nodemt's files in a folder.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import atomic_write, checksum, real_path, sync_files, write_json
from nodemt_cli.core.folders import KINDS, FolderKind
from nodemt_cli.core.locks import Lock

HIDDEN = ".nodemt-"  # the prefix of nodemt's lock files and hidden folders
RECEIPTS, RECEIPT_FORMAT = f"{HIDDEN}receipts", "nodemt-receipt"
_TEXT_SUFFIXES = (".txt", ".json", ".py")
_EDITED = "was changed after nodemt wrote it"
_OTHER_ORIGIN = "was made by another command, or from another model or source"


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse if an output is one of the inputs, under any name, or is a folder that holds one."""
    files = (Path("/dev/stdin") if str(path) == "-" else path for path in inputs)
    existing = list(filter(Path.is_file, files))
    for output in filter(Path.exists, outputs):
        for path in existing:
            if output.samefile(path) or real_path(output) in real_path(path).parents:
                raise UsageError(f"Writing {output} would overwrite the input {path}. Choose another place.")


@contextmanager
def open_output(
    path: Path, mode: str, *, inputs: Collection[Path], origin: str, force: bool, flag: str = "--output"
) -> Iterator[IO[Any]]:
    """Open a command's output file, which is written atomically.

    A receipt in a hidden folder beside the file records its checksum and its `origin`, a text that says what
    made it. Without `force`, an existing file is replaced only if it is empty, or matches both.
    """

    def check() -> None:
        if path.is_dir():
            raise UsageError(f"{flag} {path} is a folder. Name a file.")
        refuse_overwriting([path], inputs)
        if not force and (problem := _why_irreplaceable(real_path(path), origin)):
            raise UsageError(f"{path} {problem}. Name another {flag}, or give --force to replace it.")

    _refuse_unreachable(path)
    check()
    if path.exists() and not path.is_file():  # a pipe or a device
        with atomic_write(path, mode) as file:
            yield file
        return
    with Lock.on_file(path):
        with atomic_write(path, mode) as file:
            yield file
            check()  # the file may have been made or edited in the meantime
        receipt = {"format": RECEIPT_FORMAT, "version": 1, "origin": origin, "checksum": checksum(path)}
        with suppress(OSError):  # without a receipt, the next run asks for --force
            write_json(_receipt_path(path), receipt)


def recorded_origin(path: Path) -> str | None:
    """Return the `origin` with which nodemt wrote a file, even if it was edited since. None if it did not."""
    return _read_json(_receipt_path(path)).get("origin")


def _receipt_path(path: Path) -> Path:
    real = real_path(path)
    return real.parent / RECEIPTS / f"{real.name}.json"


def _read_json(path: Path) -> dict[str, Any]:
    """Read a receipt or a folder's marker. A missing or damaged one proves nothing, and reads as empty."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _why_irreplaceable(path: Path, origin: str) -> str | None:
    if kind := next((kind for kind in KINDS if path.name in kind.vouched_for(path.parent)), None):
        return f"belongs to a {kind.name} folder"
    if not (path.is_file() and path.stat().st_size):
        return None
    receipt = _read_json(_receipt_path(path))
    if not receipt:
        return "exists, and nodemt has no record of writing it"
    if receipt.get("checksum") != checksum(path):
        return _EDITED
    return None if receipt.get("origin") == origin else _OTHER_ORIGIN


class Claim(ExitStack):
    """Exclusive access to nodemt's files of one kind in a folder. The folder's other files are left alone.

    Write the new files into `staging()`, then call `commit()`. Until then nothing changes, and a new folder
    does not appear. An existing folder is never moved, so it keeps its mode and may be a mount point.
    """

    def __init__(
        self,
        path: Path,
        kind: FolderKind,
        inputs: Collection[Path] = (),
        force: bool = False,
        origin: str | None = None,
    ) -> None:
        """Without `force`, earlier files must be unedited, and have this `origin` if one is given."""
        super().__init__()
        self.path, self.kind = path, kind
        self._inputs, self._force, self._origin = inputs, force, origin
        self._real = real_path(path)
        self._inside = self._real / f"{HIDDEN}{kind.name}"
        self._beside = self._real.parent / f".{self._real.name}{HIDDEN}{kind.name}"
        self._inner_lock: Lock | None = None
        self._modes: dict[str, int] = {}
        self._outer = self.enter_context(ExitStack())

    def __enter__(self) -> Self:
        _refuse_unreachable(self.path)
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"{self.kind.flag} {self.path} is a file. Name a folder.")
        with ExitStack() as undo:
            undo.callback(self.close)
            # Until a folder exists, its lock and scratch files lie beside it.
            if not self._real.exists() or _lock_file(self._beside).exists():
                self._lock(self._beside, self._outer)
            if self._real.exists():
                self._lock_inside()
            self._scratch = _scratch_folder(self._inside if self._inner_lock else self._beside)
            self._replaceable(self.kind.needed)
            undo.pop_all()
        return self

    def staging(self) -> Path:
        (folder := self._scratch / "new").mkdir(parents=True, exist_ok=True)
        return folder

    def commit(self) -> None:
        """Replace all of nodemt's earlier files with the staged ones."""
        self.check_in_place()
        sync_files(staged := self.staging())
        if self._real.exists():
            self._lock_inside()
            self._exchange(staged)
        else:
            staged.rename(self._real)
            self._lock_inside()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._outer.close()

    def restore_mode(self, path: Path) -> None:
        """Give a new file the mode of the replaced file of that name, even after the commit."""
        with suppress(KeyError, OSError):
            path.chmod(self._modes.pop(path.name))

    def check_in_place(self) -> None:
        if self._inner_lock and not (self._inner_lock.is_in_place() and real_path(self.path) == self._real):
            raise UsageError(
                f"{self.path} was moved or deleted while 'nodemt {self.kind.command}' was writing there. "
                f"Run it again, without any --force, and give the folder's new name as {self.kind.flag}."
            )

    def _exchange(self, staged: Path) -> None:
        """Remove all old files before adding any new one, so a crash leaves no mixture. Undo on error."""
        new = sorted(staged.iterdir())
        old = self._replaceable(path.name for path in new)
        self._modes = {path.name: path.stat().st_mode for path in old if path.exists()}
        for path in new:
            self.restore_mode(path)
        (replaced := self._scratch / "old").mkdir()

        def marker_last(paths: list[Path]) -> list[Path]:  # the marker must outlive the files that it lists
            return sorted(paths, key=lambda path: path.name == self.kind.marker)

        moves = [(path, replaced / path.name) for path in marker_last(old)]
        moves += [(path, self._real / path.name) for path in reversed(marker_last(new))]
        with ExitStack() as undo:
            for source, target in moves:
                shutil.move(source, target)
                undo.callback(shutil.move, target, source)
            undo.pop_all()

    def _replaceable(self, needed: Iterable[str]) -> list[Path]:
        """List nodemt's files in the folder. Refuse if one is an input, or if a needed name is taken."""
        own = self.kind.own_files(self._real)
        refuse_overwriting([self.path / path.name for path in own], self._inputs)
        for name in sorted(needed):
            if os.path.lexists(self._real / name) and self._real / name not in own:
                raise UsageError(
                    f"{self.path / name} is not known to be nodemt's, and would be lost. "
                    f"Move it away, or give another {self.kind.flag}."
                )
        if own and not self._force and (problem := self._why_irreplaceable(own)):
            raise UsageError(f"{problem}. Name another {self.kind.flag}, or give --force to replace it.")
        return own

    def _why_irreplaceable(self, own: list[Path]) -> str | None:
        marker = _read_json(self._real / self.kind.marker)
        if self._origin and marker.get("origin") != self._origin:
            return f"{self.path} {_OTHER_ORIGIN}"
        checksums = marker.get("checksums", {})
        for path in own:
            # Nobody edits a binary file, so a damaged one is simply made again.
            if (
                path.suffix in _TEXT_SUFFIXES
                and path.name in checksums
                and checksums[path.name] != checksum(path)
            ):
                return f"{self.path / path.name} {_EDITED}"
        return None

    def _lock_inside(self) -> None:
        self._inner_lock = self._inner_lock or self._lock(self._inside, self)

    def _lock(self, stem: Path, stack: ExitStack) -> Lock:
        refusal = (
            f"Another 'nodemt {self.kind.command}' is running in {self.path}. "
            f"Wait for it, or give another {self.kind.flag}."
        )
        lock = stack.enter_context(Lock(_lock_file(stem), self.path, refusal))
        shutil.rmtree(_scratch_folder(stem), ignore_errors=True)  # what a killed command left
        stack.callback(shutil.rmtree, _scratch_folder(stem), ignore_errors=True)
        return lock


def _lock_file(stem: Path) -> Path:
    return Path(f"{stem}.lock")


def _scratch_folder(stem: Path) -> Path:
    return Path(f"{stem}.partial")


def _refuse_unreachable(path: Path) -> None:
    """Raise the system's own error for a path that leads through a file or a loop of links."""
    with suppress(FileNotFoundError):
        path.stat()
