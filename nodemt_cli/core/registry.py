"""Registries of named things, such as the architectures behind `--arch`."""

from typing import Generic, TypeVar

from nodemt_cli.core.errors import UsageError, suggest

T = TypeVar("T")


class Registry(Generic[T]):
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, T] = {}

    def add(self, name: str, entry: T) -> None:
        if name in self._entries:
            raise UsageError(f"The {self.kind} '{name}' is already registered. Give yours another name.")
        self._entries[name] = entry

    def all(self) -> dict[str, T]:
        return self._entries

    def get(self, name: str) -> T:
        if name not in self._entries:
            raise UsageError(
                f"There is no {self.kind} '{name}'.{suggest(name, self._entries)} "
                f"Known: {', '.join(self._entries)}. For one of your own, give --user-dir."
            )
        return self._entries[name]
