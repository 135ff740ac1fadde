from dataclasses import replace

import pytest
import toy

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.training.validation import check_solver


@pytest.mark.parametrize("side", [0, 1])
def test_the_solvers_error_is_that_of_the_worse_side(toy_data, side):
    network = toy.small_model("node-t-concat", Corpus(toy_data)).network.eval()
    block = network.ode_blocks[side]
    block.options = replace(block.options, ode_solver="euler", ode_steps=1)
    result = check_solver(network)
    assert result["solver_times"] == [0]
    assert result["solver_error"] > 0.1
