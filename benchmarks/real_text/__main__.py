"""Measure how a model copes with text as people write it, and print a Markdown table."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import nodemt_cli
from benchmarks.measure import BenchmarkError, table
from benchmarks.real_text.rows import ROWS
from benchmarks.real_text.trial import Trial
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.metrics.inputs import read_aligned

DRAWS = 500  # enough to tell 99% from 97%


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.real_text", description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a checkpoint or a run's folder")
    parser.add_argument("--source", type=Path, required=True, help="the test set, one sentence a line")
    parser.add_argument("--reference", type=Path, required=True, help="its translations")
    parser.add_argument("--train-source", type=Path, help="use no name that this text has")
    parser.add_argument("--rows", default=",".join(ROWS), help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--lines", type=int, help="score only the first so many lines")
    parser.add_argument(
        "--draws", type=int, help=f"lines for each of names, numbers and spans; default: {DRAWS} or --lines"
    )
    parser.add_argument("--as-is", action="store_true", help="give the model each line untouched")
    parser.add_argument("--beam", type=int, help="default: that of generate")
    parser.add_argument("--tokenize", help="sacreBLEU's tokenizer")
    parser.add_argument("--work", type=Path, help="keep each row's inputs, outputs and failures here")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="auto")
    given = parser.parse_args(arguments)
    rows = given.rows.replace(",", " ").split()
    if not rows or not set(rows) <= set(ROWS):
        parser.error(f"--rows takes some of: {', '.join(ROWS)}")
    if any(count is not None and count < 1 for count in (given.lines, given.draws, given.threads)):
        parser.error("--lines, --draws and --threads must be at least 1")

    try:
        with tempfile.TemporaryDirectory() as scratch:
            trial = _trial(given, given.work or Path(scratch))
            print(table(["", "result", "basis"], [row for name in rows for row in ROWS[name](trial)]), end="")
    except (BenchmarkError, nodemt_cli.NodemtError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


def _trial(given: argparse.Namespace, folder: Path) -> Trial:
    import torch

    texts = read_aligned([given.source, given.reference])
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(given.threads)
    options = {"as_is": given.as_is or None, "beam": given.beam}
    return Trial(
        nodemt_cli.load(given.model, device=given.device),
        list(zip(texts[given.source], texts[given.reference], strict=True)),
        folder,
        lines=given.lines,
        draws=given.draws or min(DRAWS, given.lines or DRAWS),
        seed=given.seed,
        options={name: value for name, value in options.items() if value is not None},
        training_text=read_lines(given.train_source) if given.train_source else (),
        tokenize=given.tokenize,
    )


if __name__ == "__main__":
    main()
