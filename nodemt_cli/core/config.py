"""Where a command's options come from: the caller, then the config file, then a preset."""

import glob
import logging
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import NodemtError, UsageError, explain, suggest
from nodemt_cli.core.files import check_path
from nodemt_cli.core.options import Option, Options, describe, flag

logger = logging.getLogger(__name__)

DEFAULT_CONFIG = Path("nodemt.toml")
COMMANDS = (
    "preprocess",
    "train",
    "generate",
    "score",
    "interactive",
    "translate",
    "align",
    "serve",
    "import",
    "export",
    "average",
    "sweep",
    "report",
    "card",
    "archs",
)

# Options that have no effect given the others, each with a reason that follows the flag: "is only for ...".
Unused = Iterator[tuple[Iterable[str], str]]


@dataclass(frozen=True)
class Schema:
    """The options classes that a command takes, and any defaults that replace theirs."""

    groups: Sequence[type[Options]]
    preset: Mapping[str, Any] = field(default_factory=dict)
    foreign_keys: Collection[str] = ()  # config keys that are valid, but not for this architecture
    unused: Callable[..., Unused] | None = None  # takes one options object for each group

    @property
    def options(self) -> list[Option]:
        return [option for group in self.groups for option in describe(group)]

    def resolve(self, command: str, given: Mapping[str, Any], config: Path | None) -> list[Any]:
        """Return an options object for each group, from the `given` flags, the config file and the preset."""
        return self.pick(command, given, self._configured(command, config))

    def pick(self, command: str, given: Mapping[str, Any], configured: Mapping[str, Any] = {}) -> list[Any]:
        """Do as `resolve`, but with `configured` in place of a config file."""
        check_names(given, [option.name for option in self.options], command)
        values = {**self.preset, **configured, **given}
        picked = [group.pick(values) for group in self.groups]
        for path in _paths_in(picked):
            check_path(path)
        if self.unused:
            # A config file serves many commands, so it may spell out defaults that this one does not use.
            defaults = {option.name: option.default for option in self.options} | dict(self.preset)
            changed = [name for name, value in configured.items() if value != defaults.get(name, value)]
            positional = [option.name for option in self.options if option.positional]
            warn_of_unused({*given, *changed}, self.unused(*picked), positional)
        return picked

    def _configured(self, command: str, path: Path | None) -> dict[str, Any]:
        values = read_config(path, command)
        known = {option.name: option for option in self.options}
        place = f"{path or DEFAULT_CONFIG}, [{command}]"
        for name, value in values.items():
            key = flag(name)[2:]
            if name in known:
                try:
                    known[name].check(value)
                except UsageError as error:
                    raise UsageError(f"{place}: {error}") from error
            elif name in self.foreign_keys:
                logger.warning("%s: '%s' does not apply to this architecture, and is ignored.", place, key)
            else:
                raise UsageError(f"{place}: unknown key '{key}'.{suggest(key, (flag(k)[2:] for k in known))}")
        return values


def _paths_in(groups: Iterable[Options]) -> Iterator[Path]:
    for group in groups:
        for value in vars(group).values():
            yield from (
                one for one in (value if isinstance(value, tuple) else [value]) if isinstance(one, Path)
            )


def warn_of_unused(given: Collection[str], unused: Unused, positional: Collection[str] = ()) -> None:
    """Warn of each given option that has no effect."""
    reasons: dict[str, str] = {}
    for names, reason in unused:
        reasons |= {name: reason for name in names if name in given and name not in reasons}
    for name, reason in reasons.items():
        logger.warning(
            "%s %s, so it has no effect.", name.upper() if name in positional else flag(name), reason
        )


@contextmanager
def explaining_relative_paths(config: Path | None, command: str) -> Iterator[None]:
    """If an error names a path of the config file that exists only beside it, say where nodemt looked."""
    try:
        yield
    except (NodemtError, FileNotFoundError) as error:
        values = read_config(config, command).values() if config else []
        for name in (item for value in values for item in (value if isinstance(value, list) else [value])):
            if config and str(name) in explain(error) and _exists_only_in(config.parent, str(name)):
                raise UsageError(
                    f"{explain(error)} Paths in {config} are relative to the working folder, so nodemt "
                    f"looked for {Path(name).absolute()}. Write {config.parent / name} there, or run the "
                    f"command in {config.parent}."
                ) from error
        raise


def _exists_only_in(folder: Path, name: str) -> bool:
    """Whether a file of this name, or one that has it as a corpus prefix, is in `folder` but not here."""

    def exists(path: Path) -> bool:
        return path.exists() or any(path.parent.glob(f"{glob.escape(path.name)}.*"))

    return exists(folder / name) and not exists(Path(name))


def only_given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Remove None and empty lists, which mean that an option was not given."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and not (isinstance(value, list | tuple) and not value)
    }


def check_names(given: Collection[str], known: Collection[str], owner: str) -> None:
    for name in given:
        if name not in known:
            raise UsageError(f"'{name}' is not an option of {owner}.{suggest(name, known)}")


def read_config(path: Path | None, command: str) -> dict[str, Any]:
    """Read one command's table from a config file, keyed by field name."""
    if path is None and not DEFAULT_CONFIG.is_file():
        return {}
    path = path or DEFAULT_CONFIG
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from error
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise UsageError(f"{path}: '{name}' is outside any table. Put it under [{command}].")
        if name not in COMMANDS:
            raise UsageError(f"{path}: [{name}] is not a command.{suggest(name, COMMANDS)}")
    return {key.replace("-", "_"): value for key, value in tables.get(command, {}).items()}
