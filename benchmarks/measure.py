"""Running programs in turn, and setting their costs against each other.

Nothing here imports torch: a child's peak memory starts from that of its parent.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float  # of its largest process
    output: str


def run(*command: object, env: Mapping[str, str]) -> Run:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        began = time.perf_counter()
        process = subprocess.Popen(words, stdout=log, stderr=log, env={**os.environ, **env})
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise BenchmarkError(f"This failed: {shlex.join(words)}\n{output[-3000:]}")
    return Run(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output)


@dataclass(frozen=True)
class Sample:
    speed: float
    peak_mb: float
    note: str = ""


Contenders = Mapping[str, Callable[[], Sample]]


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)) + "\n"


class Race:
    """Each round runs every contender once, so that a machine whose speed drifts treats them alike."""

    def __init__(self, unit: str, contenders: Contenders, rounds: int) -> None:
        self.unit = unit
        self.samples: dict[str, list[Sample]] = {name: [] for name in contenders}
        for number in range(rounds):
            for name in reversed(list(contenders)) if number % 2 else contenders:
                sample = contenders[name]()
                self.samples[name].append(sample)
                print(f"Round {number + 1}, {name}: {sample.speed:,.1f} {unit}", file=sys.stderr)

    def speed(self, name: str) -> float:
        return median(sample.speed for sample in self.samples[name])

    def fastest(self, *names: str) -> str:
        return max(names, key=self.speed)

    def ratio(self, name: str, other: str) -> str:
        """How many times as fast `name` is: the median over the rounds, and the range."""
        ratios = [a.speed / b.speed for a, b in zip(self.samples[name], self.samples[other], strict=True)]
        spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
        return f"{median(ratios):.2f}x{spread}"

    def report(self, title: str, ratios: Mapping[str, tuple[str, str]]) -> str:
        speeds = [
            [name, f"{self.speed(name):,.0f}", f"{max(s.peak_mb for s in each):,.0f}", each[-1].note]
            for name, each in self.samples.items()
        ]
        parts = [
            f"## {title}\n",
            table(["", "ratio"], [[label, self.ratio(*pair)] for label, pair in ratios.items()]),
            table(["", self.unit, "peak MB", ""], speeds),
        ]
        return "\n".join(parts)
