import numpy as np

import nodemt_cli
from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.cutting import cut_batches


def test_a_long_sentence_does_not_shrink_the_batches_after_it():
    assert cut_batches(np.array([6, 2, 2, 2]), 6, None) == [slice(0, 1), slice(1, 4)]


def test_the_token_limit_holds_for_the_target_too(tmp_path):
    (tmp_path / "train.es").write_text("uno\n" * 8)
    (tmp_path / "train.en").write_text("the one and\n" * 8)
    nodemt_cli.preprocess(
        source_lang="es", target_lang="en", trainpref=tmp_path / "train", destdir=tmp_path / "data"
    )
    corpus = Corpus(tmp_path / "data")
    batches = Batches(corpus, "train", corpus.source, corpus.target, 8, None)
    assert [batches.target_tokens(pairs) for pairs in batches.plan()] == [8] * 4
