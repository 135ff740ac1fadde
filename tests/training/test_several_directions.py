"""One model learns the directions of several data folders."""

import json
from collections import Counter
from pathlib import Path

import pytest
import torch
import toy
from running import succeed
from toy_languages import QUICK, accuracy, folder, lines, numbers, write

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import folder_fingerprints, split_fingerprint, trained_directions
from nodemt_cli.data.routes import tags_for
from nodemt_cli.model.checkpoint import read_checkpoint, stored_languages
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.setup.finetuning import in_model_tokens
from nodemt_cli.training.setup.folders import open_data
from nodemt_cli.training.setup.old_data import with_old_data
from nodemt_cli.training.start import Finetune

DIRECTIONS = [("es", "en"), ("es", "xx"), ("en", "es"), ("xx", "es")]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    place = tmp_path_factory.mktemp("languages")
    return [folder(place, "es", "en"), folder(place, "es", "xx")]


@pytest.fixture(scope="module")
def run(folders):
    run = folders[0].parent / "run"
    flags = ["--max-update", 260, "--best-checkpoint-metric", "chrf++", "--save-dir", run]
    succeed("train", *folders, "--two-way", *QUICK, *flags)
    return run


@pytest.mark.parametrize("direction", DIRECTIONS, ids="-".join)
def test_one_model_translates_every_direction(run, direction):
    assert accuracy(run, *direction) >= 0.7


def test_validation_shows_each_direction_and_their_mean(run):
    last = toy.records(run / toy.VALID.name)[-1]
    assert list(last["directions"]) == list(map("-".join, DIRECTIONS))
    for key in ("loss", "chrf++"):
        assert last[key] == pytest.approx(sum(one[key] for one in last["directions"].values()) / 4)
    assert min(one["chrf++"] for one in last["directions"].values()) > 70


def test_each_direction_has_its_own_profiles(run):
    routes = torch.load(run / toy.BEST.name)["routes"]
    assert ["+" in route["profiles"]["target"]["letters"] for route in routes] == [False, True, False, False]


@pytest.mark.parametrize("flags", [[], ["-s", "es"], ["-t", "fr"], ["-s", "en", "-t", "xx"]])
def test_a_missing_or_unknown_direction_lists_the_models(nodemt, run, flags):
    outcome = nodemt("interactive", "--path", run, *flags)
    assert outcome.code == 2
    assert "es to en, es to xx, en to es, xx to es" in outcome.err


def test_a_document_is_named_for_its_direction_and_not_replaced_by_another(nodemt, run):
    write("a.txt", ["uno dos"])
    succeed("translate", "a.txt", "--path", run, "-t", "xx")
    assert Path("a.xx.txt").read_text(encoding="utf-8") == "k+ta mɨ\n"
    assert nodemt("translate", "a.txt", "--path", run, "-t", "en", "-o", "a.xx.txt").code == 2


def test_a_run_resumes_exactly_and_only_on_the_same_directions(nodemt, folders):
    flags = [*toy.train_flags(), "--warmup-updates", 100, "--workers", 1]
    for updates, name in ((3, "broken"), (6, "broken"), (6, "whole")):
        succeed("train", *folders, "--two-way", *flags, "--max-update", updates, "--save-dir", name)
    toy.assert_same_weights(*(Path(name, toy.LAST.name) for name in ("broken", "whole")))
    assert json.loads(Path("whole/run.json").read_text())["training"]["data"] == list(map(str, folders))
    for data, cause in ((folders, "it has --two-way"), ([folders[0], "--two-way"], "other data")):
        assert cause in nodemt("train", *data, *flags, "--max-update", 9, "--save-dir", "whole").err


def test_folders_with_different_subwords_get_joint_ones(nodemt):
    subwords = ["--tokenizer", "sentencepiece", "--vocab-size", 300]
    data = [folder(".", "es", target, *subwords) for target in ("en", "xx")]
    succeed("train", *data, *toy.train_flags("transformer-tiny"), "--max-update", 1)
    assert {"w", "v", "ɨ"} <= set(torch.load(toy.BEST)["target"]["words"])


@pytest.mark.parametrize(
    ("flags", "is_used"),
    [
        (["--tokenizer", "sentencepiece", "--vocab-size", 290], True),
        (["--tokenizer", "sentencepiece", "--vocab-size", 290, "--joined-dictionary"], False),
        ([], False),
    ],
)
def test_vocab_size_is_reported_as_unused_only_if_no_subwords_are_learned(nodemt, flags, is_used):
    data, tiny = folder(".", "es", "en", *flags), toy.train_flags("transformer-tiny")
    said = succeed("train", data, "--two-way", *tiny, "--max-update", 1, "--vocab-size", 300).err
    assert ("joint subwords" in said, "--vocab-size is" in said) == (is_used, not is_used)


def test_folders_that_share_their_subwords_leave_vocab_size_unused(nodemt):
    first = folder(".", "es", "en", "--tokenizer", "sentencepiece", "--vocab-size", 290)
    flags = [*toy.train_flags("transformer-tiny"), "--max-update", 1]
    succeed("train", first, *flags, "--save-dir", "first")
    second = folder("more", "es", "en", "--like", "first", train=numbers(50, 1))
    said = succeed("train", first, second, *flags, "--vocab-size", 300).err
    assert "--vocab-size is for a folder of words" in said


def training_pairs(*folders, **options):
    data = open_data(TrainOptions(data=folders, **options))
    return [pair for corpus in data.corpora for pair in zip(*corpus.raw("train"), strict=True)]


@pytest.mark.parametrize("flags", [[], ["--tokenizer", "sentencepiece", "--vocab-size", 290]])
def test_nothing_held_out_is_trained_on_through_another_folder(nodemt, flags):
    held, others = [[0] * 6, [1] * 6], numbers(40, 0)
    first = folder(".", "es", "en", *flags, train=others, valid=held)
    reverse = folder(".", "en", "es", *flags, train=[*others, held[0]], valid=[[2] * 6])
    third = folder(".", "de", "es", *flags, train=[*others, held[1]], valid=[[3] * 6])
    pairs = training_pairs(first, reverse, third, two_way=True)
    assert len(pairs) == 6 * len(others)
    assert not {*lines("es", held), *lines("en", held)} & {side for pair in pairs for side in pair}


def test_case_and_punctuation_do_not_hide_a_held_out_sentence(nodemt):
    first = folder(".", "es", "en", train=numbers(20, 0), valid=[[0, 1, 2, 3, 4, 5]])
    write("train.es", ["¡Uno, dos tres cuatro cinco SEIS!", "seis cinco cuatro tres dos uno"])
    write("train.de", ["eins", "sechs"])
    succeed("preprocess", "-s", "es", "-t", "de", "--trainpref", "train", "--valid-size", 0, "--test-size", 0)
    assert [target for _, target in training_pairs(first, Path("data-bin"))[20:]] == ["sechs"]


def test_a_region_does_not_hide_a_held_out_sentence(nodemt):
    first = folder(".", "es", "en", train=[[0, 0]], valid=[[1, 1]])
    second = folder(".", "es", "de", train=[[1, 1], [2, 2]], valid=[[3, 3]], names=("es_MX", "de"))
    assert training_pairs(first, second) == [("uno uno", "one one"), ("tres tres", "drei drei")]


def test_fine_tuning_does_not_replay_what_the_new_folder_holds_out(nodemt, run):
    new = folder("new", "es", "en", train=[[0, 0]], valid=[[1, 1]])
    old = folder("old", "es", "en", train=[[1, 1], [2, 2]], valid=[[3, 3]])
    corpus = with_old_data(Corpus(new), [old], Finetune(run, read_checkpoint(run / toy.BEST.name)))
    assert [part.pairs for part in corpus.parts] == [1, 1]
    assert corpus.pair("train", 1)[1] == ["▁three", "▁three"]


def test_a_fingerprint_gives_its_folders_and_its_old_data_without_its_monolingual_text():
    assert split_fingerprint("a") == (["a"], [])
    assert split_fingerprint("a,b;text+c+d") == (["a", "b"], ["c", "d"])
    assert folder_fingerprints("a,b;text+c+d") == ["a", "b", "c", "d"]


def test_a_folders_own_held_out_pair_is_not_trained_on_in_reverse(nodemt):
    data = folder(".", "es", "en", train=[[0, 0], [1, 1]], valid=[[0, 0]])
    assert training_pairs(data, two_way=True) == [("dos dos", "two two"), ("two two", "dos dos")]


def test_a_small_direction_is_read_more_often(nodemt):
    large, small = (
        folder(".", "es", code, train=[[0, 1]] * size, valid=[[2]])
        for code, size in (("en", 800), ("de", 100))
    )
    data = open_data(TrainOptions(data=(large, small)))
    corpus = data.joined(data.corpora)
    assert [part.weight * part.pairs for part in corpus.parts] == [600, 300]
    assert Counter(len(one.splits["train"]) for one in trained_directions(corpus)) == {800: 1, 100: 1}


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ({}, ["--tokenizer", "space"], "differ in --tokenizer (moses and space)"),
        ({}, ["--lowercase"], "differ in --lowercase"),
        ({"names": ("spa", "de")}, [], "calls a language es, and spa-de/data calls it spa"),
    ],
)
def test_conflicting_folders_are_refused_before_any_work(nodemt, folders, settings, flags, message):
    outcome = nodemt("train", folders[0], folder(".", "es", "de", *flags, **settings))
    assert outcome.code == 2
    assert message in outcome.err
    assert not toy.RUN.exists()


def test_a_folder_is_not_taken_twice(nodemt, folders):
    assert "hold the same data" in nodemt("train", folders[0], folders[0]).err


def test_fine_tuning_one_direction_mixes_in_only_its_own_old_data(nodemt, run, folders):
    new = folder(".", "xx", "es", train=numbers(30, 7))
    said = succeed("train", new, "--finetune-from-model", run, "--no-augment", "--max-update", 3).err
    assert "will have only xx to es" in said
    assert json.loads((toy.RUN / "run.json").read_text())["data_paths"][1:] == [str(folders[1])]
    assert succeed("interactive", stdin="k+ta mɨ".encode()).out == "uno dos\n"


def test_other_codes_for_a_language_keep_its_tokenizer_and_its_tag(nodemt):
    data = folder(".", "es", "en", names=("spa", "eng"))
    succeed("train", data, "--two-way", *toy.train_flags(), "--max-update", 1, "--save-dir", "both")
    record = read_checkpoint(Path("both", toy.LAST.name))
    assert record["target"]["pipeline"] == Corpus(data).target.pipeline.to_dict()

    start = Finetune(Path("both"), record)
    corpus = in_model_tokens(Corpus(folder(".", "es", "en")), start)
    assert tags_for(stored_languages(record)[0], corpus.target.code) == ["<to eng>"]


def test_preprocess_like_takes_any_direction_of_the_model(nodemt, run):
    corpus, model = Corpus(folder(".", "xx", "es", "--like", run)), torch.load(run / toy.BEST.name)
    assert corpus.source.pipeline.lang == "xx"
    assert corpus.source.to_dict()["words"] == model["source"]["words"]
