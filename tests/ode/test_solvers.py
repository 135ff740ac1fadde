import math
from itertools import pairwise
from pathlib import Path

import pytest
import torch
import toy
from running import succeed
from torch import nn
from torchdiffeq import odeint

import nodemt_cli
from nodemt_cli import UsageError, parts, register_solver
from nodemt_cli.core.products import bf16_matmuls
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.ode.dynamics import ConcatDynamics, training_dynamics

EXAMPLE = Path(__file__).parents[2] / "examples" / "user_dir"
pytestmark = pytest.mark.usefixtures("forget_user_code")


def results(dtype=torch.float64, bf16=False, dim=6, words=5, **settings):
    """Return h(1), and the gradients of h(0) and of the weights."""
    torch.manual_seed(0)
    block = parts.OdeBlock.from_options(dim, parts.OdeOptions(**settings)).to(dtype)
    start = torch.randn(words, dim, dtype=dtype, requires_grad=True)
    with bf16_matmuls(bf16):
        end, _, penalty = block.solve(start)
    return [end, *torch.autograd.grad(end.square().sum() + (penalty or 0), [start, *block.parameters()])]


def distance(ours, theirs):
    return max(((own - other).norm() / other.norm()).item() for own, other in zip(ours, theirs, strict=True))


@torch.no_grad()
@pytest.mark.parametrize("solver", ["bosh3", "dopri5"])
def test_adaptive_solves_take_torchdiffeqs_steps(solver):
    torch.manual_seed(0)
    options = parts.OdeOptions(ode_solver=solver, ode_rtol=1e-5, ode_atol=1e-6, ode_max_steps=500)
    block, start = parts.OdeBlock.from_options(6, options).double(), torch.randn(5, 6).double()
    span = torch.tensor([0.0, 1.0]).double()
    control = {"first_step": 1.0, "step_t": span}
    expected = odeint(block.field, start, span, method=solver, rtol=1e-5, atol=1e-6, options=control)[-1]
    end, statistics, _ = block.solve(start)
    assert statistics.rejected
    torch.testing.assert_close(end, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("adjoint", [False, True])
def test_a_function_and_a_tableau_of_one_method_agree(adjoint):
    @register_solver("mine")
    def midpoint(f, x, times):
        for t, end in pairwise(times):
            x = x + (end - t) * f((t + end) / 2, x + (end - t) / 2 * f(t, x))
        return x

    both = (results(ode_solver=name, adjoint=adjoint, ode_kinetic_penalty=3) for name in ("mine", "midpoint"))
    assert distance(*both) < 1e-12


@pytest.mark.parametrize("solver", ["ralston", "implicit-midpoint", "fehlberg"])
def test_registered_solvers_converge_under_the_adjoint(solver):
    @register_solver("fehlberg")
    class Fehlberg(parts.RungeKutta):
        stages, result = [[1], [1 / 4, 1 / 4]], [1 / 6, 1 / 6, 2 / 3]
        error, order = [-1 / 3, -1 / 3, 2 / 3], 3

    import_user_dir(EXAMPLE)
    limits = {"ode_steps": 32, "ode_rtol": 1e-5, "ode_atol": 1e-5, "ode_max_steps": 999}
    assert parts.OdeOptions(ode_solver=solver).adaptive == (solver == "fehlberg")
    assert distance(results(ode_solver=solver, adjoint=True, **limits), results(ode_steps=32)) < 0.03


@pytest.mark.parametrize(
    ("tableau", "message"),
    [
        ({"stages": [0.5], "result": [0, 1]}, "lists of finite numbers"),
        ({"result": [math.nan]}, "lists of finite numbers"),
        ({"stages": [[0, 0], [0.5, 0]], "result": [0, 1]}, "rows of 1, 2, 3"),
        ({"stages": [[1]], "result": [0.5, 0.4]}, "adds up to 0.9"),
        ({"stages": [[1]], "result": [0.5, 0.5], "error": [1, 0], "order": 2}, "adds up to 0"),
        ({"stages": [[1]], "result": [0.5, 0.5], "error": [-0.5, 0.5]}, "needs an `order`"),
    ],
)
def test_a_wrong_tableau_is_refused(tableau, message):
    with pytest.raises(UsageError, match=message):
        register_solver("mine")(type("Mine", (parts.RungeKutta,), tableau))


def test_a_wrong_function_is_refused():
    with pytest.raises(UsageError, match=r"a function \(f, x, times\)"):
        register_solver("mine")(lambda f, t, x, dt: x)
    register_solver("forgetful")(lambda f, x, times: None)
    with pytest.raises(UsageError, match="'forgetful' must keep x a tensor"):
        results(ode_solver="forgetful")


def test_the_checks_find_a_solver_that_ignores_the_time(monkeypatch):
    from nodemt_cli.api import checks

    @register_solver("mine")
    def euler(f, x, times):
        for _ in times[1:]:
            x = x + times[1] * f(0, x)
        return x

    monkeypatch.setattr(checks, "CHECKS", [checks.solvers_converge])
    with pytest.raises(UsageError, match="The solver 'mine' gets dx/dt"):
        nodemt_cli.check_architecture("node-vanilla", ode_solver="mine", embed_dim=8)


def test_a_checkpoint_names_its_missing_solver(train, nodemt, toy_data, forget_user_code):
    flags = ["--ode-solver", "implicit-midpoint", "--adjoint", "--max-update", 1]
    train("--user-dir", EXAMPLE, *flags)
    forget_user_code()
    error = " ".join(nodemt("generate", toy_data).err.split())
    assert f"{toy.BEST}: There is no ODE solver 'implicit-midpoint'" in error
    assert "give --user-dir" in error
    assert "no ODE solver 'implicit-midpoint'" in train(*flags, code=2).err
    flags = ["--input", "-", "--user-dir", EXAMPLE, "--ode-solver", "ralston"]
    assert succeed("generate", *flags, stdin=b"uno\n").out.strip()


@pytest.mark.parametrize("solver", ["midpoint", "heun3"])
def test_t_concats_written_out_adjoint_equals_autograds(solver):
    """Doubles are never rounded to bfloat16, but they take the same path."""
    options = parts.OdeOptions(adjoint=True)
    with bf16_matmuls(True):
        assert isinstance(training_dynamics(parts.TimeConcatenated(6, options), options), ConcatDynamics)
    assert distance(*(results(bf16=fast, ode_solver=solver, adjoint=True) for fast in (True, False))) < 1e-12


@pytest.mark.parametrize("adjoint", [False, True])
def test_fixed_steps_in_bf16_are_right_to_about_two_digits(adjoint):
    both = (results(torch.float32, bf16, 64, 131, adjoint=adjoint) for bf16 in (True, False))
    assert 0 < distance(*both) < 0.03


def test_an_adaptive_solver_never_meets_bf16():
    both = (
        results(torch.float32, bf16, 64, 131, adjoint=True, ode_solver="dopri5") for bf16 in (True, False)
    )
    assert distance(*both) == 0


def test_a_step_that_overflows_is_only_rejected():
    class Cubic(nn.Module):
        def forward(self, t, x):
            return -(x**3)

    end = parts.OdeBlock(Cubic(), parts.OdeOptions(ode_solver="dopri5"))(torch.full((1, 1), 10.0))
    assert end.item() == pytest.approx(2.01**-0.5, rel=0.01)
