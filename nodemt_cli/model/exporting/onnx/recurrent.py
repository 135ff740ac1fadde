"""Paper 1's layers as ONNX operators: its LSTMs, its word encoders and its character decoder."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from nodemt_cli.data.open_vocabulary import WORD_POSITIONS
from nodemt_cli.data.vocabulary import PAD
from nodemt_cli.layers.encoders import RnnEncoder
from nodemt_cli.layers.rnn_decoders import InputFeedingDecoder
from nodemt_cli.layers.speller import Speller
from nodemt_cli.layers.words import CharacterWords, Highway
from nodemt_cli.model.exporting.onnx.graph import FLOAT, INT32, INT64, Graph, NotExportable, State, Value
from nodemt_cli.model.exporting.onnx.transformers import Memory
from nodemt_cli.ode import fields
from nodemt_cli.ode.block import OdeBlock
from nodemt_cli.ode.integration import even_grid
from nodemt_cli.ode.solvers import SOLVERS, tableau_of


def encode(encoder: RnnEncoder, vectors: Value, bias: Value) -> Memory:
    rnn, graph = encoder.rnn, vectors.graph
    if not (isinstance(rnn, nn.LSTM) and rnn.bidirectional and rnn.num_layers == 1):
        raise NotExportable("a recurrent encoder that is not one bidirectional LSTM layer")

    def stacked(name: str) -> Tensor:
        """Stack both directions, with the gates in ONNX's order: input, output, forget and cell."""
        both = torch.stack([getattr(rnn, f"{name}_l0{suffix}") for suffix in ("", "_reverse")])
        return both.unflatten(1, (4, -1))[:, [0, 3, 1, 2]].flatten(1, 2)

    values, *final = vectors.Transpose(perm=[1, 0, 2]).LSTM(
        *(graph.matrix(stacked(name)) for name in ("weight_ih", "weight_hh")),
        torch.cat([stacked("bias_ih"), stacked("bias_hh")], dim=1),
        bias.Exp().ReduceSum([1], keepdims=0).Round().Cast(to=INT32),
        hidden_size=rnn.hidden_size,
        direction="bidirectional",
        results=3,
    )
    joined = tuple(last.Transpose(perm=[1, 0, 2]).Flatten() for last in final)
    return Memory(values.Transpose(perm=[2, 0, 1, 3]).Flatten(axis=2), bias, joined)


def decode(decoder: InputFeedingDecoder, memory: Memory, vectors: Value, state: State) -> tuple[Value, Value]:
    """Take one step from vectors [hypotheses, dim]. Return the features and the attention."""
    sentences, dim = memory.bias.size(0), decoder.combine.out_features
    keys, values = (
        memory.values.through(own).grouped(sentences, dim) for own in (decoder.keys, decoder.values)
    )
    keys, values, bias = (
        state.per_sentence(x, 3) for x in (keys.Transpose(perm=[0, 2, 1]), values, memory.bias.Unsqueeze([1]))
    )
    feed, renew_feed = state.zeros(sentences, dim)
    hidden, renew_hidden = state.per_hypothesis(memory.final[0].through(decoder.start_hidden), 2)
    cell, renew_cell = state.per_hypothesis(memory.final[1].through(decoder.start_cell), 2)

    gates = feed.through(decoder.feed_gates, plus=vectors.through(decoder.word_gates))
    forget_gate, input_gate, output_gate, candidate = hidden.through(decoder.hidden_gates, gates).split(4)
    cell = renew_cell(forget_gate.Sigmoid() * cell + input_gate.Sigmoid() * candidate.Tanh())
    hidden = renew_hidden(output_gate.Sigmoid() * cell.Tanh())
    weights = (hidden.grouped(keys.size(0), dim) @ keys + bias).Softmax()
    context = (weights @ values).Flatten(axis=2)
    return renew_feed(hidden.through(decoder.combine, plus=context).Tanh()), weights.Flatten(axis=2)


def speller_graph(speller: Speller, graph: Graph) -> bytes:
    """Return one step of the character decoder."""
    latest, hidden, cell = graph.input("latest", 1, INT64), graph.input("hidden", 2), graph.input("cell", 2)
    from_input, from_hidden, *biases = speller.lstm.all_weights[0]
    gates = graph.apply("Gather", speller.embedding.weight, latest).linear(from_input, biases[0] + biases[1])
    input_gate, forget_gate, candidate, output_gate = hidden.linear(from_hidden, plus=gates).split(4)
    cell = forget_gate.Sigmoid() * cell + input_gate.Sigmoid() * candidate.Tanh()
    hidden = output_gate.Sigmoid() * cell.Tanh()
    return graph.serialised(
        {"logits": hidden.through(speller.output), "next_hidden": hidden, "next_cell": cell}
    )


def words_graph(words: CharacterWords, graph: Graph) -> bytes:
    """Return the graph from spellings [words, positions] to vectors [words, dim]."""
    cnn, spellings = words.cnn, graph.input("spellings", 2, INT64)
    windows = spellings.Gather(torch.arange(WORD_POSITIONS).unfold(0, cnn.width, 1), axis=1)
    features = graph.apply("Gather", cnn.embedding.weight, windows).Flatten(axis=2).through(cnn.convolution)
    features = features.Relu().grouped(spellings.size(0), cnn.convolution.out_features)
    x = (features * windows.Gather([0], axis=2).Greater(PAD).Cast(to=FLOAT)).ReduceMax([1], keepdims=0)
    if isinstance(block := words.block, Highway):
        x = x + x.through(block.gate).Sigmoid() * (x.through(block.projection).Relu() - x)
    elif isinstance(block, OdeBlock):
        x = _solved(block, x)
    else:
        raise NotExportable(f"the layer {type(block).__name__}")
    return graph.serialised({"vectors": x})


def _solved(block: OdeBlock, x: Value) -> Value:
    """Unroll a fixed-step solver."""
    options, tableau = block.options, tableau_of(SOLVERS.get(block.options.ode_solver))
    if options.adaptive or tableau is None:
        raise NotExportable(f"the solver {options.ode_solver}")
    for t, end in pairwise(even_grid(options.ode_steps)):
        slopes: list[Value] = []
        for row in ((), *tableau.stages, tableau.result):
            point = sum(
                (k * float(weight * (end - t)) for k, weight in zip(slopes, row, strict=True) if weight), x
            )
            if len(slopes) <= len(tableau.stages):
                slopes.append(_velocity(block.field, min(end, t + (end - t) * sum(row)), point))
        x = point
    return x


def _velocity(field: Any, t: float, x: Value) -> Value:
    if isinstance(field, fields.Deep):
        for index, layer in enumerate(field.layers):
            share = 1.0 if field.schedule == "fixed" else field.activity(torch.tensor(t), index)
            x = x + (_velocity(layer, t, x) - x) * share
        return x
    if isinstance(field, fields.TimeConcatenated):
        first, second = (
            (own.weight[:, 1:], own.bias + t * own.weight[:, 0]) for own in (field.first, field.second)
        )
        return x.Relu().linear(*first).Relu().linear(*second, plus=x)
    if not isinstance(field, fields.TwoLayers):
        raise NotExportable(f"the field {type(field).__name__}")
    t = float(t) if isinstance(field, fields.TimeScaled) else 1.0
    hidden = (x.through(field.first) * t).Relu()
    return x + (hidden.through(field.second) * t).Relu() + hidden * t
