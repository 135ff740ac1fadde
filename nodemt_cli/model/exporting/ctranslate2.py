"""Exporting to a folder that CTranslate2 runs, with the tokenizers and a script that translates."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from nodemt_cli.core.errors import UsageError, import_extra
from nodemt_cli.core.files import checksum, write_json
from nodemt_cli.core.folders import EXPORT
from nodemt_cli.data.language import Language
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, SPECIALS, UNK
from nodemt_cli.layers.imported import ImportedEncoder
from nodemt_cli.layers.ngrams import NgramWords
from nodemt_cli.layers.transformer import TransformerDecoder, TransformerEncoder
from nodemt_cli.layers.words import WordTable
from nodemt_cli.model.card import Card
from nodemt_cli.model.exporting.stacks import array, linear, stack_spec
from nodemt_cli.model.quantisation import Quantisation
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.text.languages import bcp47

NEVER = -1e4  # the bias of a token that no translation may hold


@torch.no_grad()
def specification(model: TranslationModel, path: Path) -> Any:
    """Describe the model, which was read from `path`, in CTranslate2's terms, or refuse it."""
    if obstacles := list(_obstacles(model)):
        raise UsageError(
            f"CTranslate2 cannot express {path}: it has {', '.join(obstacles)}. "
            "Use --format onnx or --format checkpoint."
        )
    specs, network = import_extra("ctranslate2.specs", "ctranslate2"), model.network.eval()
    spec = specs.TransformerSpec(stack_spec(network.encoder), stack_spec(network.decoder))
    spec.config.unk_token, spec.config.eos_token = SPECIALS[UNK], SPECIALS[EOS]
    spec.config.layer_norm_epsilon = 1e-6 if model.arch == "t5" else 1e-5
    spec.config.add_source_eos = not _prompt_is_last(model)

    # The prompts' vectors become the rows of further tokens. Every table gets all of them, since CTranslate2
    # stores tied tables once only if they are equal.
    source_prompt, target_prompt = _prompt_tokens(model)
    spec.config.decoder_start_token = [*target_prompt, SPECIALS[BOS]][0]
    spec.register_source_vocabulary([*model.source.words.tokens, *source_prompt, *target_prompt])
    spec.register_target_vocabulary([*model.target.words.tokens, *source_prompt, *target_prompt])
    weight, scale = network.output.weight, cast(WordTable, network.target_words).scale
    spec.encoder.scale_embeddings = spec.decoder.scale_embeddings = float(scale)
    prompts = torch.cat(
        [getattr(stack, "prompt", weight[:0]) for stack in (network.encoder, network.decoder)]
    )
    spec.encoder.embeddings[0].weight = _table(network.source_words, model.source, prompts, scale)
    spec.decoder.embeddings.weight = _table(network.target_words, model.target, prompts, scale)

    bias = torch.zeros(len(weight)) if network.output.bias is None else network.output.bias.clone()
    bias[[PAD, BOS, *[UNK] * model.target.has_bytes]] = NEVER
    bias = torch.nn.functional.pad(bias, (0, len(prompts)), value=NEVER)
    linear(spec.decoder.projection, torch.cat([weight, prompts / scale]), bias)
    return spec


def write_folder(
    model: TranslationModel,
    spec: Any,
    quantisation: Quantisation | None,
    folder: Path,
    origin: str,
    card: Card,
) -> None:
    """Write the export into an empty folder. `origin` identifies the checkpoint that it was made from."""
    spec.validate()
    spec.optimize(quantisation)
    spec.save(str(folder))
    for side, language in (("source", model.source), ("target", model.target)):
        (folder / f"{side}.spm").write_bytes(language.pipeline.subword_model)
    shutil.copyfile(Path(__file__).with_name("runner.py"), folder / "translate.py")
    pipeline, (source_prompt, target_prompt) = model.source.pipeline, _prompt_tokens(model)
    settings = {
        "source": bcp47(model.source.code),
        "target": bcp47(model.target.code),
        "lowercase": pipeline.lowercase,
        "nfc": pipeline.normalization == "unicode",
        "symbols": pipeline.symbols,
        "source_prefix": [] if _prompt_is_last(model) else source_prompt,
        "source_suffix": [SPECIALS[EOS], *source_prompt] if _prompt_is_last(model) else [],
        "target_prefix": [*target_prompt, SPECIALS[BOS]][1:],
        "origin": origin,
        "checksums": {file.name: checksum(file) for file in sorted(folder.iterdir())},
        "card": card,
    }
    write_json(folder / EXPORT.marker, {"format": EXPORT.format, "version": 2, **settings})


def _obstacles(model: TranslationModel) -> Iterator[str]:
    network, options = model.network, vars(model.options)
    is_ours = type(network.encoder) is TransformerEncoder and type(network.decoder) is TransformerDecoder
    if not (is_ours or type(network.encoder) is ImportedEncoder):
        yield f"the layers of {model.arch}, not those of a Transformer"
        return
    if model.routes:
        yield "language tags"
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


def _prompt_tokens(model: TranslationModel) -> tuple[list[str], list[str]]:
    source, target = (
        [f"<{name} {number}>" for number in range(getattr(model.options, name, 0))]
        for name in ("source_prompt", "target_prompt")
    )
    return source, target


def _prompt_is_last(model: TranslationModel) -> bool:
    return getattr(model.network.encoder, "prompt_last", False)


def _table(words: nn.Module, language: Language, prompts: Tensor, scale: float) -> Any:
    """Return each token's vector with its n-grams, and then the prompts' vectors, all without `scale`."""
    if isinstance(words, WordTable) and words.scale == scale:
        vectors = words.table.weight.data
    else:
        vectors = words(Tokens.from_ids([list(range(len(language.words)))]))[0] / scale
    return array(torch.cat([vectors, prompts / scale]))
