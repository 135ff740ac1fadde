"""Print the learning rate of the run with the lowest validation loss."""

import argparse
from pathlib import Path

from experiments import best_validation, read_json


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    best = min(parser.parse_args().runs, key=lambda run: best_validation(run)["loss"])
    print(read_json(best / "run.json")["training"]["lr"])


if __name__ == "__main__":
    main()
