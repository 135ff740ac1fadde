"""The translator of paper 1, "Neural ODEs for Machine Translation" (De Alba and Stronov).

It takes the paper's four word encoders, a deep field, or a plain table.
"""

from dataclasses import dataclass

from torch import nn

from nodemt_cli.architectures.registry import register_architecture, register_preset
from nodemt_cli.architectures.word_options import WordOptions
from nodemt_cli.core.options import option
from nodemt_cli.data.language import Language
from nodemt_cli.layers.encoders import RnnEncoder
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.layers.rnn_decoders import InputFeedingDecoder
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.speller import Speller
from nodemt_cli.layers.words import WordTable


@dataclass(frozen=True)
class LstmOptions(WordOptions):
    """Model"""

    encoder_hidden_size: int = option(256, "Size of each direction of the encoder.", minimum=1)
    decoder_hidden_size: int = option(256, "Size of the decoder and the character decoder.", minimum=1)
    char_decoder_sample: float = option(
        0.05,
        "Share of the known words that the character decoder trains on.",
        minimum=0,
        maximum=1,
        adjustable=True,
    )


@register_architecture("lstm-attn", lr=0.005, dropout=0.2, dropout_ramp=4, softmax_sample=1500)
def lstm_translator(options: LstmOptions, source: Language, target: Language) -> Seq2Seq:
    """Paper 1's LSTM translator over an embedding table, for words or subwords."""
    spelled = options.word_encoder != "table"
    embed_dim, encoder_dim, dim = options.embed_dim, options.encoder_hidden_size, options.decoder_hidden_size

    def words(language: Language) -> nn.Module:
        return options.character_words(language) if spelled else WordTable(language, embed_dim, 0.1, scale=4)

    needs_speller = spelled and not target.pipeline.subwords  # subwords leave no word unknown
    return Seq2Seq(
        words(source),
        RnnEncoder("lstm", embed_dim, encoder_dim, options.dropout, both_ways=True),
        words(target),
        InputFeedingDecoder(embed_dim, 2 * encoder_dim, dim, options.dropout),
        OutputLayer(dim, len(target.words), bias=False),
        Speller(target, options.char_embed_dim, dim, options.char_decoder_sample) if needs_speller else None,
        pointer=Pointer(embed_dim, 2 * encoder_dim, dim) if options.copy else None,
    )


register_preset(
    "baseline", "lstm-attn", "Paper 1: a character CNN and a highway layer.", word_encoder="highway", lr=0.01
)


def _register_ode(field: str, summary: str, **preset: object) -> None:
    register_preset(f"node-{field}", "lstm-attn", summary, word_encoder="ode", ode_field=field, **preset)


_register_ode("vanilla", "Paper 1: a character CNN and an ODE whose field ignores t.", lr=0.01)
_register_ode("t-baseline", "Paper 1: a character CNN and an ODE whose field is scaled by t.", lr=0.01)
# t-concat is known to learn as well with the cheaper solver.
_register_ode(
    "t-concat",
    "Paper 1: a character CNN and an ODE whose field reads t as an input.",
    lr=0.01,
    ode_solver="heun3",
)
_register_ode("deep", "A character CNN and an ODE whose field has --ode-depth residual layers.")
