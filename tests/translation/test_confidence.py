import numpy as np
import pytest

from benchmarks.confidence import auc
from nodemt_cli.translation.confidence import confidence

SOURCE, TRANSLATION = "El gato duerme aquí.", "The cat sleeps here."


def test_it_falls_with_doubt_copied_words_and_problems():
    sure = confidence(SOURCE, TRANSLATION, [-0.01] * 6, 0)
    assert 0.8 < sure < 1
    assert 0 < confidence(SOURCE, TRANSLATION, [-3.0] * 6, 0) < 0.3
    assert confidence(SOURCE, "The cat duerme here.", [-0.01] * 6, 0) < sure
    assert confidence(SOURCE, TRANSLATION, [-0.01] * 6, 1) < sure


def test_copied_names_and_placeholders_cost_nothing():
    kept = "Roma {name} www.example.org"
    assert confidence(kept, kept, [-0.1], 0) == confidence("", kept, [-0.1], 0)


@pytest.mark.parametrize("scores", [[], [0.0], [-float("inf")], [1e-7]])
def test_it_stays_in_range_for_an_empty_translation(scores):
    assert 0 <= confidence("Hola", "", scores, 0) <= 1


def test_the_benchmarks_auc():
    assert auc(np.array([2.0, 1, 2, 3, 4]), np.arange(5)) == (0 + 0.5 + 1 + 1) / 4
