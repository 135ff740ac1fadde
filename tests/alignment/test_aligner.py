"""Aligning synthetic sentences in two made-up languages, and public documents."""

import random

import numpy as np
import pytest

from benchmarks.alignment import missing_sentences, text_berg
from nodemt_cli.alignment.aligner import align
from nodemt_cli.alignment.evidence import Sentence
from nodemt_cli.alignment.inputs import split_paragraph


def synthetic(count, seed=0, words=(3, 25), numbers=False):
    """Sentences and their word-by-word translations. No word is shared, except for any `numbers`."""
    rng = random.Random(seed)
    lexicon = [
        ["".join(rng.choices(letters, k=5)) for letters in ("abcdefgh", "mnopqrst")] for _ in range(300)
    ]
    sentences = [rng.choices(lexicon, k=rng.randint(*words)) for _ in range(count)]
    ends = [f" {number}." if numbers and number % 5 == 0 else "." for number in range(count)]
    return [
        [" ".join(word[side] for word in s) + end for s, end in zip(sentences, ends, strict=True)]
        for side in (0, 1)
    ]


def aligned(sources, targets, encoder=None):
    (beads,) = align([(list(map(Sentence, sources)), list(map(Sentence, targets)))], encoder)
    return [(" ".join(sources[i] for i in b.source), " ".join(targets[j] for j in b.target)) for b in beads]


def test_merged_split_and_missing_sentences():
    sources, targets = synthetic(150)
    pairs = list(zip(sources, targets, strict=True))
    for index, size in [(120, 3), (80, 2), (20, 2)]:
        pairs[index : index + size] = [tuple(map(" ".join, zip(*pairs[index : index + size], strict=True)))]
    del pairs[100 - 2], pairs[50 - 1]
    sources[120:123], sources[20:22] = [" ".join(sources[120:123])], [" ".join(sources[20:22])]
    targets[80:82] = [" ".join(targets[80:82])]
    del sources[50 - 1], targets[100 - 1]
    assert aligned(sources, targets) == pairs


def test_the_learned_lexicon_finds_gaps_that_lengths_cannot():
    sources, targets = synthetic(300, words=(4, 9))
    kept = [index for index in range(300) if index % 15 != 7]
    assert aligned(sources, [targets[i] for i in kept]) == [(sources[i], targets[i]) for i in kept]


def test_a_missing_chapter_is_skipped():
    sources, targets = synthetic(600, numbers=True)
    kept = [*range(100), *range(500, 600)]
    assert aligned([sources[i] for i in kept], targets) == [(sources[i], targets[i]) for i in kept]


@pytest.mark.parametrize("count", [30, 300])
def test_unrelated_documents_give_no_pair(count):
    sources, targets = synthetic(2 * count)
    assert aligned(sources[:count], targets[count:]) == []


def test_an_encoder_aligns_what_nothing_else_can():
    sources, targets = synthetic(12, words=(3, 3))
    vectors = dict(zip(sources + targets, np.tile(np.eye(12), (2, 1)), strict=True))
    del sources[4]
    expected = list(zip(sources, targets[:4] + targets[5:], strict=True))
    assert aligned(sources, targets) != expected
    assert aligned(sources, targets, lambda texts: np.array([vectors[text] for text in texts])) == expected


@pytest.mark.parametrize(
    ("code", "sentences"),
    [
        ("en", ['He said "it is late.', "We left.", '"Are you sure?" she asked.', '"Yes."', "It was over."]),
        ("fr", ["Il est parti.", "« Viens ici. »", "Elle est venue."]),
        ("de", ["Er ging.", "„Komm her.“", "Sie kam."]),
    ],
)
def test_sentences_are_split_inside_quotes(code, sentences):
    assert [sentence.text for sentence in split_paragraph(" ".join(sentences), code)] == sentences


def test_the_dev_article_of_text_berg(shared_data):
    assert text_berg(shared_data / "textberg", "dev", None).f1 > 0.87


def test_flores_with_missing_sentences(shared_data, tmp_path):
    scores = missing_sentences(shared_data / "flores" / "dev", tmp_path)
    assert scores.precision > 0.97
    assert scores.recall > 0.97
