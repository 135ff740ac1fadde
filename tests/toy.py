"""A synthetic task that small models learn in seconds: translate number words one by one."""

import json
from pathlib import Path
from random import Random

from running import overridable

RUN = Path("checkpoints")
LAST, BEST = RUN / "checkpoint_last.pt", RUN / "checkpoint_best.pt"
LOG, VALID = RUN / "train.jsonl", RUN / "valid.jsonl"
NUMBERS = {"uno": "one", "dos": "two", "tres": "three", "cuatro": "four", "cinco": "five", "seis": "six"}
SMALL = {
    "embed_dim": 32,
    "char_embed_dim": 8,
    "encoder_hidden_size": 16,
    "decoder_hidden_size": 32,
    "hidden_size": 32,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "ffn_embed_dim": 32,
    "encoder_ffn_embed_dim": 32,
    "attention_heads": 2,
}


def translate(line):
    return " ".join(NUMBERS.get(word, word) for word in line.split())


def write_corpus(folder, seed=0):
    """One line in ten holds a made-up name, which no vocabulary will have."""
    random = Random(seed)
    folder.mkdir(exist_ok=True)
    for split, count in {"train": 400, "dev": 20, "test": 30}.items():
        sentences = [random.choices(list(NUMBERS), k=random.randint(1, 4)) for _ in range(count)]
        for words in sentences[::10]:
            words[random.randrange(len(words))] = "Z" + "".join(random.choices("abkm", k=6))
        lines = [" ".join(words) for words in sentences]
        (folder / f"{split}.es").write_text("".join(f"{line}\n" for line in lines))
        (folder / f"{split}.en").write_text("".join(f"{translate(line)}\n" for line in lines))
    return folder


def preprocess_flags(folder):
    prefixes = ["--trainpref", folder / "train", "--validpref", folder / "dev", "--testpref", folder / "test"]
    return ["-s", "es", "-t", "en", *prefixes[:2], *overridable(*prefixes[2:])]


def small_options(arch, **changes):
    from nodemt_cli.architectures import ARCHITECTURES

    architecture = ARCHITECTURES.get(arch)
    return architecture.options_class(changes).pick({**architecture.preset, **SMALL, **changes})


def small_model(arch, corpus, **changes):
    import torch

    from nodemt_cli.model.translation_model import TranslationModel

    torch.manual_seed(0)
    return TranslationModel.build(arch, small_options(arch, **changes), corpus.source, corpus.target)


def translator(models, options):
    from nodemt_cli.decoding.torch_backend import TorchBackend
    from nodemt_cli.translation.translator import Translator

    return Translator(TorchBackend(models, options), options)


def language(code, words, characters="a", tokenizer="moses"):
    """A language whose words are given in order of frequency."""
    from nodemt_cli.data.language import Language
    from nodemt_cli.data.profile import estimate_profile
    from nodemt_cli.data.vocabulary import Vocabulary
    from nodemt_cli.text.pipeline import TextPipeline

    pipeline, words = TextPipeline(code, tokenizer), Vocabulary(words)
    return Language(code, pipeline, words, Vocabulary(characters), estimate_profile(pipeline, words.ordinary))


def train_flags(arch="node-t-concat"):
    from nodemt_cli.core.options import flag

    sizes = [str(x) for name in small_options(arch).names() & SMALL.keys() for x in (flag(name), SMALL[name])]
    return overridable(
        "--arch", arch, *sizes, "--batch-size", "20", "--warmup-updates", "10", "--device", "cpu"
    )


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def weights(path):
    import torch

    return torch.load(path, weights_only=True)["weights"]


def assert_same_weights(path, other, **tolerance):
    import torch

    torch.testing.assert_close(weights(path), weights(other), **({"rtol": 0, "atol": 0} | tolerance))
