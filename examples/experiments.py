"""Read finished experiments and tabulate them in Markdown: their size, training and scores."""

import argparse
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]

# A column's title: its protocol, the path to it in that protocol's scores, and its decimal places.
SCORES = {
    "BLEU": ("standard", "bleu", "score", 2),
    "BLEU, course's scale": ("hw5", "bleu", "score", 2),
    "chrF": ("standard", "chrf", "score", 2),
    "ROUGE-1 F": ("standard", "rouge1", "fmeasure", 3),
    "ROUGE-2 F": ("standard", "rouge2", "fmeasure", 3),
    "ROUGE-L F": ("standard", "rougeL", "fmeasure", 3),
}


def read_json(path: Path) -> Record:
    record: Record = json.loads(path.read_text(encoding="utf-8"))
    return record


def read_log(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def best_validation(run: Path) -> Record:
    return min(read_log(run / "valid.jsonl"), key=lambda record: record["loss"])


@dataclass(frozen=True)
class Experiment:
    """A folder of test results, inside the folder of the run that made them."""

    name: str
    results: Path

    @classmethod
    def parse(cls, argument: str) -> "Experiment":
        name, results = argument.split("=", 1)
        return cls(name, Path(results))

    @property
    def run(self) -> Path:
        return self.results.parent

    @property
    def parameters(self) -> str:
        return f"{read_json(self.run / 'run.json')['parameters'] / 1e6:.3f} M"

    @property
    def last_record(self) -> Record:
        return read_log(self.run / "train.jsonl")[-1]

    @property
    def minutes(self) -> list[str]:
        """Training time on the clock, and on all cores together."""
        return [f"{self.last_record[field] / 60:.1f}" for field in ("seconds", "cpu_seconds")]

    def scores(self, protocol: str) -> Record:
        return read_json(self.results / f"{protocol}.json")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def summary(experiments: list[Experiment], protocols: list[str]) -> str:
    columns = {title: column for title, column in SCORES.items() if column[0] in protocols}
    header = ["model", "parameters", "updates", "target tokens", "minutes", "CPU minutes", *columns]
    rows = (
        [
            f"`{experiment.name}`",
            experiment.parameters,
            *(f"{experiment.last_record[field]:,}" for field in ("update", "tokens")),
            *experiment.minutes,
            *(
                f"{experiment.scores(protocol)[metric][field]:.{places}f}"
                for protocol, metric, field, places in columns.values()
            ),
        ]
        for experiment in experiments
    )
    return markdown_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="+", type=Experiment.parse, metavar="NAME=RESULTS")
    parser.add_argument("--protocols", nargs="+", default=["standard"])
    arguments = parser.parse_args()
    print(summary(arguments.experiments, arguments.protocols))


if __name__ == "__main__":
    main()
