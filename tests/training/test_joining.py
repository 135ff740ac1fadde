"""Augmentation joins pairs end to end. The sentences here are synthetic."""

import shutil
from collections import Counter
from pathlib import Path
from random import Random

import pytest
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.training.batches.joining import Joiner

PAIRS = {
    "El gato duerme.": "The cat sleeps.",
    "Ana ve el gato.": "Ana sees the cat.",
    "Sí, el gato ve a Ana.": "Yes, the cat sees Ana.",
    "¿Duerme el gato?": "Does the cat sleep?",
    "gato negro": "black cat",
    "<bt> El perro come.": "The dog eats.",
}
SUBWORDS = ["--tokenizer", "sentencepiece", "--vocab-size", 330]


@pytest.fixture
def corpus_of(nodemt):
    def corpus_of(*flags):
        for lang, lines in {"es": PAIRS, "en": PAIRS.values()}.items():
            Path(f"train.{lang}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        splits = ["--valid-size", 0, "--test-size", 0]
        succeed("preprocess", "-s", "es", "-t", "en", *splits, "--symbols", "<bt>", *flags)
        return Corpus("data-bin")

    return corpus_of


def joinings(corpus, rows, **limits):
    """Every way in which these pairs come out as one batch."""
    joiner, pairs = Joiner(corpus, 1, **limits), [corpus.pair("train", row) for row in rows]
    decode = corpus.source.pipeline.decode, corpus.target.pipeline.decode
    return {
        tuple(f"{decode[0](source)} | {decode[1](target)}" for source, target in joiner(pairs, Random(seed)))
        for seed in range(30)
    }


@pytest.mark.parametrize("flags", [[], SUBWORDS], ids=["words", "subwords"])
def test_both_sides_are_joined_alike_into_natural_text(corpus_of, flags):
    corpus = corpus_of(*flags)
    assert joinings(corpus, [0, 1]) == {
        ("El gato duerme. Ana ve el gato. | The cat sleeps. Ana sees the cat.",),
        ("El gato duerme, Ana ve el gato. | The cat sleeps, Ana sees the cat.",),
    }
    assert joinings(corpus, [3, 0]) == {
        ("¿Duerme el gato? El gato duerme. | Does the cat sleep? The cat sleeps.",)
    }
    assert joinings(corpus, [4, 4]) == {("gato negro, gato negro | black cat, black cat",)}


def test_a_clause_starts_in_lower_case(corpus_of):
    assert ("Ana ve el gato, el gato duerme. | Ana sees the cat, the cat sleeps.",) in joinings(
        corpus_of(), [1, 0]
    )


def test_a_tag_stays_at_the_start_of_pairs_that_all_had_it(corpus_of):
    for untagged, tagged in joinings(corpus_of(), [5, 0, 5]):
        assert untagged == "El gato duerme. | The cat sleeps."
        assert tagged.startswith("<bt> El perro come")
        assert (tagged.count("<bt>"), tagged.count("perro")) == (1, 2)


def test_no_source_outgrows_a_model_of_fixed_length(corpus_of):
    corpus = corpus_of()
    assert {len(batch) for batch in joinings(corpus, [0] * 12)} == {3, 4, 6}
    assert {len(batch) for batch in joinings(corpus, [0] * 12, max_source_tokens=10)} == {6}
    assert {len(batch) for batch in joinings(corpus, [0] * 12, max_source_tokens=9)} == {12}


def test_new_runs_join_pairs_and_old_or_plain_ones_do_not(corpus_of, monkeypatch):
    def sentences_in_batches(**options):
        sizes = Counter()

        def callback(status):
            if status.update == 1:
                status.network.register_forward_pre_hook(
                    lambda _, given: sizes.update([len(given[0].source.ids)])
                )

        nodemt_cli.train(
            arch="gru-gru", hidden_size=8, max_update=30, force=True, callback=callback, **options
        )
        return sizes

    corpus_of()
    assert 0 < sum(count for size, count in sentences_in_batches().items() if size < 6) < 12
    assert sentences_in_batches(join_pairs=0).keys() == {6}
    assert sentences_in_batches(augment=False).keys() == {6}
    shutil.copytree(Path(__file__).parents[1] / "stored" / "v2", "old")
    monkeypatch.chdir("old")
    succeed("train", *toy.train_flags(), "--max-update", toy.records(toy.LOG)[-1]["update"] + 1)
    assert '"join_pairs": 0.0' in (toy.RUN / "run.json").read_text()
