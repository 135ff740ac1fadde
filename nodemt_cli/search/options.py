"""The options of the search. They need no torch, so that `--help` can show them."""

from dataclasses import dataclass

from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import Options, option

MAX_BEAM = 1000
MAX_OUTPUT_LENGTH = 4096


@dataclass(frozen=True)
class SamplingOptions(Options):
    """Sampling"""

    sampling: bool = option(False, "Draw --nbest random translations instead of searching.")
    sampling_topk: int | None = option(None, "Draw from the k likeliest words.", minimum=1)
    sampling_topp: float | None = option(
        None, "Draw from the likeliest words that hold this much probability.", minimum=0, maximum=1
    )
    temperature: float = option(1.0, "Below 1 sharpens the distribution; above 1 flattens it.", minimum=0.001)
    seed: int = option(1, "Seed of the draws.", minimum=0)


@dataclass(frozen=True)
class SearchOptions(SamplingOptions):
    """Search"""

    beam: int = option(5, "Beam size; 1 is greedy.", minimum=1, maximum=MAX_BEAM)
    nbest: int = option(1, "Translations to give for each line.", minimum=1, maximum=MAX_BEAM)
    lenpen: float = option(1.0, "Scores are divided by length to this power.", minimum=-10, maximum=10)
    min_len: int = option(1, "Fewest tokens in a translation.", minimum=0, maximum=MAX_OUTPUT_LENGTH)
    max_len_a: float | None = option(None, "Most tokens: a × source length + b. Default: 2.", minimum=0)
    max_len_b: int | None = option(None, "Default: 10. Given alone, it is the whole limit.", minimum=0)
    no_repeat_ngram_size: int = option(0, "Never write an n-gram of this size twice; 0 allows it.", minimum=0)
    replace_unk: bool = option(False, "Copy the attended source word in place of an unknown word.")
    print_alignment: bool = option(False, "Give the source token that each target token attended to most.")
    max_source_len: int = option(
        250, "Longer lines are translated in pieces of at most this many tokens.", minimum=1, maximum=2048
    )
    fast: bool = option(False, "Score only likely words, and stop early. It changes a few translations.")
    batch_size: int | None = option(
        None, "Sentences translated at once. Default: 64, or 512 on CUDA.", minimum=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nbest > self.beam and not self.sampling:
            raise UsageError(f"--nbest {self.nbest} is more than --beam {self.beam}. Raise --beam.")
        if (self.sampling_topk or self.sampling_topp is not None) and not self.sampling:
            raise UsageError("--sampling-topk and --sampling-topp only apply with --sampling. Add it.")

    def unused(self, scoring: bool = False) -> Unused:
        """Yield the options that have no effect, in a search or when `scoring` references."""
        if scoring:
            used = {"temperature", "lenpen", "print_alignment", "batch_size"}
            yield sorted(SearchOptions.names() - used), "is for translating, not for scoring references"
        if self.sampling:
            yield ["beam"], "is for beam search, which --sampling replaces"
        else:
            yield ["seed"], "is only for --sampling"
        if self.max_len_b is not None and not self.max_len_a and self.max_len_b < self.min_len:
            yield ["max_len_b"], "is below --min-len"

    @property
    def width(self) -> int:
        """The number of hypotheses for each sentence."""
        return self.nbest if self.sampling else self.beam

    def max_length(self, source_length: int) -> int:
        """Return the most tokens that a translation may have, not counting EOS."""
        default_a = 2 if self.max_len_b is None else 0
        a = default_a if self.max_len_a is None else self.max_len_a
        b = 10 if self.max_len_b is None else self.max_len_b
        return max(self.min_len, int(min(a * source_length + b, MAX_OUTPUT_LENGTH)))


def length_normalised(token_scores: list[float], lenpen: float) -> float:
    """Return a hypothesis's log-probability, divided by its length to the power `lenpen`."""
    return sum(token_scores) / len(token_scores) ** lenpen if token_scores else 0.0
