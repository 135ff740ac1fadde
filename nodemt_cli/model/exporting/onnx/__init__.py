"""Exporting to an ONNX file. model/onnx_file.py describes its graphs and tables.

Each layer is written out as a few ONNX operators. A trace of torch's code would keep its shape arithmetic,
and miss the layouts that make a step fast. Tests hold each layer equal to torch's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from nodemt_cli.core.errors import FormatError, UsageError
from nodemt_cli.data.language import Language
from nodemt_cli.data.open_vocabulary import WORD_POSITIONS
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import BOS, PAD, UNK
from nodemt_cli.layers.encoders import RnnEncoder
from nodemt_cli.layers.imported import ImportedDecoder, ImportedEncoder
from nodemt_cli.layers.rnn_decoders import InputFeedingDecoder
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.transformer import TransformerDecoder, TransformerEncoder
from nodemt_cli.layers.words import CharacterWords
from nodemt_cli.model.card import Card
from nodemt_cli.model.exporting.onnx import recurrent, transformers
from nodemt_cli.model.exporting.onnx.graph import Graph, NotExportable, State
from nodemt_cli.model.exporting.onnx.output import PointerGraphs, output_graph
from nodemt_cli.model.onnx_file import OnnxModel, Prompts
from nodemt_cli.model.quantisation import Quantisation, quantised_matrix
from nodemt_cli.model.translation_model import TranslationModel

ENCODERS: dict[type, Callable[..., transformers.Memory]] = {
    TransformerEncoder: transformers.encode,
    ImportedEncoder: transformers.encode,
    RnnEncoder: recurrent.encode,
}
DECODERS: dict[type, Callable[..., Any]] = {
    TransformerDecoder: transformers.decode,
    ImportedDecoder: transformers.decode,
    InputFeedingDecoder: recurrent.decode,
}
TABLE_CHUNK = 4096  # words whose vectors are computed at once


def exported(model: TranslationModel, card: Card, quantisation: Quantisation | None) -> bytes:
    try:
        return _onnx_model(model, card, quantisation).to_bytes()
    except NotExportable as error:
        raise UsageError(
            f"This '{model.arch}' cannot be exported to ONNX, because it has {error}. ONNX takes the "
            "Transformers, imported models, and paper 1's models on fixed-step solvers. "
            "Use --format checkpoint."
        ) from error


@torch.no_grad()
def _onnx_model(model: TranslationModel, card: Card, quantisation: Quantisation | None) -> OnnxModel:
    network = model.network.eval()
    _check(network)
    banned = [PAD, BOS, UNK] if model.target.has_bytes else [PAD, BOS]
    graphs = _decoding_graphs(network, quantisation)
    graphs["output"] = output_graph(network.output, bool(network.pointer), banned, Graph(quantisation))
    if network.speller:
        graphs["speller"] = recurrent.speller_graph(network.speller, Graph(quantisation))
    tables: dict[str, np.ndarray] = {}
    lengths = []
    for side, stack in (("source", network.encoder), ("target", network.decoder)):
        words, prompt = getattr(network, f"{side}_words"), getattr(stack, "prompt", torch.empty(0))
        if isinstance(words, CharacterWords):
            graphs[f"{side}_words"] = recurrent.words_graph(words, Graph(quantisation))
        table = torch.cat([*_vectors(words, getattr(model, side)), prompt])
        if quantisation:
            table, scales = quantised_matrix(table, quantisation)
            tables[f"{side}_scales"] = scales.numpy()
        tables[f"{side}_vectors"] = table.numpy()
        lengths.append(len(prompt))
    prompt_last = getattr(network.encoder, "prompt_last", False)
    return OnnxModel(
        model.source,
        model.target,
        model.routes,
        model.copies_placeholders,
        model.seen_pairs and model.seen_pairs.for_export(),
        card,
        Prompts(0, *lengths) if prompt_last else Prompts(lengths[0], 0, lengths[1]),
        graphs,
        tables,
    )


def _check(network: Seq2Seq) -> None:
    """Refuse a plug-in's layers, since even a subclass of ours may compute something else."""
    for layer in network.modules():
        if not type(layer).__module__.startswith(("nodemt_cli.", "torch.nn.")):
            raise NotExportable(f"the layer {type(layer).__name__}")
    for part, known in ((network.decoder, DECODERS), (network.encoder, ENCODERS)):
        if type(part) not in known:
            raise NotExportable(f"the layer {type(part).__name__}")
    if network.source_positions:
        raise NotExportable("a fixed source length")
    if not all(weight.sum().isfinite() for weight in network.parameters()):
        raise FormatError("The model's weights are not all finite numbers. Use another checkpoint.")


def _decoding_graphs(network: Seq2Seq, quantisation: Quantisation | None) -> dict[str, bytes]:
    state = State(quantisation)
    pointer = network.pointer and PointerGraphs(network.pointer, state)
    source, bias = state.start.input("vectors", 3), state.start.input("bias", 2)
    encode, decode = ENCODERS[type(network.encoder)], DECODERS[type(network.decoder)]
    memory = encode(network.encoder, pointer.add_factors(source) if pointer else source, bias)
    vectors = state.step.input("vectors", 2)
    features, attention = decode(
        network.decoder, memory, pointer.add_copied(vectors, memory) if pointer else vectors, state
    )
    outputs = {"features": features, "attention": attention}
    if pointer:
        outputs["choice"] = pointer.choose(features, memory)
    return {
        "start": state.start.serialised(state.first),
        "step": state.step.serialised(outputs | state.renewed),
    }


def _vectors(words: nn.Module, language: Language) -> list[torch.Tensor]:
    """Compute the vector of each word of the vocabulary, so that any word encoder becomes a table."""
    no_rare_words = torch.empty(0, WORD_POSITIONS, dtype=torch.long)
    return [words(Tokens(ids, no_rare_words)) for ids in torch.arange(len(language.words)).split(TABLE_CHUNK)]
