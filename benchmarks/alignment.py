"""The accuracy and growth of `nodemt align`.

    python -m benchmarks.alignment DATA [--encoder sentence-transformers/LaBSE] [--dev]

DATA holds textberg/, flores/ and news_es_en/. --dev uses the data on which the settings were chosen.
"""

import argparse
import json
import random
import tempfile
import time
import tracemalloc
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from nodemt_cli.alignment.align import align_files, load_encoder
from nodemt_cli.alignment.aligner import Encoder
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.normalize import tidy

ES_EN = Direction("es", "en")
MISSING = 0.1


class Scores(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall)

    def __str__(self) -> str:
        return f"precision {self.precision:.4f}, recall {self.recall:.4f}, F1 {self.f1:.4f}"


def lines_of(path: Path) -> list[str]:
    return list(map(tidy, read_lines(path)))


def aligned(paths: Sequence[Path], direction: Direction, encoder: Encoder | None) -> list[tuple[str, str]]:
    return [pair[:2] for pair in align_files([(paths[0], paths[1])], direction, "text", None, encoder).pairs]


def text_berg(folder: Path, articles: str, encoder: Encoder | None) -> Scores:
    """Strict F1: a pair is right only if both its sides equal a gold pair's."""
    right = found = wanted = 0
    for gold_file in sorted(folder.glob(f"{articles}.defr")):
        paths = [gold_file.with_suffix(suffix) for suffix in (".de", ".fr")]
        sides = list(map(lines_of, paths))
        beads = [list(map(json.loads, line.split(":"))) for line in lines_of(gold_file)]
        gold = Counter(
            tuple(
                " ".join(side[index] for index in indices) for side, indices in zip(sides, bead, strict=True)
            )
            for bead in beads
            if all(bead)
        )
        pairs = Counter[tuple[str, ...]](aligned(paths, Direction("de", "fr"), encoder))
        right, found, wanted = right + (pairs & gold).total(), found + pairs.total(), wanted + gold.total()
    return Scores(right / found, right / wanted)


def missing_sentences(prefix: Path, scratch: Path) -> Scores:
    """Each side is one paragraph, and loses its own tenth of the lines.

    A pair is right if its sides come from the same lines. A line is recalled if right pairs cover its source.
    """
    rng, sides = random.Random(1), []
    for code in ("es", "en"):
        lines = dict(enumerate(lines_of(Path(f"{prefix}.{code}"))))
        sides.append({number: line for number, line in lines.items() if rng.random() >= MISSING})
        (scratch / code).write_text(" ".join(sides[-1].values()), "utf-8")
    pairs = aligned([scratch / "es", scratch / "en"], ES_EN, None)
    origins = [_origins([pair[n] for pair in pairs], side) for n, side in enumerate(sides)]
    right = [source for source, target in zip(*origins, strict=True) if source.keys() == target.keys()]
    covered = sum(right, Counter[int]())
    shared = sides[0].keys() & sides[1].keys()
    recalled = sum(covered[number] == len(sides[0][number].replace(" ", "")) for number in shared)
    return Scores(len(right) / len(pairs), recalled / len(shared))


def _origins(texts: Sequence[str], lines: dict[int, str]) -> list[Counter[int]]:
    """Count the characters that each text takes from each line."""
    compact = [line.replace(" ", "") for line in lines.values()]
    whole, ends, numbers = "".join(compact), list(accumulate(map(len, compact))), list(lines)
    origins, stop = [], 0
    for text in texts:
        start = whole.index(text := text.replace(" ", ""), stop)
        stop = start + len(text)
        origins.append(Counter(numbers[bisect_right(ends, position)] for position in range(start, stop)))
    return origins


def cost(folder: Path, count: int, scratch: Path) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes allocated, without those of starting Python."""
    for code in ("es", "en"):
        lines = [line for path in sorted(folder.glob(f"*.{code}")) for line in lines_of(path)]
        (scratch / code).write_text("\n".join(lines[:count]), "utf-8")
    start = time.process_time()
    aligned([scratch / "es", scratch / "en"], ES_EN, None)
    seconds = time.process_time() - start
    tracemalloc.start()
    aligned([scratch / "es", scratch / "en"], ES_EN, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    articles, flores = ("dev", "dev") if options.dev else ("test*", "devtest")
    print("Text+Berg, no model:", text_berg(options.data / "textberg", articles, None))
    if options.encoder:
        scores = text_berg(options.data / "textberg", articles, load_encoder(options.encoder))
        print(f"Text+Berg, {options.encoder}:", scores)
    with tempfile.TemporaryDirectory() as scratch:
        print(
            "FLORES, sentences missing:", missing_sentences(options.data / "flores" / flores, Path(scratch))
        )
        for count in () if options.dev else (1_000, 10_000):
            seconds, megabytes = cost(options.data / "news_es_en", count, Path(scratch))
            print(f"{count:,} sentences a side: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
