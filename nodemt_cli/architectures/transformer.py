"""Transformers, and ODE Transformers (Li et al., ACL 2022)."""

from dataclasses import dataclass
from typing import Any

from torch import nn

from nodemt_cli.architectures.registry import register_architecture, register_preset
from nodemt_cli.architectures.word_options import WordOptions
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import option
from nodemt_cli.data.language import Language
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.sublayers import TransformerShape
from nodemt_cli.layers.transformer import Integrator, TransformerDecoder, TransformerEncoder
from nodemt_cli.layers.words import WordTable


@dataclass(frozen=True)
class TransformerOptions(WordOptions):
    """Model"""

    encoder_layers: int = option(6, "Layers of the encoder.", minimum=1)
    decoder_layers: int = option(6, "Layers of the decoder.", minimum=1)
    ffn_embed_dim: int = option(2048, "Size of the feed-forward layers.", minimum=1)
    attention_heads: int = option(8, "Attention heads.", minimum=1)
    encoder_integrator: Integrator = option("euler", "The step that each encoder layer takes.")


@register_architecture("transformer", embed_dim=512, lr=0.002, max_tokens=4096, warmup_updates=400)
def transformer(options: TransformerOptions, source: Language, target: Language) -> Seq2Seq:
    """A pre-norm Transformer with tied embeddings: 6+6 layers of width 512."""
    dim, heads = options.embed_dim, options.attention_heads
    if dim % heads:
        raise UsageError(f"--embed-dim ({dim}) must be a multiple of --attention-heads ({heads}).")

    target_words = WordTable(target, dim, dim**-0.5, dim**0.5)
    output = OutputLayer(dim, len(target.words), bias=False)
    output.weight = target_words.table.weight
    source_words: nn.Module = target_words
    if options.word_encoder != "table":
        source_words = options.character_words(source)
    elif source.words != target.words:
        source_words = WordTable(source, dim, dim**-0.5, dim**0.5)

    shape = TransformerShape(dim, options.ffn_embed_dim, heads, options.dropout)
    encoder = TransformerEncoder(shape, options.encoder_layers, options.encoder_integrator)
    decoder = TransformerDecoder(shape, options.decoder_layers)
    pointer = Pointer(dim, dim, dim) if options.copy else None
    return Seq2Seq(source_words, encoder, target_words, decoder, output, pointer=pointer)


TINY: dict[str, Any] = {
    "embed_dim": 128,
    "ffn_embed_dim": 256,
    "attention_heads": 4,
    "encoder_layers": 4,
    "decoder_layers": 4,
    "dropout": 0.15,
    "dropout_ramp": 3,
    "softmax_sample": 2500,
    "lr": 0.005,
    "momentum": 0.92,
    "table_lr_scale": 2,
    "weight_decay": 0.2,
    "max_tokens": 1500,
    "warmup_updates": 50,
}
register_preset(
    "transformer-tiny", "transformer", "A Transformer for a laptop: 4+4 layers of width 128.", **TINY
)
register_preset(
    "ode-transformer",
    "transformer",
    "A Transformer whose encoder layers are Runge-Kutta steps.",
    encoder_integrator="rk2-gated",
)
register_preset(
    "ode-transformer-tiny", "ode-transformer", "An ODE Transformer of the size of transformer-tiny.", **TINY
)
