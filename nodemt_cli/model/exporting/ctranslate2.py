"""Exporting to a folder that CTranslate2 runs, with the tokenizers and a script that translates."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nodemt_cli.core.errors import UsageError, import_extra
from nodemt_cli.core.files import write_json
from nodemt_cli.core.folders import EXPORT
from nodemt_cli.data.language import Language
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, SPECIALS, UNK
from nodemt_cli.layers.imported import ImportedEncoder
from nodemt_cli.layers.ngrams import NgramWords
from nodemt_cli.layers.transformer import TransformerDecoder, TransformerEncoder
from nodemt_cli.layers.words import WordTable
from nodemt_cli.model.exporting.stacks import array, linear, stack_spec
from nodemt_cli.model.quantisation import Quantisation
from nodemt_cli.model.translation_model import TranslationModel

NEVER = -1e4  # the bias of a token that no translation may hold


@torch.no_grad()
def specification(model: TranslationModel, path: Path) -> Any:
    if obstacles := list(_obstacles(model)):
        raise UsageError(
            f"CTranslate2 cannot express {path}: it has {', '.join(obstacles)}. Distil it into a "
            "transformer-student, with 'make student' (docs/exporting.md), or use --format checkpoint."
        )
    specs, network = import_extra("ctranslate2.specs", "ctranslate2"), model.network.eval()
    spec = specs.TransformerSpec(stack_spec(network.encoder), stack_spec(network.decoder))
    spec.config.unk_token, spec.config.eos_token = SPECIALS[UNK], SPECIALS[EOS]
    spec.config.add_source_eos, spec.config.layer_norm_epsilon = True, 1e-6 if model.arch == "t5" else 1e-5
    # A prompt's vectors become those of further tokens.
    source_prompt, target_prompt = _prompt(network.encoder), _prompt(network.decoder)
    spec.config.decoder_start_token = [*target_prompt, SPECIALS[BOS]][0]
    spec.register_source_vocabulary([*model.source.words.tokens, *source_prompt])
    spec.register_target_vocabulary([*model.target.words.tokens, *target_prompt])
    spec.encoder.embeddings[0].weight = _table(network.source_words, model.source, network.encoder)
    spec.decoder.embeddings.weight = _table(network.target_words, model.target, network.decoder)

    weight = network.output.weight
    bias = torch.zeros(len(weight)) if network.output.bias is None else network.output.bias.clone()
    bias[[PAD, BOS, *[UNK] * model.target.has_bytes]] = NEVER
    extra = len(target_prompt)
    pad = torch.nn.functional.pad
    linear(spec.decoder.projection, pad(weight, (0, 0, 0, extra)), pad(bias, (0, extra), value=NEVER))
    return spec


def write_folder(model: TranslationModel, spec: Any, quantisation: Quantisation | None, folder: Path) -> None:
    spec.validate()
    spec.optimize(quantisation)
    spec.save(str(folder))
    pipeline, target_prompt = model.source.pipeline, _prompt(model.network.decoder)
    for side, language in (("source", model.source), ("target", model.target)):
        (folder / f"{side}.spm").write_bytes(language.pipeline.subword_model)
    shutil.copyfile(Path(__file__).with_name("runner.py"), folder / "translate.py")
    settings = {
        "source": model.source.code,
        "target": model.target.code,
        "lowercase": pipeline.lowercase,
        "nfc": pipeline.normalization == "unicode",
        "symbols": pipeline.symbols,
        "source_prefix": _prompt(model.network.encoder),
        "target_prefix": [*target_prompt, SPECIALS[BOS]][1:],
    }
    write_json(folder / EXPORT.marker, {"format": EXPORT.format, "version": 1, **settings})


def _obstacles(model: TranslationModel) -> Iterator[str]:
    network, options = model.network, vars(model.options)
    is_ours = type(network.encoder) is TransformerEncoder and type(network.decoder) is TransformerDecoder
    if not (is_ours or type(network.encoder) is ImportedEncoder):
        yield f"the layers of {model.arch}, not those of a Transformer"
        return
    if network.pointer:
        yield "a pointer (--no-copy)"
    if (
        type(network.source_words) not in (WordTable, NgramWords)
        or type(network.target_words) is not WordTable
    ):
        yield "a character encoder (--word-encoder table)"
    if options.get("encoder_integrator", "euler") != "euler":
        yield "Runge-Kutta layers (--encoder-integrator euler)"
    yield from (
        f"{name} (--no-{name})"
        for name in ("neighbours", "shortcuts", "macaron", "rotary")
        if options.get(name)
    )
    if not model.source.pipeline.subwords:
        yield "a tokenizer of words (--own-subwords)"
    if model.source.pipeline.normalization not in ("unicode", "none"):
        yield f"text under --normalize {model.source.pipeline.normalization}"


def _prompt(stack: Any) -> list[str]:
    return [f"<prompt {number}>" for number in range(len(getattr(stack, "prompt", ())))]


def _table(words: Any, language: Language, stack: Any) -> Any:
    """Return each token's final vector, with its scale and its n-grams, and then the prompt's."""
    vectors: Tensor = words(Tokens.from_ids([list(range(len(language.words)))]))[0]
    return array(torch.cat([vectors, getattr(stack, "prompt", vectors[:0])]))
