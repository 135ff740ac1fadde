"""Each model's scores on the new domain and on the general one, as a Markdown table."""

import argparse
from pathlib import Path

from experiments import markdown_table, read_json

HEADER = ["model", "domain BLEU", "domain chrF", "general BLEU", "general chrF"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", nargs=3, metavar=("NAME", "DOMAIN.json", "GENERAL.json"))
    rows = [
        [
            name,
            *(
                f"{read_json(Path(file))[metric]['score']:.2f}"
                for file in files
                for metric in ("bleu", "chrf")
            ),
        ]
        for name, *files in parser.parse_args().model
    ]
    print(markdown_table(HEADER, rows))


if __name__ == "__main__":
    main()
