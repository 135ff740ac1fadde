import math

import numpy as np
import pytest
import torch
from torch import nn
from torchdiffeq import odeint_adjoint

from nodemt_cli.core.errors import SolverDiverged
from nodemt_cli.ode.adjoint import FIRST_STEP
from nodemt_cli.ode.block import OdeBlock
from nodemt_cli.ode.fields import FIELDS
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.ode.solvers import SOLVERS

DIM = 6
FIELD_NAMES = ["vanilla", "t-baseline", "t-concat", "deep"]


def make_block(name, **settings):
    torch.manual_seed(0)
    options = OdeOptions(**settings)
    return OdeBlock(FIELDS.get(name)(DIM, options), options).double()


def states(count=5):
    return torch.randn(count, DIM, dtype=torch.float64, generator=torch.Generator().manual_seed(1))


def adaptive_settings(options):
    """torchdiffeq's arguments for a solve that tries one step first, and stays between 0 and 1."""
    control = {"first_step": 1.0, "step_t": torch.tensor([0.0, 1.0])}
    return {"rtol": options.ode_rtol, "atol": options.ode_atol, "options": control}


def relu(x):
    return np.maximum(x, 0)


def affine(layer, x):
    return x @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()


def vanilla(field, t, x):
    a = relu(affine(field.first, x))
    return x + relu(affine(field.second, a)) + a


def t_baseline(field, t, x):
    t = min(max(t, -2.5), 2.5)
    a = relu(t * affine(field.first, x))
    return x + relu(t * affine(field.second, a)) + t * a


def t_concat(field, t, x):
    a = relu(affine(field.first, np.insert(relu(x), 0, t, axis=1)))
    return x + affine(field.second, np.insert(a, 0, t, axis=1))


def deep(field, t, x):
    return t_concat(field.layers[1], t, t_concat(field.layers[0], t, x))


@pytest.mark.parametrize("t", [0.0, 0.4, 3.0, -3.0])
@pytest.mark.parametrize(
    ("name", "formula"), list(zip(FIELD_NAMES, [vanilla, t_baseline, t_concat, deep], strict=True))
)
def test_fields_follow_their_formulas(name, formula, t):
    field, x = make_block(name).field, states()
    result = field(torch.tensor(t, dtype=torch.float64), x)
    np.testing.assert_allclose(result.detach(), formula(field, t, x.numpy()))


@pytest.mark.parametrize(("schedule", "shallow", "full"), [("grow", 0.0, 1.0), ("shrink", 1.0, 0.0)])
def test_time_decides_the_depth(schedule, shallow, full):
    field, x = make_block("deep", ode_depth_schedule=schedule).field, states().numpy()

    def at(t):
        return field(torch.tensor(t, dtype=torch.float64), states()).detach()

    np.testing.assert_allclose(at(shallow), t_concat(field.layers[0], shallow, x))
    np.testing.assert_allclose(at(full), deep(field, full, x))
    np.testing.assert_allclose(at(0.5), (t_concat(field.layers[0], 0.5, x) + deep(field, 0.5, x)) / 2)


class Growth(nn.Module):
    """dh/dt = rate · t · h, so h(1) = h(0) · exp(rate / 2)."""

    def __init__(self, rate):
        super().__init__()
        self.rate = nn.Parameter(torch.tensor(rate, dtype=torch.float64))

    def forward(self, t, x):
        return self.rate * t * x


@pytest.mark.parametrize("adjoint", [False, True])
@pytest.mark.parametrize(
    ("solver", "steps", "tolerance"),
    [("rk4", 2, 2e-3), ("rk4", 7, 1e-4), ("midpoint", 64, 1e-3), ("euler", 512, 1e-2), ("dopri5", 1, 1e-3)],
)
def test_block_solves_an_ode_with_a_known_solution(solver, steps, tolerance, adjoint):
    block, start = (
        OdeBlock(Growth(1.0), OdeOptions(ode_solver=solver, ode_steps=steps, adjoint=adjoint)),
        states(),
    )
    end, statistics, _ = block.solve(start)
    end.sum().backward()
    torch.testing.assert_close(end, start * math.exp(0.5), rtol=tolerance, atol=0)
    torch.testing.assert_close(
        block.field.rate.grad, start.sum() * math.exp(0.5) / 2, rtol=2 * tolerance, atol=0
    )
    times = statistics.evaluation_times()
    assert min(times) > -1e-9
    assert max(times) < 1 + 1e-9


@pytest.mark.parametrize("adjoint", [False, True])
def test_kinetic_energy_is_the_integral_of_the_squared_speed(adjoint):
    class Drift(Growth):
        def forward(self, t, x):
            return self.rate * t * torch.ones_like(x)

    block = OdeBlock(Drift(3.0), OdeOptions(ode_kinetic_penalty=0.5, adjoint=adjoint))
    penalty = block.solve(states()).penalty
    penalty.backward()
    assert penalty.item() == pytest.approx(0.5 * 3.0**2 / 3)
    assert block.field.rate.grad.item() == pytest.approx(0.5 * 2 * 3.0 / 3)


@pytest.mark.parametrize("name", FIELD_NAMES)
@pytest.mark.parametrize("solver", ["rk4", "dopri5"])
def test_adjoint_agrees_with_direct_gradients_for_every_parameter(name, solver):
    """The direct solve is a fine fixed-step one: an adaptive solver's step control ignores gradients."""
    by_adjoint = {"ode_solver": solver, "ode_steps": 48, "ode_rtol": 1e-5, "ode_atol": 1e-5, "adjoint": True}
    gradients = []
    for settings in ({"ode_steps": 64}, by_adjoint):
        block = make_block(name, ode_kinetic_penalty=0.1, ode_max_steps=2000, **settings)
        start = states().requires_grad_()
        end, _, penalty = block.solve(start)
        (end.square().sum() + penalty).backward()
        gradients.append([start.grad, *(parameter.grad for parameter in block.parameters())])
    for direct, adjoint in zip(*gradients, strict=True):
        assert (direct - adjoint).norm() < 0.03 * direct.norm()


@pytest.mark.parametrize("name", FIELD_NAMES)
@pytest.mark.parametrize("solver", list(SOLVERS.all()))
def test_the_backward_solve_gives_torchdiffeqs_gradients(name, solver, device):
    limits = {"ode_steps": 4, "ode_rtol": 3e-4, "ode_atol": 1e-4, "ode_max_steps": 500}
    block = make_block(name, ode_solver=solver, adjoint=True, **limits).to(device)
    start, span = states().to(device).requires_grad_(), torch.tensor([0, 1], device=device).double()
    # Otherwise torchdiffeq also controls the error of a gradient to t, which nothing uses.
    block.field.register_forward_pre_hook(lambda _, inputs: (inputs[0].detach(), inputs[1]))
    settings = (
        adaptive_settings(block.options) if block.options.adaptive else {"options": {"step_size": 1 / 4}}
    )
    if block.options.adaptive:
        settings["adjoint_options"] = settings["options"] | {"norm": "seminorm", "first_step": FIRST_STEP}
    ends = block(start), odeint_adjoint(block.field, start, span, method=solver, **settings)[-1]
    ours, theirs = (torch.autograd.grad(end.square().sum(), [start, *block.parameters()]) for end in ends)
    tolerance = 0.05 if solver == "adaptive_heun" else 1e-7  # torchdiffeq's starts from a slope nearby
    for own, other in zip(ours, theirs, strict=True):
        assert (own - other).norm() <= tolerance * other.norm()


def test_the_adjoint_copes_with_frozen_and_unused_weights():
    field = Growth(1.0).requires_grad_(False)
    field.unused, start = nn.Parameter(torch.ones(2)), states().requires_grad_()
    OdeBlock(field, OdeOptions(adjoint=True))(start).sum().backward()
    torch.testing.assert_close(start.grad, torch.full_like(start, math.exp(0.5)), rtol=2e-3, atol=0)
    assert field.rate.grad is None
    assert not field.unused.grad.any()


def test_a_backward_solve_that_stiffens_fails_after_bounded_work():
    block = OdeBlock(Growth(1.0), OdeOptions(ode_solver="dopri5", adjoint=True, ode_max_steps=5))
    end, statistics, _ = block.solve(states())
    block.field.rate.data.fill_(-300)
    with pytest.raises(SolverDiverged, match="max_num_steps"):
        end.sum().backward()
    assert len(statistics.backward) == 1 + 6 * 5


@pytest.mark.parametrize(("adjoint", "backward"), [(False, 0), (True, 8)])
def test_evaluations_are_counted_both_ways(adjoint, backward):
    block = make_block("t-concat", adjoint=adjoint)
    end, statistics, _ = block.solve(states())
    end.sum().backward()
    assert (len(statistics.forward), len(statistics.backward)) == (8, backward)


@torch.no_grad()
@pytest.mark.parametrize("solver", ["dopri5", "bosh3", "adaptive_heun"])
def test_on_a_grid_a_word_does_not_depend_on_its_batch_mates(solver):
    block, words = make_block("vanilla", ode_solver=solver, ode_max_steps=500), states()
    grid = block.choose_grid(states(50))
    crowd = torch.cat([words, 100 * states(20)])
    torch.testing.assert_close(
        block.solve_on_grid(crowd, grid)[:5], block.solve_on_grid(words, grid), rtol=0, atol=1e-12
    )
    torch.testing.assert_close(block.solve_on_grid(states(50), grid), block(states(50)), rtol=0, atol=1e-5)


@torch.no_grad()
def test_the_error_of_a_coarse_solve_is_measured():
    block = OdeBlock(Growth(1.0), OdeOptions(ode_solver="euler", ode_steps=1))
    assert block.relative_error(states(), block(states())) == pytest.approx(1 - math.exp(-0.5), rel=1e-3)


@pytest.mark.parametrize("rate", [-1e6, math.nan])
def test_a_stiff_or_broken_field_fails_after_bounded_work(rate):
    block, calls = OdeBlock(Growth(rate), OdeOptions(ode_solver="dopri5")), []
    block.field.register_forward_hook(lambda *_: calls.append(1))
    with pytest.raises(SolverDiverged):
        block(states())
    assert len(calls) <= 1 + 6 * 50


def test_divergence_in_the_adjoint_pass_is_named():
    block = make_block("t-concat", ode_solver="dopri5", adjoint=True)
    with pytest.raises(SolverDiverged, match=r"ODE solver diverged or stiffened \(non-finite"):
        (block(states()).sum() * math.nan).backward()


def test_under_autocast_the_ode_is_solved_in_float32():
    block, seen = make_block("t-concat", adjoint=True).float(), set()
    block.field.first.register_forward_hook(lambda module, inputs, output: seen.add(output.dtype))
    with torch.autocast("cpu", torch.bfloat16):
        block(states().bfloat16()).sum().backward()
    assert seen == {torch.float32}


@torch.no_grad()
@pytest.mark.parametrize(("solver", "steps"), [("rk4", 3), ("dopri5", 1), ("adaptive_heun", 1)])
def test_a_path_follows_the_known_solution_and_ends_where_decoding_does(solver, steps):
    block, start = OdeBlock(Growth(1.0), OdeOptions(ode_solver=solver, ode_steps=steps)), states()
    times, grid = [1, 0, 0.25, 1 / 3, 0.9, 0.25], block.choose_grid(start)
    path = block.path(start, times, grid)
    exact = torch.stack([start * math.exp(t * t / 2) for t in times], dim=1)
    torch.testing.assert_close(path, exact, rtol=1e-2 if solver == "adaptive_heun" else 1e-3, atol=0)
    assert torch.equal(path[:, 0], block.solve_on_grid(start, grid))
    assert torch.equal(path[:, 1], start)


def test_an_adaptive_solvers_steps_are_counted():
    statistics = OdeBlock(Growth(6.0), OdeOptions(ode_solver="dopri5")).solve(states()).statistics
    accepted, rejected = len(statistics.accepted), len(statistics.rejected)
    assert accepted > 1
    assert rejected > 0
    assert len(statistics.forward) == 1 + 6 * (accepted + rejected)


def test_a_block_takes_states_of_any_shape_and_keeps_nothing():
    block = make_block("t-concat", ode_kinetic_penalty=0.1)
    before = dict(vars(block))
    assert torch.equal(block(states(6).view(2, 3, DIM)), block(states(6)).view(2, 3, DIM))
    assert vars(block) == before


class Oscillator(nn.Module):
    """The Hamiltonian field of H = rate · (q² + p²) / 2, written with no thought for the gradient mode."""

    def __init__(self):
        super().__init__()
        self.rate = nn.Parameter(torch.tensor(1.0, dtype=torch.float64))

    def forward(self, t, x):
        (gradient,) = torch.autograd.grad(self.rate * x.square().sum() / 2, x, create_graph=True)
        by_q, by_p = gradient.chunk(2, dim=1)
        return torch.cat([by_p, -by_q], dim=1)


def rotated(x, angle):
    q, p = x.chunk(2, dim=1)
    return torch.cat([q * angle.cos() + p * angle.sin(), p * angle.cos() - q * angle.sin()], dim=1)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("solver", ["rk4", "dopri5"])
def test_a_field_may_differentiate_where_gradients_are_off(solver, mode):
    block = OdeBlock(Oscillator(), OdeOptions(ode_solver=solver, ode_steps=8))
    with mode():
        end = block(states())
        assert not torch.is_grad_enabled()
        assert not end.requires_grad
    torch.testing.assert_close(end, rotated(states(), block.field.rate.detach()), rtol=0, atol=2e-3)


@pytest.mark.parametrize("adjoint", [False, True])
def test_a_field_that_differentiates_gets_the_true_gradient(adjoint):
    block = OdeBlock(Oscillator(), OdeOptions(ode_steps=8, adjoint=adjoint, ode_kinetic_penalty=0.1))
    ends = block(states()), rotated(states(), block.field.rate)
    torch.testing.assert_close(
        *(torch.autograd.grad(end.sum(), block.field.rate) for end in ends), rtol=1e-4, atol=0
    )
