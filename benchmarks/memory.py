"""The cost of a large translation memory, in CPU time.

    python -m benchmarks.memory MODEL TRAIN_PREFIX LINES [--entries 1000000]

Each synthetic entry joins two pairs of TRAIN_PREFIX. None matches LINES, so the model translates them all.
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from nodemt_cli.commands.decoding import load_backend
from nodemt_cli.core.options import MachineOptions
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.memory import store
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request
from nodemt_cli.translation.translator import Translator


def seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def write_memory(path: Path, prefix: str, codes: list[str], entries: int) -> None:
    pairs = list(zip(*(read_lines(Path(f"{prefix}.{code}")) for code in codes), strict=True))
    choose = random.Random(1).choice
    with path.open("w", encoding="utf-8") as file:
        print(*codes, sep="\t", file=file)
        for _ in range(entries):
            print(*map(" ".join, zip(choose(pairs), choose(pairs), strict=True)), sep="\t", file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "prefix", "lines"):
        parser.add_argument(name)
    parser.add_argument("--entries", type=int, default=1_000_000)
    arguments = parser.parse_args()
    backend = load_backend(arguments.model, TranslationOptions(), MachineOptions(threads=1))
    requests = list(map(Request, read_lines(Path(arguments.lines))))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["XDG_CACHE_HOME"], path = folder, Path(folder, "memory.tsv")
        write_memory(path, arguments.prefix, [backend.source.code, backend.target.code], arguments.entries)
        plain, recalling = (Translator(backend, TranslationOptions(memory=files)) for files in [(), (path,)])
        print(f"first load of {path.stat().st_size / 1e6:.0f} MB: {seconds(lambda: recalling.memory):.1f} s")
        store._open.cache_clear()
        print(f"later loads: {seconds(lambda: recalling.memory):.2f} s")
        jobs = [lambda: list(plain.translate(requests)), lambda: list(recalling.translate(requests))]
        runs = [list(map(seconds, jobs)) for _ in range(4)]
        without, within = map(min, zip(*runs, strict=True))
        print(f"decoding: {without:.2f} s without it, {within:.2f} s with it ({within / without - 1:+.1%})")
        memory = recalling.memory
        print(f"the lookups alone: {seconds(lambda: [memory.find(r.text) for r in requests]):.2f} s")
        memory.closest("")
        print(
            f"a close match: {seconds(lambda: [memory.closest(r.text) for r in requests[:50]]) * 20:.0f} ms"
        )


if __name__ == "__main__":
    main()
