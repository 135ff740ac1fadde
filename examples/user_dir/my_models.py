from dataclasses import dataclass

from torch import Tensor, nn

from nodemt_cli import ModelOptions, option, parts, register_architecture, register_field


@register_field("tanh")
class TanhField(nn.Module):
    def __init__(self, dim: int, options: ModelOptions) -> None:
        super().__init__()
        self.linear = nn.Linear(dim, dim)

    def forward(self, t: Tensor, x: Tensor) -> Tensor:
        return self.linear(x).tanh() * (1 + t)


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
