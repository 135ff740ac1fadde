import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from nodemt_cli.metrics.inputs import MAX_ROUGE_WORDS
from nodemt_cli.metrics.rouge import KINDS, paired_averages, sentence_scores

lines = st.lists(st.sampled_from("abcd"), max_size=70).map(" ".join)


def test_a_p_value_counts_the_observed_gap_so_it_is_never_zero():
    worse, better = np.zeros((30, 3, 3)), np.ones((30, 3, 3))
    assert paired_averages([worse, better], resamples=99)[1]["rouge1"]["p_value"] == 0.01


@settings(derandomize=True, deadline=None, max_examples=60)
@given(lines, lines, lines)
def test_scores_are_rouge_scores_own(hypothesis, first, second):
    expected = RougeScorer(list(KINDS)).score_multi([first, second], hypothesis)
    assert sentence_scores([hypothesis], [[first], [second]])[0].tolist() == list(
        map(list, expected.values())
    )


def test_the_longest_line_needs_no_table():
    words = list(map(str, range(MAX_ROUGE_WORDS)))
    assert sentence_scores([" ".join(words[::2])], [[" ".join(words)]])[0, -1, :2].tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("hypothesis", "reference", "f"),
    [("m k", "m+k+", 0), ("m+k+", "m+k+", 1), ("don t", "don't don't", 2 / 3)],
)
def test_the_references_own_letters_are_letters(hypothesis, reference, f):
    assert sentence_scores([hypothesis], [[reference]])[0, 0, -1] == pytest.approx(f)
