"""The ONNX back end against the torch back end, an earlier release's server, and CTranslate2."""

import compileall
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import sacrebleu
import sentencepiece

from benchmarks.deployment import CLIENTS, ask, server
from benchmarks.measure import Race, Sample, table
from benchmarks.time_to_quality import QUICK, TimedRun
from benchmarks.workspace import ROOT, Workspace, last_number

KINDS = {"float32": [], "int8": ["--quantize", "int8"]}
ALONE_WORDS, SERVED_WORDS, LONG_LINES = 700, 4000, 300  # how much of a text is timed


def against_torch(space: Workspace) -> str:
    if "model" not in space.sources:
        (run := TimedRun(space, "quick-es", "words", QUICK, 10)).train()
    checkpoint = Path(space.sources.get("model") or run.folder).resolve()
    compileall.compile_dir(ROOT / "nodemt_cli", quiet=1)  # as installing does
    folder = space.scratch()
    models = {"torch": checkpoint, **_exports(space, checkpoint, folder)}
    texts = {"short sentences": space.corpus("es-en")}
    texts |= {"FLORES": Path(space.sources["flores"])} if "flores" in space.sources else {}

    def race(title: str, unit: str, sample: Callable[[Path], Sample]) -> str:
        contenders = {name: partial(sample, path) for name, path in models.items()}
        ratios = {f"{kind} over torch": (kind, "torch") for kind in KINDS}
        return Race(unit, contenders, space.rounds).report(title, ratios)

    def alone(model: Path) -> Sample:
        run = space.driver("one_by_one", model, folder / "few")
        return Sample(1 / last_number(run), run.peak_mb, f"{1000 * last_number(run):.1f} ms")

    reports = [
        race("From the process's start to its first translation", "starts/min", partial(_start, space))
    ]
    for name, corpus in texts.items():
        lines = _lines(corpus / "dev.es")
        (folder / "few").write_text("\n".join(_first(lines, ALONE_WORDS)), encoding="utf-8")
        reports += [
            race(f"One sentence at a time: {name}", "sentences/s", alone),
            _serving(space, models, name, _first(lines, SERVED_WORDS)),
            _quality(space, models, name, corpus, folder / "output"),
        ]
    return "\n".join(reports)


def against_ctranslate2(space: Workspace) -> str:
    checkpoint, folder = space.model("transformer-tiny"), space.scratch()
    models, source, output = _exports(space, checkpoint, folder), folder / "source", folder / "output"
    space.nodemt("export", "--path", checkpoint, "--format", "ctranslate2", "-o", folder / "peer")
    subwords = sentencepiece.SentencePieceProcessor(str(folder / "peer/source.spm"))
    texts = {"short sentences": _lines(space.corpus("multi30k") / "test_2016_flickr.de")}
    if "flores" in space.sources:
        texts["FLORES"] = _lines(Path(space.sources["flores"], "devtest.de"))[:LONG_LINES]

    def timed(driver: str, *arguments: object) -> Sample:
        run = space.driver(driver, *arguments)
        return Sample(len(_lines(output)) / last_number(run), run.peak_mb)

    reports = []
    for name, lines in texts.items():
        source.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        tokens = (" ".join(subwords.encode(line, out_type=str)) for line in lines)
        (folder / "tokens").write_text("\n".join(tokens), encoding="utf-8")
        contenders = {
            kind: partial(timed, "in_batches", models[kind], source, output, "as-is") for kind in KINDS
        }
        peer = partial(timed, "ctranslate2_decoding", folder / "peer", folder / "tokens", output)
        for kind in KINDS:  # a worker on each core is its faster setting
            contenders[f"CTranslate2 {kind}"] = partial(peer, kind, space.threads, 1)
        ratios = {f"{kind} over CTranslate2 {kind}": (kind, f"CTranslate2 {kind}") for kind in KINDS}
        race = Race("sentences/s", contenders, space.rounds)
        reports.append(race.report(f"transformer-tiny, exact beam 5 in batches: {name}", ratios))
    return "\n".join(reports)


def _exports(space: Workspace, checkpoint: Path, folder: Path) -> dict[str, Path]:
    for kind, flags in KINDS.items():
        space.nodemt(
            "export", "--path", checkpoint, "--format", "onnx", *flags, "-o", folder / f"{kind}.onnx"
        )
    return {kind: folder / f"{kind}.onnx" for kind in KINDS}


def _start(space: Workspace, model: Path) -> Sample:
    command = [sys.executable, "-m", "nodemt_cli", "interactive", "--path", str(model), "--device", "cpu"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdin
        assert process.stdout
        process.stdin.write(b"Tengo 3 perros en casa.\n")
        assert process.stdout.readline()
        seconds, peak = time.perf_counter() - began, _peak_mb(process.pid)
    return Sample(60 / seconds, peak, f"{seconds:.2f} s")


def _serving(space: Workspace, models: Mapping[str, Path], name: str, lines: list[str]) -> str:
    def served(model: Path, source: str | None = None) -> Sample:
        with server(space, model, source) as (port, process):
            ask(port, lines[: 2 * CLIENTS], CLIENTS)
            began = time.perf_counter()
            ask(port, lines, CLIENTS)
            speed, peak = len(lines) / (time.perf_counter() - began), _peak_mb(process)
            urlopen(f"http://127.0.0.1:{port}/detect", b"q=hola").close()
            return Sample(speed, peak, f"{_peak_mb(process):.0f} MB once it has detected a language")

    contenders = {kind: partial(served, path) for kind, path in models.items()}
    if release := space.sources.get("release"):
        contenders["the release"] = partial(served, models["torch"], release)
    rival = "the release" if release else "torch"
    ratios = {f"{kind} over {rival}": (kind, rival) for kind in models if kind != rival}
    return Race("sentences/s", contenders, space.rounds).report(f"{CLIENTS} clients: {name}", ratios)


def _quality(space: Workspace, models: Mapping[str, Path], name: str, corpus: Path, output: Path) -> str:
    rows: list[list[str]] = []
    exact: list[str] = []
    for kind, path in models.items():
        seconds, lines = (
            last_number(space.driver("in_batches", path, corpus / "dev.es", output)),
            _lines(output),
        )
        exact = exact or lines
        same = sum(line == other for line, other in zip(lines, exact, strict=True))
        bleu = sacrebleu.corpus_bleu(lines, [_lines(corpus / "dev.en")]).score
        rows.append([kind, f"{bleu:.2f}", f"{same / len(lines):.1%}", f"{len(lines) / seconds:.0f}"])
    return f"## In batches: {name}\n\n" + table(["", "BLEU", "lines as torch's", "sentences/s, once"], rows)


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def _first(lines: list[str], words: int) -> list[str]:
    """Return as many lines as hold about this many words."""
    return lines[: round(words * len(lines) / len(" ".join(lines).split()))]


def _peak_mb(process: int) -> float:
    """Read a running process's peak memory, on Linux."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024
