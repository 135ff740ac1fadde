from dataclasses import dataclass

from nodemt_cli import ModelOptions, option, parts, register_architecture


@dataclass(frozen=True)
class NarrowOptions(ModelOptions):
    width: int = option(64, "Size of every vector.", minimum=1)


@register_architecture("narrow-gru", lr=0.01)
def narrow_gru(options: NarrowOptions, source: parts.Language, target: parts.Language) -> parts.Seq2Seq:
    """A narrow GRU translator with attention."""
    width, dropout = options.width, options.dropout
    return parts.Seq2Seq(
        parts.WordTable(source, width),
        parts.RnnEncoder("gru", width, width, dropout),
        parts.WordTable(target, width),
        parts.RnnDecoder("gru", parts.LastState(), width, width, dropout, attention=True),
        parts.OutputLayer(width, len(target.words)),
    )
