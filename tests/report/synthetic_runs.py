"""Synthetic run folders, in the format that train and generate write."""

import json
import math
import random

from results_folders import write_results

from nodemt_cli.runs.results import AttentionMap, Decoding

SOURCES = [
    "La niña lee un libro rojo.",
    "Los gatos duermen bajo la mesa vieja.",
    "Mañana iremos al mercado con tu hermano.",
    "¿Dónde está la estación?",
]
REFERENCES = [
    "The girl reads a red book.",
    "The cats sleep under the old table.",
    "Tomorrow we will go to the market with your brother.",
    "Where is the station?",
]
WEAKER = [*REFERENCES[:2], "Morning we go at market with you sister.", "Where is a station?"]


def write_log(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_run(folder, arch="baseline", hypotheses=REFERENCES, references=REFERENCES, sources=SOURCES, seed=0):
    """A run of 600 updates in three epochs; of an ODE model if `arch` starts with "node"."""
    rng, ode = random.Random(seed), arch.startswith("node")
    folder.mkdir(parents=True)
    about = {"format": "nodemt-run", "version": 1, "arch": arch, "parameters": 4_848_000 + 70_000 * seed}
    options = {"model": {"dropout": 0.1}, "training": {"seed": seed, "adjoint": ode}}
    (folder / "run.json").write_text(json.dumps(about | {"source_lang": "es", "target_lang": "en"} | options))

    train, valid = [], []
    for update in range(10, 601, 10):
        loss = 1.5 + 0.15 * seed + 6 * math.exp(-update / 120) + rng.gauss(0, 0.04)
        common = {"update": update, "epoch": math.ceil(update / 200), "seconds": update * (1 + seed / 4)}
        record = common | {
            "tokens": 2000 * update,
            "loss": loss,
            "ppl": math.exp(loss),
            "tokens_per_second": 2000,
        }
        forward, backward = 8 + 6 * (update // 250) + seed, 14 + update // 60
        solver = {"nfe": forward + backward, "nfe_forward": forward, "nfe_backward": backward}
        train.append(record | (solver if ode else {}))
        if update % 100 == 0:
            record = common | {
                "loss": loss + 0.3,
                "ppl": math.exp(loss + 0.3),
                "metric": "bleu",
                "bleu": 70 / loss,
            }
            times = [rng.uniform(0, 1.3) for _ in range(forward)]
            valid.append(record | ({"solver_error": update**2 * 1e-8, "solver_times": times} if ode else {}))
    write_log(folder / "train.jsonl", train)
    write_log(folder / "valid.jsonl", valid)

    if hypotheses is not None:
        maps = [
            _attention(source.split(), line.split()) for source, line in zip(sources, hypotheses, strict=True)
        ]
        paths = {word: _path(rng) for word in " ".join(sources).split()[:12]} if ode else {}
        decoding = Decoding("test", 5, 2.0, 1000, maps, paths)
        write_results(folder.parent / "results", folder, sources, references, hypotheses, decoding)
    return folder


def _attention(source, target):
    rows = [
        [math.exp(-2 * (column - row * len(source) / len(target)) ** 2) for column in range(len(source))]
        for row in range(len(target))
    ]
    return AttentionMap(source, target, [[weight / sum(row) for weight in row] for row in rows])


def _path(rng):
    terms = [(rng.gauss(0, 1), rng.gauss(0, 1)) for _ in range(8)]
    return [
        [start * math.exp(step / 10) + bend * (step / 10) ** 2 for start, bend in terms] for step in range(11)
    ]
