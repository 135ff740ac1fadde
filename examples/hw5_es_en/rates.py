"""Compare runs that differ in their learning rate, by validation loss. Each folder is MODEL-lrRATE-KEY."""

import argparse
from collections import defaultdict
from pathlib import Path

from experiments import best_validation, markdown_table, read_json


def losses(runs: list[Path]) -> dict[float, float]:
    return {read_json(run / "run.json")["training"]["lr"]: best_validation(run)["loss"] for run in runs}


def best(runs: list[Path]) -> float:
    return min(losses(runs).items(), key=lambda trial: trial[1])[0]


def table(runs: list[Path]) -> str:
    by_model, rates, rows = defaultdict(list), sorted(losses(runs)), []
    for run in runs:
        by_model[run.name.rpartition("-lr")[0]].append(run)
    for model, trials in by_model.items():
        cells = {rate: f"{loss:.3f}" for rate, loss in losses(trials).items()}
        cells[best(trials)] = f"**{cells[best(trials)]}**"
        rows.append([f"`{model}`", *(cells[rate] for rate in rates)])
    return markdown_table(["model", *(f"{rate:g}" for rate in rates)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("show", choices=["best", "table"])
    parser.add_argument("runs", nargs="+", type=Path)
    arguments = parser.parse_args()
    print(best(arguments.runs) if arguments.show == "best" else table(arguments.runs))


if __name__ == "__main__":
    main()
