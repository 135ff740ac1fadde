"""CHECKPOINT INPUT N DEVICE: print the words a second that the plain version writes for every Nth line."""

import sys
import time
from pathlib import Path

from benchmarks import plain
from nodemt_cli.core.devices import tune_process
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.model.translation_model import TranslationModel


def main(checkpoint: str, path: str, every: str, device: str = "cpu") -> None:
    tune_process(None)
    model, lines = TranslationModel.load(Path(checkpoint)), list(read_lines(Path(path)))[:: int(every)]
    model.network.to(device)
    began = time.perf_counter()
    words = sum(len(plain.translate(model, line, beam=5).split()) for line in lines)
    print(words / (time.perf_counter() - began))


if __name__ == "__main__":
    main(*sys.argv[1:])
