"""Training LSTMs over whole sentences, with the backward pass written out.

Autograd would record some thirty small operations at every position, and compute each weight's gradient
there. Here a position writes into buffers, and a weight's gradient is one product over all positions.
Products go through `Multiplier`; states and sums always keep the weights' precision.

Rows are packed as in torch's PackedSequence: position by position, with the longest sentences first.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from nodemt_cli.core.products import Multiplier

# Each takes the gradient and the function's output.
_sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
_tanh_backward = torch.ops.aten.tanh_backward


class _Cells:
    """An LSTM's equations at one position after another, and then their gradients in reverse.

    `inputs` [rows, 4 * dim] is the input's part of the gates. `order` names the input, forget, candidate and
    output gates in the order of its columns, and `sizes` counts the sentences at each position.
    """

    def __init__(self, inputs: Tensor, order: str, first_cell: Tensor, sizes: list[int]) -> None:
        self.order, self.sizes, self.minus_one = order, sizes, inputs.new_full((), -1)
        self.gates = torch.empty_like(inputs, memory_format=torch.contiguous_format)
        self.cell, self.squashed, self.hidden = inputs.new_empty(3, len(inputs), first_cell.size(1))
        self.cells, self.hiddens = self.cell.split(sizes), self.hidden.split(sizes)
        self.cells_before = previous(first_cell, self.cells)
        self._steps = self._by_position(inputs, self.gates, *self._parts(self.gates), self.squashed)

    def step(self, position: int, recurrent: Tensor) -> Tensor:
        """Return h, given the recurrent part of the gates."""
        inputs, gates, input_gate, forget_gate, candidate, output_gate, squashed = self._steps[position]
        gates.copy_(recurrent).add_(inputs)
        candidate.add_(candidate)
        gates.sigmoid_()
        torch.add(self.minus_one, candidate, alpha=2, out=candidate)  # as in `tanh`
        cell = torch.mul(forget_gate, self.cells_before[position], out=self.cells[position])
        self.tanh(cell.addcmul_(input_gate, candidate), out=squashed)
        return torch.mul(output_gate, squashed, out=self.hiddens[position])

    def tanh(self, x: Tensor, out: Tensor) -> Tensor:
        """Compute 2 sigmoid(2x) - 1. torch's own tanh takes several times as long on AMD's processors."""
        return torch.add(self.minus_one, torch.add(x, x, out=out).sigmoid_(), alpha=2, out=out)

    def begin_backward(self) -> Tensor:
        """Compute the local derivatives of all positions, in the buffer for the gates' gradient."""
        input_gate, forget_gate, candidate, output_gate = self._parts(self.gates)
        gradient = torch.empty_like(self.gates)
        by_input, by_forget, by_candidate, by_output = parts = self._parts(gradient)
        _sigmoid_backward(candidate, input_gate, grad_input=by_input)
        _sigmoid_backward(torch.cat(self.cells_before), forget_gate, grad_input=by_forget)
        _tanh_backward.grad_input(input_gate, candidate, grad_input=by_candidate)
        _sigmoid_backward(self.squashed, output_gate, grad_input=by_output)
        hidden_by_cell = _tanh_backward(output_gate, self.squashed)
        self._steps_back = self._by_position(gradient, hidden_by_cell, forget_gate, *parts)
        return gradient

    def step_back(self, position: int, d_hidden: Tensor, d_cell: Tensor) -> Tensor:
        """Return the gates' gradient, given those of h and c. `d_cell` becomes that of the previous c."""
        gradient, hidden_by_cell, forget_gate, *through_cell, by_output = self._steps_back[position]
        d_cell.addcmul_(d_hidden, hidden_by_cell)
        for part in through_cell:
            part.mul_(d_cell)
        by_output.mul_(d_hidden)
        d_cell.mul_(forget_gate)
        return gradient

    def _parts(self, gates: Tensor) -> list[Tensor]:
        parts = gates.chunk(4, dim=1)
        return [parts[self.order.index(name)] for name in "ifco"]

    def _by_position(self, *tensors: Tensor) -> list[tuple[Tensor, ...]]:
        return list(zip(*(tensor.split(self.sizes) for tensor in tensors), strict=True))


def previous(first: Tensor, states: tuple[Tensor, ...]) -> list[Tensor]:
    """Return the state before each position, for the sentences that reach it."""
    return [_head(before, now.size(0)) for before, now in zip((first, *states), states, strict=False)]


def _head(states: Tensor, rows: int) -> Tensor:
    return states if states.size(0) == rows else states[:rows]


def _last(states: tuple[Tensor, ...]) -> Tensor:
    """Return each sentence's last state."""
    going_on = [*(state.size(0) for state in states[1:]), 0]
    return torch.cat([state[rows:] for state, rows in zip(states, going_on, strict=True)][::-1])


class PackedLstm(torch.autograd.Function):
    """One direction of one layer of torch's LSTM. It returns h [rows, dim], and the last h and c."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor, sizes: list[int]
    ) -> tuple[Tensor, Tensor, Tensor]:
        cells, recurrent = _Cells(inputs, "ifco", cell, sizes), Multiplier(weight)
        before = previous(hidden, cells.hiddens)
        for position, state in enumerate(before):
            cells.step(position, recurrent.forward(state))
        ctx.saved = cells, recurrent, before
        return cells.hidden.clone(), _last(cells.hiddens), _last(cells.cells)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_outputs: Tensor, d_hidden: Tensor, d_cell: Tensor) -> tuple[Tensor | None, ...]:
        cells, recurrent, before = ctx.saved
        d_gates, d_hidden, d_cell = cells.begin_backward(), d_hidden.clone(), d_cell.clone()
        for position, d_output in reversed(list(enumerate(d_outputs.split(cells.sizes)))):
            d_h, d_c = _head(d_hidden, d_output.size(0)), _head(d_cell, d_output.size(0))
            d_h.copy_(recurrent.backward(cells.step_back(position, d_h.add_(d_output), d_c)))
        return d_gates, recurrent.weight_gradient(d_gates, torch.cat(before)), d_hidden, d_cell, None


class InputFeeding(torch.autograd.Function):
    """`InputFeedingDecoder.step` at all positions. It returns the outputs [positions, sentences, dim]."""

    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,  # [positions, sentences, 4 * dim]: the words' part of the gates
        dropout: Tensor,  # [positions, sentences, dim]: the factors on the outputs
        hidden: Tensor,
        cell: Tensor,
        keys: Tensor,
        values: Tensor,
        bias: Tensor,
        gate_weight: Tensor,  # [4 * dim, 2 * dim], for the previous output and h
        combine_weight: Tensor,
    ) -> Tensor:
        positions, sentences, dim = dropout.shape
        cells = _Cells(inputs.flatten(0, 1), "fioc", cell, [sentences] * positions)
        recurrent, combine = Multiplier(gate_weight), Multiplier(combine_weight)
        outputs, undropped = torch.empty_like(dropout), torch.empty_like(dropout)
        fed, weights, keys_t = [torch.cat([torch.zeros_like(hidden), hidden], dim=1)], [], keys.mT
        for position, (output, squashed, kept) in enumerate(zip(outputs, undropped, dropout, strict=True)):
            hidden = cells.step(position, recurrent.forward(fed[-1]))
            weights.append(torch.bmm(hidden.unsqueeze(1), keys_t).add_(bias).softmax(dim=2))
            context = torch.bmm(weights[-1], values).view(sentences, dim)
            torch.mul(cells.tanh(context.add_(combine.forward(hidden)), out=squashed), kept, out=output)
            fed.append(torch.cat([output, hidden], dim=1))
        ctx.saved = cells, recurrent, combine, fed[:-1], weights, undropped
        ctx.save_for_backward(dropout, keys, values)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        cells, recurrent, combine, fed, weights, undropped = ctx.saved
        dropout, keys, values = ctx.saved_tensors
        d_gates, d_sums = cells.begin_backward(), _tanh_backward(dropout, undropped)
        d_fed, d_cell = torch.zeros_like(fed[0]), torch.zeros_like(dropout[0])
        (d_feed, d_hidden), d_scores, values_t = d_fed.chunk(2, dim=1), [], values.mT
        for position, (d_output, d_sum) in reversed(list(enumerate(zip(d_outputs, d_sums, strict=True)))):
            d_sum.mul_(d_feed.add_(d_output))  # of context + combine(h)
            d_weights = torch.bmm(d_sum.unsqueeze(1), values_t)
            d_scores.append(torch._softmax_backward_data(d_weights, weights[position], 2, d_weights.dtype))
            d_hidden.add_(torch.bmm(d_scores[-1], keys).squeeze(1)).add_(combine.backward(d_sum))
            d_fed.copy_(recurrent.backward(cells.step_back(position, d_hidden, d_cell)))
        return (
            d_gates.unflatten(0, dropout.shape[:2]),
            None,
            d_hidden,
            d_cell,
            torch.cat(d_scores[::-1], dim=1).mT @ cells.hidden.view_as(dropout).transpose(0, 1),
            torch.cat(weights, dim=1).mT @ d_sums.transpose(0, 1),
            None,
            recurrent.weight_gradient(d_gates, torch.cat(fed)),
            combine.weight_gradient(d_sums.flatten(0, 1), cells.hidden),
        )
