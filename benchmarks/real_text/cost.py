"""What coping with real text costs on clean text, in training and in decoding, on one thread."""

import argparse
import string
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import nodemt_cli
from benchmarks.measure import Race, Sample, table
from nodemt_cli.core.config import only_given
from nodemt_cli.core.devices import tune_process
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.runs.folder import RunFolder
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup import open_trainer

TERMS = 50_000


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.real_text.cost", description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a run's folder")
    parser.add_argument("--plain", type=Path, required=True, help="the same run with --no-augment")
    parser.add_argument("--data", type=Path, required=True, help="their data folder")
    parser.add_argument("--source", type=Path, required=True, help="lines to translate")
    parser.add_argument("--updates", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    tune_process(1)
    with tempfile.TemporaryDirectory() as scratch:
        rows = decoding(given, Path(scratch)) + training(given, Path(scratch))
    print(table(["time", "ratio"], rows), end="")


def decoding(given: argparse.Namespace, scratch: Path) -> list[list[str]]:
    lines, random = list(read_lines(given.source)), Random(0)

    def speed(run: Path, as_is: bool = False, terms: int = 0) -> Sample:
        model, glossary = nodemt_cli.load(run), None
        # A new file each time, so that reading it is timed. Its terms are made up, and none matches.
        if terms:
            glossary = scratch / f"{random.random()}.tsv"
            words = ["".join(random.choices(string.ascii_lowercase, k=9)) for _ in range(terms)]
            rows = [
                f"{word} de {word[:4]}\t{word}" if n % 3 else f"{word}\t{word}"
                for n, word in enumerate(words)
            ]
            glossary.write_text("\n".join([f"{model.source_lang}\t{model.target_lang}", *rows]))
        return Sample(
            len(lines) / _seconds(partial(model.translate, lines, as_is=as_is, glossary=glossary)), 0
        )

    contenders = {
        "plain": partial(speed, given.plain, as_is=True),
        "default": partial(speed, given.model),
        "glossary": partial(speed, given.model, terms=TERMS),
    }
    race = Race("lines/s", contenders, given.rounds)
    return [
        ["decoding, over the plain model with --as-is", race.ratio("plain", "default")],
        [f"with a glossary of {TERMS:,} terms, over without", race.ratio("default", "glossary")],
    ]


def training(given: argparse.Namespace, scratch: Path) -> list[list[str]]:
    """The two take turns update by update, on the same pairs."""
    described = RunFolder(given.model).read_description()
    options = only_given(described["training"] | described["model"] | {"data": given.data, "workers": 1})
    recipes = [
        Recipe.resolve(options | {"augment": on, "copy": on, "save_dir": scratch / str(on)})
        for on in (False, True)
    ]
    with open_trainer(recipes[0]) as plain, open_trainer(recipes[1]) as augmented:
        seconds = {plain: 0.0, augmented: 0.0}
        for number in range(min(given.updates, len(plain.source))):
            for trainer in seconds:
                seconds[trainer] += _seconds(partial(trainer.step, 1, range(number, number + 1), 1e-4))
    return [["an update, over one with --no-augment", f"{seconds[augmented] / seconds[plain]:.2f}x"]]


def _seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


if __name__ == "__main__":
    main()
