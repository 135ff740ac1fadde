"""Draw paper 2's Figure 3, training loss against held-out ROUGE-1 by epoch, and print its numbers."""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nodemt_cli.core.files import atomic_write
from nodemt_cli.runs.logs import Record, read_log


def loss_by_epoch(records: list[Record]) -> dict[int, float]:
    """Each record is a mean over the tokens since the one before, so those are its weight."""
    losses, weights = defaultdict(list), defaultdict(list)
    tokens = 0
    for record in records:
        losses[record["epoch"]].append(record["loss"])
        weights[record["epoch"]].append(record["tokens"] - tokens)
        tokens = record["tokens"]
    return {epoch: fmean(losses[epoch], weights[epoch]) for epoch in losses}


def draw(losses: dict[int, float], rouge: dict[int, float]) -> Figure:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    left = figure.subplots()
    for axes, values, label, color, marker in (
        (left, losses, "training loss per token", "tab:blue", "o"),
        (left.twinx(), rouge, "held-out ROUGE-1 F", "tab:orange", "s"),
    ):
        axes.plot(list(values), list(values.values()), color=color, marker=marker)
        axes.set_ylabel(label, color=color)
    left.set(xlabel="epoch", title="Model A (gru-gru)")
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    left.grid(alpha=0.3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("png", type=Path)
    arguments = parser.parse_args()
    losses = loss_by_epoch(read_log(arguments.run / "train.jsonl"))
    rouge = {record["epoch"]: record["rouge1"] for record in read_log(arguments.run / "valid.jsonl")}
    with atomic_write(arguments.png, "wb") as file:
        draw(losses, rouge).savefig(file, format="png", dpi=150)
    print(f"![Figure 3]({arguments.png.name})\n")
    print("| epoch | training loss | held-out ROUGE-1 F |\n| --- | --- | --- |")
    for epoch, score in rouge.items():
        print(f"| {epoch} | {f'{losses[epoch]:.3f}' if epoch in losses else ''} | {score:.3f} |")


if __name__ == "__main__":
    main()
