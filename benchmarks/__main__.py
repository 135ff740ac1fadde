"""Run the benchmarks, print their tables and keep them in the work folder. Nothing else should be running."""

import argparse
import subprocess
from pathlib import Path

from benchmarks import (
    against_peers,
    cores,
    deployment,
    documents,
    growth,
    ode_cost,
    onnx_runtime,
    scale,
    time_to_quality,
)
from benchmarks.measure import BenchmarkError
from benchmarks.workspace import ROOT, Workspace

PARTS = {
    "ode-training": ode_cost.training,
    "ode-decoding": ode_cost.decoding,
    "training": against_peers.training,
    "decoding": against_peers.decoding,
    "cores": cores.sharing,
    "preprocessing": against_peers.preprocessing,
    "growth": growth.corpus,
    "scale": scale.start,
    "documents": lambda space: documents.growth(),
    "solver-steps": growth.solver_steps,
    "quick-multi30k": time_to_quality.captions,
    "quick-es-en": time_to_quality.sentences,
    "serving": deployment.serving,
    "exporting": deployment.exporting,
    "onnx": onnx_runtime.against_torch,
    "onnx-ctranslate2": onnx_runtime.against_ctranslate2,
}
ON_ANY_DEVICE = ["ode-training", "ode-decoding"]  # the peers are CPU builds, and memory is the host's
HW5 = "https://web.stanford.edu/class/archive/cs/cs224n/cs224n.1194/assignments/a5_public.zip"
MULTI30K = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"default: all of {', '.join(PARTS)}")
    parser.add_argument("--multi30k", default=MULTI30K, help="a folder or a zip; default: download it")
    parser.add_argument("--hw5", default=HW5, help="likewise, with test.es and test.en")
    parser.add_argument("--es-en", help="likewise, with train, dev and test; default: the same as --hw5")
    parser.add_argument("--flores", help="a folder with dev.es, dev.en and devtest.de, for the parts of ONNX")
    parser.add_argument(
        "--model", help="a Spanish to English checkpoint for the part onnx; default: train one"
    )
    parser.add_argument("--release", help="the source folder of an earlier nodemt, which must open --model")
    parser.add_argument("--work", type=Path, default=ROOT / "benchmarks/work")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu", help=f"a GPU runs {' and '.join(ON_ANY_DEVICE)}")
    given = parser.parse_args()
    if unknown := [part for part in given.parts if part not in PARTS]:
        parser.error(f"there is no part '{unknown[0]}'. Choose from: {', '.join(PARTS)}")
    possible = list(PARTS) if given.device == "cpu" else ON_ANY_DEVICE
    if impossible := [part for part in given.parts if part not in possible]:
        parser.error(f"'{impossible[0]}' runs only with --device cpu")
    if min(given.threads, given.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")

    sources = {"multi30k": given.multi30k, "hw5": given.hw5, "es-en": given.es_en or given.hw5}
    sources |= {name: path for name in ("flores", "model", "release") if (path := vars(given)[name])}
    try:
        space = Workspace(given.work.resolve(), sources, given.threads, given.rounds, given.device)
        space.folder.mkdir(parents=True, exist_ok=True)
        for part in given.parts or possible:
            report = PARTS[part](space)
            (space.folder / f"{part}.md").write_text(report, encoding="utf-8")
            print(report, flush=True)
    except (BenchmarkError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
