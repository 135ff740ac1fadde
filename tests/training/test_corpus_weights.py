from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import toy
from running import succeed

from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.training.batches.weights import weighted
from nodemt_cli.training.options import TrainOptions


@pytest.fixture
def two_corpora(nodemt):
    """40 pairs of as many lengths, one of which is dropped, and then 5 pairs."""
    for name, lines in {
        "large": ["a " * n for n in range(41)],
        "small": ["b " * n for n in range(1, 6)],
    }.items():
        for code in ("es", "en"):
            Path(f"{name}.{code}").write_text("".join(f"{line}\n" for line in lines))
    files = ["--trainpref", "large", "--trainpref", "small", "--valid-size", 0, "--test-size", 0]
    succeed("preprocess", "-s", "es", "-t", "en", *files)
    return Corpus("data-bin")


def batches_of(corpus, weights, max_tokens, max_sentences):
    plain = Batches(corpus, "train", corpus.source, corpus.target, max_tokens, max_sentences)
    return weighted(plain, TrainOptions(corpus_weights=weights))


def test_the_folder_remembers_each_pairs_corpus(two_corpora):
    assert [(part.name, part.pairs) for part in two_corpora.parts] == [("large.es", 40), ("small.es", 5)]
    assert [two_corpora.pair("train", row)[0][0] for row in (39, 40)] == ["a", "b"]


def test_an_epoch_draws_each_corpus_by_its_weight(two_corpora):
    batches = batches_of(two_corpora, "0.25,3", None, 5)
    drawn = [Counter(np.concatenate(batches.plan(1, epoch)).tolist()) for epoch in range(40)]
    for epoch in drawn:
        assert [epoch[row] for row in range(40, 45)] == [3] * 5
        assert epoch.total() == 25
    assert len(sum(drawn, Counter())) == 45  # in time, every pair


def test_every_epoch_has_as_many_batches_and_each_keeps_the_limit(two_corpora):
    batches = batches_of(two_corpora, "0.5,1", 60, None)
    for plan in (batches.plan(1, epoch) for epoch in range(10)):
        assert len(plan) == len(batches)
        assert all(len(pairs) * batches.source_lengths[pairs].max() <= 60 for pairs in plan)


def test_a_weighted_run_resumes_exactly(two_corpora, train):
    def run(updates, *flags):
        weights = ["--corpus-weights", "0.3,2", "--lr-scheduler", "fixed", "--batch-size", 8]
        return train(*weights, "--max-update", updates, *flags, arch="gru-gru", data="data-bin")

    assert "87% large.es, 13% small.es" in run(8, "--save-dir", "whole").err
    run(4), run(8)
    toy.assert_same_weights(toy.LAST, Path("whole") / toy.LAST.name)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("1,2,3", "each of the 2 corpora of data-bin: large.es, small.es"),
        ("0,0", "leaves no pair"),
        *((weights, "must be numbers from 0 to 1000") for weights in ("1;5", "1,-1", "1,nan", "1,1e9", "1,")),
    ],
)
def test_wrong_weights_are_refused(two_corpora, train, weights, message):
    assert message in train("--corpus-weights", weights, arch="gru-gru", data="data-bin", code=2).err


def test_the_default_model_plans_for_the_weighted_epoch(two_corpora):
    flags = ["--max-update", 1, "--embed-dim", 8, "--force", "--corpus-weights"]
    assert "--dropout 0.1 " in succeed("train", *flags, "1,1").err
    assert "--dropout 0.25 " in succeed("train", *flags, "0,1").err
