"""The options of translation."""

from dataclasses import dataclass
from pathlib import Path

from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import Options, option
from nodemt_cli.ode.options import SolverOverrides
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.text.spans import compile_pattern


@dataclass(frozen=True)
class DirectionOptions(Options):
    """Direction, for a model that has several"""

    source_lang: str | None = option(None, "Translate from this language.", short="-s")
    target_lang: str | None = option(None, "Translate into this language.", short="-t")


@dataclass(frozen=True)
class TextOptions(Options):
    """Sentences, placeholders and terms"""

    as_is: bool = option(False, "Give each line to the model untouched: no sentences, case or placeholders.")
    protect: tuple[str, ...] = option(
        (), "Keep this regular expression's matches unchanged. May be repeated."
    )
    glossary: Path | None = option(None, "Use the terms of this table, in any format that preprocess reads.")
    glossary_columns: str | None = option(None, "Its languages in column order, if it has no header: es,en.")
    memory: tuple[Path, ...] = option(
        (), "Use this file's approved translations, in any format that preprocess reads. May be repeated."
    )
    memory_columns: str | None = option(
        None, "A memory's languages in column order, if it names none: es,en."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for pattern in self.protect:
            compile_pattern(pattern)
        if self.as_is and (self.protect or self.glossary or self.memory):
            raise UsageError(
                "--as-is leaves lines untouched, so it cannot have --protect or --glossary or --memory."
            )
        if self.memory_columns and not self.memory:
            raise UsageError("--memory-columns describes a --memory. Give one.")
        if self.glossary_columns and not self.glossary:
            raise UsageError("--glossary-columns describes a --glossary. Give one.")


@dataclass(frozen=True)
class TranslationOptions(SolverOverrides, TextOptions, SearchOptions, DirectionOptions):
    """The options that generate, interactive and the Python API share."""

    def unused(self, scoring: bool = False) -> Unused:
        yield from super().unused(scoring)
        if scoring:
            yield (
                ["glossary", "glossary_columns", "memory", "memory_columns", "protect"],
                "is for translating, not for scoring references",
            )
