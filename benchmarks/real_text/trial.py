"""One model on one test set."""

import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import nodemt_cli
from benchmarks.real_text.matching import Pair

T = TypeVar("T")


@dataclass
class Trial:
    """Names, numbers and terms are found in all of `corpus`, and its first `lines` pairs are scored."""

    model: Any
    corpus: Sequence[Pair]
    folder: Path
    lines: int | None = None
    draws: int = 500
    seed: int = 1
    options: dict[str, Any] = field(default_factory=dict)
    training_text: Iterable[str] = ()
    tokenize: str | None = None

    @cached_property
    def sources(self) -> list[str]:
        return [source for source, _ in self.corpus[: self.lines]]

    @cached_property
    def references(self) -> list[str]:
        return [reference for _, reference in self.corpus[: self.lines]]

    @cached_property
    def clean(self) -> list[str]:
        """The translations of the unchanged sources."""
        return self.translate("clean", self.sources)

    def translate(self, name: str, lines: Sequence[str], **options: Any) -> list[str]:
        began = time.perf_counter()
        outputs = self.model.translate(lines, **self.options, **options)
        print(f"{name}: {len(lines):,} lines in {time.perf_counter() - began:.1f} s", file=sys.stderr)
        self.write(f"{name}.in", lines)
        self.write(f"{name}.out", outputs)
        return outputs

    def write(self, name: str, lines: Iterable[str]) -> Path:
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return self.folder / name

    def bleu(self, outputs: Sequence[str], references: Sequence[str], uncased: bool = False) -> float:
        if uncased:
            outputs, references = [line.lower() for line in outputs], [line.lower() for line in references]
        return nodemt_cli.score(outputs, references, ["bleu"], tokenize=self.tokenize)["bleu"]["score"]

    def draw(self, name: str, slots: Sequence[T]) -> tuple[list[T], Random]:
        """Return `draws` slots, used evenly, and a random generator of this row's own."""
        random = Random(f"{self.seed} {name}")
        shuffled = random.sample(slots, len(slots))
        return [shuffled[index % len(slots)] for index in range(self.draws if slots else 0)], random
