"""Writing ONNX graphs as Python expressions: `x.Reshape([0, -1]).Softmax(axis=1) * 2.0`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from nodemt_cli.model.quantisation import Quantisation, quantised_matrix

IR_VERSION, OPSET = 9, 20
FLOAT, INT32, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64
MAX_BYTES = 2_000_000_000  # of a graph's constants; protobuf holds little more
MIN_INT8_SIZE = 1 << 17  # weights; a smaller matrix does not repay quantising its input
INT8_LIMIT = 64  # of such a matrix's values; without VNNI, x86 adds two products in only 16 bits


class NotExportable(Exception):
    """A model has the part that the message names, which has no ONNX form."""


class Value:
    """A tensor of a graph. Each ONNX operator is a method, whose keywords are the operator's attributes."""

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        return partial(self.graph.apply, operator, self)

    def __add__(self, other: Any) -> "Value":
        return self.Add(other)

    def __sub__(self, other: Any) -> "Value":
        return self.Sub(other)

    def __mul__(self, other: Any) -> "Value":
        return self.Mul(other)

    def __truediv__(self, other: Any) -> "Value":
        return self.Div(other)

    def __matmul__(self, other: Any) -> "Value":
        return self.MatMul(other)

    def size(self, axis: int) -> "Value":
        """Return the length of an axis, as [1]."""
        return self.Shape(start=axis, end=axis + 1)

    def grouped(self, groups: "Value", *shape: int) -> "Value":
        """Reshape to [groups, any, *shape]."""
        return self.Reshape(groups.Concat([-1, *shape], axis=0))

    def split(self, parts: int, axis: int = 1) -> list["Value"]:
        return self.Split(axis=axis, num_outputs=parts, results=parts)

    def through(self, layer: Any, plus: "Value | None" = None) -> "Value":
        """Apply a linear layer to [rows, inputs]."""
        return self.linear(layer.weight, layer.bias, plus)

    def linear(self, weight: Tensor, bias: Tensor | None = None, plus: "Value | None" = None) -> "Value":
        """Return x Wᵀ + bias + plus, for x [rows, inputs]."""
        terms: list[Value | Tensor] = [term for term in (plus, bias) if term is not None]
        if self.graph.quantisation == "int8" and weight.numel() >= MIN_INT8_SIZE:
            # Not Add: ONNX Runtime would fuse that into the product, and then scale the bias with the rows.
            return self._int8_product(weight).Sum(*terms) if terms else self._int8_product(weight)
        product = self.Gemm(self.graph.matrix(weight), *terms[:1], transB=1)
        return product + terms[1] if terms[1:] else product

    def _int8_product(self, weight: Tensor) -> "Value":
        """Each row of x gets its own scale, so that no hypothesis depends on the others in its batch."""
        values, scales = quantised_matrix(weight, "int8", INT8_LIMIT)
        largest, zero = self.Abs().ReduceMax([1]) + 1e-30, np.uint8(128)
        codes = (self / largest).QuantizeLinear(1 / 127, zero)
        return codes.MatMulInteger(values.T, zero).Cast(to=FLOAT) * (largest * (scales[:, 0] / 127))


class Graph:
    """A graph of standard operators. Equal constants and equal operations are stored once."""

    def __init__(self, quantisation: Quantisation | None) -> None:
        self.quantisation = quantisation
        self._proto = onnx.GraphProto(name="nodemt")
        self._known: dict[object, Any] = {}
        self._size = 0

    def input(self, name: str, rank: int, kind: int = FLOAT) -> Value:
        """Declare an input. With names for its axes, the runtime can see where to work in place."""
        axes = [f"{name}_{axis}" for axis in range(rank)]
        self._proto.input.append(helper.make_tensor_value_info(name, kind, axes))
        return Value(self, name)

    def constant(self, given: Any) -> Value:
        """Store a tensor, an array, a list or a number. Python's floats become float32."""
        if isinstance(given, Value):
            return given
        if not isinstance(given, np.ndarray | np.generic):
            given = torch.as_tensor(given).detach().cpu().numpy()
        array = np.asarray(given)
        if (key := (array.dtype, array.shape, array.tobytes())) not in self._known:
            self._size += array.nbytes
            if self._size > MAX_BYTES:
                raise NotExportable("a part of over 2 GB, which --quantize int8 may make small enough")
            self._known[key] = value = Value(self, f"c{len(self._known)}")
            self._proto.initializer.append(numpy_helper.from_array(array, value.name))
        return self._known[key]

    def matrix(self, weight: Tensor) -> Value:
        """Store a matrix in the graph's precision. The runtime restores it to float32 once, on loading."""
        if not self.quantisation:
            return self.constant(weight)
        values, scales = quantised_matrix(weight, self.quantisation)
        return self.constant(values).Cast(to=FLOAT) * scales

    def apply(self, operator: str, *given: Any, results: int = 1, **attributes: Any) -> Any:
        """Add an operator, and return its result, or a list of several. None leaves an input out."""
        inputs = tuple("" if x is None else self.constant(x).name for x in given)
        if (key := (operator, inputs, results, repr(attributes))) not in self._known:
            names = [f"v{len(self._known)}_{n}" for n in range(results)]
            self._proto.node.append(helper.make_node(operator, inputs, names, **attributes))
            self._known[key] = [Value(self, name) for name in names]
        return self._known[key] if results > 1 else self._known[key][0]

    def serialised(self, outputs: Mapping[str, Value]) -> bytes:
        """Return the graph as an ONNX model with these outputs."""
        names = {value.name: name for name, value in outputs.items()}
        for node in self._proto.node:  # an Identity would copy its input
            for places in (node.input, node.output):
                places[:] = [names.get(place, place) for place in places]
        for name, value in outputs.items():
            if names[value.name] != name:  # two outputs are equal
                self._proto.node.append(helper.make_node("Identity", [names[value.name]], [name]))
            self._proto.output.append(helper.make_empty_tensor_value_info(name))
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(self._proto, ir_version=IR_VERSION, opset_imports=opsets).SerializeToString()


class State:
    """A decoder's state, which the graph `start` makes and the graph `step` reads and renews.

    A layer declares a tensor in the first graph, and gets the input that holds it in the second.
    """

    def __init__(self, quantisation: Quantisation | None) -> None:
        self.start, self.step = Graph(quantisation), Graph(quantisation)
        self.rows = self.step.input("rows", 1, INT64)  # each hypothesis's parent
        self.first: dict[str, Value] = {}
        self.renewed: dict[str, Value] = {}

    def per_sentence(self, value: Value, rank: int, kind: int = FLOAT) -> Value:
        self.first[name := f"sentence{len(self.first)}"] = value
        return self.step.input(name, rank, kind)

    def per_hypothesis(self, first: Value, rank: int) -> tuple[Value, Callable[[Value], Value]]:
        """Return each hypothesis's last value, and a function that sets and returns its next."""
        self.first[name := f"hypothesis{len(self.first)}"] = first
        past = self.step.input(name, rank).Gather(self.rows)
        return past, partial(self.renewed.setdefault, f"next_{name}")

    def zeros(self, sentences: Value, *shape: int) -> tuple[Value, Callable[[Value], Value]]:
        """Declare a tensor [hypotheses, *shape] that starts as zeros."""
        return self.per_hypothesis(sentences.Concat(shape, axis=0).ConstantOfShape(), len(shape) + 1)
