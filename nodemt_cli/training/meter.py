"""Sums over the updates since the last log record."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from nodemt_cli.ode.block import Solve


def perplexity(nll: float) -> float:
    return math.exp(min(nll, 80))  # so that even a diverged run's log is valid JSON


def solver_times(solves: list[Solve]) -> list[float]:
    return [t for solve in solves for t in solve.forward + solve.backward]


@dataclass
class Meter:
    loss: float = 0.0
    nll: float = 0.0
    tokens: int = 0
    seconds: float = 0.0
    forward_counts: list[int] = field(default_factory=list)
    backward_counts: list[int] = field(default_factory=list)
    t_min: float = math.inf
    t_max: float = -math.inf

    def add(self, loss: float, nll: float, tokens: int, seconds: float, solves: list[Solve]) -> None:
        self.loss += loss
        self.nll += nll
        self.tokens += tokens
        self.seconds += seconds
        self.forward_counts += [len(solve.forward) for solve in solves]
        self.backward_counts += [len(solve.backward) for solve in solves]
        if solves:
            times = solver_times(solves)
            self.t_min, self.t_max = min(self.t_min, *times), max(self.t_max, *times)

    def summary(self) -> dict[str, float]:
        summary = {
            "loss": self.loss / self.tokens,
            "ppl": perplexity(self.nll / self.tokens),
            "tokens_per_second": self.tokens / self.seconds,
        }
        if self.forward_counts:
            forward, backward = fmean(self.forward_counts), fmean(self.backward_counts)
            summary |= {"nfe": forward + backward, "nfe_forward": forward, "nfe_backward": backward}
            summary |= {"t_min": self.t_min, "t_max": self.t_max}
        return summary
