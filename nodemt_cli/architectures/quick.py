"""The default architecture: a small Transformer that is built to learn quickly."""

from dataclasses import dataclass

import torch
from torch import nn

from nodemt_cli.architectures.quick_plan import plan
from nodemt_cli.architectures.registry import register_architecture, register_plan, register_preset
from nodemt_cli.architectures.transformer import TINY, TransformerOptions
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import option
from nodemt_cli.data.language import Language
from nodemt_cli.layers.ngrams import NgramWords
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.sublayers import CrossAttention, Sublayer, TransformerShape
from nodemt_cli.layers.transformer import TransformerDecoder, TransformerEncoder
from nodemt_cli.layers.words import WordTable

WORD_RMS, NGRAM_RMS = 0.4, 0.3  # the initial root mean squares of their vectors


@dataclass(frozen=True)
class QuickOptions(TransformerOptions):
    """Model"""

    rotary: bool = option(True, "Use rotary position embeddings in self-attention.")
    neighbours: bool = option(True, "Apply a depthwise convolution of width 3 before self-attention.")
    gated: bool = option(False, "Gate the feed-forward layers (SwiGLU).")
    shortcuts: bool = option(True, "Let cross-attention read the source's embeddings.")
    ngrams: bool = option(True, "Add character n-grams' vectors to the source's embeddings.")
    macaron: bool = option(False, "Split each feed-forward layer in two, around the attention.")
    word_dropout: float = option(
        0.0, "Chance that a token's vector is dropped.", minimum=0, maximum=0.99, adjustable=True
    )


@register_architecture(
    "transformer-quick",
    **TINY | {"encoder_layers": 3, "decoder_layers": 2, "attention_heads": 2, "lr": 0.01},
    own_subwords=True,
    corpus_init=True,
    calibrate_copying=True,
)
def quick(options: QuickOptions, source: Language, target: Language) -> Seq2Seq:
    """The default: a small Transformer that learns quickly, on subwords of its own."""
    dim, heads = options.embed_dim, options.attention_heads
    if dim % (multiple := 2 * heads if options.rotary else heads):
        raise UsageError(f"With {heads} --attention-heads, --embed-dim must be a multiple of {multiple}.")

    def table(language: Language) -> WordTable:
        return WordTable(language, dim, WORD_RMS * dim**-0.5, dim**0.5)

    target_words = table(target)
    output = OutputLayer(dim, len(target.words))
    output.weight = target_words.table.weight
    source_words: nn.Module
    if options.word_encoder == "table":
        words = target_words if source.words == target.words else table(source)
        source_words = NgramWords(words, source, NGRAM_RMS * dim**-0.5) if options.ngrams else words
    else:
        source_words = options.character_words(source)

    shape = TransformerShape(
        dim,
        -(-options.ffn_embed_dim // 2) if options.macaron else options.ffn_embed_dim,
        heads,
        options.dropout,
        options.neighbours,
        options.rotary,
        options.gated,
        options.macaron,
        options.shortcuts,
        options.word_dropout,
    )
    encoder = TransformerEncoder(shape, options.encoder_layers, options.encoder_integrator)
    decoder = TransformerDecoder(shape, options.decoder_layers)
    pointer = Pointer(dim, dim, dim) if options.copy else None
    network = Seq2Seq(source_words, encoder, target_words, decoder, output, pointer=pointer)
    _start_near_identity(network)
    return network


register_plan("transformer-quick", plan)
register_preset(
    "transformer-student",
    "transformer-quick",
    "The default model without the parts that CTranslate2 lacks, for distillation and export.",
    neighbours=False,
    shortcuts=False,
    rotary=False,  # CTranslate2 has rotary positions or sinusoids, but not both
    copy=False,
)


@torch.no_grad()
def _start_near_identity(network: Seq2Seq) -> None:
    """Start every residual branch at zero, except cross-attention, which passes on its values."""
    network.output.bias.zero_()
    for layer in network.modules():
        if isinstance(layer, CrossAttention):
            nn.init.eye_(layer.out.weight).mul_(0.5)
        elif isinstance(layer, Sublayer):
            layer.out.weight.zero_()
