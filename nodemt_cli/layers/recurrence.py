"""Running GRUs and LSTMs over whole sentences.

`run_recurrent(rnn, vectors, start)` returns what `rnn(vectors, start)` does. It uses torch's kernel where
that is fast, and elsewhere `unroll`, a Python loop over positions, which a decoder with attention needs
anyway. `run_packed` does the same for a packed sequence, and trains an LSTM on a CPU through lstm_loops.py.

In such a loop, autograd would compute a full gradient for each weight at every position. `StepwiseLinear`
computes it once, from all positions together.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from nodemt_cli.core.devices import full_precision
from nodemt_cli.core.products import product
from nodemt_cli.core.transfer import to_device
from nodemt_cli.layers.lstm_loops import PackedLstm

RnnState = tuple[Tensor, ...]  # h, and for an LSTM c, each [layers, sentences, dim]


def run_recurrent(rnn: nn.RNNBase, vectors: Tensor, start: RnnState = ()) -> Any:
    """Return the outputs and last state of a batch-first `rnn` for [sentences, positions, dim]."""
    if rnn.bidirectional or not (vectors.is_cpu and isinstance(rnn, nn.GRU)):
        return run_fused(rnn, vectors, start)
    # torch has no fused kernel for a GRU on a CPU.
    return unroll(rnn, vectors, start or (vectors.new_zeros(rnn.num_layers, len(vectors), rnn.hidden_size),))


def run_fused(rnn: nn.RNNBase, inputs: Tensor | PackedSequence, start: RnnState = ()) -> Any:
    """Call `rnn` outside autocast, under which cuDNN would use float16 and lose small gradients."""
    weight = rnn.weight_ih_l0
    assert isinstance(weight, Tensor)
    state = tuple(part.to(weight.dtype) for part in start)
    with full_precision(weight.device):
        return rnn(inputs.to(weight.dtype), state[0] if len(state) == 1 else state or None)


def run_packed(rnn: nn.RNNBase, inputs: PackedSequence, start: RnnState = ()) -> Any:
    """Return what `rnn(inputs, start)` does."""
    if not has_own_loop(rnn):
        return run_fused(rnn, inputs, start)
    vectors, sizes, order, inverse_order = inputs
    directions, weights = 2 if rnn.bidirectional else 1, rnn.all_weights
    zeros = vectors.new_zeros(len(weights), int(sizes[0]), rnn.hidden_size)
    hidden, cell = (part[:, order] for part in start) if start else (zeros, zeros)
    mirror, finals = _mirror(sizes) if rnn.bidirectional else None, []
    for layer in range(rnn.num_layers):
        outputs = []
        for index in range(layer * directions, (layer + 1) * directions):
            turn = partial(_reordered, rows=mirror if index % directions else None)
            w_ih, w_hh, b_ih, b_hh = weights[index]
            gates = product(turn(vectors), w_ih, b_ih + b_hh)
            states, *final = PackedLstm.apply(gates, w_hh, hidden[index], cell[index], sizes.tolist())
            outputs.append(turn(states))
            finals.append(final)
        vectors = torch.cat(outputs, dim=1)
    last = tuple(torch.stack(part)[:, inverse_order] for part in zip(*finals, strict=True))
    return inputs._replace(data=vectors), last


def has_own_loop(rnn: nn.RNNBase) -> bool:
    """Return whether `run_packed` uses `PackedLstm`, which on a CPU trains faster than torch's loop."""
    is_cpu_lstm = isinstance(rnn, nn.LSTM) and rnn.all_weights[0][0].is_cpu
    return rnn.training and is_cpu_lstm and not torch.is_autocast_enabled("cpu")


def _mirror(sizes: Tensor) -> Tensor:
    """Return the order of a packed sequence's rows that reverses each sentence. It is its own inverse."""
    present = torch.arange(int(sizes[0])) < sizes[:, None]  # [positions, sentences]
    positions, sentences = present.nonzero(as_tuple=True)
    return (sizes.cumsum(0) - sizes)[present.sum(dim=0)[sentences] - 1 - positions] + sentences


def _reordered(vectors: Tensor, rows: Tensor | None) -> Tensor:
    return vectors if rows is None else vectors.index_select(0, rows)


def packing(lengths: Tensor, width: int, device: torch.device) -> PackedSequence:
    """Return a packed sequence of indices into a flattened batch [sentences * width] of these lengths.

    Indexing with it replaces torch's packing and unpacking, which both wait for the device.
    """
    indices = torch.arange(len(lengths) * width).view(-1, width)
    data, batch_sizes, *orders = pack_padded_sequence(
        indices, lengths, batch_first=True, enforce_sorted=False
    )
    sent = (to_device(order, device) for order in orders if order is not None)
    return PackedSequence(to_device(data, device), batch_sizes, *sent)


def unroll(
    rnn: nn.RNNBase, vectors: Tensor, start: RnnState, attend: Callable[[Tensor], Tensor] | None = None
) -> tuple[Tensor, RnnState]:
    """Run a one-way `rnn` over vectors [sentences, positions, dim], one position at a time.

    `attend` maps the top layer's previous h to a context vector, which is joined to each position's input.
    """
    sentences, positions, dim = vectors.shape
    cell: Callable[..., list[Tensor]] = _lstm_cell if isinstance(rnn, nn.LSTM) else _gru_cell

    def stepwise(weight: Tensor, bias: Tensor) -> StepwiseLinear:
        return StepwiseLinear(weight, bias.expand(positions, sentences, -1))

    # In torch's names, a layer's gates are the sum of w_ih x + b_ih and w_hh h + b_hh.
    w_ih, w_hh, b_ih, b_hh = zip(*rnn.all_weights, strict=True)
    from_hidden = list(map(stepwise, w_hh, b_hh))
    from_layer_below = list(map(stepwise, w_ih[1:], b_ih[1:]))
    # The words are known in advance, so their part of the first layer's gates is one multiplication.
    if attend:
        word_weight, context_weight = w_ih[0].split([dim, rnn.input_size - dim], dim=1)
        with_context = StepwiseLinear(context_weight, linear(vectors.transpose(0, 1), word_weight, b_ih[0]))
    else:
        from_words = linear(vectors.transpose(0, 1), w_ih[0], b_ih[0]).unbind()

    states = [list(state) for state in zip(*start, strict=True)]  # for each layer, [h] or [h, c]
    outputs = []
    for position in range(positions):
        from_input = with_context(attend(states[-1][0])) if attend else from_words[position]
        for layer, state in enumerate(states):
            if layer > 0:
                from_input = from_layer_below[layer - 1](states[layer - 1][0])
            states[layer] = cell(from_input, from_hidden[layer](state[0]), *state)
        outputs.append(states[-1][0])
    return torch.stack(outputs, dim=1), tuple(torch.stack(part) for part in zip(*states, strict=True))


def _gru_cell(from_input: Tensor, from_hidden: Tensor, hidden: Tensor) -> list[Tensor]:
    """Apply torch's GRU equations to the two linear maps [sentences, 3 * dim]."""
    sizes = [2 * hidden.size(1), hidden.size(1)]
    input_gates, input_candidate = from_input.split(sizes, dim=1)
    hidden_gates, hidden_candidate = from_hidden.split(sizes, dim=1)
    reset_gate, update_gate = (input_gates + hidden_gates).sigmoid().chunk(2, dim=1)
    candidate = input_candidate.addcmul(reset_gate, hidden_candidate).tanh()
    return [candidate.lerp(hidden.to(candidate.dtype), update_gate)]


def _lstm_cell(from_input: Tensor, from_hidden: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
    """Apply torch's LSTM equations to the two linear maps [sentences, 4 * dim]."""
    input_gate, forget_gate, candidate, output_gate = (from_input + from_hidden).chunk(4, dim=1)
    cell = torch.addcmul(forget_gate.sigmoid() * cell, input_gate.sigmoid(), candidate.tanh())
    return [output_gate.sigmoid() * cell.tanh(), cell]


class StepwiseLinear:
    """A linear layer for a loop over positions: its nth call gives `x @ weight.T + biases[n]`.

    `biases` is [positions, sentences, out]. Call it exactly once for each position.
    """

    def __init__(self, weight: Tensor, biases: Tensor) -> None:
        self._inputs: list[Tensor] = []
        self._biases = _WeightGradientAtOnce.apply(biases, weight, self._inputs).unbind()
        self._weight = weight.detach().T  # hidden from autograd, which would visit it at every position

    def __call__(self, x: Tensor) -> Tensor:
        bias = self._biases[len(self._inputs)]
        self._inputs.append(x.detach())
        return bias.addmm(x, self._weight)


class _WeightGradientAtOnce(torch.autograd.Function):
    """The identity on the biases. Their gradient is the outputs', from which the weight's follows."""

    @staticmethod
    def forward(ctx: Any, biases: Tensor, weight: Tensor, inputs: list[Tensor]) -> Tensor:
        ctx.inputs = inputs  # the calls fill it
        return biases.view_as(biases)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs = torch.cat(ctx.inputs).to(gradient.dtype)
        # For a few rows, MKL adds to zeros several times faster than it writes to fresh memory.
        weight_gradient = inputs.new_zeros(gradient.size(2), inputs.size(1))
        return gradient, weight_gradient.addmm_(gradient.flatten(0, 1).T, inputs), None
