"""What a large corpus costs before and during the first updates. It reads Linux's /proc."""

import os
import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from random import Random
from unittest import mock

from benchmarks.growth import NO_HELD_OUT
from benchmarks.measure import table
from benchmarks.workspace import Workspace

PAIRS, UPDATES = (500_000, 5_000_000), 100
SENTENCES = 3  # in a line, so that it is as long as ordinary prose
# The size and batch that a run of hours would choose
LONG_RUN = ["--embed-dim", 256, "--ffn-embed-dim", 768, "--encoder-layers", 4, "--max-tokens", 4000]


def write_joined(lines: list[bytes], count: int, path: Path) -> None:
    random = Random(0)  # the same choices in each language
    with path.open("wb") as file:
        file.writelines(b" ".join(random.choices(lines, k=SENTENCES)) + b"\n" for _ in range(count))


def megabytes_below(pid: int) -> float:
    """Return the memory of a process's descendants. A page that several share counts once."""
    total = 0.0
    with suppress(OSError):  # a process has just ended
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                sizes = re.findall(r"^Pss: +(\d+)", Path(f"/proc/{child}/smaps_rollup").read_text(), re.M)
                total += sum(map(int, sizes)) / 1024 + megabytes_below(int(child))
    return total


def cost(space: Workspace, command: str, *flags: object) -> list[str]:
    with ThreadPoolExecutor(1) as pool:
        running, peak = pool.submit(space.nodemt, command, *flags, bare=False), 0.0
        while not wait([running], timeout=0.2).done:
            peak = max(peak, megabytes_below(os.getpid()))
    run = running.result()
    return [f"{run.seconds:,.1f}", f"{max(peak, run.peak_mb):,.0f}"]


def start(space: Workspace) -> str:
    text, rows = space.corpus("es-en"), []
    for pairs in PAIRS:
        folder = space.scratch()
        for code in ("es", "en"):
            write_joined((text / f"train.{code}").read_bytes().splitlines(), pairs, folder / f"train.{code}")
        train = ["train", folder / "data", "--force", "--save-dir", folder / "run", "--max-update"]
        steps = {
            "preprocess": [
                "preprocess",
                "--trainpref",
                folder / "train",
                *NO_HELD_OUT,
                "--destdir",
                train[1],
            ],
            "train, 1 update": [*train, 1],
            "the same again": [*train, 1],
            f"train, {UPDATES} updates at width 256": [*train, UPDATES, *LONG_RUN],
        }
        with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "cache")):
            rows += [[f"{pairs:,}", name, *cost(space, str(a[0]), *a[1:])] for name, a in steps.items()]
    space.scratch()  # frees the disk
    return "## A large corpus\n\n" + table(["pairs", "", "seconds", "peak MB of all processes"], rows)
