"""A vector field as the systems that a solver integrates, forwards and for the adjoint."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from nodemt_cli.core.devices import full_precision
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.products import Multiplier, bf16_matmuls, in_bf16
from nodemt_cli.ode.fields import TimeConcatenated
from nodemt_cli.ode.integration import Parts
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.ode.solution import add_loss, collect

_relu_backward = torch.ops.aten.threshold_backward.default


class Dynamics:
    """A field during one solve. In training, the loss terms that it adds are integrated along the paths."""

    def __init__(self, field: nn.Module, options: OdeOptions, training: bool = False) -> None:
        self.field, self.options, self.training = field, options, training
        self.weights = [weight for weight in field.parameters() if weight.requires_grad]
        self.bf16 = in_bf16.get() and not options.adaptive  # which would take rounding for its own error
        self.terms: list[tuple[str, float]] | None = None  # the name and weight of each integral

    def slopes(self, t: float, x: Tensor) -> Parts:
        """Return dx/dt [words, dim], and then each loss term's value at t."""
        return self.slopes_at(x.new_full((), t), x)

    def slopes_at(self, time: Tensor, x: Tensor) -> Parts:
        if not getattr(self.field, "uses_autograd", True):
            return self._evaluate(time, x)
        # The field may differentiate by x, as a Hamiltonian does, even where gradients are off.
        if torch.is_grad_enabled():
            return self._evaluate(time, x if x.requires_grad else x.detach().requires_grad_())
        with torch.inference_mode(False), torch.enable_grad():
            # Autograd refuses tensors that were made in inference mode, but takes their copies.
            return [
                part.detach() for part in self._evaluate(time.clone(), x.detach().clone().requires_grad_())
            ]

    def pull_back(self, t: float, x: Tensor, gradients: Parts, with_weights: bool) -> Parts:
        """Return dx/dt, and what the `gradients` of the slopes give for x and, if asked, for each weight."""
        x = x.detach().requires_grad_()
        with torch.enable_grad():
            slopes = self.slopes(t, x)
        inputs = [x, *self.weights] if with_weights else [x]
        used = [pair for pair in zip(slopes, gradients, strict=True) if pair[0].requires_grad]
        outputs, by_outputs = zip(*used, strict=True)
        return [slopes[0].detach(), *torch.autograd.grad(outputs, inputs, by_outputs, materialize_grads=True)]

    def _evaluate(self, t: Tensor, x: Tensor) -> Parts:
        with full_precision(x.device), bf16_matmuls(self.bf16), collect() as added:
            velocity = self.field(t, x)
            if self.training and self.options.ode_kinetic_penalty:
                add_loss("kinetic", velocity.square(), self.options.ode_kinetic_penalty)
        if not self.training:
            return [velocity]
        terms = [(term.name, term.weight) for term in added.terms]
        if self.terms not in (None, terms):
            raise UsageError(
                f"{type(self.field).__name__} must add the same loss terms and weights at every t."
            )
        self.terms = terms
        return [velocity, *(term.value for term in added.terms)]


class ConcatDynamics(Dynamics):
    """t-concat without autograd, for the adjoint: its weights are converted once, and t joins the biases."""

    def __init__(self, field: TimeConcatenated, options: OdeOptions) -> None:
        super().__init__(field, options, training=True)
        layers = field.first, field.second
        self._first, self._second = (Multiplier(layer.weight[:, 1:]) for layer in layers)
        self._biases = torch.stack([layer.bias for layer in layers]).detach()
        self._time_weights = torch.stack([layer.weight[:, 0] for layer in layers]).detach()

    def slopes(self, t: float, x: Tensor) -> Parts:
        return self._forward(t, x)[:1]

    def pull_back(self, t: float, x: Tensor, gradients: Parts, with_weights: bool) -> Parts:
        velocity, inputs, hidden = self._forward(t, x)
        d_output = self._second.operand(gradients[0])  # its padding is 0, and so is all that follows from it
        d_hidden = _relu_backward(self._second.backward(d_output), hidden, 0)
        d_inputs = _relu_backward(self._first.backward(d_hidden), inputs, 0)
        results = [velocity, d_inputs[: len(x)].to(x.dtype).add_(gradients[0])]
        layers = (self._first, d_hidden, inputs), (self._second, d_output, hidden)
        for layer, gradient, layer_input in layers if with_weights else ():
            d_bias, d_weight = gradient.sum(dim=0).to(x.dtype), x.new_empty(x.size(1), x.size(1) + 1)
            d_weight[:, 0], d_weight[:, 1:] = t * d_bias, layer.weight_gradient(gradient, layer_input)
            results += [d_weight, d_bias]
        return results

    def _forward(self, t: float, x: Tensor) -> Sequence[Tensor]:
        """Return dx/dt, and the inputs of both layers, whose rows are padded."""
        first_bias, second_bias = self._biases.add(self._time_weights, alpha=t)
        inputs = self._first.operand(x.relu())
        hidden = self._first.forward(inputs, first_bias, relu=True)
        return self._second.forward(hidden, second_bias)[: len(x)].to(x.dtype).add_(x), inputs, hidden


def training_dynamics(field: nn.Module, options: OdeOptions) -> Dynamics:
    """Return the fastest dynamics that can train this field."""
    dynamics = Dynamics(field, options, training=True)
    is_plain = len(dynamics.weights) == len(list(field.parameters())) and not options.ode_kinetic_penalty
    if type(field) is TimeConcatenated and is_plain and options.adjoint and dynamics.bf16:
        return ConcatDynamics(field, options)
    return dynamics
