"""Recurrent encoders, and bridges.

A bridge maps the encoder's `Memory` to a decoder's first state: h, and for an LSTM c, each [layers,
sentences, dim].
"""

from typing import Literal

import torch
from torch import Tensor, nn

from nodemt_cli.core.products import in_bf16
from nodemt_cli.core.transfer import to_host
from nodemt_cli.layers.dropout import Dropout
from nodemt_cli.layers.interfaces import Memory
from nodemt_cli.layers.recurrence import has_own_loop, packing, run_packed, run_recurrent

Cell = Literal["gru", "lstm"]
Pooling = Literal["mean", "last", "max", "conv"]
RNNS = {"gru": nn.GRU, "lstm": nn.LSTM}


class RnnEncoder(nn.Module):
    """A GRU or an LSTM over vectors [sentences, positions, input_dim], in one direction or in both."""

    def __init__(
        self, cell: Cell, input_dim: int, dim: int, dropout: float, layers: int = 1, both_ways: bool = False
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.rnn = RNNS[cell](input_dim, dim, layers, batch_first=True, bidirectional=both_ways)

    def forward(self, vectors: Tensor, mask: Tensor) -> Memory:
        vectors, lengths = self.dropout(vectors), to_host(mask).sum(dim=1)
        # Most training batches have no padding. In float32, torch's kernel for those is the fastest.
        if lengths.min() < mask.size(1) or (in_bf16.get() and has_own_loop(self.rnn)):
            indices = packing(lengths, mask.size(1), vectors.device)
            inputs = indices._replace(data=vectors.flatten(0, 1).index_select(0, indices.data))
            (outputs, *_), final = run_packed(self.rnn, inputs)
            values = outputs.new_zeros(mask.numel(), outputs.size(1)).index_copy(0, indices.data, outputs)
            values = values.unflatten(0, mask.shape)
        else:
            values, final = run_recurrent(self.rnn, vectors)
        return Memory(values, mask, final if isinstance(final, tuple) else (final,))


class LastState(nn.Module):
    """A bridge that passes on the encoder's last state."""

    def forward(self, memory: Memory) -> tuple[Tensor, ...]:
        return memory.final


def join_directions(final: Tensor) -> Tensor:
    """Concatenate both directions: [layers * 2, sentences, dim] to [layers, sentences, 2 * dim]."""
    return torch.cat([final[0::2], final[1::2]], dim=-1)


class JoinedStates(nn.Module):
    """A bridge that concatenates the last h of both directions."""

    def forward(self, memory: Memory) -> tuple[Tensor, ...]:
        return (join_directions(memory.final[0]),)


class PooledState(nn.Module):
    """A bridge that pools the memory over its positions, and starts every layer from that vector."""

    def __init__(self, pooling: Pooling, layers: int, positions: int) -> None:
        super().__init__()
        self.pooling = pooling
        self.layers = layers
        if pooling == "conv":
            self.convolution = nn.Conv1d(positions, 1, kernel_size=1)

    def forward(self, memory: Memory) -> tuple[Tensor, ...]:
        values, padding = memory.values, ~memory.mask[:, :, None]
        lengths = memory.mask.sum(dim=1)
        match self.pooling:
            case "mean":
                pooled = values.masked_fill(padding, 0).sum(dim=1) / lengths[:, None]
            case "last":
                pooled = values[torch.arange(len(values), device=values.device), lengths - 1]
            case "max":
                pooled = values.masked_fill(padding, -torch.inf).amax(dim=1)
            case "conv":
                missing = self.convolution.in_channels - values.size(1)
                padded = nn.functional.pad(values.masked_fill(padding, 0), (0, 0, 0, missing))
                pooled = self.convolution(padded)[:, 0]
        return (pooled.repeat(self.layers, 1, 1),)
