"""A test set that the model has trained on gets a warning."""

import itertools
import shutil
from pathlib import Path

import pytest
from running import succeed
from toy import BEST, LAST

from nodemt_cli.data import seen_pairs, sequences
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.seen_pairs import SeenPairs

TRAIN = ["train", "--arch", "gru-gru", "--hidden-size", 8, "--no-augment", "--max-update", 1]
GENERATE = ["generate", "--beam", 1, "--max-len-b", 1, "--as-is"]


@pytest.fixture
def cut(nodemt):
    """The 120 orders of five synthetic words, so only their order tells the pairs apart."""
    for code, words in {"es": "uno dos tres cuatro cinco", "en": "one two three four five"}.items():
        lines = map(" ".join, itertools.permutations(words.split()))
        Path(f"all.{code}").write_text("".join(f"{line}\n" for line in lines))
    flags = ["-s", "es", "-t", "en", "--trainpref", "all", "--valid-size", 0, "--test-size", 20]
    return lambda *more: succeed("preprocess", *flags, "--tokenizer", "space", *more)


def held_out():
    return set(Corpus("data-bin").raw("test")[0])


def test_new_splits_of_the_same_corpus_get_a_warning_that_counts(cut):
    cut()
    first = held_out()
    succeed(*TRAIN)
    assert "warning" not in succeed(*GENERATE).err
    cut("--seed", 2)
    warning = f"trained on {len(held_out() - first)} of 20 test pairs"
    succeed(*TRAIN, "--finetune-from-model", BEST, "--save-dir", "tuned")
    succeed("average", BEST, "--output", "mean.pt")
    assert all(warning in succeed(*GENERATE, "--path", path).err for path in (BEST, "tuned", "mean.pt"))


def test_of_a_large_corpus_an_even_sample_is_kept(cut, monkeypatch):
    monkeypatch.setattr(seen_pairs, "MAX_HASHES", 30)
    monkeypatch.setattr(sequences, "BLOCK_IDS", 30)
    cut()
    corpus = Corpus("data-bin")
    seen = SeenPairs.of(corpus)
    train, test = (
        zip(*(corpus.pair(name, row) for row in range(len(split))), strict=True)
        for name, split in corpus.splits.items()
    )
    assert seen.count(*train) == (30, 30)
    assert seen.count(*test)[0] == 0


def test_a_checkpoint_that_does_not_know_its_pairs_doubts_other_data(cut):
    shutil.copytree(Path(__file__).parents[1] / "stored/v1", ".", dirs_exist_ok=True)
    assert "warning" not in succeed(*GENERATE, "--path", LAST).err
    cut("--force")
    assert "does not say on which pairs" in succeed(*GENERATE, "--path", LAST).err
