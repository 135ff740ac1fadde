"""MODEL INPUT OUTPUT [as-is]: translate all lines in one call, and print the seconds that it took."""

import sys
import time
from pathlib import Path

import nodemt_cli


def main(path: str, source: str, output: str, as_is: str = "") -> None:
    model, lines = nodemt_cli.load(path, device="cpu"), Path(source).read_text(encoding="utf-8").splitlines()
    began = time.perf_counter()
    translations = model.translate(lines, as_is=bool(as_is))
    seconds = time.perf_counter() - began
    Path(output).write_text("".join(f"{line}\n" for line in translations), encoding="utf-8")
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
