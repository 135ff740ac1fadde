"""chrF as a Markdown table, with a row for each recipe and a column for each direction."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--score", action="append", nargs=3, metavar=("RECIPE[@MODEL]", "DIRECTION", "JSON"))
    given, seeds = parser.parse_args().score, defaultdict(list)
    for name, direction, file in given:
        seeds[name.partition("@")[0], direction].append(json.loads(Path(file).read_bytes())["chrf"]["score"])
    recipes, directions = (list(dict.fromkeys(side)) for side in zip(*seeds, strict=True))

    print("| |", " | ".join(directions), "| mean |")
    print("|---" * (len(directions) + 2) + "|")
    for recipe in recipes:
        scores = [fmean(seeds[recipe, one]) if (recipe, one) in seeds else None for one in directions]
        known = [score for score in scores if score is not None]
        cells = [*scores, fmean(known) if known == scores else None]
        print("|", recipe, "|", " | ".join("" if cell is None else f"{cell:.2f}" for cell in cells), "|")


if __name__ == "__main__":
    main()
