"""How time and memory grow with the corpus, the input and the solver's steps."""

from pathlib import Path

from benchmarks.measure import Run, table
from benchmarks.workspace import NODE, Workspace

TIMES = 10
LINES = 4096  # two of generate's windows
STEPS = (2, 16, 64)
NO_HELD_OUT = ["-s", "es", "-t", "en", "--valid-size", 0, "--test-size", 0]


def write_copies(lines: list[bytes], times: int, path: Path) -> None:
    """Each copy's lines end in its number, so that no line repeats and the vocabulary stays."""
    with path.open("wb") as file:
        for copy in range(times):
            file.writelines(b"%s %d\n" % (line, copy) for line in lines)


def corpus(space: Workspace) -> str:
    text = {
        code: (space.corpus("es-en") / f"train.{code}").read_bytes().splitlines() for code in ("es", "en")
    }
    model, runs = space.model("node-t-concat"), dict[str, list[Run]](preprocess=[], train=[], generate=[])
    for times in (1, TIMES):
        folder = space.scratch()
        for code, lines in text.items():
            write_copies(lines, times, folder / f"train.{code}")
        write_copies(text["es"][:: max(1, len(text["es"]) // LINES)][:LINES], times, folder / "input")
        # Ten copies take every word over the threshold, so that rises with them.
        flags = [*NO_HELD_OUT, "--thresholdsrc", 2 * times, "--thresholdtgt", 2 * times]
        commands = {
            "preprocess": ["--trainpref", folder / "train", *flags, "--destdir", folder / "data"],
            "train": [folder / "data", *NODE, "--max-update", 5, "--save-dir", folder / "run"],
            "generate": ["--path", model, "--input", folder / "input", "--beam", 1, "--fast"],
        }
        for command, arguments in commands.items():
            runs[command].append(space.nodemt(command, *arguments))
    rows = [
        [command, f"{large.seconds / small.seconds:.2f}x", f"{small.peak_mb:,.0f}", f"{large.peak_mb:,.0f}"]
        for command, (small, large) in runs.items()
    ]
    title = (
        f"## Growth from {len(text['es']):,} pairs, and {LINES:,} lines of input, to {TIMES} times as many"
    )
    return f"{title}\n\n" + table(["", "time", "peak MB before", "peak MB after"], rows)


def solver_steps(space: Workspace) -> str:
    data = space.folder / "data-train-only"
    if not data.exists():
        space.nodemt(
            "preprocess", "--trainpref", space.corpus("es-en") / "train", *NO_HELD_OUT, "--destdir", data
        )

    def peak(steps: int, *flags: str) -> str:
        model = ["--arch", "node-t-concat", "--ode-steps", steps, *flags]
        run = space.nodemt("train", data, *model, "--max-update", 1, "--save-dir", space.scratch())
        return f"{run.peak_mb:,.0f}"

    rows = [[str(steps), peak(steps, "--adjoint"), peak(steps)] for steps in STEPS]
    return "## Peak MB of one update\n\n" + table(["steps", "adjoint", "direct"], rows)
