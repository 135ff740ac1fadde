"""A teacher in nodemt against its exported student in CTranslate2, each on one core, as a Markdown table."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch
from experiments import markdown_table

import nodemt_cli
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.model.exporting.runner import Translator

ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("teacher", "student", "source", "reference"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    sources, references = list(read_lines(given.source)), list(read_lines(given.reference))
    torch.set_num_threads(1)
    student = Translator(given.student, intra_threads=1)
    contenders: dict[str, Callable[[list[str]], list[str]]] = {
        "teacher, beam 5": nodemt_cli.load(given.teacher, device="cpu").translate,
        "student, greedy": student.translate,
        "student, beam 2": partial(student.translate, beam=2),
    }
    outputs: dict[str, list[str]] = {}
    speeds: dict[str, list[float]] = {name: [] for name in contenders}
    for name in list(contenders) * ROUNDS:
        began = time.perf_counter()
        outputs[name] = contenders[name](sources)
        speeds[name].append(len(" ".join(outputs[name]).split()) / (time.perf_counter() - began))
    first = median(next(iter(speeds.values()))) or 1
    rows = [
        [
            name,
            f"{nodemt_cli.score(outputs[name], references, ['bleu'])['bleu']['score']:.2f}",
            f"{speed:,.0f}",
            f"{speed / first:.1f}x",
        ]
        for name, speed in zip(speeds, map(median, speeds.values()), strict=True)
    ]
    print(markdown_table(["model", "BLEU", "words/s", "speed"], rows))


if __name__ == "__main__":
    main()
