"""Paper 2's Tables 1 and 2 in Markdown, with each of its figures beside ours."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

FIELDS = ("fmeasure", "precision", "recall")


class Row(NamedTuple):
    label: str
    millions: float
    rouge1: tuple[float, ...]
    rouge2: tuple[float, ...] = ()


TABLE_1 = {
    "gru-gru": Row("A", 4.848, (0.572, 0.556, 0.600), (0.376, 0.360, 0.405)),
    "lstm-lstm": Row("B", 5.112, (0.532, 0.520, 0.555), (0.333, 0.322, 0.356)),
    "bilstm-gru": Row("C", 7.445, (0.560, 0.542, 0.590), (0.359, 0.342, 0.389)),
    "gru-gru-attn": Row("D", 5.045, (0.579, 0.561, 0.611), (0.384, 0.365, 0.415)),
    "lstm-lstm-attn": Row("E", 5.374, (0.544, 0.529, 0.571), (0.345, 0.330, 0.371)),
    "transformer-gru-mean": Row("F", 5.768, (0.509, 0.496, 0.534), (0.311, 0.298, 0.334)),
    "transformer-gru-last": Row("G", 5.768, (0.197, 0.248, 0.171), (0.114, 0.153, 0.097)),
    "transformer-gru-max": Row("H", 5.768, (0.548, 0.539, 0.570), (0.354, 0.342, 0.378)),
    "transformer-gru-conv": Row("I", 5.768, (0.541, 0.531, 0.563), (0.348, 0.336, 0.370)),
}
# The paper has no such model: it stands beside the paper's best.
TABLE_1["transformer-quick"] = TABLE_1["gru-gru-attn"]._replace(label="beside D")

TABLE_2 = {
    1: TABLE_1["gru-gru"]._replace(label="1"),
    2: Row("2", 5.637, (0.559, 0.538, 0.592)),
    3: Row("3", 6.426, (0.488, 0.479, 0.507)),
}


def cells(run: Path, paper: Row, metric: str) -> list[str]:
    parameters = json.loads((run / "run.json").read_bytes())["parameters"]
    scores = json.loads((run / "results/scores.json").read_bytes())["scales"]["fra-eng"][metric]
    last = json.loads((run / "train.jsonl").read_bytes().splitlines()[-1])
    ours, theirs = [scores[field] for field in FIELDS], getattr(paper, metric)
    return [
        paper.label,
        f"`{run.name.removesuffix('_seed-1')}`",
        f"{parameters / 1e6:.3f} M ({paper.millions:.3f} M)",
        *(f"{our:.3f} ({their:.3f})" for our, their in zip(ours, theirs, strict=True)),
        f"{ours[0] - theirs[0]:+.3f}",
        *(f"{last[key] / 60:.1f}" for key in ("seconds", "cpu_seconds")),
    ]


def tables(runs: list[Path]) -> str:
    first, second = [], []
    for run in filter(lambda run: (run / "results/scores.json").exists(), runs):
        about = json.loads((run / "run.json").read_bytes())
        layers = about["model"]["layers"] if about["arch"] == "gru-gru" else None
        first += [(TABLE_1[about["arch"]], run)] if layers in (None, 1) else []
        second += [(TABLE_2[layers], run)] if layers in TABLE_2 else []
    header = ["name", "parameters", "F", "precision", "recall", "F, ours − paper's", "minutes", "CPU minutes"]
    parts = ["The paper's figures are in brackets. All scores are on the paper's scale."]
    for title, first_column, rows, metric in (
        ("Table 1a: ROUGE-1", "model", first, "rouge1"),
        ("Table 1b: ROUGE-2", "model", first, "rouge2"),
        ("Table 2: ROUGE-1 of model A by its number of layers", "layers", second, "rouge1"),
    ):
        if body := [cells(run, paper, metric) for paper, run in sorted(rows)]:
            lines = [[first_column, *header], ["---"] * (1 + len(header)), *body]
            parts += [f"**{title}**", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="Runs of a sweep with --protocol fra-eng.")
    print(tables(parser.parse_args().runs))


if __name__ == "__main__":
    main()
