"""How training uses a word list."""

from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pytest
import toy
from running import succeed

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import MultilingualCorpus, mixed, reversed_corpus
from nodemt_cli.training.batches import augmentation, substitution
from nodemt_cli.training.batches.augmentation import Augmenter
from nodemt_cli.training.batches.weights import given_weights, tokens_by_part
from nodemt_cli.training.options import TrainOptions

# Synthetic words. Nouns and verbs have their own endings in both languages.
NOUNS = {f"{a}u{b}ino": f"{b}e{a}ock" for a in "bcdf" for b in "glm"}
VERBS = {f"{a}i{b}aba": f"{b}o{a}ted" for a in "bcdf" for b in "glm"}
NEW_NOUNS, NEW_VERBS = {"belino": "lecock", "fagino": "mudock"}, {"dulaba": "gilted", "cofaba": "falted"}
COMMON = dict([next(iter(NOUNS.items()))])


@pytest.fixture
def corpus_of(nodemt, monkeypatch):
    monkeypatch.setattr(substitution, "BATCH_SHARE", 1)
    monkeypatch.setattr(augmentation, "BATCH_PROBABILITY", 0)

    def corpus_of(entries, *flags):
        random = Random(0)
        rows = [(random.choice([*NOUNS]), random.choice([*VERBS])) for _ in range(200)]
        Path("train.es").write_text("".join(f"Ya {verb} el {noun}.\n" for noun, verb in rows))
        Path("train.en").write_text("".join(f"The {NOUNS[noun]} {VERBS[verb]}.\n" for noun, verb in rows))
        Path("words").write_text("".join(f"{source}\t{target}\n" for source, target in entries.items()))
        held_out = ("--valid-size", 0, "--test-size", 0)
        succeed("preprocess", "-s", "es", "-t", "en", *held_out, "--lexicon", "words", *flags)
        return Corpus("data-bin")

    return corpus_of


@pytest.mark.parametrize("flags", [(), ("--tokenizer", "sentencepiece", "--vocab-size", 400)])
def test_rare_entries_replace_words_of_their_kind_on_both_sides(corpus_of, flags):
    corpus, used = corpus_of(NEW_NOUNS | NEW_VERBS | COMMON, *flags), Counter()
    before = corpus.pairs("train", np.arange(200))
    for (old, _), (source, target) in zip(before, Augmenter(corpus, False)(before, Random(0)), strict=True):
        _, verb, _, noun = corpus.source.pipeline.decode(source)[:-1].split()
        if noun in NOUNS | NEW_NOUNS and verb in VERBS | NEW_VERBS:
            expected = f"The {(NOUNS | NEW_NOUNS)[noun]} {(VERBS | NEW_VERBS)[verb]}."
            assert corpus.target.pipeline.decode(target) == expected
            used.update({noun, verb} - set(corpus.source.pipeline.decode(old)[:-1].split()))
    assert used.total() > 140  # half of the entries would fit by chance
    assert min(used[word] for word in NEW_NOUNS | NEW_VERBS) > 3 * used[next(iter(COMMON))]


def test_an_entry_that_would_widen_the_batch_too_much_is_not_used(corpus_of):
    corpus = corpus_of({"uno dos tres seis diez": "one two three six ten"})
    pairs = corpus.pairs("train", np.arange(50))
    assert Augmenter(corpus, swaps=False)(pairs, Random(0)) == pairs


@pytest.mark.parametrize(("count", "share"), [(10, 0.02), (1000, 0.1)])
def test_a_long_list_does_not_outweigh_the_sentences(corpus_of, count, share):
    corpus = corpus_of({f"palabra{n}": f"word{n}" for n in range(count)})
    weights = given_weights(corpus, corpus.parts, TrainOptions())
    sentences, entries = weights * tokens_by_part(corpus, corpus.splits["train"].target)
    assert entries / sentences == pytest.approx(share)


def test_other_data_does_not_let_a_list_outweigh_its_own_sentences(corpus_of):
    corpus = corpus_of({f"palabra{n}": f"word{n}" for n in range(1000)})
    succeed("preprocess", "-s", "es", "-t", "en", "--valid-size", 0, "--test-size", 0, "--destdir", "plain")
    alone, plain = given_weights(corpus, corpus.parts, TrainOptions()), Corpus("plain")
    for more in (mixed(corpus, plain), MultilingualCorpus([corpus, reversed_corpus(plain)], [], {})):
        assert given_weights(more, more.own_parts, TrainOptions())[:2] == pytest.approx(alone)


def test_a_run_with_a_word_list_resumes_exactly(corpus_of):
    corpus_of(NEW_NOUNS | NEW_VERBS)
    flags = ("train", *toy.train_flags("transformer-quick"), "--lr-scheduler", "fixed", "--max-update")
    succeed(*flags, 4, "--save-dir", "whole")
    succeed(*flags, 2)
    succeed(*flags, 4)
    toy.assert_same_weights(toy.LAST, Path("whole") / toy.LAST.name)
