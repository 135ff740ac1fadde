"""A p-value means what it says."""

import random
from itertools import product

import numpy as np
import pytest

from nodemt_cli.metrics import compare, rouge, sacre, significance
from nodemt_cli.metrics.significance import p_value, pooled_p_value, t_tails

WORDS = [f"w{number}" for number in range(30)]
ALL = ("bleu", "chrf", "ter", "rouge")


def damaged(lines, rate, rng):
    return [" ".join("x" if rng.random() < rate else word for word in line.split()) for line in lines]


def starred(metric, rates, comparisons, monkeypatch):
    """How often the second of two synthetic systems, with these error rates, is starred."""
    monkeypatch.setattr(significance, "interval", lambda *_: {})  # which would double the time
    rng, count = random.Random(0), 0
    for _ in range(comparisons):
        references = [" ".join(rng.choices(WORDS, k=rng.randint(4, 9))) for _ in range(16)]
        systems = [damaged(references, rate, rng) for rate in rates]
        if metric == "rouge":
            entry = rouge.paired_averages([rouge.sentence_scores(each, [references]) for each in systems], 99)
            count += entry[1]["rougeL"]["p_value"] < 0.05
        else:
            scorer = sacre.build_metric(metric, "standard", "none", references)
            count += sacre.paired_scores(scorer, systems, [references], "standard", 99)[1]["p_value"] < 0.05
    return count


@pytest.mark.parametrize("metric", ["bleu", "rouge"])
def test_equal_systems_are_starred_about_one_time_in_twenty(metric, monkeypatch):
    assert 6 <= starred(metric, (0.3, 0.3), 300, monkeypatch) <= 23
    assert starred(metric, (0.4, 0.1), 10, monkeypatch) >= 9


@pytest.mark.parametrize(("lines", "expected"), [(1, 1), (2, 1 / 2), (3, 1 / 4)])
def test_a_few_lines_prove_nothing(lines, expected):
    references = ["the cat sat on the mat"] * lines
    _, better = compare([["a dog"] * lines, references], references, ALL)
    assert [entry["p_value"] for entry in better.values()] == pytest.approx([expected] * 6, abs=0.05)


def test_the_p_value_approaches_that_of_all_swaps_and_is_two_sided():
    first, second = np.random.default_rng(3).integers(1, 9, (2, 8, 2)).astype(float)

    def ratio(total):
        return total[0] / total[1]

    gaps = [
        abs(ratio(np.where(swap, second, first).sum(0)) - ratio(np.where(swap, first, second).sum(0)))
        for swap in np.array(list(product([False, True], repeat=8)))[:, :, None]
    ]
    exact = np.mean(np.array(gaps) >= gaps[0])
    assert p_value(first, second, ratio, 4000) == pytest.approx(exact, abs=0.02)
    assert p_value(first, second, ratio, 99) == p_value(second, first, ratio, 99)


def test_the_signature_names_both_methods():
    (alone,), (_, second) = (compare([["a b"]] * count, ["a b"], ["bleu"], resamples=9) for count in (1, 2))
    assert "|bs:9|seed:12345|" in alone["bleu"]["signature"]
    assert "|bs:9|ar:9|seed:12345|" in second["bleu"]["signature"]


def starred_over_seeds(seeds, luck, taste, lead=0.0, trials=600):
    """The share of stars. A sentence's score has noise of size 1, a seed's `luck`, and a system's `taste`."""
    rng = np.random.default_rng(0)

    def system(count, mean):
        scores = rng.normal(mean, luck, (count, 1)) + rng.normal(0, taste, 40) + rng.normal(size=(count, 40))
        return list(scores[:, :, None])

    pairs = ((system(seeds[0], 0), system(seeds[1], lead)) for _ in range(trials))
    return np.mean([pooled_p_value(*pair, lambda total: total[0], 0) < 0.05 for pair in pairs])


@pytest.mark.parametrize(
    ("seeds", "luck", "taste"),
    [((3, 3), 0, 0), ((3, 3), 1, 0), ((3, 3), 0, 1), ((3, 3), 0.3, 1), ((1, 3), 1, 0), ((5, 2), 0.3, 1)],
)
def test_equal_systems_are_starred_about_one_time_in_twenty_however_their_seeds_vary(seeds, luck, taste):
    assert 0.025 <= starred_over_seeds(seeds, luck, taste) <= 0.08


def test_a_real_lead_is_found_through_the_seeds_noise():
    assert starred_over_seeds((3, 3), 0.1, 0.1, lead=0.8, trials=50) > 0.85


def test_identical_outputs_and_a_few_lines_prove_nothing_over_seeds():
    same, better = [np.ones((3, 1))] * 3, [np.full((3, 1), 2.0)] * 3
    assert [pooled_p_value(same, other, sum, 0) for other in (same, better)] == [1, 1 / 4]


@pytest.mark.parametrize(("t", "freedom"), [(12.706, 1), (4.303, 2), (2.776, 4), (1.962, 1000)])
def test_students_tails_match_the_tables(t, freedom):
    assert t_tails(t, freedom) == pytest.approx(0.05, abs=1e-4)
