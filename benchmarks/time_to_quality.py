"""The default architecture against the best of the others: how good each gets in a given time."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measure import Race, Run, Sample, table
from benchmarks.workspace import NODE, Workspace

TINY, QUICK = ["--arch", "transformer-tiny"], ["--arch", "transformer-quick"]
HEADER = ["nodemt train", "minutes", "updates", "target tokens", "dev loss", "test BLEU"]


def captions(space: Workspace) -> str:
    """On the same subwords, so that their losses can be compared."""
    tiny = TimedRun(space, "tiny", "subwords", TINY, 10)
    short, quick = (TimedRun(space, "quick", "subwords", QUICK, minutes) for minutes in (3.3, 10))
    rows = [tiny.row(), short.row(scored=False), quick.row()]
    race = Race("sentences/s", {"tiny": tiny.decoding_speed, "quick": quick.decoding_speed}, space.rounds)
    return "\n".join(
        [
            "## Multi30k, German to English\n",
            table(HEADER, rows),
            race.report("Decoding its dev set, beam 5", {"quick over tiny": ("quick", "tiny")}),
        ]
    )


def sentences(space: Workspace) -> str:
    """Words against subwords, so only BLEU can be compared."""
    models = {"quick-es": QUICK, "ode": NODE}
    runs = [TimedRun(space, name, "words", models[name], minutes) for minutes in (10, 20) for name in models]
    return "## Spanish to English\n\n" + table(HEADER, [run.row() for run in runs])


@dataclass(frozen=True)
class TimedRun:
    """Trained and scored once, with every default that a user gets."""

    space: Workspace
    name: str
    data: str
    flags: list[str]
    minutes: float

    @property
    def folder(self) -> Path:
        return self.space.folder / "runs" / f"{self.name}-{self.minutes:g}"

    def train(self) -> None:
        self._nodemt("train", *self.flags, "--max-minutes", self.minutes, "--save-dir", self.folder)

    def row(self, scored: bool = True) -> list[str]:
        self.train()
        last, loss = self._log("train")[-1], min(record["loss"] for record in self._log("valid"))
        counts = [f"{last[key]:,}" for key in ("update", "tokens")]
        bleu = f"{self.bleu(self.folder, 'test', self.folder / 'test'):.2f}" if scored else ""
        return [f"`{' '.join(self.flags)}`", f"{self.minutes:g}", *counts, f"{loss:.3f}", bleu]

    def decoding_speed(self) -> Sample:
        results = self.space.scratch() / "results"
        run = self._generate(self.folder, "valid", results)
        lines = (results / "hypotheses.txt").read_bytes().count(b"\n")
        return Sample(lines / json.loads((results / "origin.json").read_text())["seconds"], run.peak_mb)

    def bleu(self, path: Path, split: str, results: Path) -> float:
        if not results.exists():
            self._generate(path, split, results)
        scored = self.space.nodemt("score", "--results-path", results, "--bleu", "--json").output
        return json.loads(scored[scored.index("{") :])["bleu"]["score"]

    def _generate(self, path: Path, split: str, results: Path) -> Run:
        return self._nodemt("generate", "--path", path, "--gen-subset", split, "--results-path", results)

    def _nodemt(self, command: str, *flags: object) -> Run:
        return self.space.nodemt(command, self.space.data(self.data), *flags, bare=False)

    def _log(self, name: str) -> list[dict[str, Any]]:
        return list(map(json.loads, (self.folder / f"{name}.jsonl").read_text().splitlines()))
