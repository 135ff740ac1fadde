"""The user's plug-in code: importing it, and noticing when it has been edited since a model was trained."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import logging
import sys
import textwrap
import traceback
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from nodemt_cli.core.errors import NodemtError, UsageError
from nodemt_cli.core.files import check_path

logger = logging.getLogger(__name__)

_MODULE_PREFIX = "nodemt_user_"
_NOT_PLUGINS = {"nodemt_cli", "torch", *sys.stdlib_module_names}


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
    name = _MODULE_PREFIX + hashlib.sha256(bytes(file)).hexdigest()[:12]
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
    _module_digest(module)  # of the code that runs, even if the file is edited later


def code_digests(definitions: Iterable[Any]) -> dict[str, str]:
    """Hash the plug-in code behind these classes and functions, by the name of its file.

    That is each file that defines one, and the files in its folder that it imports. In a script, which also
    holds other things, only the definition counts. Comments and layout do not.
    """
    digests, modules = {}, set[ModuleType]()
    for definition in dict.fromkeys(definitions):
        for base in getattr(definition, "__mro__", [definition]):
            if (module := inspect.getmodule(base)) is None or not _is_plugin(module):
                continue
            if module.__name__ == "__main__":
                digests[base.__qualname__] = _digest(base)
            else:
                _add_with_imports(module, modules)
    for module in sorted(modules, key=lambda module: str(module.__file__)):
        name = Path(str(module.__file__)).name
        digests[f"{name} ({len(digests)})" if name in digests else name] = _module_digest(module)
    return {name: digest for name, digest in digests.items() if digest}


def edited_code(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Name the code that has changed between two results of `code_digests`. Renaming a file is no change."""
    return [name for name, digest in before.items() if digest not in now.values()]


def warn_of_edited_code(before: Mapping[str, str], now: Mapping[str, str], checkpoint: Path) -> None:
    if edited := edited_code(before, now):
        message = "%s has been edited since %s was trained, so its weights now run under other code."
        logger.warning(message, ", ".join(edited), checkpoint)


def _is_plugin(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] not in _NOT_PLUGINS and bool(getattr(module, "__file__", None))


def _add_with_imports(module: ModuleType, modules: set[ModuleType]) -> None:
    """Add a module, and those that it imports from its own folder."""
    if module in modules:
        return
    modules.add(module)
    folder, package = Path(str(module.__file__)).parent, module.__name__.partition(".")[0]
    imported = filter(None, map(inspect.getmodule, list(vars(module).values())))
    local = [other for other in imported if _is_plugin(other) and Path(str(other.__file__)).parent == folder]
    if package.startswith(_MODULE_PREFIX):  # a constant does not say where it is from, so take the package
        local += [other for name, other in list(sys.modules.items()) if name.partition(".")[0] == package]
    for other in filter(_is_plugin, local):
        _add_with_imports(other, modules)


@functools.cache
def _module_digest(module: ModuleType) -> str:
    return _digest(module)


def _digest(code: Any) -> str:
    """Return the SHA-256 of a module's or a definition's syntax, or "" if its source is not available."""
    with suppress(OSError, TypeError, SyntaxError):
        syntax = ast.parse(textwrap.dedent(inspect.getsource(code)))
        return hashlib.sha256(ast.unparse(syntax).encode()).hexdigest()
    return ""
