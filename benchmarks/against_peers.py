"""Training, decoding and preprocessing, against other toolkits."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import Race, Run, Sample
from benchmarks.workspace import CORPORA, Workspace

UPDATES = 25


def training(space: Workspace) -> str:
    return "\n".join(
        [
            _training(space, "transformer-tiny", "subwords"),
            _training(space, "lstm-attn", "captions", "--encoder-hidden-size", 128),
        ]
    )


def _training(space: Workspace, arch: str, data: str, *flags: object) -> str:
    ours = partial(space.training_speed, data, UPDATES, "--arch", arch, "--batch-size", peers.BATCH, *flags)
    contenders = {
        "nodemt": ours,
        "fairseq": partial(peers.fairseq_training, space, arch, data, UPDATES),
        "nodemt in float32": partial(ours, "--no-bf16"),
        "nodemt, their recipe": partial(ours, "--no-bf16", "--softmax-sample", 0, "--optimizer", "adam"),
        "Eole": partial(peers.eole_training, space, arch, data, UPDATES),
    }
    race = Race("target tokens/s", contenders, space.rounds)
    rival = race.fastest("fairseq", "Eole")
    ratios = {f"{name} over {rival}": (name, rival) for name in contenders if name.startswith("nodemt")}
    return race.report(f"Training {arch}", ratios)


def decoding(space: Workspace) -> str:
    data, results = space.data("subwords"), space.folder / "results"
    references = space.corpus("multi30k") / "test_2016_flickr.en"
    exact: list[str] = []
    notes: dict[str, str] = {}

    def sample(name: str, seconds: float, run: Run, output: Path, tokens: bool) -> Sample:
        if name not in notes:
            if tokens:
                space.driver("join_subwords", data, output)
            lines = output.read_text(encoding="utf-8").splitlines()
            exact[:] = exact or lines
            scored = space.nodemt("score", "--sys", output, "--ref", references, "--bleu", "--json").output
            bleu = json.loads(scored[scored.index("{") :])["bleu"]["score"]
            same = sum(line == first for line, first in zip(lines, exact, strict=True))
            notes[name] = f"BLEU {bleu:.2f}; {same:,} lines as nodemt's"
        return Sample(len(exact) / seconds, run.peak_mb, notes[name])

    def ours(name: str, *flags: str) -> Sample:
        model = ["--path", space.model("transformer-tiny"), "--batch-size", peers.BATCH]
        run = space.nodemt("generate", data, *model, *flags, "--results-path", results)
        seconds = json.loads((results / "origin.json").read_text())["seconds"]
        return sample(name, seconds, run, results / "hypotheses.txt", tokens=False)

    def theirs(name: str, translate: Callable[..., tuple[float, Run]], *settings: object) -> Sample:
        output = space.folder / "peer-output.txt"
        return sample(name, *translate(space, output, *settings), output, tokens=True)

    contenders = {"nodemt": partial(ours, "nodemt"), "nodemt --fast": partial(ours, "fast", "--fast")}
    contenders["fairseq"] = partial(theirs, "fairseq", peers.fairseq_decoding)
    best = {}
    for kind in ("float32", "int8"):
        best[kind] = names = {
            f"CTranslate2 {kind}, {n} × {space.threads // n} threads": n for n in {1, space.threads}
        }
        for name, workers in names.items():
            contenders[name] = partial(theirs, name, peers.ctranslate2_decoding, kind, workers)
    race = Race("sentences/s", contenders, space.rounds)
    ratios = {
        "nodemt over fairseq": ("nodemt", "fairseq"),
        "nodemt over CTranslate2 float32": ("nodemt", race.fastest(*best["float32"])),
        "nodemt --fast over CTranslate2 int8": ("nodemt --fast", race.fastest(*best["int8"])),
        "nodemt --fast over CTranslate2 float32": ("nodemt --fast", race.fastest(*best["float32"])),
    }
    return race.report("Decoding with transformer-tiny, beam 5", ratios)


def preprocessing(space: Workspace) -> str:
    corpus, programs, (languages, splits) = space.corpus("es-en"), space.peer("fairseq"), CORPORA["es-en"]
    pairs = sum((corpus / f"{split}.es").read_bytes().count(b"\n") for split in splits)

    def ours() -> Sample:
        flags = [*space.preprocess_flags("words"), "--workers", space.threads]
        run = space.nodemt("preprocess", *flags, "--destdir", space.scratch() / "data")
        return Sample(pairs / run.seconds, run.peak_mb)

    def theirs() -> Sample:
        folder, tokenize = space.scratch(), '"$0" -q -l "$1" -j "$2" tokenize -x < "$3" > "$4"'
        runs = [
            space.run(
                *("sh", "-c", tokenize, programs / "sacremoses", language),
                space.threads if split == "train" else 1,
                *(place / f"{split}.{language}" for place in (corpus, folder)),
            )
            for split in splits
            for language in languages
        ]
        files = [
            "--trainpref",
            folder / "train",
            "--validpref",
            folder / "dev",
            "--testpref",
            folder / "test",
        ]
        flags = ["-s", "es", "-t", "en", "--workers", space.threads, "--destdir", folder / "data"]
        runs.append(space.run(programs / "fairseq-preprocess", *files, *flags))
        return Sample(pairs / sum(run.seconds for run in runs), max(run.peak_mb for run in runs))

    rival = "sacremoses and fairseq-preprocess"
    race = Race("pairs/s", {"nodemt": ours, rival: theirs}, space.rounds)
    return race.report("Preprocessing", {f"nodemt over {rival}": ("nodemt", rival)})
