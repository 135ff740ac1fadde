"""How fairseq, Eole and CTranslate2 are set up and run, on our tokens and at our models' sizes."""

import json
import re
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

from benchmarks.measure import Run, Sample
from benchmarks.workspace import WARM_UP, Workspace, last_number

BATCH = 64
FAIRSEQ = {
    "transformer-tiny": """--arch transformer --encoder-layers 4 --decoder-layers 4 --encoder-embed-dim 128
        --encoder-ffn-embed-dim 256 --encoder-attention-heads 4 --decoder-attention-heads 4 --dropout 0.15
        --encoder-normalize-before --decoder-normalize-before --share-all-embeddings""",
    "lstm-attn": """--arch lstm --encoder-embed-dim 256 --encoder-hidden-size 128 --encoder-bidirectional
        --decoder-embed-dim 256 --decoder-hidden-size 256 --decoder-out-embed-dim 256 --dropout 0.2""",
}
# Each encoder layer keeps a second copy of its matrices and biases, which training does not use.
FAIRSEQ_IDLE_PARAMETERS = {"transformer-tiny": 4 * (4 * 128 * 129 + 256 * 129 + 128 * 257)}
FAIRSEQ_RECIPE = """--cpu --optimizer adam --lr 0.001 --criterion label_smoothed_cross_entropy
    --label-smoothing 0.1 --disable-validation --num-workers 0 --log-format json"""
EOLE: dict[str, dict[str, Any]] = {
    "transformer-tiny": {
        "architecture": "transformer",
        "layers": 4,
        "hidden_size": 128,
        "transformer_ff": 256,
        "heads": 4,
        "share_embeddings": True,
        "share_decoder_embeddings": True,
        "embeddings": {"word_vec_size": 128, "position_encoding_type": "SinusoidalInterleaved"},
    },
    "lstm-attn": {
        "architecture": "rnn",
        "layers": 1,
        "hidden_size": 256,
        "encoder": {"encoder_type": "brnn"},
        "embeddings": {"word_vec_size": 256},
    },
}


def tokens(space: Workspace, data: str) -> Path:
    path = space.folder / f"tokens-{data}"
    if not path.exists():
        space.driver("export_tokens", space.data(data), path)
    return path


def fairseq_data(space: Workspace, data: str) -> Path:
    path, text = space.folder / f"fairseq-{data}", tokens(space, data)
    if not path.exists():
        files = [x for split in ("train", "valid", "test") for x in (f"--{split}pref", text / split)]
        files += ["--srcdict", text / "dict.de", "--tgtdict", text / "dict.en", "--destdir", space.scratch()]
        space.run(space.peer("fairseq") / "fairseq-preprocess", "-s", "de", "-t", "en", *files)
        (space.folder / "scratch").rename(path)
    return path


def _fairseq_train(space: Workspace, arch: str, data: Path, *flags: object) -> Run:
    recipe = [*FAIRSEQ[arch].split(), *FAIRSEQ_RECIPE.split(), "--batch-size", BATCH]
    return space.run(space.peer("fairseq") / "fairseq-train", data, *recipe, *flags)


def _training_sample(run: Run, speeds: str, parameters: str, idle: int = 0) -> Sample:
    """The patterns find the target tokens a second of every WARM_UP updates, and the model's size."""
    timed = [float(speed) for speed in re.findall(speeds, run.output)[1:]]
    count = int(re.findall(parameters, run.output)[0].replace(",", "")) - idle
    return Sample(harmonic_mean(timed), run.peak_mb, f"{count / 1e6:.2f} M parameters")


def fairseq_training(space: Workspace, arch: str, data: str, updates: int) -> Sample:
    flags = ["--max-update", WARM_UP + updates, "--log-interval", WARM_UP, "--no-save"]
    run = _fairseq_train(space, arch, fairseq_data(space, data), *flags, "--save-dir", space.scratch())
    idle = FAIRSEQ_IDLE_PARAMETERS.get(arch, 0)
    return _training_sample(run, r'"wps": "([\d.]+)"', r"num\. shared model params: ([\d,]+)", idle)


def eole_training(space: Workspace, arch: str, data: str, updates: int) -> Sample:
    text, folder = tokens(space, data), space.scratch()
    training = {
        "model_path": str(folder / "model"),
        "train_steps": WARM_UP + updates,
        "batch_size": BATCH,
        "bucket_size": 32768,
        "num_workers": 0,
        "optim": "adam",
        "learning_rate": 0.001,
        "dropout": [0.2 if arch == "lstm-attn" else 0.15],
        "attention_dropout": [0.0],
        "label_smoothing": 0.1,
        "log_attention_entropy": False,
        "compute_dtype": "fp32",
        "self_attn_backend": "pytorch",
    }
    config = {
        "data": {"corpus": {"path_src": str(text / "train.de"), "path_tgt": str(text / "train.en")}},
        "src_vocab": str(text / "dict.de"),
        "tgt_vocab": str(text / "dict.en"),
        "share_vocab": "share_embeddings" in EOLE[arch],
        "report_every": WARM_UP,
        "seed": 1,
        "model": EOLE[arch],
        "training": training,
    }
    (folder / "eole.yaml").write_text(json.dumps(config))
    run = space.run(space.peer("eole") / "eole", "train", "-config", folder / "eole.yaml")
    return _training_sample(run, r"/ *(\d+) tok/s", r"number of parameters: (\d+)")


def fairseq_model(space: Workspace) -> Path:
    """Our trained transformer-tiny, as a fairseq checkpoint."""
    path = space.folder / "fairseq.pt"
    if not path.exists():
        ours, data = space.model("transformer-tiny"), fairseq_data(space, "subwords")
        folder = space.scratch()
        flags = ["--encoder-learned-pos", "--decoder-learned-pos", "--max-update", 1, "--save-dir", folder]
        _fairseq_train(space, "transformer-tiny", data, *flags)
        python = space.peer("fairseq") / "python"
        space.driver("into_fairseq", ours, folder / "checkpoint_last.pt", path, python=python)
    return path


def fairseq_decoding(space: Workspace, output: Path) -> tuple[float, Run]:
    """Write the test split's translations as tokens. The seconds are those of the search alone."""
    flags = ["--cpu", "--beam", 5, "--batch-size", BATCH, "--max-len-a", 2, "--max-len-b", 10]
    model = [fairseq_data(space, "subwords"), "--path", fairseq_model(space), "--num-workers", 0]
    run = space.run(space.peer("fairseq") / "fairseq-generate", *model, *flags)
    lines = sorted((int(n), text) for n, text in re.findall(r"^H-(\d+)\t.*?\t(.*)$", run.output, re.M))
    output.write_text("".join(f"{text}\n" for _, text in lines), encoding="utf-8")
    return len(lines) / float(re.findall(r"\(([\d.]+) sentences/s", run.output)[0]), run


def ctranslate2_decoding(
    space: Workspace, output: Path, compute_type: str, workers: int
) -> tuple[float, Run]:
    programs, model = space.peer("fairseq"), space.folder / "ctranslate2"
    if not model.exists():
        inputs = ["--model_path", fairseq_model(space), "--data_dir", fairseq_data(space, "subwords")]
        space.run(
            programs / "ct2-fairseq-converter", *inputs, "--unsafe_deserialization", "--output_dir", model
        )
    arguments = [model, tokens(space, "subwords") / "test.de", output, compute_type]
    threads = [workers, space.threads // workers]
    run = space.driver("ctranslate2_decoding", *arguments, *threads, python=programs / "python")
    return last_number(run), run
