"""The study's tables, in Markdown. Scores and times are set against the first experiment's."""

import argparse

from experiments import Experiment, Record, best_validation, markdown_table, read_json

from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.metrics import compare

# BLEU on the course's scale, hours of training and minutes of decoding. Its solver was adaptive.
PAPER = {
    "baseline": (24.45, 10.8, 9.2),
    "vanilla-adjoint": (24.05, 25.2, 58.3),
    "t-concat": (24.25, 18.1, 96.6),
    "t-concat-adjoint": (24.45, 17.3, 71.4),
}


def bleu(
    experiments: list[Experiment], file: str = "hypotheses.txt", protocol: str = "standard"
) -> list[Record]:
    systems = [list(read_lines(each.results / file)) for each in experiments]
    references = list(read_lines(experiments[0].results / "references.txt"))
    return [scores["bleu"] for scores in compare(systems, references, ["bleu"], protocol)]


def bleu_cells(score: Record) -> list[str]:
    return [
        f"{score['score']:.2f} ± {score['ci']:.2f}",
        f"{score['p_value']:.3f}" if "p_value" in score else "",
    ]


def table(experiments: list[Experiment]) -> str:
    figures, ratios, ours = [], [], []
    for each, score, course in zip(
        experiments, bleu(experiments), bleu(experiments, protocol="hw5"), strict=True
    ):
        seconds, tokens = each.last_record["seconds"], each.last_record["tokens"]
        decoding = read_json(each.results / "origin.json")
        rate = read_json(each.run / "run.json")["training"]["lr"]
        costs = [f"{seconds / 60:.1f}", f"{tokens / seconds:,.0f}", f"{decoding['seconds']:.1f}"]
        words = f"{decoding['words'] / decoding['seconds']:,.0f}"
        figures.append([f"`{each.name}`", f"{rate:g}", *bleu_cells(score), *costs, words])

        ours.append((course["score"], seconds, decoding["seconds"]))
        cells = [f"{own / first:.2f}" if first else "" for own, first in zip(ours[-1], ours[0], strict=True)]
        if experiments[0].name == "baseline" and (paper := PAPER.get(each.name.replace("-dopri5", ""))):
            theirs = [own / first for own, first in zip(paper, PAPER["baseline"], strict=True)]
            cells = [f"{cell} ({ratio:.2f})" for cell, ratio in zip(cells, theirs, strict=True)]
        ratios.append([f"`{each.name}`", *cells])
    header = ["model", "rate", "BLEU", "p", "training minutes", "tokens/s", "decoding seconds", "words/s"]
    return "\n\n".join(
        [
            markdown_table(header, figures),
            "As ratios to the first row, with the paper's in brackets. Its solver was adaptive, like dopri5:",
            markdown_table(["model", "BLEU, course's scale", "training time", "decoding time"], ratios),
            "![Loss and perplexity](losses.png)",
        ]
    )


def sweep(experiments: list[Experiment]) -> str:
    rows = []
    for each, score in zip(experiments, bleu(experiments), strict=True):
        last, valid = each.last_record, best_validation(each.run)
        solver = [
            f"{last['nfe']:.0f}" if "nfe" in last else "",
            f"{valid['solver_error']:.2%}" if valid.get("solver_error") is not None else "",
        ]
        rows.append([f"`{each.name}`", f"{valid['loss']:.3f}", *bleu_cells(score), *solver, each.minutes[0]])
    return markdown_table(["run", "dev loss", "BLEU", "p", "evaluations", "solver's error", "minutes"], rows)


def typos(experiments: list[Experiment]) -> str:
    rows = (
        [f"`{each.name}`", *bleu_cells(clean), *bleu_cells(noisy), f"{noisy['score'] - clean['score']:+.2f}"]
        for each, clean, noisy in zip(
            experiments, bleu(experiments), bleu(experiments, "typos.txt"), strict=True
        )
    )
    return markdown_table(["model", "BLEU, clean", "p", "BLEU, with typos", "p", "change"], rows)


def main() -> None:
    tables = {"table": table, "sweep": sweep, "typos": typos}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=tables)
    parser.add_argument("experiments", nargs="+", type=Experiment.parse, metavar="NAME=RESULTS")
    arguments = parser.parse_args()
    print(tables[arguments.kind](arguments.experiments))


if __name__ == "__main__":
    main()
