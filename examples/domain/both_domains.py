"""Each model's scores on the new domain and on the general one, as a Markdown table."""

import argparse
import json
from pathlib import Path

HEADER = ["model", "domain BLEU", "domain chrF", "general BLEU", "general chrF"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", nargs=3, metavar=("NAME", "DOMAIN.json", "GENERAL.json"))
    rows = [HEADER, ["---"] * len(HEADER)]
    for name, *files in parser.parse_args().model:
        domains = [json.loads(Path(file).read_bytes()) for file in files]
        rows.append(
            [name, *(f"{one[metric]['score']:.2f}" for one in domains for metric in ("bleu", "chrf"))]
        )
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
