"""Compare runs that differ in their learning rate, by validation loss. Each folder is MODEL-lrRATE-KEY."""

import argparse
from collections import defaultdict
from pathlib import Path

from experiments import best_validation, markdown_table, read_json


def rate_of(run: Path) -> float:
    return float(read_json(run / "run.json")["training"]["lr"])


def loss_of(run: Path) -> float:
    return float(best_validation(run)["loss"])


def link_best(runs: list[Path], link: Path) -> None:
    """Point the link at the best run, in which the file `rate` then holds its rate."""
    run = min(runs, key=loss_of)
    (run / "rate").write_text(f"{rate_of(run)}\n")
    link.unlink(missing_ok=True)
    link.symlink_to(run.name)


def table(runs: list[Path]) -> str:
    by_model, rates, rows = defaultdict(list), sorted({rate_of(run) for run in runs}), []
    for run in runs:
        by_model[run.name.rpartition("-lr")[0]].append(run)
    for model, trials in by_model.items():
        cells = {rate_of(run): f"{loss_of(run):.3f}" for run in trials}
        best = rate_of(min(trials, key=loss_of))
        cells[best] = f"**{cells[best]}**"
        rows.append([f"`{model}`", *(cells.get(rate, "") for rate in rates)])
    return markdown_table(["model", *(f"{rate:g}" for rate in rates)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--link", type=Path, help="link this name, beside the runs, to the best one")
    parser.add_argument("runs", nargs="+", type=Path)
    arguments = parser.parse_args()
    if arguments.link:
        link_best(arguments.runs, arguments.link)
    else:
        print(table(arguments.runs))


if __name__ == "__main__":
    main()
