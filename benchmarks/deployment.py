"""What serving and exporting cost, with the default model after ten minutes on Spanish to English."""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from benchmarks.measure import Race, Sample, table
from benchmarks.time_to_quality import QUICK, TimedRun
from benchmarks.workspace import Workspace, last_number

CLIENTS, SHORT_LINES, REQUESTS = 16, 200, 10_000
HEAD = "POST /translate HTTP/1.1\r\nHost: localhost\r\n"


def serving(space: Workspace) -> str:
    run, source = TimedRun(space, "quick-es", "words", QUICK, 10), space.corpus("es-en") / "dev.es"
    run.train()
    lines = source.read_text(encoding="utf-8").splitlines()
    short = sorted(lines, key=len)[:SHORT_LINES]
    (short_file := space.folder / "short.txt").write_text("\n".join(short), encoding="utf-8")
    with server(space, run.folder) as (port, process):

        def served() -> Sample:
            began = time.perf_counter()
            ask(port, lines, CLIENTS)
            return Sample(len(lines) / (time.perf_counter() - began), _resident_mb(process))

        race = Race("sentences/s", {"generate": run.decoding_speed, "serve": served}, space.rounds)
        waits = [
            (
                1000 * last_number(space.driver("one_by_one", run.folder, short_file)),
                1000 * median(ask(port, short, 1)),
            )
            for _ in range(space.rounds)
        ]
        # Each text is new, so that no cache can stay small by luck.
        texts, memory = (f"{line} Xa{n:x}" for n, line in enumerate(cycle(lines))), []
        for _ in range(5):
            ask(port, list(islice(texts, REQUESTS // 5)), CLIENTS)
            memory.append(f"{_resident_mb(process):.0f}")
    return "\n".join(
        [
            race.report(
                f"{CLIENTS} clients, a sentence a request", {"serve over generate": ("serve", "generate")}
            ),
            table(
                ["one short sentence", "ms"],
                [
                    [name, f"{median(each):.1f}"]
                    for name, *each in zip(("Python", "serve"), *waits, strict=True)
                ],
            ),
            f"Resident MB after each {REQUESTS // 5:,} further requests: {', '.join(memory)}\n",
        ]
    )


def exporting(space: Workspace) -> str:
    run = TimedRun(space, "quick-es", "words", QUICK, 10)
    run.train()
    folder, paths = space.scratch(), {"checkpoint_best.pt": run.folder / "checkpoint_best.pt"}
    for kind in ("float16", "int8"):
        paths[kind] = folder / f"{kind}.pt"
        space.nodemt("export", "--path", run.folder, "--quantize", kind, "--output", paths[kind])
    rows = [
        [name, f"{path.stat().st_size / 1e6:.2f}", f"{run.bleu(path, 'valid', folder / path.stem):.2f}"]
        for name, path in paths.items()
    ]
    return "## Exports\n\n" + table(["", "MB", "dev BLEU"], rows)


@contextmanager
def server(space: Workspace, model: Path, source: str | None = None) -> Iterator[tuple[int, int]]:
    """Yield a server's port and process id. `source` is the folder of another version of nodemt."""
    flags = [
        "--path",
        str(model.resolve()),
        "--port",
        "0",
        "--device",
        "cpu",
        "--threads",
        str(space.threads),
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "nodemt_cli", "serve", *flags], stderr=subprocess.PIPE, text=True, cwd=source
    ) as process:
        try:
            assert process.stderr
            yield int(re.findall(r":(\d+)$", process.stderr.readline())[0]), process.pid
        finally:
            process.terminate()


def _resident_mb(process: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)])) / 1024


def ask(port: int, lines: Sequence[str], clients: int) -> list[float]:
    """Each request's seconds. The clients share the server's cores, so they speak bare HTTP."""
    waiting, seconds = iter(lines), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for line in waiting:
            body, began = json.dumps({"q": line, "source": "es", "target": "en"}), time.perf_counter()
            writer.write(f"{HEAD}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            assert b"translatedText" in await reader.readexactly(
                int(re.findall(rb"content-length: (\d+)", head)[0])
            )
            seconds.append(time.perf_counter() - began)
        writer.close()

    async def everybody() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(everybody())
    return seconds
