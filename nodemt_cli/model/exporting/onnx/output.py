"""The pointer and the output layer as ONNX operators."""

from collections.abc import Sequence

import torch
from torch.nn.functional import pad

from nodemt_cli.data.vocabulary import EOS
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.pointer import GAIN, HINTS, KEY_SIZE, Pointer
from nodemt_cli.model.exporting.onnx.graph import FLOAT, INT64, Graph, State, Value
from nodemt_cli.model.exporting.onnx.transformers import Memory
from nodemt_cli.text.factors import END, INSIDE

BLOCK = 64  # words
NEVER = -1e4  # the logit of a column that no word has


class PointerGraphs:
    """A pointer's part in the graphs `start` and `step`. In the shapes, "beam" is a sentence's hypotheses."""

    def __init__(self, pointer: Pointer, state: State) -> None:
        self._pointer, self._state = pointer, state
        self._factors, self._ids = (state.start.input(name, 2, INT64) for name in ("factors", "copy_ids"))

    def add_factors(self, vectors: Value) -> Value:
        return vectors + vectors.graph.apply(
            "Gather", GAIN * self._pointer.source_factors.weight, self._factors
        )

    def add_copied(self, vectors: Value, memory: Memory) -> Value:
        pointer, state, ids = self._pointer, self._state, self._ids
        values = memory.values.through(pointer.keys).through(pointer.values)
        values = values.grouped(ids.size(0), pointer.values.out_features)
        values = values + state.start.apply("Gather", GAIN * pointer.copied_factors.weight, self._factors)
        occurrences = ids.Unsqueeze([2]).Equal(ids.Unsqueeze([1])).Cast(to=FLOAT).ReduceSum([2])
        # A hint about a source position holds if the last token is this id.
        previous = ids.Pad([0, 1, 0, -1], -1)
        continued = self._factors.Equal(INSIDE).Or(self._factors.Equal(END)).Where(previous, -1)
        cues = previous.Concat(continued, ids, axis=1).Reshape([0, 1, HINTS, -1])

        cues = state.per_sentence(cues, 4, INT64)
        tokens = state.step.input("tokens", 1, INT64).grouped(cues.size(0), 1, 1)
        self._hints = tokens.Equal(cues).Cast(to=FLOAT)  # [sentences, beam, HINTS, positions]
        read = self._hints.Gather(HINTS - 1, axis=2) @ state.per_sentence(values / occurrences, 3)
        return vectors + read.Flatten(axis=2)

    def choose(self, features: Value, memory: Memory) -> Value:
        """Return the probabilities [hypotheses, 1 + positions] of generating, and then of each copy."""
        pointer, state, ids = self._pointer, self._state, self._ids
        sizes = [KEY_SIZE, HINTS, 1]
        scales = torch.tensor([KEY_SIZE**-0.5] * KEY_SIZE + [GAIN] * HINTS + [1])
        keys = memory.values.through(pointer.keys).grouped(ids.size(0), KEY_SIZE + HINTS)
        keys, key_hints = keys.Transpose(perm=[0, 2, 1]).Split(sizes[:2], axis=1, results=2)
        keys, key_hints = (
            state.per_sentence(keys, 3),
            state.per_sentence((key_hints * float(GAIN)).Unsqueeze([1]), 4),
        )
        bias = state.per_sentence(ids.Greater(EOS).Where(0.0, -torch.inf).Unsqueeze([1]), 3)

        queries = features.linear(pointer.queries.weight * scales[:, None], pointer.queries.bias * scales)
        queries, query_hints, generate = queries.Split(sizes, axis=1, results=3)
        before, renew = state.per_hypothesis(
            ids.size(0).Concat([HINTS], ids.size(1), axis=0).ConstantOfShape(), 3
        )
        stays = torch.tensor([[0.0], [0.0], [1.0]])  # only the last hint, "it has been written"
        hints = self._hints.Max((before * stays).Reshape(self._hints.Shape()))
        renew(hints.Reshape(before.Shape()))
        hinted = (hints * (query_hints.grouped(self._hints.size(0), HINTS, 1) + key_hints)).ReduceSum(
            [2], keepdims=0
        )
        scores = (queries.grouped(self._hints.size(0), KEY_SIZE) @ keys + hinted + bias).Flatten(axis=2)
        return generate.Concat(scores, axis=1).Softmax()


def output_graph(output: OutputLayer, copies: bool, banned: Sequence[int], graph: Graph) -> bytes:
    """Return the graph from features to logits, and to the `count` best tokens with their log-probabilities.

    The best lie in the `count` blocks of words with the highest maxima, which are much cheaper than a top-k.
    With a pointer there are spare columns, for the rare words that it may copy.
    """
    words, features, count = output.out_features, graph.input("features", 2), graph.input("count", 1, INT64)
    blocks = -(-words // BLOCK) + copies
    spare, bias = blocks * BLOCK - words, torch.zeros(words) if output.bias is None else output.bias
    weight, inputs = pad(output.weight, (0, 0, 0, spare)), features
    if graph.quantisation == "int8":
        # A few features may be huge, with tiny weights, and would leave the others too few of the 256 levels.
        sizes = output.weight.square().mean(dim=0).sqrt().clamp(min=1e-12)
        weight, inputs = weight / sizes, features * sizes
    logits = inputs.linear(weight, pad(bias, (0, spare), value=NEVER) if spare or bias.any() else None)

    probabilities, shape = logits.Softmax(), features.size(0).Concat([len(banned)], axis=0)
    if copies:  # the probabilities are relative to that of generating, which saves a pass over all words
        choice, columns = graph.input("choice", 2), graph.input("columns", 2, INT64)
        generate = choice.Slice([0], [1], [1]) + 1e-30
        copied = choice.Slice([1], [1 << 30], [1]) / generate
        probabilities = probabilities.ScatterElements(columns, copied, axis=1, reduction="add")
    places = graph.apply("Expand", list(banned), shape)
    by_block = probabilities.ScatterElements(places, shape.ConstantOfShape(), axis=1).Reshape(
        [0, blocks, BLOCK]
    )

    _, chosen = by_block.ReduceMax([2], keepdims=0).TopK(count.Min([blocks]), results=2)
    best, at = by_block.GatherND(chosen.Unsqueeze([2]), batch_dims=1).Flatten().TopK(count, results=2)
    tokens = chosen.GatherElements(at / BLOCK, axis=1) * BLOCK + at.Mod(BLOCK)
    log_probs = (best * generate if copies else best).Log()
    return graph.serialised({"tokens": tokens, "log_probs": log_probs, "logits": logits})
