"""The options of `generate`, and the part of an input that a shard covers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, TypeVar

from nodemt_cli.commands.decoding import DecodingOptions
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import Options, option

T = TypeVar("T")


@dataclass(frozen=True)
class ShardOptions(Options):
    """Shards"""

    num_shards: int = option(1, "Split the lines into this many consecutive parts.", minimum=1)
    shard_id: int | None = option(None, "The part to translate, from 0.", minimum=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.shard_id is None and self.is_sharded) or (self.shard_id or 0) >= self.num_shards:
            last = self.num_shards - 1
            raise UsageError(f"With --num-shards {self.num_shards}, give a --shard-id from 0 to {last}.")

    @property
    def is_sharded(self) -> bool:
        return self.num_shards > 1

    def shard(self, read: Callable[[], Iterable[T]], can_reread: bool) -> tuple[int, Iterable[T]]:
        """Return the number of this shard's first line, and its lines."""
        if not self.is_sharded:
            return 0, read()
        kept = None if can_reread else list(read())
        count, index = sum(1 for _ in read()) if kept is None else len(kept), self.shard_id or 0
        start, stop = (count * part // self.num_shards for part in (index, index + 1))
        return start, islice(read() if kept is None else kept, start, stop)


@dataclass(frozen=True)
class GenerateOptions(ShardOptions, DecodingOptions):
    """Models, input and output"""

    data: Path = option(Path("data-bin"), "The folder that preprocess wrote.", positional=True)
    gen_subset: Literal["test", "valid", "train"] = option(
        "test", "The split to translate into --results-path."
    )
    results_path: Path = option(Path("results"), "The folder for a split's translations, which score reads.")
    input: Path | None = option(None, "Translate this file instead; - is standard input.")
    output: Path | None = option(None, "Write to this file, not to standard output.")
    force: bool = option(
        False, "Replace --output or results even if they are not unedited output of generate."
    )
    target_prefix: Path | None = option(None, "A file whose nth line is the start of the nth translation.")
    score_reference: bool = option(False, "Score the references instead of translating.")
    ref: Path | None = option(None, "The references of --input, for --score-reference.")

    @property
    def writes_results(self) -> bool:
        return not (self.input or self.score_reference or self.is_sharded)
