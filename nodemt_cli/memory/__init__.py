"""Translation memories: approved translations that are used in place of the model's."""

from nodemt_cli.memory.lookup import Match, Memory, read_memory
from nodemt_cli.memory.store import files_of

__all__ = ["Match", "Memory", "files_of", "read_memory"]
