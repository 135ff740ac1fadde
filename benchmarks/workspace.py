"""What the benchmarks need and do not time: corpora, data folders and trained models. Each is made once."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.environments import install
from benchmarks.measure import BenchmarkError, Run, Sample, run

ROOT = Path(__file__).parents[1]
# Each corpus's languages, and its files' names before them.
CORPORA = {
    "multi30k": (("de", "en"), ("train", "val", "test_2016_flickr")),
    "es-en": (("es", "en"), ("train", "dev", "test")),
    "hw5": (("es", "en"), ("test",)),
}
DATA = {
    "words": ("es-en", []),
    "captions": ("multi30k", []),
    "subwords": ("multi30k", ["--tokenizer", "sentencepiece", "--vocab-size", "8000", "--joined-dictionary"]),
}
NODE = ["--arch", "node-t-concat", "--adjoint"]
RATE = ["--lr", "0.005"]  # fixed, as what a model learns sets its solver's work and its output's length
MODELS = {
    "baseline": ("words", ["--arch", "baseline", *RATE], 771),
    "node-t-concat": ("words", [*NODE, *RATE], 771),
    "transformer-tiny": ("subwords", ["--arch", "transformer-tiny"], 1563),
}
WARM_UP = 5  # updates that no contender is timed on


@dataclass(frozen=True)
class Workspace:
    folder: Path
    sources: dict[str, str]  # for each corpus, a folder, a zip or a URL
    threads: int
    rounds: int
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name, source in self.sources.items():
            if (note := self.folder / f"corpus-{name}.source").exists() and note.read_text() != source:
                raise BenchmarkError(
                    f"{self.folder} was made with --{name} {note.read_text()}. Give that, or another --work."
                )

    def run(self, *command: object) -> Run:
        env = {name: str(self.threads) for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS")}
        if self.device == "cpu":
            env["CUDA_VISIBLE_DEVICES"] = ""
        # fairseq's checkpoints are pickles. It only meets those that it wrote here.
        return run(*command, env=env | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"})

    def nodemt(self, command: str, *flags: object, bare: bool = True) -> Run:
        device = ["--device", self.device] if command in ("train", "generate") else []
        # Other toolkits and the plain version do none of this work, so it is left out of comparisons.
        off = {"train": ["--no-augment"], "generate": ["--as-is"]}.get(command, []) if bare else []
        return self.run(sys.executable, "-m", "nodemt_cli", command, *device, *off, *flags)

    def driver(self, name: str, *arguments: object, python: Path = Path(sys.executable)) -> Run:
        return self.run(python, "-m", f"benchmarks.drivers.{name}", *arguments)

    def peer(self, name: str) -> Path:
        return install(name, self.folder)

    def scratch(self) -> Path:
        """An empty folder, until the next call."""
        path = self.folder / "scratch"
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        return path

    def corpus(self, name: str) -> Path:
        path, (languages, splits) = self.folder / f"corpus-{name}", CORPORA[name]
        if not path.exists():
            files = [f"{split}.{language}" for split in splits for language in languages]
            self.run(sys.executable, ROOT / "examples/fetch.py", self.sources[name], path, *files)
            path.with_suffix(".source").write_text(self.sources[name])
        return path

    def preprocess_flags(self, name: str) -> list[object]:
        corpus, flags = DATA[name]
        (source, target), (train, valid, test) = CORPORA[corpus]
        folder = self.corpus(corpus)
        files = ["--trainpref", folder / train, "--validpref", folder / valid, "--testpref", folder / test]
        return ["-s", source, "-t", target, *files, *flags]

    def data(self, name: str) -> Path:
        path = self.folder / f"data-{name}"
        if not path.exists():
            self.nodemt("preprocess", *self.preprocess_flags(name), "--destdir", path)
        return path

    def model(self, name: str) -> Path:
        """A trained checkpoint. Stopped training resumes."""
        path, (data, flags, updates) = self.folder / f"{name}.pt", MODELS[name]
        if not path.exists():
            print(f"Training {name} for {updates} updates", file=sys.stderr)
            folder = path.with_suffix("")
            self.nodemt("train", self.data(data), *flags, "--max-update", updates, "--save-dir", folder)
            (folder / "checkpoint_best.pt").rename(path)
        return path

    def training_speed(self, data: str, updates: int, *flags: object) -> Sample:
        """Target tokens a second, with dropout on from the start."""
        folder = self.scratch()
        limits = ["--max-update", WARM_UP + updates, "--log-interval", WARM_UP, "--dropout-ramp", 0]
        done = self.nodemt("train", self.data(data), *flags, *limits, "--save-dir", folder)
        first, *_, last = map(json.loads, (folder / "train.jsonl").read_text().splitlines())
        speed = (last["tokens"] - first["tokens"]) / (last["seconds"] - first["seconds"])
        note = f"{json.loads((folder / 'run.json').read_text())['parameters'] / 1e6:.2f} M parameters"
        return Sample(
            speed, done.peak_mb, note + (f", {last['nfe']:.0f} evaluations" if "nfe" in last else "")
        )


def last_number(run: Run) -> float:
    """Drivers print their measurement last."""
    return float(run.output.split()[-1])
