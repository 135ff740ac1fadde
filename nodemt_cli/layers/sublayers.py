"""A Transformer's attention and feed-forward blocks: pre-norm, without biases, on residual branches."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention, silu

from nodemt_cli.layers.dropout import Dropout
from nodemt_cli.layers.interfaces import Memory
from nodemt_cli.layers.matmul import Linear, attention, rowwise
from nodemt_cli.layers.positions import rotate

Cache = tuple[Tensor, ...]  # each [hypotheses, ...]


@dataclass(frozen=True)
class TransformerShape:
    """The sizes and optional parts that all layers of a Transformer share.

    docs/architectures.md describes the parts. States are [sentences, positions, dim] throughout.
    """

    dim: int
    ffn_dim: int
    heads: int
    dropout: float
    neighbours: bool = False
    rotary: bool = False
    gated: bool = False
    macaron: bool = False
    shortcuts: bool = False
    word_dropout: float = 0.0


class Sublayer(nn.Module):
    """The base of attention and feed-forward blocks: x + dropout(out(f(into(norm(x)))))."""

    def __init__(self, shape: TransformerShape, width_in: int, width_out: int) -> None:
        super().__init__()
        self.heads = shape.heads
        self.norm = nn.LayerNorm(shape.dim)
        self.into = Linear(shape.dim, width_in)
        self.out = Linear(width_out, shape.dim)
        self.dropout = Dropout(shape.dropout)

    def project_in(self, x: Tensor) -> Tensor:
        return self.into(self.norm(x))

    def add_residual(self, x: Tensor, result: Tensor) -> Tensor:
        return x + self.dropout(self.out(result))

    def split_heads(self, x: Tensor) -> Tensor:
        """Reshape [sentences, positions, dim] to [sentences, heads, positions, dim / heads]."""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def join_heads(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2).flatten(2)


class FeedForward(Sublayer):
    """A feed-forward block with a ReLU, or a SwiGLU ("GLU Variants Improve Transformer", Shazeer)."""

    def __init__(self, shape: TransformerShape) -> None:
        super().__init__(shape, shape.ffn_dim * (2 if shape.gated else 1), shape.ffn_dim)
        self.gated = shape.gated

    def forward(self, x: Tensor) -> Tensor:
        return x + self.dropout(rowwise(self._transform, self.norm(x)))

    def _transform(self, normed: Tensor) -> Tensor:
        hidden = self.into(normed)
        if not self.gated:
            return self.out(hidden.relu_())
        gate, value = hidden.chunk(2, dim=-1)
        return self.out(silu(gate) * value)


class DepthwiseConv(nn.Module):
    """A depthwise convolution of width 3 with a centre weight of 1, for the option `neighbours`.

    It lets attention compare short phrases from the first update, as in "Primer: Searching for Efficient
    Transformers for Language Modeling" (So et al., 2021).
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.previous = nn.Parameter(0.4 * torch.randn(dim))
        self.other = nn.Parameter(0.3 * torch.randn(dim))

    def centred(self, x: Tensor, mask: Tensor) -> Tensor:
        """Mix in the previous and the next position. `mask` [sentences, positions, 1] is 0 at padding."""
        padded = pad(x * mask, (0, 0, 1, 1))
        return x.addcmul(padded[:, :-2], self.previous).addcmul(padded[:, 2:], self.other)

    def causal(self, padded: Tensor) -> Tensor:
        """Mix in the two previous positions: [sentences, 2 + positions, dim] loses its first two."""
        return padded[:, 2:].addcmul(padded[:, 1:-1], self.previous).addcmul(padded[:, :-2], self.other)


class SelfAttention(Sublayer):
    def __init__(self, shape: TransformerShape) -> None:
        super().__init__(shape, 3 * shape.dim, shape.dim)
        self.neighbours = DepthwiseConv(shape.dim) if shape.neighbours else None
        self.rotary = shape.rotary

    def forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        """Attend within x. `bias` [sentences, 1, 1, positions] masks padding; None makes it causal."""
        normed = self.norm(x)
        if self.neighbours and bias is None:
            normed = self.neighbours.causal(pad(normed, (0, 0, 2, 0)))
        elif self.neighbours and bias is not None:
            normed = self.neighbours.centred(normed, bias[:, 0].mT == 0)
        queries, keys, values = map(self.split_heads, self._project(normed, 0))
        attended = attention(queries, keys, values, bias)
        return self.add_residual(x, self.join_heads(attended))

    def start(self, like: Tensor) -> Cache:
        """Return an empty cache for the rows of `like`, with zeros as the convolution's history."""
        dim = self.out.out_features
        past = like.new_empty(len(like), 0, 2 * dim)
        return (past, like.new_zeros(len(like), 2, dim)) if self.neighbours else (past,)

    def step(self, x: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """Attend from x [hypotheses, 1, dim] to cached keys and values [hypotheses, past, 2 * dim]."""
        (past, *recent), normed = cache, self.norm(x)
        if self.neighbours:
            window = torch.cat([*recent, normed], dim=1)
            normed, recent = self.neighbours.causal(window), [window[:, 1:]]
        queries, *latest = self._project(normed, past.size(1))
        past = torch.cat([past, torch.cat(latest, dim=2)], dim=1)
        keys, values = map(self.split_heads, past.chunk(2, dim=2))
        attended = scaled_dot_product_attention(self.split_heads(queries), keys, values)
        return self.add_residual(x, self.join_heads(attended)), (past, *recent)

    def _project(self, normed: Tensor, first: int) -> tuple[Tensor, ...]:
        """Return queries, keys and values [sentences, positions, dim], with positions from `first`."""
        queries, keys, values = self.into(normed).chunk(3, dim=-1)
        if self.rotary:
            queries, keys = rotate(queries, self.heads, first), rotate(keys, self.heads, first)
        return queries, keys, values


class CrossAttention(Sublayer):
    """Attention from the target to the encoder's memory.

    With `shortcuts`, the source's embeddings are added to the values, as in "Widening the Representation
    Bottleneck in Neural Machine Translation with Lexical Shortcuts" (Emelin et al., 2019).
    """

    def __init__(self, shape: TransformerShape) -> None:
        super().__init__(shape, shape.dim, shape.dim)
        self.memory = Linear(shape.dim, 2 * shape.dim)
        self.shortcut = nn.Parameter(torch.full((shape.dim,), 0.5)) if shape.shortcuts else None

    def keys_and_values(self, memory: Memory) -> list[Tensor]:
        keys, values = self.memory(memory.values).chunk(2, dim=-1)
        if self.shortcut is not None:
            values = values.addcmul(memory.final[0], self.shortcut).to(keys.dtype)
        return [self.split_heads(keys), self.split_heads(values)]

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        attended = attention(self.split_heads(self.project_in(x)), keys, values, bias)
        return self.add_residual(x, self.join_heads(attended))

    def step(self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """Attend from x [hypotheses, 1, dim]. Also return weights [sentences, heads, beam, positions].

        A sentence's hypotheses share its keys and values, as its target positions do in training.
        """
        queries = self.split_heads(self.project_in(x).view(len(keys), -1, x.size(2)))
        weights = torch.add(bias, queries @ keys.mT, alpha=keys.size(3) ** -0.5).softmax(dim=-1)
        return self.add_residual(x, self.join_heads(weights @ values).reshape(x.shape)), weights
