"""MODEL INPUT: translate each line in a call of its own, and print the median seconds."""

import sys
from pathlib import Path
from statistics import median
from timeit import timeit

import nodemt_cli


def main(path: str, source: str) -> None:
    model, lines = nodemt_cli.load(path, device="cpu"), Path(source).read_text(encoding="utf-8").splitlines()
    print(median(timeit(lambda: model.translate([line]), number=1) for line in lines))  # noqa: B023


if __name__ == "__main__":
    main(*sys.argv[1:])
