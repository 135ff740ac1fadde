"""The two papers' recurrent decoders."""

import torch
from torch import Tensor, nn

from nodemt_cli.core.devices import full_precision
from nodemt_cli.core.products import FastLinear
from nodemt_cli.layers.dropout import Dropout
from nodemt_cli.layers.encoders import RNNS, Cell, join_directions
from nodemt_cli.layers.interfaces import Decoder, Memory, State, Step, attend, attention_bias
from nodemt_cli.layers.lstm_loops import InputFeeding
from nodemt_cli.layers.recurrence import run_recurrent, unroll


class RnnDecoder(Decoder):
    """The GRU or LSTM decoder of "Seq2Seq Model for Machine Translation" (Zhang).

    `bridge` maps the encoder's memory to the first state. With `attention`, the previous state attends
    to the source, and the context is joined to the input.
    """

    def __init__(
        self,
        cell: Cell,
        bridge: nn.Module,
        input_dim: int,
        dim: int,
        dropout: float,
        layers: int = 1,
        attention: bool = False,
    ) -> None:
        super().__init__()
        self.bridge = bridge
        self.attention = attention
        self.dropout = Dropout(dropout)
        self.rnn = RNNS[cell](input_dim + (dim if attention else 0), dim, layers, batch_first=True)

    def start(self, memory: Memory) -> State:
        """Keep every layer's h for each hypothesis, and then, for an LSTM, every layer's c."""
        attended = (memory.values, attention_bias(memory.mask)) if self.attention else ()
        return State(attended, tuple(layer for part in self.bridge(memory) for layer in part))

    def step(self, vectors: Tensor, state: State) -> Step:
        layers = self.rnn.num_layers
        hidden, cells = list(state.per_hypothesis[:layers]), list(state.per_hypothesis[layers:])
        x, weights = self.dropout(vectors.relu()), None
        if self.attention:
            values, bias = state.per_sentence
            context, weights = attend(hidden[-1], values, values, bias)
            x = torch.cat([x, context], dim=1)
        for layer, parameters in enumerate(self.rnn.all_weights):
            if cells:
                x, cells[layer] = torch.lstm_cell(x, (hidden[layer], cells[layer]), *parameters)
            else:
                x = torch.gru_cell(x, hidden[layer], *parameters)
            hidden[layer] = x
        return Step(self.dropout(x), state.advanced(*hidden, *cells), weights)

    def forward(self, vectors: Tensor, memory: Memory) -> Tensor:
        x, start = self.dropout(vectors.relu()), self.bridge(memory)
        if self.attention:
            values, bias = memory.values, attention_bias(memory.mask)
            features, _ = unroll(self.rnn, x, start, lambda hidden: attend(hidden, values, values, bias)[0])
        else:
            features, _ = run_recurrent(self.rnn, x, start)
        return self.dropout(features)


class InputFeedingDecoder(Decoder):
    """The decoder of "Neural ODEs for Machine Translation" (De Alba and Stronov).

    It is an LSTM with multiplicative attention. Its output is tanh(W[context; h]), which is also fed
    back as an input at the next position.
    """

    def __init__(self, input_dim: int, memory_dim: int, dim: int, dropout: float) -> None:
        super().__init__()
        self.start_hidden = FastLinear(memory_dim, dim, bias=False)
        self.start_cell = FastLinear(memory_dim, dim, bias=False)
        # The LSTM's matrix is kept in three parts: the words' need not wait for the previous step, and
        # Muon's cost grows with the square of a matrix's shorter side.
        self.word_gates = FastLinear(input_dim, 4 * dim)
        self.feed_gates = nn.Linear(dim, 4 * dim, bias=False)
        self.hidden_gates = nn.Linear(dim, 4 * dim, bias=False)
        self.keys = FastLinear(memory_dim, dim, bias=False)
        # W[context; h] has two parts too: the first is applied once to the memory, not to each context.
        self.values = FastLinear(memory_dim, dim, bias=False)
        self.combine = nn.Linear(dim, dim, bias=False)
        self.dropout = Dropout(dropout)

    def start(self, memory: Memory) -> State:
        """Keep the last combined output, h and c for each hypothesis."""
        hidden, cell = (join_directions(final)[-1] for final in memory.final)
        hidden, cell = self.start_hidden(hidden), self.start_cell(cell)
        attended = (self.keys(memory.values), self.values(memory.values), attention_bias(memory.mask))
        return State(attended, (torch.zeros_like(hidden), hidden, cell))

    def step(self, vectors: Tensor, state: State) -> Step:
        feed, hidden, cell = state.per_hypothesis
        gates = self.word_gates(self.dropout(vectors)) + self.feed_gates(feed) + self.hidden_gates(hidden)
        dim = gates.size(1) // 4
        gates, candidate = gates.split([3 * dim, dim], dim=1)
        forget_gate, input_gate, output_gate = gates.sigmoid().chunk(3, dim=1)
        cell = torch.addcmul(forget_gate * cell, input_gate, candidate.tanh())
        hidden = output_gate * cell.tanh()
        context, weights = attend(hidden, *state.per_sentence)
        output = self.dropout((context + self.combine(hidden)).tanh())
        return Step(output, state.advanced(output, hidden, cell), weights)

    def forward(self, vectors: Tensor, memory: Memory) -> Tensor:
        state, (sentences, positions, _) = self.start(memory), vectors.shape
        gate_weight = torch.cat([self.feed_gates.weight, self.hidden_gates.weight], dim=1)
        inputs = (
            self.word_gates(self.dropout(vectors).transpose(0, 1)),
            self.dropout(gate_weight.new_ones(positions, sentences, self.combine.out_features)),
            *state.per_hypothesis[1:],
            *state.per_sentence,
            gate_weight,
            self.combine.weight,
        )
        with full_precision(vectors.device):
            outputs = InputFeeding.apply(*(x.to(gate_weight.dtype) for x in inputs))
        return outputs.transpose(0, 1).contiguous()
