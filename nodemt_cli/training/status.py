"""What training reports: the status for callbacks, and the averages for the log."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.training.step import StepResult


@dataclass(frozen=True)
class TrainingStatus:
    """What a callback is given after each update."""

    update: int
    epoch: int
    seconds: float  # of the whole run, over all its restarts
    loss: float  # of this update, per target token
    lr: float
    fraction_done: float  # of the schedule
    averages: dict[str, float]  # since the last record of train.jsonl, under its keys
    validation: dict[str, Any] | None  # the record for valid.jsonl, if this update was validated
    network: Seq2Seq = field(repr=False)
    stop: Callable[[], None] = field(repr=False)  # call it to save and end the run here


Callback = Callable[[TrainingStatus], object]


def perplexity(nll: float) -> float:
    return math.exp(min(nll, 80))  # so that even a diverged run's log is valid JSON


@dataclass
class Meter:
    """Sums over the updates since the last log record."""

    epoch: int = 1  # of the latest update
    lr: float = 0.0  # likewise
    loss: float = 0.0
    nll: float = 0.0
    tokens: int = 0
    seconds: float = 0.0
    solves: int = 0
    forward_evaluations: int = 0
    backward_evaluations: int = 0
    t_min: float = math.inf
    t_max: float = -math.inf
    terms: dict[str, list[float]] = field(default_factory=dict)  # each batch's value, by the term's name

    def add(self, result: StepResult, seconds: float, epoch: int, lr: float) -> None:
        self.epoch, self.lr = epoch, lr
        self.loss += result.loss
        self.nll += result.nll
        self.tokens += result.tokens
        self.seconds += seconds
        for terms in result.terms:
            for name, value in terms.items():
                self.terms.setdefault(name, []).append(value)
        for solve in result.solves:
            self.solves += 1
            self.forward_evaluations += len(solve.forward)
            self.backward_evaluations += len(solve.backward)
            times = solve.evaluation_times()
            self.t_min, self.t_max = min(self.t_min, *times), max(self.t_max, *times)

    def averages(self) -> dict[str, float]:
        averages = {
            "loss": self.loss / self.tokens,
            "ppl": perplexity(self.nll / self.tokens),
            "tokens_per_second": self.tokens / self.seconds,
        }
        averages |= {f"loss_{name}": fmean(values) for name, values in self.terms.items()}
        if self.solves:
            forward, backward = (
                self.forward_evaluations / self.solves,
                self.backward_evaluations / self.solves,
            )
            averages |= {"nfe": forward + backward, "nfe_forward": forward, "nfe_backward": backward}
            averages |= {"t_min": self.t_min, "t_max": self.t_max}
        return averages
