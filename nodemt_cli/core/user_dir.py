"""Importing the user's plug-in code, which registers architectures and vector fields."""

import hashlib
import importlib.util
import sys
import traceback
from pathlib import Path

from nodemt_cli.core.errors import NodemtError, UsageError
from nodemt_cli.core.files import check_path


def import_user_dir(path: Path | None) -> None:
    """Run a user's file, package, or folder of files, once, so that its decorators register."""
    if path is None:
        return
    check_path(path)
    if (path / "__init__.py").is_file():
        files = [path / "__init__.py"]
    else:
        files = sorted(path.glob("*.py")) if path.is_dir() else [path]
    if not files or not files[0].is_file():
        raise UsageError(f"--user-dir {path} is neither a Python file nor a folder that holds one.")
    for file in files:
        _import_file(file.resolve())


def _import_file(file: Path) -> None:
    name = "nodemt_user_" + hashlib.sha256(bytes(file)).hexdigest()[:12]
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise UsageError(f"--user-dir {file} is not a Python file.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(file)]
        cause = error if isinstance(error, NodemtError) else f"{type(error).__name__}: {error}"
        raise UsageError(f"{file}{f', line {lines[-1]}' if lines else ''}: {cause}") from error
