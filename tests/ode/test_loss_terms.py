import math
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from torch import nn

from nodemt_cli import UsageError, parts
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.ode.fields import FIELDS, field_options
from nodemt_cli.ode.solution import collect
from nodemt_cli.training.criterion import Criterion

EXAMPLE = Path(__file__).parents[2] / "examples" / "user_dir"


class Growth(nn.Module):
    """h(t) = h(0) · exp(rate · t), with two terms."""

    def __init__(self):
        super().__init__()
        self.rate = nn.Parameter(torch.tensor(0.5))

    def forward(self, t, x):
        parts.add_loss("size", x, 2)
        parts.add_loss("time", t, 3)
        return self.rate * x


@pytest.mark.parametrize("adjoint", [False, True])
@pytest.mark.parametrize("solver", ["heun3", "dopri5"])
def test_a_fields_terms_are_integrated_along_the_paths(solver, adjoint):
    block = parts.OdeBlock(Growth(), parts.OdeOptions(ode_solver=solver, ode_steps=8, adjoint=adjoint))
    start, integral = torch.ones(1, 1, requires_grad=True), 2 * (math.exp(0.5) - 1)
    with collect() as collected:
        block(start)
    size, time = collected.terms
    assert (size.name, size.weight, size.value.item()) == ("size", 2, pytest.approx(integral, rel=1e-3))
    assert (time.name, time.weight, time.value.item()) == ("time", 3, pytest.approx(0.5))
    block.solve(start).penalty.backward()
    assert start.grad.item() == pytest.approx(2 * integral, rel=1e-3)
    assert block.field.rate.grad.item() == pytest.approx(4 * (math.exp(0.5) - integral), rel=1e-3)


def test_a_field_in_eval_mode_adds_nothing():
    with collect() as collected:
        parts.OdeBlock(Growth(), parts.OdeOptions()).eval()(torch.ones(1, 1))
    assert not collected.terms


def test_a_field_must_add_the_same_terms_at_every_time():
    class Late(Growth):
        def forward(self, t, x):
            return super().forward(t, x) if t > 0.5 else x

    with pytest.raises(UsageError, match="Late must add the same loss terms"):
        parts.OdeBlock(Late(), parts.OdeOptions())(torch.ones(1, 1))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (("a b", torch.ones(1)), "letters, digits and underscores"),
        (("a", 1.0), "floating-point tensor"),
        (("a", torch.ones(1), torch.ones(1)), "must be a number"),
    ],
)
def test_a_wrong_term_is_refused(term, message):
    with pytest.raises(UsageError, match=message):
        parts.add_loss(*term)


def test_any_modules_term_joins_each_tokens_loss_in_training_only(toy_data):
    corpus = Corpus(toy_data)
    network = toy.small_model("gru-gru", corpus, dropout=0).network.train()
    batch = Batches(corpus, "train", corpus.source, corpus.target, None, 20).load(np.arange(4))
    for words in (network.source_words, network.target_words):
        words.register_forward_hook(lambda *_: parts.add_loss("mine", torch.tensor([1.0, 3.0]), 0.25))
    loss = network(batch, Criterion())
    assert loss.terms == {"mine": 4}
    assert (loss.total - loss.nll).item() == pytest.approx(loss.tokens, rel=1e-4)
    loss = network.eval()(batch, Criterion())
    assert loss.total == loss.nll


def test_the_jacobian_example_has_the_same_gradients_under_the_adjoint(forget_user_code):
    import_user_dir(EXAMPLE)
    torch.manual_seed(0)
    field, start = FIELDS.get("smooth")(6, field_options("smooth")()).double(), torch.randn(40, 6).double()
    blocks = (parts.OdeBlock(field, parts.OdeOptions(ode_steps=16, adjoint=way)) for way in (False, True))
    direct, adjoint = (torch.autograd.grad(b.solve(start).penalty, field.first.weight)[0] for b in blocks)
    assert (direct - adjoint).norm() < 0.03 * direct.norm()


def test_terms_are_logged_with_workers(train, forks, forget_user_code):
    flags = ["--user-dir", EXAMPLE, "--ode-field", "smooth", "--adjoint", "--ode-kinetic-penalty", 0.5]
    train(*flags, "--max-update", 1, "--workers", 2)
    (record,) = toy.records(toy.RUN / "train.jsonl")
    assert record["loss_jacobian"] == pytest.approx(2, rel=0.5)  # two blocks, each near the identity
    assert record["loss_kinetic"] > 0
