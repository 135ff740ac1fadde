"""The one rule for what a command may replace.

Only what nodemt itself wrote there, never an input, with its mode kept, under a lock, and only once the new
result is whole. `replacing_file` applies it to one file, and `Claim` to our files in a folder.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, Self

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.files import atomic_write, real_path, sync_files
from nodemt_cli.core.folders import KINDS, FolderKind
from nodemt_cli.core.locks import Lock

HIDDEN = ".nodemt-"  # how the names of a claim's lock and scratch folder begin


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse if an output is one of the inputs, under any name, or is a folder that holds one."""
    files = (Path("/dev/stdin") if str(path) == "-" else path for path in inputs)
    existing = list(filter(Path.is_file, files))
    for output in filter(Path.exists, outputs):
        for path in existing:
            if output.samefile(path) or real_path(output) in real_path(path).parents:
                raise UsageError(f"Writing {output} would overwrite the input {path}. Choose another place.")


@contextmanager
def replacing_file(
    path: Path,
    mode: str,
    inputs: Collection[Path],
    result: str,
    is_result: Callable[[Path], bool],
    force: bool | None = None,
) -> Iterator[IO[Any]]:
    """Open a command's --output. A file that is there must be `result`, which `is_result` tells.

    `force` replaces anything but an input. It is None for a command without that flag.
    """
    remedy = "Name another --output" + ("." if force is None else ", or give --force.")

    def check() -> None:
        if path.is_dir():
            raise UsageError(f"--output {path} is a folder. Name a file.")
        refuse_overwriting([path], inputs)
        if force:
            return
        real = real_path(path)
        if kind := next((kind for kind in KINDS if real.name in kind.vouched_for(real.parent)), None):
            raise UsageError(f"Writing {path} would overwrite a file of a {kind.name} folder. {remedy}")
        if path.is_file() and path.stat().st_size and not is_result(path):
            raise UsageError(f"{path} exists, and is not {result}. {remedy}")

    _refuse_unreachable(path)
    check()
    is_stream = path.exists() and not path.is_file()
    with nullcontext() if is_stream else Lock.on_file(path), atomic_write(path, mode) as file:
        yield file
        check()  # a file may have come in the meantime


class Claim(ExitStack):
    """The right to write one kind of files into a folder. Whatever else the folder holds stays.

    Write the new files into `staging()`, then `commit()`. Until then nothing changes, and a folder that is
    not there does not appear. One that is there is never moved, so it keeps its mode and may be a mount.
    """

    def __init__(self, path: Path, kind: FolderKind, inputs: Collection[Path] = ()) -> None:
        super().__init__()
        self.path, self.kind, self._inputs = path, kind, inputs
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
                self._hold(self._beside, self._outer)
            if self._real.exists():
                self._hold_inside()
            self._scratch = _scratch_folder(self._inside if self._inner_lock else self._beside)
            self._replaceable(self.kind.needed)
            undo.pop_all()
        return self

    def staging(self) -> Path:
        (folder := self._scratch / "new").mkdir(parents=True, exist_ok=True)
        return folder

    def commit(self) -> None:
        """Put the staged files in place of all our earlier ones."""
        self.check_in_place()
        sync_files(staged := self.staging())
        if self._real.exists():
            self._hold_inside()
            self._exchange(staged)
        else:
            staged.rename(self._real)
            self._hold_inside()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._outer.close()

    def restore_mode(self, path: Path) -> None:
        """Give a new file the mode of the earlier one of its name, even if it comes long after the commit."""
        with suppress(KeyError, OSError):
            path.chmod(self._modes.pop(path.name))

    def check_in_place(self) -> None:
        if self._inner_lock and not (self._inner_lock.is_in_place() and real_path(self.path) == self._real):
            raise UsageError(
                f"{self.path} was moved or deleted while 'nodemt {self.kind.command}' was writing there. "
                f"Run it again, without any --force, and give the folder's new name as {self.kind.flag}."
            )

    def _exchange(self, staged: Path) -> None:
        """All old files go before any new one comes, so a kill leaves no mixture. An error is undone."""
        new = sorted(staged.iterdir())
        old = self._replaceable(path.name for path in new)
        self._modes = {path.name: path.stat().st_mode for path in old if path.exists()}
        for path in new:
            self.restore_mode(path)
        (replaced := self._scratch / "old").mkdir()

        def marker_last(paths: list[Path]) -> list[Path]:  # it must be there for as long as its files are
            return sorted(paths, key=lambda path: path.name == self.kind.marker)

        moves = [(path, replaced / path.name) for path in marker_last(old)]
        moves += [(path, self._real / path.name) for path in reversed(marker_last(new))]
        with ExitStack() as undo:
            for source, target in moves:
                shutil.move(source, target)
                undo.callback(shutil.move, target, source)
            undo.pop_all()

    def _replaceable(self, needed: Iterable[str]) -> list[Path]:
        """Our files in the folder. Refuses if one is an input, or if a needed name is another file's."""
        own = self.kind.own_files(self._real)
        refuse_overwriting([self.path / path.name for path in own], self._inputs)
        for name in sorted(needed):
            if os.path.lexists(self._real / name) and self._real / name not in own:
                raise UsageError(
                    f"{self.path / name} is not known to be nodemt's, and would be lost. "
                    f"Move it away, or give another {self.kind.flag}."
                )
        return own

    def _hold_inside(self) -> None:
        self._inner_lock = self._inner_lock or self._hold(self._inside, self)

    def _hold(self, stem: Path, stack: ExitStack) -> Lock:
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
