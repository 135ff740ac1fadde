"""The architectures that `nodemt import` fills. It sets their sizes from the pretrained model."""

from dataclasses import dataclass
from typing import Any, get_args

from nodemt_cli.architectures.registry import register_architecture, register_plan
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import ModelOptions, option
from nodemt_cli.data.language import Language
from nodemt_cli.layers.imported import Activation, Family, ImportedDecoder, ImportedEncoder, ImportedShape
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.words import WordTable

# These models were pretrained with Adam or Adafactor. Fine-tuning uses a fraction of each learning rate.
RECIPE: dict[str, Any] = {"optimizer": "adam", "max_tokens": 1000}


@dataclass(frozen=True)
class ImportedOptions(ModelOptions):
    """Model"""

    embed_dim: int = option(512, "Size of the embeddings and the states.", minimum=4)
    encoder_layers: int = option(6, "Layers of the encoder.", minimum=1)
    decoder_layers: int = option(6, "Layers of the decoder.", minimum=1)
    ffn_embed_dim: int = option(2048, "Size of the feed-forward layers.", minimum=1)
    attention_heads: int = option(8, "Attention heads.", minimum=1)
    head_dim: int | None = option(None, "Size of a head. Default: --embed-dim / heads.", minimum=1)
    activation_fn: Activation = option("relu", "Activation of the feed-forward layers.")
    gated: bool = option(False, "Gate the feed-forward layers.")
    scale_embedding: bool = option(True, "Multiply the embeddings by the root of their size.")
    share_embeddings: bool = option(True, "One table for both languages, if they have one vocabulary.")
    tie_output: bool = option(True, "Tie the output layer to the target's embeddings.")
    source_prompt: int = option(0, "Learned vectors that come before each source.", minimum=0)
    source_prompt_last: bool = option(False, "Put those after the source's end, as some NLLB models do.")
    target_prompt: int = option(0, "Learned vectors that come before each target.", minimum=0)


@register_architecture("marian", **RECIPE, lr=1e-4, activation_fn="silu")
def marian(options: ImportedOptions, source: Language, target: Language) -> Seq2Seq:
    """OPUS-MT's post-norm Transformer, for nodemt import."""
    return _network("marian", options, source, target)


@register_architecture("m2m", **RECIPE, lr=1e-4, source_prompt=1, target_prompt=1)
def m2m(options: ImportedOptions, source: Language, target: Language) -> Seq2Seq:
    """The multilingual Transformer of M2M-100 and NLLB, for nodemt import."""
    return _network("m2m", options, source, target)


@register_architecture("t5", **RECIPE, lr=1e-3, source_prompt=5)
def t5(options: ImportedOptions, source: Language, target: Language) -> Seq2Seq:
    """T5's Transformer with relative positions, for nodemt import."""
    return _network("t5", options, source, target)


for _family in get_args(Family):
    register_plan(_family, lambda resources, given: {"bf16": resources.bf16})


def _network(family: Family, options: ImportedOptions, source: Language, target: Language) -> Seq2Seq:
    dim, heads = options.embed_dim, options.attention_heads
    if dim % 2 or (dim % heads and not options.head_dim):
        raise UsageError(f"--embed-dim ({dim}) must be even, and a multiple of --attention-heads ({heads}).")

    def table(language: Language) -> WordTable:
        return WordTable(language, dim, dim**-0.5, dim**0.5 if options.scale_embedding else 1)

    target_words, output = table(target), OutputLayer(dim, len(target.words))
    source_words = (
        target_words if options.share_embeddings and source.words == target.words else table(source)
    )
    if options.tie_output:
        output.weight = target_words.table.weight
    sizes = dim, options.ffn_embed_dim, heads, options.head_dim or dim // heads
    shape = ImportedShape(family, *sizes, options.activation_fn, options.gated, options.dropout)
    encoder = ImportedEncoder(
        shape, options.encoder_layers, options.source_prompt, options.source_prompt_last
    )
    source_offset = 0 if options.source_prompt_last else options.source_prompt
    decoder = ImportedDecoder(shape, options.decoder_layers, options.target_prompt, source_offset)
    return Seq2Seq(source_words, encoder, target_words, decoder, output)
