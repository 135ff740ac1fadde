"""Filters, splits and vocabularies, on synthetic pairs."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from running import overridable

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.preprocessing import spool
from nodemt_cli.preprocessing.splits import connected_groups

NUMBERED = [(f"uno s{i // 2}", f"one t{i // 3}" if i % 6 < 4 else f"one u{i}") for i in range(300)]


def write(name, pairs):
    for side, code in enumerate(("es", "en")):
        Path(f"{name}.{code}").write_text("".join(f"{pair[side]}\n" for pair in pairs), "utf-8")


@pytest.fixture
def prepare(nodemt):
    def run(pairs, options=""):
        write("train", pairs)
        result = nodemt(
            "preprocess", *overridable("--tokenizer", "space"), *f"-s es -t en --json {options}".split()
        )
        assert result.code == 0, result.err
        return json.loads(result.out)["splits"]

    return run


def stored(split="train"):
    corpus = Corpus("data-bin")
    pairs = corpus.splits[split]
    return [
        (
            corpus.source.pipeline.decode([corpus.source_types[i] for i in pairs.source[row]]),
            corpus.target.pipeline.decode([corpus.target_types[i] for i in pairs.target[row]]),
        )
        for row in range(len(pairs))
    ]


def test_length_limits_are_inclusive_and_each_drop_has_one_reason(prepare):
    pairs = [
        ("a b", "c d"),
        ("a", "c d e f g"),
        ("a b c d", "e f g h"),
        ("a b c d e", "f g"),
        ("a b c d", "e f"),
    ]
    train = prepare([*pairs, ("a b c", "d e")], "--min-len 2 --max-len 4 --max-ratio 1.5")["train"]
    assert train["dropped"] == {"too_short": 1, "too_long": 1, "ratio": 1}
    assert train["dropped_lines"]["ratio"] == {"train.es": [5]}
    assert stored() == [pairs[0], pairs[2], ("a b c", "d e")]


def test_prefixes_are_plain_strings_normalised_like_the_text(prepare):
    pairs = [("a", "I'm here"), ("b", "I made it"), ("c", "You are"), ("d", "He is")]
    prepare(pairs, "--normalize ascii --lowercase --target-prefixes I'm,he")
    assert [source for source, _ in stored()] == ["a", "b", "d"]


def test_dedupe_keeps_the_first_of_each_pair(prepare):
    assert prepare([("a", "b"), ("a", "c"), ("a ", "b"), ("b", "a")], "--dedupe")["train"]["dropped"] == {
        "duplicate": 1
    }
    assert stored() == [("a", "b"), ("a", "c"), ("b", "a")]


def test_a_held_out_file_keeps_every_line_and_its_overlap_is_reported(prepare):
    held_out = [("a", "x"), ("", "y"), ("b  b b ", "b"), ("", "")]
    write("test", held_out)
    pairs = [("a", "x"), ("c", "y"), ("d", "z")]
    test = prepare(pairs, "--max-len 1")["test"]
    assert (test["kept"], test["overlap"]) == (4, {"source": 1, "target": 2, "pair": 1})
    assert list(zip(*Corpus("data-bin").raw("test"), strict=True)) == held_out
    assert Corpus("data-bin").splits["test"].source.lengths.tolist() == [1, 0, 3, 0]
    assert prepare(pairs, "--drop-overlap")["train"]["dropped"] == {"overlap": 2}


def test_corpora_are_joined_in_order(prepare):
    Path("more.csv").write_text("en,es\nthree,tres\n")
    write("other", [("dos", "two")])
    prepare([("uno", "one")], "--trainpref train --trainpref other --corpus more.csv")
    assert stored() == [("uno", "one"), ("dos", "two"), ("tres", "three")]


def test_a_grouped_split_shares_no_sentence_and_loses_no_pair(prepare):
    report = prepare(NUMBERED, "--valid-size 20 --test-size 0.1")
    assert [(split["read"], split["kept"]) for split in report.values()] == [(250, 250), (20, 20), (30, 30)]
    parts = [stored(split) for split in report]
    assert sorted(pair for part in parts for pair in part) == sorted(NUMBERED)
    for side in (0, 1):
        assert sum(len({pair[side] for pair in part}) for part in parts) == len(
            {pair[side] for pair in NUMBERED}
        )
    assert list(zip(*Corpus("data-bin").raw("test"), strict=True)) == parts[2]


def test_the_seed_alone_decides_the_split(prepare):
    cuts = []
    for seed in (1, 2, 1):
        prepare(NUMBERED, f"--seed {seed} --split random")
        cuts.append(stored("test"))
    assert cuts[0] == cuts[2] != cuts[1]
    assert len(cuts[0]) == 15


def test_the_vocabulary_sees_held_out_pairs_only_if_asked(prepare):
    options = "--split random --valid-size 0 --test-size 0.2 --thresholdtgt 1"
    test = prepare(NUMBERED, options)["test"]
    assert test["unknown"]["en"] > 0
    assert test["overlap"]["source"] > 0
    assert prepare(NUMBERED, f"{options} --vocab-before-split")["test"]["unknown"]["en"] == 0


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), min_size=1, max_size=40))
def test_groups_equal_those_of_a_plain_search(pairs):
    expected = list(range(len(pairs)))
    for _ in pairs:
        for i, (a, b) in enumerate(pairs):
            expected[i] = min(expected[j] for j, (c, d) in enumerate(pairs) if a == c or b == d)
    assert connected_groups(list(np.array(pairs).T)).tolist() == expected


def test_rare_words_keep_their_spelling_outside_the_vocabulary(prepare):
    pairs = [("b a ñu", "x y"), ("a b a", "y z")]
    prepare(pairs, "--thresholdtgt 1 --nwordstgt 2")
    assert Path("data-bin/dict.es.txt").read_text() == "a 3\nb 2\n"
    assert Path("data-bin/dict.en.txt").read_text() == "y 2\nx 1\n"
    assert stored() == pairs
    assert "ñ" in Corpus("data-bin").source.characters


def test_a_joined_dictionary_counts_both_sides(prepare):
    prepare([("a b", "a c")], "--joined-dictionary")
    corpus = Corpus("data-bin")
    assert corpus.source.words == corpus.target.words
    assert corpus.source.words.ordinary == ["a"]


def test_a_given_dictionary_keeps_its_order(prepare):
    Path("words.txt").write_text("z 1\na 9 #fairseq:overwrite\n")
    prepare([("a b b", "c")], "--srcdict words.txt")
    assert Corpus("data-bin").source_types[4:] == ["z", "a", "b"]


@pytest.mark.parametrize("joined", ["", "--joined-dictionary"])
def test_subwords_cover_unseen_text_and_can_be_reused(prepare, joined):
    write("test", [("東京 🙂", "Zoë")])
    options = f"--tokenizer sentencepiece --vocab-size 300 {joined}"
    assert prepare(NUMBERED, options)["test"]["unknown"] == {"es": 0, "en": 0}
    assert stored("test") == [("東京 🙂", "Zoë")]
    first = Corpus(Path("data-bin").rename("first"))
    assert len(first.source.words) == 300
    assert (first.source.words == first.target.words) == bool(joined)
    prepare([("otro", "other")], f"{options} --srcdict first/dict.es.txt --tgtdict first/dict.en.txt")
    assert (Corpus("data-bin").source, Corpus("data-bin").target) == (first.source, first.target)


def test_subword_lengths_are_limited_and_unspaced_scripts_pass_the_ratio(prepare):
    sentence = "one two three four five six seven eight nine ten"
    pairs = [("今天我们一起去公园散步", sentence), ("".join(map(chr, range(0x430, 0x450))) * 30, "x")]
    train = prepare(pairs, "--tokenizer sentencepiece --vocab-size 330 --max-len 60")["train"]
    assert train["dropped"] == {"too_long": 1}
    assert stored() == pairs[:1]


def test_workers_change_nothing(prepare, monkeypatch):
    monkeypatch.setattr(spool, "_CHUNKS_PER_TASK", 40)
    fingerprints = set()
    for workers in (1, 2):
        prepare(NUMBERED, f"--tokenizer sentencepiece --workers {workers}")
        fingerprints.add(Corpus("data-bin").fingerprint)
    assert len(fingerprints) == 1


def test_tatoeba_filters_to_the_known_size(nodemt, shared_data):
    prefixes = "i am,i m,he is,he s,she is,she s,you are,you re,we are,we re,they are,they re"
    options = (
        "-s fr -t en --columns en,fr --normalize ascii --lowercase --tokenizer space --max-len 14 --json"
    )
    options += " --split random --vocab-before-split --thresholdsrc 1 --thresholdtgt 1"
    corpus = shared_data / "tatoeba_fr_en" / "fra.txt"
    result = nodemt("preprocess", "--corpus", corpus, "--target-prefixes", prefixes, *options.split())
    report = json.loads(result.out)
    assert sum(split["kept"] for split in report["splits"].values()) == 18_123
    assert [report["vocabulary"][code]["words"] for code in ("fr", "en")] == [6260, 4105]
    assert result.err == ""
