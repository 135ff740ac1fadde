import json

import pytest
import toy
from running import succeed

from nodemt_cli.decoding.segments import Segment, cut_segment
from nodemt_cli.model.translation_model import load_models
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request


def test_input_is_read_a_window_at_a_time(toy_run):
    endless = iter(lambda: Request("uno dos"), None)
    translator = toy.translator(load_models([toy_run / toy.BEST.name]), TranslationOptions())
    assert next(translator.translate(endless, window=3)).text == "one two"


@pytest.mark.parametrize("stop", ".۔։።")
def test_segments_end_where_sentences_do(stop):
    segments = cut_segment(Segment(0, 0, [*f"ab{stop}cdefg?h"]), 4)
    assert [(piece.offset, "".join(piece.tokens)) for piece in segments] == [
        (0, f"ab{stop}"),
        (3, "cdef"),
        (7, "g?h"),
    ]


@pytest.mark.parametrize(
    "solver", [["--ode-solver", "euler", "--ode-steps", 1], ["--ode-solver", "bosh3", "--ode-rtol", 0.5]]
)
def test_another_solver_decodes_as_a_checkpoint_that_names_it_does(train, toy_run, solver):
    def score(*flags):
        out = succeed("generate", "--input", "-", "--format", "jsonl", *flags, stdin=b"uno Zab dos\n").out
        return json.loads(out)["score"]

    train("--finetune-from-model", toy_run / toy.BEST.name, "--lr", 0, "--max-update", 1, *solver)
    assert score("--path", toy_run, *solver) == score("--path", toy.LAST) != score("--path", toy_run)


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        (["--ode-rtol", 0.1], "--ode-rtol has no effect, since heun3 takes fixed steps"),
        (["--ode-solver", "dopri5", "--ode-steps", 4], "--ode-steps has no effect, since dopri5 adapts"),
    ],
)
def test_a_setting_that_the_solver_does_not_use_gets_a_warning(toy_run, flags, warning):
    assert warning in succeed("interactive", "--path", toy_run, *flags, stdin=b"uno\n").err
