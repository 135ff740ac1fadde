import sys

import pytest

from benchmarks.measure import BenchmarkError, Race, Sample, run
from benchmarks.workspace import Workspace


def test_contenders_take_turns_and_are_compared_round_by_round():
    order, speeds = [], {"ours": iter([20, 90, 8]), "theirs": iter([10, 30, 2])}

    def contender(name):
        return lambda: order.append(name) or Sample(next(speeds[name]), 1)

    race = Race("words/s", {name: contender(name) for name in speeds}, rounds=3)
    assert order == ["ours", "theirs", "theirs", "ours", "ours", "theirs"]
    assert race.ratio("ours", "theirs") == "3.00x (2.00 to 4.00)"
    assert race.fastest("theirs", "ours") == "ours"


def test_a_failed_program_is_an_error_with_its_output():
    assert run(sys.executable, "-c", "import os; print(os.environ['A'])", env={"A": "b"}).output == "b\n"
    with pytest.raises(BenchmarkError, match="\nout of luck"):
        run(sys.executable, "-c", "raise SystemExit('out of luck')", env={})


def test_a_work_folder_is_not_reused_for_another_corpus(toy_text, tmp_path):
    corpus = Workspace(tmp_path, {"hw5": str(toy_text)}, 1, 1).corpus("hw5")
    assert Workspace(tmp_path, {"hw5": str(toy_text)}, 1, 1).corpus("hw5") == corpus
    with pytest.raises(BenchmarkError, match="another --work"):
        Workspace(tmp_path, {"hw5": "elsewhere"}, 1, 1)
