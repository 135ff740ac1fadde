from collections import Counter, defaultdict
from random import Random

import pytest
import torch
import toy
from running import succeed

from nodemt_cli.data import cooccurrence, shortlist
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.open_vocabulary import OpenVocabulary
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.data.vocabulary import BOS, PAD, SPECIALS, UNK
from nodemt_cli.decoding.ensemble import Ensemble, ShortlistedEnsemble
from nodemt_cli.model.checkpoint import read_checkpoint, write_checkpoint
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Source word sN is translated as tN, for 200 words of falling frequency."""
    folder, random = tmp_path_factory.mktemp("lexicon"), Random(0)
    lines = [random.choices(range(200), [1 / (n + 5) for n in range(200)], k=4) for _ in range(1500)]
    for code, letter in (("es", "s"), ("en", "t")):
        text = "".join(" ".join(f"{letter}{n}" for n in line) + "\n" for line in lines)
        (folder / f"train.{code}").write_text(text)
    flags = ["--trainpref", folder / "train", "--valid-size", 0, "--test-size", 0]
    succeed("preprocess", "-s", "es", "-t", "en", *flags, "--destdir", folder / "data")
    return Corpus(folder / "data")


@pytest.fixture(autouse=True)
def short_lists(monkeypatch):
    monkeypatch.setattr(shortlist, "COMMON", 5)
    monkeypatch.setattr(shortlist, "COMPANIONS", 3)
    monkeypatch.setattr(shortlist, "MIN_WORDS", 0)


def learn(corpus):
    return Shortlist.learn(corpus, corpus.source, corpus.target)


def test_companions_are_the_words_met_most_often(corpus):
    learned, split, met = learn(corpus), corpus.splits["train"], defaultdict(Counter)
    common, size = set(learned.common.tolist()), len(corpus.target.words)
    assert common == set(range(len(SPECIALS) + 5))
    for source, target in zip(split.source, split.target, strict=True):
        for word in source.tolist():
            met[word].update(id_ for id_ in target.tolist() if id_ < size and id_ not in common)
    for word in range(len(SPECIALS), len(corpus.source.words)):
        tallies = [met[word][id_] for id_ in learned.companions[word].tolist() if id_ != PAD]
        assert tallies == [tally for _, tally in met[word].most_common(3)]


@pytest.mark.parametrize(("block", "most"), [(10**6, 10**6), (2000, 10**6), (2000, 20_000)])
def test_a_words_translation_is_on_its_list_however_the_corpus_is_cut(corpus, monkeypatch, block, most):
    monkeypatch.setattr(cooccurrence, "BLOCK_CELLS", block)
    monkeypatch.setattr(shortlist, "MAX_CELLS", most)
    learned = learn(corpus)
    for number in range(100):
        source = torch.tensor([corpus.source.words.index(f"s{number}")])
        words = learned.words_for(source, len(corpus.target.words)).tolist()
        assert corpus.target.words.index(f"t{number}") in words
        assert len(words) <= len(SPECIALS) + 5 + 3


@pytest.mark.parametrize("arch", ["node-t-concat", "gru-gru-attn", "transformer-tiny"])
@torch.inference_mode()
def test_shortlisted_scores_are_the_full_ones_renormalised(corpus, arch, device):
    model = TranslationModel(**vars(toy.small_model(arch, corpus)) | {"shortlist": learn(corpus)})
    model.network.to(device)
    ensemble, sentences = Ensemble([model]), [["s50", "s90", "unseen"]]
    short = ShortlistedEnsemble(ensemble, sentences)
    full_state = short_state = ensemble.start(sentences, OpenVocabulary(model.target))
    for place in (BOS, len(short.words) - 1, UNK):
        places = torch.tensor([place], device=device)
        full, full_state = ensemble.step(short.words[places], full_state)
        scores, short_state = short.step(places, short_state)
        torch.testing.assert_close(scores, full[:, short.words].log_softmax(dim=1), atol=1e-4, rtol=1e-4)

    options = TranslationOptions(fast=True, beam=4, nbest=4, min_len=3, max_len_b=3)
    (translation,) = toy.translator([model], options).translate([Request("s50 s90 unseen")])
    allowed = {corpus.target.words.tokens[id_] for id_ in short.words.tolist()}
    written = {word for each in translation.hypotheses for word in each.tokens if word in corpus.target.words}
    assert written
    assert written <= allowed


def test_fast_translates_with_the_checkpoints_own_shortlist(train, nodemt, toy_run, toy_text):
    train("--finetune-from-model", toy_run / "checkpoint_best.pt", "--max-update", 1, "--lr", 1e-6)
    exact, fast = (nodemt("generate", "--input", toy_text / "test.es", *flags) for flags in ([], ["--fast"]))
    assert fast.out == exact.out
    assert "no shortlist" not in fast.err


def test_a_checkpoint_without_a_shortlist_still_translates(nodemt, train, toy_run, toy_text, tmp_path):
    record = read_checkpoint(toy_run / "checkpoint_best.pt")
    del record["shortlist"]
    write_checkpoint(tmp_path / "old.pt", record)
    outcome = nodemt("generate", "--path", "old.pt", "--input", toy_text / "test.es", "--fast")
    assert "no shortlist" in outcome.err
    assert len(outcome.out.splitlines()) == 30
    train("--finetune-from-model", "old.pt", "--max-update", 1)
    assert "shortlist" not in read_checkpoint(toy.LAST)


def test_frequent_words_fill_a_short_list_up(monkeypatch):
    monkeypatch.setattr(shortlist, "MIN_WORDS", 8)
    short = Shortlist(torch.tensor([0, 1, 2, 3, 5]), torch.tensor([[9], [11]]))
    assert short.words_for(torch.tensor([1]), 12).tolist() == [0, 1, 2, 3, 4, 5, 6, 11]


@pytest.mark.parametrize("damage", [lambda ids: ids + 1000, lambda ids: ids[1:], torch.Tensor.float, str])
def test_a_damaged_shortlist_is_refused(nodemt, toy_run, tmp_path, damage):
    record = read_checkpoint(toy_run / "checkpoint_best.pt")
    record["shortlist"]["companions"] = damage(record["shortlist"]["companions"])
    write_checkpoint(tmp_path / "bad.pt", record)
    outcome = nodemt("generate", "--path", "bad.pt", "--input", "-")
    assert outcome.code == 2
    assert "bad.pt is damaged" in outcome.err


def test_fine_tuning_keeps_the_old_words_and_resuming_adds_none(train, toy_run):
    original = toy_run / "checkpoint_best.pt"
    before = read_checkpoint(original)["shortlist"]["companions"]
    for updates in (1, 2):
        train("--finetune-from-model", original, "--max-update", updates)
        after = read_checkpoint(toy.LAST)["shortlist"]["companions"]
        assert torch.equal(after[:, 3:], before)


def test_an_average_keeps_the_shortlist(nodemt, toy_run, tmp_path):
    succeed("average", toy_run, "--output", "mean.pt")
    assert TranslationModel.load(tmp_path / "mean.pt").shortlist
